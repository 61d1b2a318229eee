import { DEFAULT_OWNER, itemKey, locationPrefix, parseItemKey, SALEABLE, STANDARD } from '../store/keys.ts';
import type { Notes } from '../store/port.ts';
import { invalidInput, isKucunError } from '../support/errors.ts';
import { DURATION_MS_MAX, each, expected, id, name, object, shown } from '../support/input.ts';
import { NESTING_MAX, nestsTooDeep } from '../support/nesting.ts';
import type { CallOptions, CommandContext, HostTransaction, Item, Line } from './commands.ts';
import { QUANTITY_MAX, SCALED_MAX, toScaled } from './quantity.ts';
import type { LevelQuery } from './readings.ts';

// The checks of stock commands, beside those that any call needs.

export * from '../support/input.ts';

const META_LENGTH_MAX = 4096;

/** A line with its quantity in thousandths. */
export interface ScaledLine {
  readonly item: string;
  quantity: number;
}

export type Sign = 'above 0' | '0 or above' | 'other than 0';

export function ttl(value: unknown, field: string): number | null {
  if (value === null) return null;
  if (typeof value === 'number' && value > 0 && value <= DURATION_MS_MAX) return Math.ceil(value);
  throw expected(field, 'milliseconds above 0 and up to 100 years, or null for a hold that never expires', value);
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
    id(sku, 'sku'),
    name(grade, 'grade', STANDARD),
    name(type, 'type', STANDARD),
    name(status, 'status', SALEABLE),
  );
}

export function saleableItem(line: Item): string {
  if (line.status === undefined || line.status === SALEABLE) return item(line);
  throw expected('status', `"${SALEABLE}" for stock that is held or sold`, line.status);
}

export function owner(value: unknown): string {
  return name(value, 'owner', DEFAULT_OWNER);
}

export function level(query: LevelQuery): string {
  return locationPrefix(owner(object(query, 'The level').owner), name(query.location, 'location')) + item(query);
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
  if (actor !== undefined) checked.actor = id(actor, 'actor');
  if (channel !== undefined) checked.channel = name(channel, 'channel');
  if (meta !== undefined) checked.meta = metaJson(meta);
  if (reason !== undefined) checked.reason = id(reason, 'reason');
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
