import { type LedgerStore, memoryStore } from '@kucun/core';
import {
  type Applied,
  type Books,
  type Handover,
  type HandoverStage,
  type Handovers,
  handedOver,
  JOURNAL_START,
  type JournalPast,
  type Operation,
  type Posting,
  type Progress,
  type RecordRows,
  type RecordStore,
  repost,
  type StaleKeys,
  type StoredRecord,
} from '@kucun/core/adapter';
import { type Network, Server } from './network.ts';
import type { Scheduler } from './runtime/scheduler.ts';

export interface Committed {
  readonly posting: Posting;
  readonly at: number;
}

const EVERYTHING = { prefix: '', limit: Infinity };

/**
 * One MySQL database behind the record's port. The rows are the product's memory store; the handovers are a model of the
 * MySQL adapter's. Each call is a whole transaction, as that adapter's locks make it.
 */
export class Database extends Server implements Handovers, JournalPast {
  readonly rows: LedgerStore;
  readonly committed: Committed[] = [];
  /** When a location went to Redis under a new epoch. */
  readonly openings: { location: string; at: number }[] = [];
  readonly #scheduler: Scheduler;
  readonly #handovers: Map<string, Handover> = new Map();
  #stale: StaleKeys[] = [];
  #staleIds = 0;

  constructor(name: string, scheduler: Scheduler) {
    super(name);
    this.#scheduler = scheduler;
    this.rows = memoryStore({ clock: { now: (): number => scheduler.date } });
  }

  /** What a process has in place of a `mysqlStore`. */
  connect(network: Network): RecordStore {
    const { rows } = this;
    const read = <Reply>(work: () => Promise<Reply>): Promise<Reply> =>
      network.call({ server: this, access: 'read' }, work);
    const reads = { levels: 'read', scanLevels: 'read', findRecords: 'read', scanRecords: 'read' } as const;
    return {
      ...network.remote(this, rows, { ...reads, dueRecords: 'read' }),
      apply: (operation) => network.call({ server: this, access: 'write' }, () => this.apply(operation)),
      audit: async (work) => work(await read(() => rows.audit(async (books): Promise<Books> => books))),
      attach: () => async (): Promise<void> => {},
      journal: {
        ...network.remote(this, rows.journal, { read: 'read', head: 'read', loadCursor: 'read', saveCursor: 'write' }),
        past: network.remote<JournalPast>(this, this, { cursorAt: 'read', changedAt: 'read' }),
        history: (key) => flatten(read(async () => this.#touching(key).reverse())),
      },
      handovers: network.remote<Handovers>(this, this, {
        ...{ identity: 'read', list: 'read', read: 'read', staleKeys: 'read', recentRecords: 'read' },
        ...{ soonestDue: 'read', change: 'retried', absorb: 'retried', forgetStaleKeys: 'retried' },
      }),
    };
  }

  async apply<Result>(operation: Operation<Result>): Promise<Applied<Result>> {
    const { location, additive, repairsRecord } = operation;
    const isHandedOver = (this.#handovers.get(location)?.state ?? 'kept') !== 'kept';
    if (isHandedOver && !additive && !repairsRecord) throw handedOver(location, false);
    const applied = await this.#commit(operation);
    if (isHandedOver && applied.decision.posting) this.#markStale(location, [applied.decision.posting]);
    return applied;
  }

  async identity(): Promise<string> {
    return this.name;
  }

  async list(location?: string): Promise<Handover[]> {
    return [...this.#handovers.values()].filter((handover) => (location ?? handover.location) === handover.location);
  }

  async read(location: string, levels: readonly string[], records: readonly string[]): Promise<RecordRows> {
    const states = await this.rows.levels(levels);
    const found = await Promise.all(records.map((key) => this.rows.findRecords({ key, location })));
    return {
      levels: new Map(states.flatMap((level, index) => (level.version > 0 ? [[levels[index] as string, level]] : []))),
      records: new Map(records.map((key, index) => [key, found[index]?.[0]])),
    };
  }

  async change(location: string, from: HandoverStage | undefined, { epoch, state }: HandoverStage): Promise<void> {
    const current = this.#handovers.get(location);
    if (current?.epoch !== from?.epoch || current?.state !== from?.state) return;
    const { drained, mark } = current?.epoch === epoch ? current : { drained: 0, mark: '' };
    this.#handovers.set(location, { location, epoch, state, drained, mark });
    if (state === 'open') this.openings.push({ location, at: this.#scheduler.date });
    this.#scheduler.trace(`${this.name}: ${location} is ${state} in epoch ${epoch}`);
  }

  async absorb(from: Handover, to: Progress, postings: readonly Posting[]): Promise<Posting[] | undefined> {
    const current = this.#handovers.get(from.location);
    if (current?.epoch !== from.epoch || current.mark !== from.mark) return undefined;
    if (current.state !== 'open' && current.state !== 'closing') return undefined;
    const leftOut: Posting[] = [];
    for (const posting of postings) {
      if ((await this.#commit(repost(posting))).decision.posting) continue;
      leftOut.push(posting);
      this.#scheduler.trace(`${this.name}: leaves out ${posting.kind} ${posting.id}`);
    }
    if (leftOut.length > 0) this.#markStale(from.location, leftOut);
    this.#handovers.set(from.location, { ...current, drained: to.drained, mark: to.mark });
    return leftOut;
  }

  async staleKeys(afterId: number): Promise<StaleKeys[]> {
    return this.#stale.filter(({ id }) => id > afterId);
  }

  async forgetStaleKeys(ids: readonly number[]): Promise<void> {
    this.#stale = this.#stale.filter(({ id }) => !ids.includes(id));
  }

  /** One time in five, the journal is taken to have too much of that time. */
  async recentRecords(location: string, windowMs: number): Promise<StoredRecord[] | undefined> {
    const { date, random } = this.#scheduler;
    if (random.chance(0.2)) return undefined;
    const recent = this.committed.filter(({ posting, at }) => posting.location === location && at >= date - windowMs);
    return [...new Map(recent.flatMap(({ posting }) => posting.records).map((one) => [one.key, one])).values()];
  }

  async soonestDue(): Promise<number | undefined> {
    const times = (await this.rows.scanRecords(EVERYTHING)).flatMap(({ dueAt }) => dueAt ?? []);
    return times.length > 0 ? Math.min(...times) : undefined;
  }

  async cursorAt(at: number): Promise<string> {
    const count = this.committed.filter((committed) => committed.at <= at).length;
    return (await this.rows.journal.read(JOURNAL_START, count)).cursor;
  }

  changedAt: JournalPast['changedAt'] = async (levels) =>
    levels.map(({ key, level }) => {
      const change = this.#touching(key)[level.version - 1]?.changes.find((made) => made.key === key);
      return change?.after.updatedAt ?? 0;
    });

  #touching(key: string): Posting[] {
    return this.committed.map(({ posting }) => posting).filter(({ changes }) => changes.some((one) => one.key === key));
  }

  async #commit<Result>(operation: Operation<Result>): Promise<Applied<Result>> {
    const applied = await this.rows.apply(operation);
    const { posting } = applied.decision;
    if (!posting) return applied;
    this.committed.push({ posting, at: this.#scheduler.date });
    const levels = posting.changes.map(({ key, after }) => `${key} ${after.onHand / 1000}/${after.reserved / 1000}`);
    this.#scheduler.trace(`${this.name}: #${this.committed.length} ${posting.kind} ${posting.id} ${levels.join(' ')}`);
    return applied;
  }

  #markStale(location: string, postings: readonly Posting[]): void {
    const levels = [...new Set(postings.flatMap(({ changes }) => changes.map(({ key }) => key)))];
    const records = [...new Set(postings.flatMap((posting) => posting.records.map(({ key }) => key)))];
    this.#stale.push({ id: ++this.#staleIds, location, levels, records });
  }
}

async function* flatten<Row>(rows: Promise<Row[]>): AsyncGenerator<Row> {
  yield* await rows;
}
