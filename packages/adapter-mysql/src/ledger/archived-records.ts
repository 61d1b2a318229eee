import { chunks, type StoredRecord } from '@kucun/core/adapter';
import { literal } from '../database/sql.ts';
import { Fields, readRecord } from './rows.ts';
import type { Session } from './session.ts';
import type { Tables } from './tables.ts';

const RECORDS_PER_SELECT = 500;

/**
 * An archived record keeps its name and version in the hot table, so that the primary key still catches a replay and a
 * write still meets its guard. Only its body is in history, under that version, where it never changes.
 */
export function isArchived(record: StoredRecord | undefined): record is StoredRecord {
  return record?.body === null;
}

export function byVersion(table: string, records: readonly StoredRecord[]): string {
  const pairs = records.map(({ key, version }) => `(${literal(key)},${version})`);
  return `FROM ${table} FORCE INDEX (PRIMARY) WHERE (name,version) IN (${pairs.join()})`;
}

/** Puts the bodies back. What was read with a lock may be newer than a host's snapshot, and so needs one here too. */
export async function withBodies(
  session: Session,
  tables: Tables,
  records: StoredRecord[],
  locking: boolean,
): Promise<StoredRecord[]> {
  const archived = records.filter(isArchived);
  if (archived.length === 0) return records;
  const whole = new Map<string, StoredRecord>();
  for (const some of chunks(archived, RECORDS_PER_SELECT)) {
    const from = byVersion(tables.recordsHistory, some) + (locking ? ' FOR SHARE' : '');
    for (const row of await session.select(`SELECT ${session.pack("version,'',body,name")} ${from}`)) {
      const record = readRecord(new Fields(row));
      whole.set(record.key, record);
    }
  }
  return records.map((record) => {
    const found = record.body === null ? whole.get(record.key) : record;
    if (!found) throw new Error(`${tables.recordsHistory} has lost the record ${JSON.stringify(record.key)}`);
    return found;
  });
}
