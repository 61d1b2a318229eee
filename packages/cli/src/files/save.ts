import { randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { invalidInput } from '@kucun/core/adapter';
import { type Table, type TableFormat, writeTable } from '@kucun/files';

export function formatOf(path: string): TableFormat {
  const extension = /\.(csv|xlsx)$/i.exec(path)?.[1]?.toLowerCase();
  if (extension) return extension as TableFormat;
  throw invalidInput(`The name of the file to write must end in .csv or .xlsx, and ${path} does not.`);
}

/** The file appears whole or not at all, so that half an export is never taken for all of it. */
export async function saveTable<Row>(path: string, table: Omit<Table<Row>, 'format'>): Promise<void> {
  const bytes = writeTable({ ...table, format: formatOf(path) });
  const unfinished = `${path}.${randomUUID().slice(0, 8)}.part`;
  try {
    await pipeline(bytes, createWriteStream(unfinished));
    await rename(unfinished, path);
  } finally {
    await rm(unfinished, { force: true });
  }
}
