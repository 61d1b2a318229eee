/** One place where a copy differs from what it should hold. */
export interface Difference {
  /** What is wrong, such as a level's key or a document's id. */
  subject: Readonly<Record<string, string>>;
  /** As plain JSON; `null` for absent. */
  expected: unknown;
  actual: unknown;
  repaired: boolean;
}

export interface Comparison {
  checked: number;
  differences: readonly Difference[];
}

export interface CompareOptions {
  /** False in a dry run, which changes nothing. */
  repair: boolean;
  signal: AbortSignal;
}

/** Anything that should equal the record: the cache, an index, a snapshot, a platform's shelves. */
export interface Copy {
  readonly name: string;
  /** Yields a page at a time. A change that is only on its way to the copy is no difference. */
  compare(options: CompareOptions): AsyncIterable<Comparison>;
}
