import { fromScaled, SCALE } from '../ledger/quantity.ts';
import type { LevelKey } from '../ledger/readings.ts';
import { SALEABLE } from '../store/keys.ts';

export interface StockQuantities {
  onHand: number;
  reserved: number;
  available: number;
  incoming: number;
}

/** One level, as a source gives it. */
export interface StockRow extends LevelKey, StockQuantities {
  seller: string | null;
  /** When it last changed, in milliseconds since 1970; `null` if the source does not say. */
  updatedAt: number | null;
}

export interface SnapshotRow extends StockRow {
  date: string;
}

export interface RowCounts {
  saleable: number;
  other: number;
}

/** What a snapshot is validated by. */
export interface Tally extends RowCounts {
  /** In thousandths. */
  onHandScaled: number;
}

/** Rows are read in this order. The SKU leads because an index can then skip to each page. */
export const ROW_ORDER = ['sku', 'owner', 'location', 'grade', 'type', 'status'] as const;
export const GROUP_FIELDS = [...ROW_ORDER, 'seller'] as const;
export const QUANTITY_FIELDS = ['onHand', 'reserved', 'available', 'incoming'] as const;

export type GroupField = (typeof GROUP_FIELDS)[number];

export const NO_ROWS: Tally = { saleable: 0, other: 0, onHandScaled: 0 };

/** Rounds, as a sum of doubles needs. */
export function thousandths(quantity: number): number {
  return Math.round(quantity * SCALE);
}

export function roundQuantity(quantity: number): number {
  return fromScaled(thousandths(quantity));
}

export function rowCount({ saleable, other }: RowCounts): number {
  return saleable + other;
}

export function totalsOf(tally: Tally): { rows: number; onHand: number } {
  return { rows: rowCount(tally), onHand: fromScaled(tally.onHandScaled) };
}

export function added(left: Tally, right: Tally): Tally {
  return {
    saleable: left.saleable + right.saleable,
    other: left.other + right.other,
    onHandScaled: left.onHandScaled + right.onHandScaled,
  };
}

export function tallied(before: Tally, rows: readonly StockRow[]): Tally {
  const tally = { ...before };
  for (const { status, onHand } of rows) {
    if (status === SALEABLE) tally.saleable++;
    else tally.other++;
    tally.onHandScaled += thousandths(onHand);
  }
  return tally;
}

export function keyOfRow({ owner, location, sku, grade, type, status }: LevelKey): LevelKey {
  return { owner, location, sku, grade, type, status };
}

export function quantitiesOf({ onHand, reserved, available, incoming }: StockQuantities): StockQuantities {
  return { onHand, reserved, available, incoming };
}

/** The order of UTF-8 bytes, which servers use. JavaScript's own puts emoji before full-width letters. */
export function compareText(left: string, right: string): number {
  if (left === right) return 0;
  let at = 0;
  while (left.charCodeAt(at) === right.charCodeAt(at)) at++;
  return (left.codePointAt(at) ?? -1) - (right.codePointAt(at) ?? -1);
}

export function compareRows(left: LevelKey, right: LevelKey): number {
  const field = ROW_ORDER.find((name) => left[name] !== right[name]);
  return field ? compareText(left[field], right[field]) : 0;
}
