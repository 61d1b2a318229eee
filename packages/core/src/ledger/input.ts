import { DEFAULT_OWNER, itemKey, locationPrefix, parseItemKey, SALEABLE, STANDARD } from '../store/keys.ts';
import type { Notes } from '../store/port.ts';
import { invalidInput, isKucunError } from '../support/errors.ts';
import { NESTING_MAX, nestsTooDeep } from '../support/nesting.ts';
import type { CallOptions, CommandContext, HostTransaction, Item, Line } from './commands.ts';
import { QUANTITY_MAX, SCALED_MAX, toScaled } from './quantity.ts';
import type { LevelQuery } from './readings.ts';

// Checked by hand because every order passes through here; a schema library would cost more than the decision.

export const ID_LENGTH_MAX = 255;
export const NAME_LENGTH_MAX = 64;
export const LINES_MAX = 10_000;
const META_LENGTH_MAX = 4096;
const DURATION_MS_MAX = 100 * 365 * 24 * 3600 * 1000;

/** A line with its quantity in thousandths. */
export interface ScaledLine {
  readonly item: string;
  quantity: number;
}

export type Sign = 'above 0' | '0 or above' | 'other than 0';

function shown(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}…` : value);
  if (typeof value === 'bigint') return `${value}n`;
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

export function ttl(value: unknown, field: string): number | null {
  if (value === null) return null;
  if (typeof value === 'number' && value > 0 && value <= DURATION_MS_MAX) return Math.ceil(value);
  throw expected(field, 'milliseconds above 0 and up to 100 years, or null for a hold that never expires', value);
}

/** Earlier than this, a number is more likely seconds than milliseconds. */
const TIME_MIN = 1e11;
const TIME_MAX = 1e14;
const ISO_TIME = /^(\d{4}-\d\d-\d\d)T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$/;

/** Without an offset, text would mean another instant in each process. `Date` would read 30 February as 2 March. */
function parseTime(text: string): number {
  const day = ISO_TIME.exec(text)?.[1];
  return day && new Date(day).toJSON()?.startsWith(day) ? Date.parse(text) : Number.NaN;
}

export function time(value: unknown, field: string): number {
  const ms = typeof value === 'string' ? parseTime(value) : value instanceof Date ? value.getTime() : value;
  if (typeof ms === 'number' && ms >= TIME_MIN && ms <= TIME_MAX) return Math.floor(ms);
  throw expected(field, 'a Date, milliseconds or ISO 8601 text with an offset, from 1974 on', value);
}

export function optionalTime(value: unknown, field: string): number | undefined {
  return value === undefined ? undefined : time(value, field);
}

export function quantity(value: unknown, field: string, sign: Sign): number {
  if (typeof value !== 'number' || !(Math.abs(value) <= QUANTITY_MAX)) {
    throw expected(field, 'a number up to 10^12', value);
  }
  const scaled = toScaled(value);
  if (scaled === undefined) throw expected(field, 'a number with at most 3 decimals', value);
  const fits = scaled > 0 || (scaled === 0 ? sign === '0 or above' : sign === 'other than 0');
  if (!fits) throw expected(field, sign, value);
  return scaled;
}

export function item({ sku, grade, type, status }: Item): string {
  return itemKey(
    text(sku, 'sku', ID_LENGTH_MAX),
    name(grade, 'grade', STANDARD),
    name(type, 'type', STANDARD),
    name(status, 'status', SALEABLE),
  );
}

export function saleableItem(line: Item): string {
  if (line.status === undefined || line.status === SALEABLE) return item(line);
  throw expected('status', `"${SALEABLE}" for stock that is held or sold`, line.status);
}

export function level(query: LevelQuery): string {
  const { owner, location } = object(query, 'The level');
  return locationPrefix(name(owner, 'owner', DEFAULT_OWNER), name(location, 'location')) + item(query);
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

/** Sums lines by item, in the order of first mention. */
export class LineSums {
  readonly #lines: Map<string, ScaledLine> = new Map();

  add(item: string, quantity: number): void {
    const line = this.#lines.get(item);
    if (!line) return void this.#lines.set(item, { item, quantity });
    line.quantity += quantity;
    if (Math.abs(line.quantity) > SCALED_MAX) {
      throw invalidInput(`quantity takes the total of ${shown(parseItemKey(item).sku)} past 10^12.`);
    }
  }

  lines(): ScaledLine[] {
    return [...this.#lines.values()];
  }
}

export function lines(
  rows: readonly Line[],
  sign: Sign,
  itemOf: (line: Line) => string = item,
  field = 'lines',
): ScaledLine[] {
  const sums = new LineSums();
  each(rows, field, (line) => sums.add(itemOf(line), quantity(line.quantity, 'quantity', sign)));
  return sums.lines();
}

function metaJson(meta: unknown): string {
  let json: string | undefined;
  try {
    json = JSON.stringify(object(meta, 'meta'));
  } catch (error) {
    throw isKucunError(error) ? error : invalidInput('meta must be plain JSON, without cycles or BigInt.');
  }
  if (!json?.startsWith('{') || Symbol.iterator in (meta as object)) throw expected('meta', 'a plain object', meta);
  if (json.length > META_LENGTH_MAX) throw invalidInput(`meta must be at most ${META_LENGTH_MAX} characters as JSON.`);
  if (nestsTooDeep(json)) throw invalidInput(`meta must be at most ${NESTING_MAX} levels deep.`);
  return json;
}

export function notes(command: CommandContext & { reason?: string }, forced: boolean): Notes | undefined {
  const { actor, channel, meta, reason } = command;
  if (actor === undefined && channel === undefined && meta === undefined && reason === undefined && !forced) return;
  const checked: Notes = {};
  if (actor !== undefined) checked.actor = text(actor, 'actor', ID_LENGTH_MAX);
  if (channel !== undefined) checked.channel = name(channel, 'channel');
  if (meta !== undefined) checked.meta = metaJson(meta);
  if (reason !== undefined) checked.reason = text(reason, 'reason', ID_LENGTH_MAX);
  if (forced) checked.forced = true;
  return checked;
}

export function transaction(options: CallOptions | undefined): HostTransaction | undefined {
  if (options === undefined) return undefined;
  // Passing the connection itself would otherwise run the command outside the host's transaction without a word.
  if ('query' in object(options, 'The options'))
    throw invalidInput('Pass the connection as { transaction: connection }.');
  const given = options.transaction;
  if (given === undefined || typeof given?.query === 'function') return given;
  throw expected('transaction', 'a connection, or an object with a query(sql, params) method', given);
}

export function signal(options: { signal?: AbortSignal }): AbortSignal | undefined {
  const given = object(options, 'The options').signal;
  if (given === undefined || typeof given?.throwIfAborted === 'function') return given;
  throw expected('signal', 'an AbortSignal', given);
}
