/** How long one reading of an owner's recipes is used, so that an import does not read them all for each kit. */
const KNOWN_FOR_MS = 1000;

interface Reading {
  readonly skus: Promise<Set<string>>;
  until: number;
}

/** The SKUs that each owner's recipes name, or lately did. No index leads from a part to its kits. */
export class KnownParts {
  readonly #read: (owner: string) => Promise<Set<string>>;
  readonly #readings: Map<string, Reading> = new Map();

  constructor(read: (owner: string) => Promise<Set<string>>) {
    this.#read = read;
  }

  async has(owner: string, sku: string): Promise<boolean> {
    for (const [name, { until }] of this.#readings) if (until < performance.now()) this.#readings.delete(name);
    const reading = this.#readings.get(owner) ?? { skus: this.#read(owner), until: Infinity };
    this.#readings.set(owner, reading);
    try {
      const skus = await reading.skus;
      reading.until = Math.min(reading.until, performance.now() + KNOWN_FOR_MS);
      return skus.has(sku);
    } catch (error) {
      reading.until = 0;
      throw error;
    }
  }

  /** For a recipe that this process has written, or may have. */
  add(owner: string, parts: readonly string[]): void {
    const note = (skus: Set<string>): void => {
      for (const sku of parts) skus.add(sku);
    };
    // Whoever started the reading hears of its failure.
    this.#readings.get(owner)?.skus.then(note, () => {});
  }
}
