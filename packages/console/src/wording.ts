import { TimeZone } from '@kucun/core/adapter';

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

/** Times as pages show them and forms send them. */
export class Zone extends TimeZone {
  override time(at: number | null | undefined): string {
    return at ? super.time(at) : '–';
  }

  today(): string {
    return this.date(Date.now());
  }

  /** Reads what a `datetime-local` field sends. NaN if it is no time. */
  read(local: string): number {
    const shown = /^[12]\d{3}-\d\d-\d\dT\d\d:\d\d(:\d\d)?$/.test(local) ? Date.parse(`${local}Z`) : Number.NaN;
    return new Date(shown).toJSON()?.startsWith(local) ? this.instant(shown) : Number.NaN;
  }
}
