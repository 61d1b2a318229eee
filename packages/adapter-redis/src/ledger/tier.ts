import type { Copy, HostTransaction } from '@kucun/core';
import {
  type Applied,
  type Batcher,
  type Books,
  type DueRange,
  input,
  type JoinedTransaction,
  type KeyRange,
  type LedgerStore,
  type LevelState,
  locationPrefix,
  type Operation,
  pages,
  type RecordQuery,
  type RecordStore,
  type StoredLevel,
  type StoredRecord,
  type StoreEvents,
  type StoreJournal,
  type StoreObserver,
  sharedRuns,
} from '@kucun/core/adapter';
import type { Connection } from '../connection/connection.ts';

const PAGE_SIZE = 2000;

export interface WarmQuery {
  location: string;
  /** Default `default`. */
  owner?: string;
}

/** What the parts of one Redis store share. */
export class Tier implements StoreObserver {
  readonly redis: Connection;
  readonly record: RecordStore;
  readonly observers: Set<StoreObserver> = new Set();
  /** A burst in a process just started must not ask once for each of its commands. */
  readonly #naming: Batcher<void, void> = sharedRuns(async () => {
    this.#prefix ??= `${this.redis.prefix}${await this.record.handovers.identity()}:`;
  });
  #prefix: string | undefined;

  constructor(redis: Connection, record: RecordStore) {
    this.redis = redis;
    this.record = record;
  }

  /** Names the record too, so that two databases never share keys by accident. */
  async keyPrefix(): Promise<string> {
    if (this.#prefix === undefined) await this.#naming.call();
    return this.#prefix as string;
  }

  levelPages(prefix: string): AsyncIterable<readonly StoredLevel[]> {
    return pages<StoredLevel>(PAGE_SIZE, (last, limit) => this.record.scanLevels({ prefix, after: last?.key, limit }));
  }

  report(during: string, error: unknown): void {
    for (const observer of this.observers) observer.report(during, error);
  }

  notify<Name extends keyof StoreEvents>(name: Name, payload: StoreEvents[Name]): void {
    for (const observer of this.observers) observer.notify(name, payload);
  }
}

/** What both modes have in common: the record does whatever the mode does not, and a timer runs while a ledger is open. */
export abstract class TierStore implements LedgerStore {
  abstract readonly journal: StoreJournal;
  abstract readonly copies: readonly Copy[];
  protected readonly tier: Tier;
  protected readonly record: RecordStore;
  readonly #tickMs: number;
  #ledgers = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(tier: Tier, tickMs: number) {
    this.tier = tier;
    this.record = tier.record;
    this.#tickMs = tickMs;
  }

  abstract apply<Result>(operation: Operation<Result>, joined?: JoinedTransaction): Promise<Applied<Result>>;
  abstract levels(keys: readonly string[], transaction?: HostTransaction): Promise<readonly LevelState[]>;
  protected abstract load(location: string, keys: readonly string[]): Promise<void>;
  /** Reports its own failures. */
  protected abstract tick(): void;
  /** A ledger is closing. */
  protected abstract finish(isLast: boolean): Promise<void>;

  /** Makes the record show what this store has answered. */
  protected async settle(): Promise<void> {}

  /** Loads a location's levels into Redis ahead of a sale. Resolves to how many there are. */
  async warm(query: WarmQuery): Promise<{ levels: number }> {
    const location = input.name(input.object(query, 'The query').location, 'location');
    let levels = 0;
    await this.load(location, []);
    for await (const page of this.tier.levelPages(locationPrefix(input.owner(query.owner), location))) {
      await this.load(
        location,
        page.map(({ key }) => key),
      );
      levels += page.length;
    }
    return { levels };
  }

  async scanLevels(range: KeyRange): Promise<readonly StoredLevel[]> {
    if (range.after === undefined) await this.settle();
    return this.record.scanLevels(range);
  }

  findRecords(query: RecordQuery, transaction?: HostTransaction): Promise<readonly StoredRecord[]> {
    return this.record.findRecords(query, transaction);
  }

  async scanRecords(range: KeyRange): Promise<readonly StoredRecord[]> {
    if (range.after === undefined) await this.settle();
    return this.record.scanRecords(range);
  }

  dueRecords(range: DueRange, transaction?: HostTransaction): Promise<readonly StoredRecord[]> {
    return this.record.dueRecords(range, transaction);
  }

  async identity(transaction?: HostTransaction): Promise<string | undefined> {
    return this.record.identity?.(transaction);
  }

  async audit<Result>(work: (books: Books) => Promise<Result>): Promise<Result> {
    await this.settle();
    return this.record.audit(work);
  }

  attach(observer: StoreObserver): () => Promise<void> {
    const { observers } = this.tier;
    const detachRecord = this.record.attach(observer);
    observers.add(observer);
    this.#ledgers++;
    this.#timer ??= setInterval(() => this.tick(), this.#tickMs).unref();
    return async (): Promise<void> => {
      const isLast = --this.#ledgers === 0;
      if (isLast) {
        clearInterval(this.#timer);
        this.#timer = undefined;
      }
      try {
        await this.finish(isLast);
      } finally {
        observers.delete(observer);
        await detachRecord();
      }
    };
  }
}
