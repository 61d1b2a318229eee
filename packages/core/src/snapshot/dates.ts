import { DAY_MS } from '../support/clock.ts';
import * as input from '../support/input.ts';

export function checkedDate(date: unknown, field = 'date'): string {
  const wellFormed = typeof date === 'string' && /^\d{4}-\d\d-\d\d$/.test(date) && !Number.isNaN(Date.parse(date));
  // Parsing alone takes the 30th of February.
  if (wellFormed && addDays(date, 0) === date) return date;
  throw input.expected(field, 'a date such as "2027-01-31"', date);
}

export function addDays(date: string, days: number): string {
  return new Date(Date.parse(date) + days * DAY_MS).toISOString().slice(0, 10);
}
