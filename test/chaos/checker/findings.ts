export type Breach =
  | 'oversold'
  /** Acknowledged, and not in the record. */
  | 'missing'
  | 'twice'
  /** In the record, though nobody sent it or every sender was told that nothing was written. */
  | 'phantom'
  /** An entry or a level is not what the commands add up to. */
  | 'unexplained'
  /** An answer or an event that was not true. */
  | 'misinformed'
  /** Background work that was never done: an expiry, or a shipment's delivery. */
  | 'unfinished'
  | 'diverged';

const EXAMPLES_MAX = 5;

export class Findings {
  readonly breaches: Partial<Record<Breach, { count: number; examples: string[] }>> = {};

  get clean(): boolean {
    return Object.keys(this.breaches).length === 0;
  }

  add(breach: Breach, example: string): void {
    this.breaches[breach] ??= { count: 0, examples: [] };
    const found = this.breaches[breach];
    if (found.count++ < EXAMPLES_MAX) found.examples.push(example);
  }
}
