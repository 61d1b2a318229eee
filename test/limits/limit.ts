/** A limit that the docs state. */
export interface Limit {
  at: number;
  /** Default: one more. */
  past?: number;
  /** Matches `CODE: message` of the refusal. */
  refusal: RegExp;
  /** Only `npm run limits` tries it, in a process of its own with this much heap. */
  heapMb?: number;
  /** Makes an input of this size. The work that it gives must throw unless all of the input was taken. */
  prepare(size: number): Work | Promise<Work>;
}

type Work = () => unknown;

export function limit(at: number, refusal: RegExp, prepare: Limit['prepare'], more: Partial<Limit> = {}): Limit {
  return { at, refusal, prepare, ...more };
}

export const times = (length, make) => Array.from({ length }, (_, n) => make(n));
export const repeated = (count) => '🍵'.repeat(count);
