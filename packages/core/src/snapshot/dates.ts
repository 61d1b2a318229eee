import { DAY_MS } from '../support/clock.ts';
import * as input from '../support/input.ts';

const EARLIEST_ZONE_MS = 14 * 3_600_000;

/** Whether it had begun in no time zone at that instant, as with a mistyped year. */
export function isAhead(date: string, instant: number): boolean {
  return Date.parse(date) > instant + EARLIEST_ZONE_MS;
}

export function checkedDate(date: unknown, field = 'date'): string {
  const wellFormed = typeof date === 'string' && /^\d{4}-\d\d-\d\d$/.test(date) && !Number.isNaN(Date.parse(date));
  // Parsing alone takes the 30th of February.
  if (wellFormed && addDays(date, 0) === date) return date;
  throw input.expected(field, 'a date such as "2027-01-31"', date);
}

export function addDays(date: string, days: number): string {
  return new Date(Date.parse(date) + days * DAY_MS).toISOString().slice(0, 10);
}
