import { type Draft, encodePostings, groupBy, type LevelState, type StoredRecord } from '@kucun/core/adapter';
import { literal } from '../database/sql.ts';
import type { Session } from './session.ts';
import type { State } from './state.ts';
import type { Tables } from './tables.ts';

/** A statement would pass the server's `max_allowed_packet`. Nothing of it was sent. */
export class TooLarge extends Error {}

interface Statement {
  readonly sql: string;
  /** Fewer means that a row which should have been updated was not there. */
  readonly affectedRowsMin?: number;
}

/** Overflows, and so fails the statement in every `sql_mode`, unless the row's version passes the test. */
function guardedVersion(test: string): string {
  return `version=IF(version=${test},VALUES(version),~0+version+1)`;
}

function recordValues({ key, version, dueAt, body }: StoredRecord): string {
  return `(${literal(key)},${version},${dueAt ?? 'NULL'},${literal(JSON.stringify(body))})`;
}

/** Records are not locked first: each write carries the version that it was decided on. */
function* recordStatements(table: string, state: State, draft: Draft): Generator<Statement> {
  const versionBefore = ({ key }: StoredRecord): number => state.records.get(key)?.version ?? 0;
  for (const [steps, records] of groupBy(draft.records.values(), (record) => record.version - versionBefore(record))) {
    yield {
      sql:
        `INSERT INTO ${table} (name,version,due_at,body) VALUES ${records.map(recordValues).join()} ` +
        `ON DUPLICATE KEY UPDATE ${guardedVersion(`VALUES(version)-${steps}`)},due_at=VALUES(due_at),body=VALUES(body)`,
      affectedRowsMin: records.length + records.filter(({ version }) => version > steps).length,
    };
  }
}

function journalStatement(table: string, draft: Draft): Statement {
  const postings = encodePostings(draft.postings);
  const mark = Math.floor(Math.random() * 2 ** 31);
  const values = `${draft.postings.length},${postings.length},${mark},${draft.now},${literal(postings)}`;
  return { sql: `INSERT INTO ${table} (entries,bytes,mark,written_at,postings) VALUES (${values})` };
}

const BASIC_COLUMNS = ['on_hand', 'reserved'];
const ALL_COLUMNS = [...BASIC_COLUMNS, 'incoming', 'safety', 'allowance'];

function levelStatement(table: string, rows: string[], columns: readonly string[], rest: string): Statement {
  const updates = columns.map((column) => `${column}=VALUES(${column})`).join();
  return {
    sql: `INSERT INTO ${table} (name,version,${columns.join()}) VALUES ${rows.join()} ON DUPLICATE KEY UPDATE ${rest},${updates}`,
  };
}

function usesAllColumns(level: LevelState): boolean {
  return level.incoming !== 0 || level.safety !== 0 || level.allowance !== 0;
}

/** Locked rows need no guard. A level that was absent is not locked, so another batch may have made it since. */
function* levelStatements(table: string, state: State, draft: Draft): Generator<Statement> {
  const locked: string[] = [];
  const created: string[] = [];
  let wide = false;
  for (const [key, level] of draft.levels)
    wide ||= usesAllColumns(level) || usesAllColumns(state.levels.get(key) ?? level);
  for (const [key, level] of draft.levels) {
    const rare = wide ? `,${level.incoming},${level.safety},${level.allowance}` : '';
    const values = `(${literal(key)},${level.version},${level.onHand},${level.reserved}${rare}`;
    if (state.levels.has(key)) locked.push(`${values})`);
    else created.push(`${values},${draft.now},LAST_INSERT_ID())`);
  }
  const columns = wide ? ALL_COLUMNS : BASIC_COLUMNS;
  if (locked.length > 0) {
    const rest = `version=VALUES(version),updated_at=${draft.now},last_batch=LAST_INSERT_ID()`;
    yield levelStatement(table, locked, columns, rest);
  }
  if (created.length > 0) {
    yield levelStatement(table, created.sort(), [...columns, 'updated_at', 'last_batch'], guardedVersion('0'));
  }
}

function* statementsOf(tables: Tables, state: State, draft: Draft): Generator<Statement, void> {
  yield* recordStatements(tables.records, state, draft);
  yield journalStatement(tables.journal, draft);
  yield* levelStatements(tables.levels, state, draft);
}

/** Writes a draft's postings, leaving the commit to the caller. `LAST_INSERT_ID()` is then their journal batch. */
export async function writeDraft(
  session: Session,
  tables: Tables,
  state: State,
  draft: Draft,
  packetBytesMax: number,
): Promise<void> {
  const statements = statementsOf(tables, state, draft);
  for (let statement = statements.next().value; statement; ) {
    const { sql, affectedRowsMin = 0 } = statement;
    if (sql.length >= packetBytesMax) throw new TooLarge();
    const running = session.run(sql);
    // The next statement is built while the server works on this one.
    statement = statements.next().value;
    const written = await running;
    if (written && written.affectedRows < affectedRowsMin) {
      throw Object.assign(new Error('a record has gone since it was read'), { errno: 1690 });
    }
  }
}
