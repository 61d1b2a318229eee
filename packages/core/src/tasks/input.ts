import { expected, text, wholeNumber } from '../ledger/input.ts';
import { invalidInput, messageOf } from '../support/errors.ts';
import { NESTING_MAX, nestsTooDeep } from '../support/nesting.ts';

export const KEY_LENGTH_MAX = 500;
export const DAY_MS = 86_400_000;
export const DELAY_MS_MAX = 100 * 365 * DAY_MS;
const VALUE_BYTES_MAX = 1024 * 1024;
const TIME_MAX = Date.UTC(9999, 0);

export function checkedKey(value: unknown, field: string): string {
  return text(value, field, KEY_LENGTH_MAX);
}

/** For waits that a timer measures. */
export function checkedWait(value: unknown, field: string, min: number): number {
  return wholeNumber(value, field, min, DAY_MS);
}

export function checkedTtl(ttlMs: unknown = 6000): number {
  return checkedWait(ttlMs, 'ttlMs', 100);
}

export function checkedTime(value: unknown, field: string): number {
  const time = value instanceof Date ? value.getTime() : value;
  if (typeof time === 'number' && time >= 0 && time <= TIME_MAX) return Math.ceil(time);
  throw expected(field, 'a valid Date, or milliseconds since 1970', value);
}

export function checkedFunction<Callable>(value: Callable, field: string): Callable {
  if (typeof value !== 'function') throw expected(field, 'a function', value);
  return value;
}

/** A copy of the value as it will be read back. What JSON would silently empty is refused. */
export function checkedJson<Value>(value: Value, field: string): Value {
  let json: string | undefined;
  try {
    json = JSON.stringify(value, refuseLoss);
  } catch (error) {
    throw invalidInput(`${field} must be JSON data: ${messageOf(error)}.`);
  }
  if (json === undefined) throw expected(field, 'JSON data', value);
  if (Buffer.byteLength(json) > VALUE_BYTES_MAX) throw invalidInput(`${field} must be at most 1 MiB as JSON.`);
  if (nestsTooDeep(json)) throw invalidInput(`${field} must be at most ${NESTING_MAX} levels deep.`);
  return JSON.parse(json);
}

function refuseLoss(_: string, value: unknown): unknown {
  if (typeof value === 'number' && !Number.isFinite(value)) throw new Error(`it holds ${value}`);
  if (value instanceof Map || value instanceof Set || value instanceof Promise) {
    throw new Error(`it holds a ${value.constructor.name}`);
  }
  return value;
}
