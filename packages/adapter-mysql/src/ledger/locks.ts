import { chunks, distinct, levelsOf, type Operation, recordsOf } from '@kucun/core/adapter';
import { failureOf } from '../database/errors.ts';
import type { Session } from './session.ts';
import { byName, KEYS_PER_SELECT } from './state.ts';
import type { Tables } from './tables.ts';

/** A row that another transaction has locked. */
export interface Obstacle {
  readonly table: string;
  readonly key: string;
}

/** False if the rows stayed locked by another. */
async function tryLock(session: Session, sql: string): Promise<boolean> {
  try {
    await session.select(sql);
    return true;
  } catch (error) {
    if (failureOf(error) === 'locked') return false;
    throw error;
  }
}

/** Queues for the row, so that a stream of hosts' transactions cannot keep it from us for good. */
export function waitFor(session: Session, { table, key }: Obstacle, waitMs: number): Promise<boolean> {
  return tryLock(session, `SELECT /*+ MAX_EXECUTION_TIME(${waitMs}) */ 1 ${byName(table, [key])} FOR UPDATE`);
}

/** Rows that are inserted but not committed look absent, so they are found by halving. */
async function uncommitted(session: Session, table: string, keys: readonly string[]): Promise<string[]> {
  if (keys.length === 0 || (await tryLock(session, `SELECT 1 ${byName(table, keys)} FOR UPDATE NOWAIT`))) return [];
  if (keys.length === 1) return [...keys];
  const found: string[] = [];
  for (const half of chunks(keys, Math.ceil(keys.length / 2))) found.push(...(await uncommitted(session, table, half)));
  return found;
}

async function lockedByOthers(session: Session, table: string, allKeys: readonly string[]): Promise<Set<string>> {
  const names = async (keys: readonly string[], locking: string): Promise<Set<string>> =>
    new Set(
      keys.length === 0 ? [] : await session.select(`SELECT ${session.pack('name')} ${byName(table, keys)}${locking}`),
    );
  const locked = new Set<string>();
  for (const keys of chunks(allKeys, KEYS_PER_SELECT)) {
    const obtained = await names(keys, ' FOR UPDATE SKIP LOCKED');
    const missing = keys.filter((key) => !obtained.has(key));
    const skipped = await names(missing, '');
    const unseen = missing.filter((key) => !skipped.has(key));
    for (const key of [...skipped, ...(await uncommitted(session, table, unseen))]) locked.add(key);
  }
  return locked;
}

/** Locks what is free, without waiting, and names for each operation a row that stands in its way, if any does. */
export async function findObstacles(
  session: Session,
  tables: Tables,
  operations: readonly Operation[],
): Promise<(Obstacle | undefined)[]> {
  const levels = await lockedByOthers(session, tables.levels, distinct(operations, levelsOf));
  const records = await lockedByOthers(session, tables.records, distinct(operations, recordsOf));
  return operations.map((operation): Obstacle | undefined => {
    const level = operation.levels.find((key) => levels.has(key));
    if (level !== undefined) return { table: tables.levels, key: level };
    const record = operation.records.find((key) => records.has(key));
    return record === undefined ? undefined : { table: tables.records, key: record };
  });
}
