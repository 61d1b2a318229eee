import { chunks, type LevelState, type StoredRecord } from '@kucun/core/adapter';
import { literals, NOW_MS } from '../database/sql.ts';
import { isArchived, withBodies } from './archived-records.ts';
import { Fields, LEVEL_COLUMNS, RECORD_COLUMNS, readLevel, readRecord } from './rows.ts';
import type { Session } from './session.ts';
import { gateOf, type Tables } from './tables.ts';

/** Past about 3,000 of these wide keys the optimiser runs out of memory for ranges, scans the table and locks all of it. */
export const KEYS_PER_SELECT = 1000;

/** What a batch has read so far. */
export class State {
  now = 0;
  hasDue = false;
  /** The session's `LAST_INSERT_ID()`, as digits. */
  insertId = '0';
  /** Among the gates read, the locations that another tier decides for. */
  readonly handed: Set<string> = new Set();
  /** Every row found, even at version 0. */
  readonly levels: Map<string, LevelState> = new Map();
  readonly records: Map<string, StoredRecord | undefined> = new Map();
}

export interface StateQuery {
  /** Reads their gates, and with them the time. */
  readonly locations?: readonly string[];
  readonly levels?: readonly string[];
  readonly records?: readonly string[];
  readonly due?: boolean;
  readonly lock?: boolean;
  /** How long to wait for locks, if less than the session allows. */
  readonly waitMs?: number;
}

/** Past one statement's worth, keys must be in the index's order for locks to be taken in it. */
function inLockOrder(keys: readonly string[]): (readonly string[])[] {
  return chunks(keys.length > KEYS_PER_SELECT ? byteOrder(keys) : keys, KEYS_PER_SELECT);
}

export function byteOrder(keys: readonly string[]): string[] {
  // JavaScript sorts surrogate pairs before the last 8,192 other characters; UTF-8 puts them after.
  const sorted = keys.toSorted();
  if (!keys.some((key) => /[\ud800-\udfff]/.test(key))) return sorted;
  return sorted.sort((left, right) => Buffer.compare(Buffer.from(left), Buffer.from(right)));
}

export function byName(table: string, keys: readonly string[]): string {
  // Left to itself, the optimiser scans a small table.
  return `FROM ${table} FORCE INDEX (PRIMARY) WHERE name IN (${literals(keys)})`;
}

function selectsOf(session: Session, tables: Tables, query: StateQuery): string[] {
  const { locations = [], levels = [], records = [], lock } = query;
  const impatient = query.waitMs === 0 ? ' NOWAIT' : '';
  const [shared, exclusive] = lock ? [` FOR SHARE${impatient}`, ` FOR UPDATE${impatient}`] : ['', ''];
  const selects: string[] = [];
  if (locations.length > 0) {
    const gates = [...new Set(locations.map(gateOf))].join();
    const columns = session.pack(`'g',${NOW_MS},@@global.read_only,LAST_INSERT_ID(),IFNULL(handed,'[]')`);
    selects.push(`${columns} FROM ${tables.gates} FORCE INDEX (PRIMARY) WHERE id IN (${gates})${shared}`);
  }
  for (const keys of inLockOrder(levels)) {
    selects.push(`${session.pack(`'l',${LEVEL_COLUMNS}`)} ${byName(tables.levels, keys)}${exclusive}`);
  }
  for (const keys of inLockOrder(records)) {
    selects.push(`${session.pack(`'r',${RECORD_COLUMNS}`)} ${byName(tables.records, keys)}${exclusive}`);
  }
  if (query.due) {
    selects.push(`${session.pack("'d'")} FROM ${tables.records} FORCE INDEX (due) WHERE due_at<=${NOW_MS} LIMIT 1`);
  }
  return selects;
}

/** Ranges are counted for a whole statement, so a long read takes several. */
const SELECTS_PER_STATEMENT = 2;

function statementsOf(selects: readonly string[], { levels = [], records = [], waitMs }: StateQuery): string[] {
  const hint = waitMs ? `/*+ MAX_EXECUTION_TIME(${waitMs}) */ ` : '';
  const long = levels.length + records.length > SELECTS_PER_STATEMENT * KEYS_PER_SELECT;
  return chunks(selects, long ? SELECTS_PER_STATEMENT : selects.length).map(
    (some) => `(SELECT ${hint}${some.join(') UNION ALL (SELECT ')})`,
  );
}

function absorb(state: State, row: string): void {
  const fields = new Fields(row, 2);
  if (row[0] === 'l') {
    const { key, level } = readLevel(fields);
    state.levels.set(key, level);
  } else if (row[0] === 'r') {
    const record = readRecord(fields);
    if (record.version > 0) state.records.set(record.key, record);
  } else if (row[0] === 'g') {
    state.now = fields.number();
    // A replica may lag, so not even a refusal may rest on it. 1290 is what a write would get.
    if (fields.number() !== 0) throw Object.assign(new Error('the server is read-only'), { errno: 1290 });
    state.insertId = fields.text();
    for (const location of JSON.parse(fields.rest()) as string[]) state.handed.add(location);
  } else {
    state.hasDue = true;
  }
}

/** Reads all that a query names into `state`, in one round trip unless it is very long. */
export async function readState(
  session: Session,
  tables: Tables,
  query: StateQuery,
  state = new State(),
): Promise<State> {
  for (const key of query.records ?? []) state.records.set(key, undefined);
  for (const sql of statementsOf(selectsOf(session, tables, query), query)) {
    for (const row of await session.select(sql)) absorb(state, row);
  }
  const archived = query.records?.map((key) => state.records.get(key)).filter(isArchived);
  if (archived?.length) {
    for (const record of await withBodies(session, tables, archived, query.lock === true))
      state.records.set(record.key, record);
  }
  return state;
}
