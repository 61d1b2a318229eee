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

export function indexActions({ date, run }: RunName, rows: readonly StockRow[]): string[] {
  const ending = `,${JSON.stringify({ date, run }).slice(1)}\n`;
  return rows.map(
    (row) => `{"index":{"_id":${JSON.stringify(rowId(run, row))}}}\n${JSON.stringify(row).slice(0, -1)}${ending}`,
  );
}

export function toRow({ run: _, ...row }: RowDocument): SnapshotRow {
  return row;
}
