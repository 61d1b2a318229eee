import {
  chunks,
  decodePostings,
  distinct,
  type Handover,
  type HandoverStage,
  type Handovers,
  levelsOf,
  type Operation,
  type Posting,
  type Progress,
  type RecordRows,
  repost,
  type StaleKeys,
  type StoredRecord,
} from '@kucun/core/adapter';
import pRetry from 'p-retry';
import { failureOf, unavailable } from '../database/errors.ts';
import { literal, NOW_MS } from '../database/sql.ts';
import { decideLocked, Habits } from './batch.ts';
import { BorrowedConnection } from './borrowed-connection.ts';
import { type Context, TooLarge } from './context.ts';
import { firstPage } from './journal.ts';
import { Fields } from './rows.ts';
import type { Session } from './session.ts';
import { byName, readState } from './state.ts';
import { gateOf } from './tables.ts';
import { markStale, writeDraft } from './write.ts';

const COLUMNS = 'epoch,state,drained,mark,name';
const RECENT_BATCHES_MAX = 5000;
const RECENT_ENTRIES_MAX = 20_000;
const STALE_AT_ONCE = 100;
const READ_ONLY = 'read-only';

function readHandover(row: string): Handover {
  const fields = new Fields(row);
  return {
    epoch: fields.number(),
    state: fields.text() as Handover['state'],
    drained: fields.number(),
    mark: fields.text(),
    location: fields.rest(),
  };
}

export class MysqlHandovers implements Handovers {
  readonly #context: Context;
  readonly #connection: BorrowedConnection;
  readonly #habits: Habits = new Habits();

  constructor(context: Context) {
    this.#context = context;
    this.#connection = new BorrowedConnection(context.database);
  }

  async identity(): Promise<string> {
    const { pooled, tables } = this.#context;
    return (await pooled.select(`SELECT identity FROM ${tables.journalHead}`))[0] as string;
  }

  async list(location?: string): Promise<Handover[]> {
    const { pooled, tables } = this.#context;
    const from = location === undefined ? `FROM ${tables.handovers}` : byName(tables.handovers, [location]);
    const rows = await pooled.select(
      `(SELECT ${pooled.pack(COLUMNS)} ${from}) UNION ALL (SELECT '${READ_ONLY}' FROM DUAL WHERE @@global.read_only)`,
    );
    if (rows.includes(READ_ONLY)) throw unavailable(new Error('the server is read-only'));
    return rows.map(readHandover);
  }

  read(location: string, levels: readonly string[], records: readonly string[]): Promise<RecordRows> {
    const { pooled, tables } = this.#context;
    return readState(pooled, tables, { locations: [location], levels, records }).catch((error: unknown) => {
      throw unavailable(error);
    });
  }

  change(location: string, from: HandoverStage | undefined, to: HandoverStage): Promise<void> {
    const { gates, handovers } = this.#context.tables;
    return this.#transact(async (session) => {
      // Every write at the location shares this row, so the lock waits for them and holds new ones back.
      const gate = `WHERE id=${gateOf(location)}`;
      const [listed = '[]'] = await session.select(`SELECT IFNULL(handed,'[]') FROM ${gates} ${gate} FOR UPDATE`);
      const current = await this.#lock(session, location);
      if (current?.epoch !== from?.epoch || current?.state !== from?.state) return;
      const handed = (JSON.parse(listed) as string[]).filter((other) => other !== location);
      if (to.state !== 'kept') handed.push(location);
      await session.run(`UPDATE ${gates} SET handed=${literal(JSON.stringify(handed))} ${gate}`);
      const { drained, mark } = current?.epoch === to.epoch ? current : { drained: 0, mark: '' };
      const values = `${to.epoch},'${to.state}',${drained},${literal(mark)},${literal(location)}`;
      await session.run(`REPLACE INTO ${handovers} (${COLUMNS}) VALUES (${values})`);
    });
  }

  async absorb(from: Handover, to: Progress, postings: readonly Posting[]): Promise<Posting[] | undefined> {
    // The tier does not know the server's `max_allowed_packet`, so the statements shrink until they fit.
    for (let size = postings.length; ; size = Math.ceil(size / 2)) {
      try {
        return await this.#transact((session) => this.#absorb(session, from, to, chunks(postings, size)));
      } catch (error) {
        if (!(error instanceof TooLarge)) throw error;
        if (size <= 1)
          throw unavailable(new Error('a command is too large for max_allowed_packet; raise it and restart'));
      }
    }
  }

  async staleKeys(afterId: number): Promise<StaleKeys[]> {
    const { pooled, tables } = this.#context;
    const rows = await pooled.select(
      `SELECT ${pooled.pack('id,names')} FROM ${tables.stale} WHERE id>${afterId} ORDER BY id LIMIT ${STALE_AT_ONCE}`,
    );
    return rows.map((row) => new Fields(row)).map((fields) => ({ id: fields.number(), ...JSON.parse(fields.rest()) }));
  }

  async forgetStaleKeys(ids: readonly number[]): Promise<void> {
    const { pooled, tables } = this.#context;
    if (ids.length > 0) await pooled.run(`DELETE FROM ${tables.stale} WHERE id IN (${ids.join()})`);
  }

  async recentRecords(location: string, windowMs: number): Promise<StoredRecord[] | undefined> {
    const { pooled, tables } = this.#context;
    const columns = pooled.pack(`written_at>=${NOW_MS}-${windowMs},entries,bytes,batch`);
    const rows = await pooled.select(
      `SELECT ${columns} FROM ${tables.journal} ORDER BY batch DESC LIMIT ${RECENT_BATCHES_MAX}`,
    );
    const recent = rows
      .map((row) => new Fields(row))
      .filter((fields) => fields.number() === 1)
      .map((fields) => ({ entries: fields.number(), bytes: fields.number(), batch: fields.rest() }));
    if (recent.length === RECENT_BATCHES_MAX || firstPage(recent, RECENT_ENTRIES_MAX).length < recent.length)
      return undefined;
    const records = new Map<string, StoredRecord>();
    for (const some of chunks(recent.reverse(), 1000)) {
      const batches = some.map(({ batch }) => batch).join();
      const texts = await pooled.select(
        `SELECT postings FROM ${tables.journal} WHERE batch IN (${batches}) ORDER BY batch`,
      );
      const postings = texts.flatMap(decodePostings).filter((posting) => posting.location === location);
      for (const record of postings.flatMap((posting) => posting.records)) records.set(record.key, record);
    }
    return [...records.values()];
  }

  async soonestDue(): Promise<number | undefined> {
    const { pooled, tables } = this.#context;
    const [dueAt] = await pooled.select(
      `SELECT due_at FROM ${tables.records} WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1`,
    );
    return dueAt === undefined ? undefined : Number(dueAt);
  }

  returnConnections(): Promise<void> {
    return this.#connection.close();
  }

  async #absorb(
    session: Session,
    from: Handover,
    to: Progress,
    parts: readonly (readonly Posting[])[],
  ): Promise<Posting[] | undefined> {
    const { tables } = this.#context;
    const { location } = from;
    // The gate comes first, as in `change`.
    await readState(session, tables, { locations: [location], lock: true });
    const current = await this.#lock(session, location);
    if (current?.epoch !== from.epoch || current.mark !== from.mark) return undefined;
    if (current.state !== 'open' && current.state !== 'closing') return undefined;
    const leftOut: Posting[][] = [];
    for (const postings of parts) {
      const written = await this.#post(session, location, postings.map(repost));
      const unwritten = postings.filter((_, index) => !written[index]);
      if (unwritten.length > 0) await markStale(session, tables, location, unwritten);
      leftOut.push(unwritten);
    }
    await session.run(
      `UPDATE ${tables.handovers} SET drained=${to.drained},mark=${literal(to.mark)} WHERE name=${literal(location)}`,
    );
    return leftOut.flat();
  }

  /** Whether each was written. */
  async #post(session: Session, location: string, operations: readonly Operation[]): Promise<boolean[]> {
    const { tables } = this.#context;
    const levels = distinct(operations, levelsOf);
    const state = await readState(session, tables, { locations: [location], levels, lock: true });
    state.handed.clear();
    const { draft, verdicts } = await decideLocked(session, tables, state, operations, this.#habits);
    if (draft.postings.length > 0) await writeDraft(session, tables, state, draft);
    return verdicts.map(({ posting }) => posting !== undefined);
  }

  async #lock(session: Session, location: string): Promise<Handover | undefined> {
    const from = byName(this.#context.tables.handovers, [location]);
    return (await session.select(`SELECT ${session.pack(COLUMNS)} ${from} FOR UPDATE`)).map(readHandover)[0];
  }

  /** Each transaction here checks the state it starts from, so it can run again even if its commit went unanswered. */
  async #transact<Result>(work: (session: Session) => Promise<Result>): Promise<Result> {
    const attempt = (): Promise<Result> =>
      this.#connection.use(async (session) => {
        const result = await work(await this.#context.vetted(session));
        await session.run('COMMIT');
        return result;
      });
    const shouldRetry = ({ error }: { error: Error }): boolean => {
      if (failureOf(error) === 'guard') this.#habits.readsRecordsFirst.start();
      return ['guard', 'deadlock', 'locked', 'connection'].includes(failureOf(error));
    };
    const maxRetryTime = this.#context.database.timeoutMs;
    return pRetry(attempt, { retries: 8, minTimeout: 1, maxRetryTime, shouldRetry }).catch((error: unknown) => {
      throw unavailable(error);
    });
  }
}
