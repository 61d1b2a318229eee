// Checked by hand because every order passes through here; a schema library would cost more than the decision.

import { DAY_MS } from './clock.ts';
import { invalidInput, isKucunError, messageOf } from './errors.ts';
import { NESTING_MAX, nestsTooDeep } from './nesting.ts';

export const ID_LENGTH_MAX = 255;
export const NAME_LENGTH_MAX = 64;
export const LINES_MAX = 10_000;
export const DURATION_MS_MAX = 100 * 365 * DAY_MS;
const JSON_BYTES_MAX = 1024 * 1024;

export function shown(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}…` : value);
  if (typeof value === 'bigint') return `${value}n`;
  if (value instanceof Date) return value.toJSON() ?? 'an invalid Date';
  if (Array.isArray(value)) return `a list of ${value.length}`;
  return Object(value) === value ? `a ${typeof value}`.replace('a o', 'an o') : String(value);
}

export function expected(field: string, what: string, value: unknown): Error {
  return invalidInput(`${field} must be ${what}, not ${shown(value)}.`);
}

export function object<Shape>(value: Shape, field: string): Shape {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) throw expected(field, 'an object', value);
  return value;
}

export function text(value: unknown, field: string, lengthMax: number): string {
  if (typeof value !== 'string' || value === '') throw expected(field, 'a string that is not empty', value);
  if (value.length > lengthMax && (value.length > 2 * lengthMax || [...value].length > lengthMax)) {
    throw expected(field, `at most ${lengthMax} characters long`, value);
  }
  if (!value.isWellFormed()) throw expected(field, 'Unicode text without a lone surrogate', value);
  return value;
}

/** Of a command or an order, or a SKU. */
export function id(value: unknown, field: string): string {
  return text(value, field, ID_LENGTH_MAX);
}

export function name(value: unknown, field: string, usual?: string): string {
  return value === undefined && usual !== undefined ? usual : text(value, field, NAME_LENGTH_MAX);
}

export function flag(value: unknown, field: string): boolean {
  if (value !== undefined && typeof value !== 'boolean') throw expected(field, 'true or false', value);
  return value === true;
}

export function wholeNumber(value: unknown, field: string, min: number, max: number): number {
  if (Number.isInteger(value) && (value as number) >= min && (value as number) <= max) return value as number;
  throw expected(field, `a whole number from ${min} to ${max}`, value);
}

export function share(value: unknown, field: string): number {
  if (typeof value === 'number' && value >= 0 && value <= 1) return value;
  throw expected(field, 'from 0 to 1', value);
}

/** Milliseconds that a timer is to measure. */
export function wait(value: unknown, field: string, min: number): number {
  return wholeNumber(value, field, min, DAY_MS);
}

/** Earlier than this, a number is more likely seconds than milliseconds. */
const TIME_MIN = 1e11;
const TIME_MAX = 1e14;
const ISO_TIME = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)$/;

/** Without an offset, text would mean another instant in each process. `Date` would read 30 February as 2 March. */
function parseTime(text: string): number {
  const day = ISO_TIME.exec(text)?.[1];
  return day && new Date(day).toJSON()?.startsWith(day) ? Date.parse(text) : Number.NaN;
}

export function time(value: unknown, field: string): number {
  const ms = typeof value === 'string' ? parseTime(value) : value instanceof Date ? value.getTime() : value;
  if (typeof ms === 'number' && ms >= TIME_MIN && ms <= TIME_MAX) return Math.floor(ms);
  throw expected(
    field,
    'a Date, milliseconds or text with an offset such as 2027-01-31T22:00+08:00, from 1974 on',
    value,
  );
}

export function optionalTime(value: unknown, field: string): number | undefined {
  return value === undefined ? undefined : time(value, field);
}

/** A host's own column may count from 1970 in seconds or in milliseconds, and no order is from before 1974. */
export function storedTime(time: number): number {
  return Math.floor(time < TIME_MIN ? time * 1000 : time);
}

/** A time to look back to, where 0 is the very beginning. */
export function since(value: unknown, field: string): number {
  return value === 0 ? 0 : time(value, field);
}

/** Visits each object of a list, and puts its place before the field that an error names. */
export function each<Row>(rows: readonly Row[], field: string, visit: (row: Row) => void): void {
  if (!Array.isArray(rows) || rows.length === 0 || rows.length > LINES_MAX) {
    throw expected(field, `a list of 1 to ${LINES_MAX}`, rows);
  }
  for (let index = 0; index < rows.length; index++) {
    const row = rows[index] as Row;
    if (typeof row !== 'object' || row === null) throw expected(`${field}[${index}]`, 'an object', row);
    try {
      visit(row);
    } catch (error) {
      throw isKucunError(error) ? invalidInput(`${field}[${index}].${error.message}`) : error;
    }
  }
}

export function onlyKnown(given: object, known: readonly string[], field: string): void {
  const unknown = Object.keys(object(given, field)).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  throw invalidInput(`${field} has no ${JSON.stringify(unknown)}. Choose from: ${known.join(', ')}.`);
}

export function signal(options: { signal?: AbortSignal }): AbortSignal | undefined {
  const given = object(options, 'The options').signal;
  if (given === undefined || typeof given?.throwIfAborted === 'function') return given;
  throw expected('signal', 'an AbortSignal', given);
}

export function callback<Callback>(value: Callback, field: string): Callback {
  if (typeof value !== 'function') throw expected(field, 'a function', value);
  return value;
}

/** Each is known by a method and not by its class, because a host may load two builds or bring its own. */
const PARTS = {
  ledger: ['verify', 'a ledger from createLedger()'],
  store: ['apply', 'a store such as memoryStore()'],
  tasks: ['leader', 'tasks such as memoryTasks()'],
  queue: ['publish', 'a queue such as memoryQueue()'],
  copy: ['compare', 'a copy such as sync.copy'],
  archive: ['batches', 'an archive such as mysqlTableArchive()'],
  source: ['connect', 'a source such as mysqlBinlog()'],
  sink: ['write', 'a sink such as esSink()'],
  snapshots: ['swap', 'snapshots such as memorySnapshots()'],
  snapshotSource: ['pages', 'a snapshot source such as mysqlSnapshotSource()'],
  syncStore: ['following', 'a sync store such as memorySyncStore()'],
  platform: ['connect', 'a client such as jd({ … })'],
} as const;

/** One of the things that a host composes. */
export function part<Part>(value: Part, kind: keyof typeof PARTS, field: string = kind): NonNullable<Part> {
  const [method, what] = PARTS[kind];
  if (value && typeof (value as Record<string, unknown>)[method] === 'function') return value;
  throw expected(field, what, value);
}

/** A copy of the value as it will be read back. What JSON would silently empty is refused. */
export function json<Value>(value: Value, field: string): Value {
  let text: string | undefined;
  try {
    text = JSON.stringify(value, refuseLoss);
  } catch (error) {
    throw invalidInput(`${field} must be JSON data: ${messageOf(error)}.`);
  }
  if (text === undefined) throw expected(field, 'JSON data', value);
  if (Buffer.byteLength(text) > JSON_BYTES_MAX) throw invalidInput(`${field} must be at most 1 MiB as JSON.`);
  if (nestsTooDeep(text)) throw invalidInput(`${field} must be at most ${NESTING_MAX} levels deep.`);
  return JSON.parse(text);
}

function refuseLoss(_: string, value: unknown): unknown {
  if (typeof value === 'number' && !Number.isFinite(value)) throw new Error(`it holds ${value}`);
  if (value instanceof Map || value instanceof Set || value instanceof Promise) {
    throw new Error(`it holds a ${value.constructor.name}`);
  }
  return value;
}
