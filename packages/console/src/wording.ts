import { expected } from '@kucun/core/adapter';

export type Language = 'en' | 'zh';
/** One text in both languages. */
export type Phrase = readonly [en: string, zh: string];

const numbers = new Intl.NumberFormat('en', { maximumFractionDigits: 3 });
const UNITS: [ms: number, name: Phrase][] = [
  [86_400_000, ['d', '天']],
  [3_600_000, ['h', '小时']],
  [60_000, ['min', '分钟']],
  [1000, ['s', '秒']],
];

export function number(value: number): string {
  return numbers.format(value || 0);
}

export function signed(value: number): string {
  return value > 0 ? `+${number(value)}` : number(value);
}

export function duration(ms: number): Phrase {
  const [unitMs, [en, zh]] = UNITS.find(([unitMs]) => ms >= unitMs * 1.5) ?? [1, ['ms', '毫秒']];
  const count = Math.round(Math.max(ms, 0) / unitMs);
  return [`${count} ${en}`, `${count} ${zh}`];
}

/** Writes and reads times in one zone. */
export class Zone {
  readonly name: string;
  readonly #format: Intl.DateTimeFormat;

  constructor(timeZone: string | undefined) {
    try {
      // Swedish writes 2027-01-31 23:59:59.
      this.#format = new Intl.DateTimeFormat('sv', { timeZone, dateStyle: 'short', timeStyle: 'medium' });
    } catch {
      throw expected('timeZone', 'a time zone such as Asia/Shanghai', timeZone);
    }
    this.name = this.#format.resolvedOptions().timeZone;
  }

  time(at: number | null | undefined): string {
    return at ? this.#format.format(at) : '–';
  }

  today(): string {
    return this.time(Date.now()).slice(0, 10);
  }

  /** Reads what a `datetime-local` field sends. NaN if it is no time. */
  instant(local: string): number {
    const wall = /^[12]\d{3}-\d\d-\d\dT\d\d:\d\d(:\d\d)?$/.test(local) ? Date.parse(`${local}Z`) : Number.NaN;
    if (Number.isNaN(wall) || !new Date(wall).toISOString().startsWith(local)) return Number.NaN;
    const offsetAt = (at: number): number => Date.parse(`${this.#format.format(at).replace(' ', 'T')}Z`) - at;
    return wall - offsetAt(wall - offsetAt(wall));
  }
}
