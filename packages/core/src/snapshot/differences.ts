import type { Line } from '../ledger/commands.ts';
import * as input from '../ledger/input.ts';
import { fromScaled } from '../ledger/quantity.ts';
import type { LevelKey } from '../ledger/readings.ts';
import { levelKey, parseLevelKey } from '../store/keys.ts';
import { invalidInput, isKucunError } from '../support/errors.ts';
import { matcherOf, type RowSelection, type Shown } from './port.ts';
import { type Reader, type SnapshotFilter, type SnapshotQuery, selectionOf } from './reader.ts';
import {
  compareRows,
  keyOfRow,
  QUANTITY_FIELDS,
  quantitiesOf,
  roundQuantity,
  type SnapshotRow,
  type StockQuantities,
  thousandths,
} from './rows.ts';

export interface SnapshotDiffQuery extends SnapshotFilter {
  from: string;
  to: string;
}

export interface SnapshotChange extends LevelKey {
  /** `null` if that snapshot has no such row. */
  before: StockQuantities | null;
  after: StockQuantities | null;
  change: StockQuantities;
}

export interface ListedStock extends Line {
  /** May be left out if the query names one. */
  location?: string;
}

export interface StockListQuery extends Omit<SnapshotQuery, 'owner' | 'seller'> {
  /** Whose list it is. Default `default`. */
  owner?: string;
  /** Lines for one level are summed. */
  list: Iterable<ListedStock> | AsyncIterable<ListedStock>;
  /** What the list's quantities are. Default `onHand`. */
  field?: keyof StockQuantities;
}

export interface StockListDifference extends LevelKey {
  /** `null` if that side has no such row, which counts as 0. */
  snapshot: number | null;
  listed: number | null;
  /** The snapshot's less the list's. */
  difference: number;
}

function covers({ owners, all }: Shown, owner: string): boolean {
  return owners.some((shown) => shown.owner === owner) || (all !== null && !all.except.includes(owner));
}

/** A snapshot that is missing, for the day or for one of these owners, must not pass for one of empty shelves. */
async function* existingRows(
  reader: Reader,
  selection: RowSelection,
  owners: readonly string[],
): AsyncGenerator<SnapshotRow, undefined> {
  const shown = await reader.shown(selection.date);
  const missing = owners.find((owner) => !covers(shown, owner));
  if (missing !== undefined || (!shown.all && shown.owners.length === 0)) {
    throw invalidInput(`There is no snapshot of ${selection.date}${missing ? ` for ${JSON.stringify(missing)}` : ''}.`);
  }
  for await (const page of reader.pages({ ...selection, shown })) yield* page;
}

function changeOf(before: SnapshotRow | undefined, after: SnapshotRow | undefined): SnapshotChange | undefined {
  if (before && after && QUANTITY_FIELDS.every((field) => before[field] === after[field])) return undefined;
  const changes = QUANTITY_FIELDS.map((field) => [
    field,
    roundQuantity((after?.[field] ?? 0) - (before?.[field] ?? 0)),
  ]);
  return {
    ...keyOfRow((after ?? before) as SnapshotRow),
    before: before ? quantitiesOf(before) : null,
    after: after ? quantitiesOf(after) : null,
    change: Object.fromEntries(changes),
  };
}

/** Both come in one order, so they are merged a page at a time. */
export async function* changesBetween(reader: Reader, query: SnapshotDiffQuery): AsyncGenerator<SnapshotChange> {
  const from = selectionOf(input.object(query, 'The query'), query.from, 'from');
  const to = selectionOf(query, query.to, 'to');
  const ownersOn = async ({ date, values }: RowSelection): Promise<readonly string[]> =>
    values.owner ?? (await reader.totals({ ...query, date, by: 'owner' })).map(({ owner }) => owner as string);
  const [fromOwners, toOwners] = await Promise.all([ownersOn(from), ownersOn(to)]);
  const [olds, news] = [existingRows(reader, from, toOwners), existingRows(reader, to, fromOwners)];
  let [{ value: before }, { value: after }] = await Promise.all([olds.next(), news.next()]);
  while (before || after) {
    const order = before && after ? compareRows(before, after) : before ? -1 : 1;
    const change = changeOf(order <= 0 ? before : undefined, order >= 0 ? after : undefined);
    if (change) yield change;
    if (order <= 0) before = (await olds.next()).value;
    if (order >= 0) after = (await news.next()).value;
  }
}

/** In thousandths, by the level's key. */
async function sumList({ list, location }: StockListQuery, owner: string): Promise<Map<string, number>> {
  if (typeof list !== 'object' || !(list && (Symbol.iterator in list || Symbol.asyncIterator in list))) {
    throw input.expected('list', 'a list of stock lines', list);
  }
  const sums = new Map<string, number>();
  let index = 0;
  for await (const line of list) {
    try {
      const key = input.level({ ...input.object(line, 'It'), owner, location: line.location ?? (location as string) });
      const scaled = line.quantity === 0 ? 0 : input.quantity(line.quantity, 'quantity', 'other than 0');
      sums.set(key, (sums.get(key) ?? 0) + scaled);
    } catch (error) {
      throw isKucunError(error) ? invalidInput(`list[${index}]: ${error.message}`) : error;
    }
    index++;
  }
  return sums;
}

function differenceOf(key: LevelKey, snapshot: number | undefined, listed: number | undefined): StockListDifference {
  return {
    ...keyOfRow(key),
    snapshot: snapshot === undefined ? null : fromScaled(snapshot),
    listed: listed === undefined ? null : fromScaled(listed),
    difference: fromScaled((snapshot ?? 0) - (listed ?? 0)),
  };
}

export async function* differencesFromList(reader: Reader, query: StockListQuery): AsyncGenerator<StockListDifference> {
  const owner = input.owner(input.object(query, 'The query').owner);
  const { field = 'onHand' } = query;
  if (!QUANTITY_FIELDS.includes(field)) throw input.expected('field', `one of ${QUANTITY_FIELDS.join(', ')}`, field);
  const selection = selectionOf({ ...query, owner, seller: undefined }, query.date);
  const sums = await sumList(query, owner);
  for await (const row of existingRows(reader, selection, [owner])) {
    const key = levelKey(row);
    const [snapshot, listed] = [thousandths(row[field]), sums.get(key)];
    sums.delete(key);
    if (snapshot !== (listed ?? 0)) yield differenceOf(row, snapshot, listed);
  }
  const matches = matcherOf(selection);
  for (const [key, listed] of sums) {
    const level = parseLevelKey(key);
    if (listed !== 0 && matches(level)) yield differenceOf(level, undefined, listed);
  }
}
