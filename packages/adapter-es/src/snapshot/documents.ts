import { createHash } from 'node:crypto';
import type { LevelKey, SnapshotRow, StockRow } from '@kucun/core';
import { levelKey, type RunName } from '@kucun/core/adapter';

const ID_BYTES_MAX = 512;
const keyword = { type: 'keyword' } as const;
/** Both servers filter, sort and sum these by their doc values. An index of each would only slow the writing. */
const quantity = { type: 'double', index: false } as const;

export const MAPPINGS: object = {
  dynamic: 'strict',
  properties: {
    owner: keyword,
    seller: keyword,
    location: keyword,
    sku: keyword,
    grade: keyword,
    type: keyword,
    status: keyword,
    onHand: quantity,
    reserved: quantity,
    available: quantity,
    incoming: quantity,
    updatedAt: { type: 'date', format: 'epoch_millis||strict_date_optional_time', index: false },
    date: keyword,
    run: keyword,
    // A run's description, in a document of its own that no alias shows.
    snapshot: { type: 'object', enabled: false },
  },
};

export interface RowDocument extends SnapshotRow {
  run: string;
}

/** A run's name holds its date. */
export function rowId(run: string, row: LevelKey): string {
  const id = `${run}:${levelKey(row)}`;
  if (id.length * 3 <= ID_BYTES_MAX || Buffer.byteLength(id) <= ID_BYTES_MAX) return id;
  return `${run}#${createHash('sha256').update(id).digest('base64url')}`;
}

export function descriptionId(run: string): string {
  return `${run}!`;
}

/** Needs no escape in JSON. */
const PLAIN = /^[^"\\\p{Cc}]*$/u;

function quoted(text: string): string {
  return PLAIN.test(text) ? `"${text}"` : JSON.stringify(text);
}

function isNeighbour(left: StockRow, right: StockRow): boolean {
  const samePlace = left.owner === right.owner && left.seller === right.seller && left.location === right.location;
  return samePlace && left.grade === right.grade && left.type === right.type && left.status === right.status;
}

/** Neighbouring rows share most of their text. It is made once for them all. */
export function indexActions({ date, run }: RunName, rows: readonly StockRow[]): string[] {
  let ending = '';
  return rows.map((row, at) => {
    if (at === 0 || !isNeighbour(row, rows[at - 1] as StockRow)) {
      const { owner, seller, location, grade, type, status } = row;
      ending = `,${JSON.stringify({ owner, seller, location, grade, type, status, date, run }).slice(1)}\n`;
    }
    return (
      `{"index":{"_id":${quoted(rowId(run, row))}}}\n{"sku":${quoted(row.sku)},"onHand":${row.onHand},"reserved":${row.reserved},` +
      `"available":${row.available},"incoming":${row.incoming},"updatedAt":${row.updatedAt}${ending}`
    );
  });
}

export function toRow({ run: _, ...row }: RowDocument): SnapshotRow {
  return row;
}
