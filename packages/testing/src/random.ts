import { createHash } from 'node:crypto';

/** The same seed gives the same choices. */
export class Random {
  readonly #seed: number;
  #draws: number = 0;

  constructor(seed: number) {
    this.#seed = seed;
  }

  /** Both ends included. */
  between(min: number, max: number): number {
    const bits = createHash('sha256')
      .update(`${this.#seed}:${this.#draws++}`)
      .digest()
      .readUInt32BE();
    return min + (bits % (max - min + 1));
  }

  chance(percent: number): boolean {
    return this.between(1, 100) <= percent;
  }

  pick<Choice>(choices: readonly Choice[]): Choice {
    return choices[this.between(0, choices.length - 1)] as Choice;
  }
}
