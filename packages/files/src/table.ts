import { expected } from '@kucun/core/adapter';
import { writeCsv } from './csv.ts';
import type { Batches, Cell } from './rows.ts';
import { writeXlsx } from './xlsx.ts';

const BATCH_ROWS = 1000;

export type TableFormat = 'csv' | 'xlsx';

/** The `Content-Type` of each format. */
export const MEDIA_TYPES: Readonly<Record<TableFormat, string>> = {
  csv: 'text/csv; charset=utf-8',
  xlsx: 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet',
};

export interface Table<Row> {
  format: TableFormat;
  /** Each header, in order, and how a row gives its cell. */
  columns: Readonly<Record<string, (row: Row) => Cell>>;
  rows: Iterable<Row> | AsyncIterable<Row>;
}

async function* batchesOf<Row>({ columns, rows }: Table<Row>): Batches {
  const cells = Object.values(columns);
  let batch: Cell[][] = [Object.keys(columns)];
  for await (const row of rows) {
    if (batch.push(cells.map((cell) => cell(row))) < BATCH_ROWS) continue;
    yield batch;
    batch = [];
  }
  if (batch.length > 0) yield batch;
}

/** A file's bytes, made as the rows are read: pipe them to a file, or pass them to `new Response()`. */
export function writeTable<Row>(table: Table<Row>): AsyncGenerator<Uint8Array> {
  if (!Object.hasOwn(MEDIA_TYPES, table.format)) throw expected('format', '"csv" or "xlsx"', table.format);
  return (table.format === 'csv' ? writeCsv : writeXlsx)(batchesOf(table));
}
