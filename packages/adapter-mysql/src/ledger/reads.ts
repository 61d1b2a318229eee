import {
  chunks,
  type DueRange,
  groupBy,
  type KeyRange,
  type RecordQuery,
  type StoredLevel,
  type StoredRecord,
} from '@kucun/core/adapter';
import { literal, NOW_MS, startsWith } from '../database/sql.ts';
import { withBodies } from './archived-records.ts';
import { inFittingParts } from './context.ts';
import { Fields, LEVEL_COLUMNS, RECORD_COLUMNS, readLevel, readRecord } from './rows.ts';
import type { Session } from './session.ts';
import { readState, State } from './state.ts';
import type { Tables } from './tables.ts';

/** The server tests each row that it finds against every range, so a statement's cost grows with the square of this. */
const PREFIXES_PER_SELECT = 256;

function inRange(table: string, { prefix, after, limit }: KeyRange): string {
  const behind = after === undefined ? '' : ` AND name>${literal(after)}`;
  return `FROM ${table} FORCE INDEX (PRIMARY) WHERE ${startsWith('name', prefix)}${behind} AND version>0 ORDER BY name LIMIT ${limit}`;
}

async function selectRecords(session: Session, tables: Tables, from: string, locking = ''): Promise<StoredRecord[]> {
  const rows = await session.select(`SELECT ${session.pack(RECORD_COLUMNS)} ${from}${locking}`);
  const records = rows.map((row) => readRecord(new Fields(row)));
  return withBodies(session, tables, records, locking !== '');
}

export async function readLevels(session: Session, tables: Tables, keys: readonly string[]): Promise<State['levels']> {
  const state = new State();
  await inFittingParts([...new Set(keys)], async (levels) => [await readState(session, tables, { levels }, state)]);
  return state.levels;
}

export async function scanLevels(session: Session, tables: Tables, range: KeyRange): Promise<StoredLevel[]> {
  const rows = await session.select(`SELECT ${session.pack(LEVEL_COLUMNS)} ${inRange(tables.levels, range)}`);
  return rows.map((row) => readLevel(new Fields(row)));
}

export function scanRecords(session: Session, tables: Tables, range: KeyRange): Promise<StoredRecord[]> {
  return selectRecords(session, tables, inRange(tables.records, range));
}

export function dueRecords(
  session: Session,
  tables: Tables,
  { tray, after, limit }: DueRange,
): Promise<StoredRecord[]> {
  const behind = after ? ` AND (due_at>${after.dueAt} OR (due_at=${after.dueAt} AND name>${literal(after.key)}))` : '';
  return selectRecords(
    session,
    tables,
    `FROM ${tables.records} FORCE INDEX (due) WHERE due_at${tray ? `=${tray}` : `<=${NOW_MS}`}${behind} ORDER BY due_at,name LIMIT ${limit}`,
  );
}

/** A prefix that is looked for ends just before a key's last part. */
function prefixOf({ key }: StoredRecord): string {
  return key.slice(0, key.lastIndexOf('|') + 1);
}

export async function recordsByPrefix(
  session: Session,
  tables: Tables,
  prefixes: readonly string[],
  locking = '',
): Promise<StoredRecord[]> {
  const records: StoredRecord[] = [];
  for (const some of chunks(prefixes, PREFIXES_PER_SELECT)) {
    const ranges = some.map((prefix) => `(${startsWith('name', prefix)})`).join(' OR ');
    const from = `FROM ${tables.records} FORCE INDEX (PRIMARY) WHERE (${ranges}) AND version>0`;
    records.push(...(await selectRecords(session, tables, from, locking)));
  }
  return records;
}

export async function findRecords(
  session: Session,
  tables: Tables,
  queries: readonly RecordQuery[],
): Promise<StoredRecord[][]> {
  const keys = [...new Set(queries.flatMap((query) => ('key' in query ? query.key : [])))];
  const prefixes = [...new Set(queries.flatMap((query) => ('prefix' in query ? query.prefix : [])))];
  const { records } = await readState(session, tables, { records: keys });
  const byPrefix = groupBy(await recordsByPrefix(session, tables, prefixes), prefixOf);
  return queries.map((query) => {
    if ('prefix' in query) return byPrefix.get(query.prefix) ?? [];
    const record = records.get(query.key);
    return record ? [record] : [];
  });
}
