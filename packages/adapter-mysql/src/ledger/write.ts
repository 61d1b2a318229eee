import {
  chunks,
  type Draft,
  encodePostings,
  groupBy,
  type LevelState,
  type Posting,
  type StoredRecord,
  UNSEEN_LEVEL,
} from '@kucun/core/adapter';
import { literal } from '../database/sql.ts';
import type { Reply, Session } from './session.ts';
import { KEYS_PER_SELECT, type State } from './state.ts';
import type { Tables } from './tables.ts';
import type { Tripwire } from './tripwire.ts';

interface Statement {
  readonly sql: string;
  /** Fewer means that a row which should have been updated was not there. */
  readonly affectedRowsMin?: number;
}

/** Overflows, and so fails the statement in every `sql_mode`, unless the row's version passes the test. */
function guardedVersion(test: string): string {
  return `version=IF(version=${test},VALUES(version),~0+version+1)`;
}

/** A hold grows by this much as it ends. Without the room, its full page would be rebuilt or split each time. */
const ROOM_TO_END = ' '.repeat(20);

function recordValues({ key, version, dueAt, body }: StoredRecord, fence: string): string {
  const text = JSON.stringify(body) + (dueAt === null ? '' : ROOM_TO_END);
  return `(${literal(key)},${version}${fence},${dueAt ?? 'NULL'},${literal(text)})`;
}

/** Records are not locked first: each write carries the version that it was decided on. */
function* recordStatements(table: string, state: State, draft: Draft, fence: string): Generator<Statement> {
  const versionBefore = ({ key }: StoredRecord): number => state.records.get(key)?.version ?? 0;
  for (const [steps, records] of groupBy(draft.records.values(), (record) => record.version - versionBefore(record))) {
    yield {
      sql:
        `INSERT INTO ${table} (name,version,due_at,body) VALUES ${records.map((record) => recordValues(record, fence)).join()} ` +
        `ON DUPLICATE KEY UPDATE ${guardedVersion(`VALUES(version)-${steps}`)},due_at=VALUES(due_at),body=VALUES(body)`,
      affectedRowsMin: records.length + records.filter(({ version }) => version > steps).length,
    };
  }
}

function newMark(): number {
  return Math.floor(Math.random() * 2 ** 31);
}

function journalStatement(table: string, draft: Draft, mark: string): Statement {
  const postings = encodePostings(draft.postings);
  const values = `${draft.postings.length},${postings.length},${mark},${draft.now},${literal(postings)}`;
  return { sql: `INSERT INTO ${table} (entries,bytes,mark,written_at,postings) VALUES (${values})` };
}

const COUNTERS = [
  ['version', 'version'],
  ['on_hand', 'onHand'],
  ['reserved', 'reserved'],
  ['incoming', 'incoming'],
  ['safety', 'safety'],
  ['allowance', 'allowance'],
] as const;

interface LevelWrite {
  readonly name: string;
  readonly before: LevelState;
  readonly after: LevelState;
}

/** Most rows of a batch move by the same few amounts, so one test of each amount is enough. */
function increment(column: string, field: keyof LevelState, rows: readonly LevelWrite[]): string {
  const groups = [...groupBy(rows, ({ before, after }) => after[field] - before[field])];
  const [[usual = 0] = [], ...others] = groups.sort(([, left], [, right]) => right.length - left.length);
  if (others.length === 0) return usual === 0 ? '' : `${column}=${column}+${usual},`;
  const cases = others.map(([amount, some]) => `WHEN name IN (${some.map(({ name }) => name).join()}) THEN ${amount}`);
  return `${column}=${column}+CASE ${cases.join(' ')} ELSE ${usual} END,`;
}

/** The rows are locked, so this needs no guard. It takes a quarter less time than an upsert. */
function updateLevels(table: string, rows: readonly LevelWrite[], now: number, batch: string): Statement {
  const increments = COUNTERS.map(([column, field]) => increment(column, field, rows)).join('');
  return {
    sql:
      `UPDATE ${table} FORCE INDEX (PRIMARY) SET ${increments}updated_at=${now},last_batch=${batch} ` +
      `WHERE name IN (${rows.map(({ name }) => name).join()})`,
  };
}

/** A level that was absent is not locked. If another batch has made it since, the primary key fails this one. */
function insertLevels(table: string, rows: readonly LevelWrite[], now: number, batch: string): Statement {
  const values = rows.map(
    ({ name, after }) => `(${name},${COUNTERS.map(([, field]) => after[field]).join()},${now},${batch})`,
  );
  const columns = COUNTERS.map(([column]) => column).join();
  return { sql: `INSERT INTO ${table} (name,${columns},updated_at,last_batch) VALUES ${values.sort().join()}` };
}

function* levelStatements(table: string, state: State, draft: Draft, batch: string): Generator<Statement> {
  const locked: LevelWrite[] = [];
  const absent: LevelWrite[] = [];
  for (const [key, after] of draft.levels) {
    const before = state.levels.get(key);
    (before ? locked : absent).push({ name: literal(key), before: before ?? UNSEEN_LEVEL, after });
  }
  for (const rows of chunks(locked, KEYS_PER_SELECT)) yield updateLevels(table, rows, draft.now, batch);
  if (absent.length > 0) yield insertLevels(table, absent, draft.now, batch);
}

function* statementsOf(tables: Tables, state: State, draft: Draft): Generator<Statement, void> {
  yield* recordStatements(tables.records, state, draft, '');
  yield journalStatement(tables.journal, draft, String(newMark()));
  yield* levelStatements(tables.levels, state, draft, 'LAST_INSERT_ID()');
}

/** Writes a draft's postings, leaving the commit to the caller. */
export async function writeDraft(session: Session, tables: Tables, state: State, draft: Draft): Promise<void> {
  await send(session, statementsOf(tables, state, draft));
}

/** The same where a host's own statements may come between ours: first the records. */
export async function writeRecordsFenced(
  session: Session,
  tables: Tables,
  state: State,
  draft: Draft,
  tripwire: Tripwire,
): Promise<void> {
  await send(session, recordStatements(tables.records, state, draft, `+${tripwire.zero}`));
}

/** Then the journal and the levels. Gives the journal batch. */
export async function writePostingsFenced(
  session: Session,
  tables: Tables,
  state: State,
  draft: Draft,
  tripwire: Tripwire,
): Promise<number> {
  const fence = `+${tripwire.zero}`;
  const mark = newMark();
  const reply = await send(session, [journalStatement(tables.journal, draft, mark + fence)].values());
  // By now LAST_INSERT_ID() may be the host's.
  const [batch] = reply?.insertId
    ? [reply.insertId]
    : await session.select(
        `SELECT ${session.pack('batch')} FROM ${tables.journal} FORCE INDEX (placed) ` +
          `WHERE last_position=0 AND mark=${mark} ORDER BY batch DESC LIMIT 1`,
      );
  await send(session, levelStatements(tables.levels, state, draft, `${batch ?? 0}${fence}`));
  return Number(batch);
}

/** Gives the last reply. */
async function send(session: Session, statements: Iterator<Statement, void>): Promise<Reply | undefined> {
  let reply: Reply | undefined;
  for (let statement = statements.next().value; statement; ) {
    const { sql, affectedRowsMin = 0 } = statement;
    const running = session.run(sql);
    // The next statement is built while the server works on this one.
    statement = statements.next().value;
    reply = await running;
    if (reply && reply.affectedRows < affectedRowsMin) {
      throw Object.assign(new Error('a record has gone since it was read'), { errno: 1690 });
    }
  }
  return reply;
}

/** Tells the tier that decides for a location to take these postings' keys from the record again. */
export async function markStale(
  session: Session,
  tables: Tables,
  location: string,
  postings: readonly Posting[],
): Promise<void> {
  const levels = new Set(postings.flatMap(({ changes }) => changes.map(({ key }) => key)));
  const records = new Set(postings.flatMap((posting) => posting.records.map(({ key }) => key)));
  const keys = JSON.stringify({ location, levels: [...levels], records: [...records] });
  await session.run(`INSERT INTO ${tables.stale} (names) VALUES (${literal(keys)})`);
}
