import {
  chunks,
  decodePostings,
  distinct,
  type Handover,
  type HandoverStage,
  type Handovers,
  levelsOf,
  type Posting,
  type Progress,
  repost,
  type StaleKeys,
  type StoredRecord,
} from '@kucun/core/adapter';
import pRetry from 'p-retry';
import { failureOf, unavailable } from '../database/errors.ts';
import { literal, NOW_MS } from '../database/sql.ts';
import { decideLocked, Habits } from './batch.ts';
import type { Context } from './context.ts';
import { firstPage } from './journal.ts';
import { Lease } from './lease.ts';
import { Fields } from './rows.ts';
import type { Session } from './session.ts';
import { byName, readState } from './state.ts';
import { gateOf } from './tables.ts';
import { markStale, writeDraft } from './write.ts';

const COLUMNS = 'epoch,state,drained,mark,name';
const RECENT_BATCHES_MAX = 5000;
const RECENT_ENTRIES_MAX = 20_000;
const STALE_AT_ONCE = 100;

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
  readonly #lease: Lease;
  readonly #habits: Habits = new Habits();

  constructor(context: Context) {
    this.#context = context;
    this.#lease = new Lease(context.database);
  }

  async identity(): Promise<string> {
    const { pooled, tables } = this.#context;
    return (await pooled.select(`SELECT identity FROM ${tables.journalHead}`))[0] as string;
  }

  async list(location?: string): Promise<Handover[]> {
    const { pooled, tables } = this.#context;
    const from = location === undefined ? `FROM ${tables.handovers}` : byName(tables.handovers, [location]);
    return (await pooled.select(`SELECT ${pooled.pack(COLUMNS)} ${from}`)).map(readHandover);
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

  absorb(from: Handover, to: Progress, postings: readonly Posting[]): Promise<Posting[] | undefined> {
    const { tables } = this.#context;
    const { location } = from;
    const operations = postings.map(repost);
    return this.#transact(async (session) => {
      await readState(session, tables, { locations: [location], lock: true });
      const current = await this.#lock(session, location);
      if (current?.state !== 'open' || current.epoch !== from.epoch || current.mark !== from.mark) return undefined;
      const state = await readState(session, tables, {
        locations: [location],
        levels: distinct(operations, levelsOf),
        lock: true,
      });
      state.handed.clear();
      const { draft, verdicts } = await decideLocked(session, tables, state, operations, this.#habits);
      if (draft.postings.length > 0) await writeDraft(session, tables, state, draft, this.#context.packetBytesMax);
      const leftOut = postings.filter((_, index) => !verdicts[index]?.posting);
      if (leftOut.length > 0) await markStale(session, tables, location, leftOut);
      await session.run(
        `UPDATE ${tables.handovers} SET drained=${to.drained},mark=${literal(to.mark)} WHERE name=${literal(location)}`,
      );
      return leftOut;
    });
  }

  async staleKeys(): Promise<StaleKeys[]> {
    const { pooled, tables } = this.#context;
    const rows = await pooled.select(
      `SELECT ${pooled.pack('id,names')} FROM ${tables.stale} ORDER BY id LIMIT ${STALE_AT_ONCE}`,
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
    return this.#lease.close();
  }

  async #lock(session: Session, location: string): Promise<Handover | undefined> {
    const from = byName(this.#context.tables.handovers, [location]);
    return (await session.select(`SELECT ${session.pack(COLUMNS)} ${from} FOR UPDATE`)).map(readHandover)[0];
  }

  /** Each transaction here checks the state it starts from, so it can run again even if its commit went unanswered. */
  async #transact<Result>(work: (session: Session) => Promise<Result>): Promise<Result> {
    const attempt = (): Promise<Result> =>
      this.#lease.use(async (session) => {
        if (!this.#context.checked) await this.#context.check(session);
        const result = await work(session);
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
