import * as input from './input.ts';

const QUARTER_HOUR_MS = 900_000;
const OFFSETS_KEPT = 10_000;

/** Converts between instants and what the clocks of one zone show. */
export class TimeZone {
  readonly name: string;
  readonly #format: Intl.DateTimeFormat;
  /** Formatting is slow, and offsets change only on a quarter of an hour. */
  readonly #offsets: Map<number, number> = new Map();

  /** Default: the process's own. */
  constructor(timeZone?: string) {
    try {
      this.#format = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
    } catch {
      throw input.expected('timeZone', 'a name such as "Asia/Shanghai"', timeZone);
    }
    this.name = this.#format.resolvedOptions().timeZone;
  }

  /** Such as `2027-01-31 23:59:59`. */
  time(at: number): string {
    return new Date(at + this.#offsetAt(at)).toISOString().slice(0, 19).replace('T', ' ');
  }

  date(at: number): string {
    return this.time(at).slice(0, 10);
  }

  /** For a time on the zone's clocks that was read as if it were UTC. */
  instant(shown: number): number {
    return shown - this.#offsetAt(shown - this.#offsetAt(shown));
  }

  #offsetAt(at: number): number {
    const quarter = Math.floor(at / QUARTER_HOUR_MS);
    if (this.#offsets.size > OFFSETS_KEPT) this.#offsets.clear();
    if (!this.#offsets.has(quarter)) {
      const offset = /GMT([+-]\d\d:\d\d)/.exec(this.#format.format(at))?.[1] ?? 'Z';
      this.#offsets.set(quarter, -Date.parse(`1970-01-01T00:00${offset}`));
    }
    return this.#offsets.get(quarter) as number;
  }
}
