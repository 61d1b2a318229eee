import type { HostTransaction } from '@kucun/core';
import {
  type Applied,
  Batcher,
  type Books,
  type DueRange,
  type JoinedTransaction,
  type KeyRange,
  type LevelState,
  type Operation,
  type RecordQuery,
  type RecordStore,
  type StoredLevel,
  type StoredRecord,
  type StoreObserver,
  UNSEEN_LEVEL,
  wholeNumber,
} from '@kucun/core/adapter';
import { Database, type MysqlOptions } from '../database/database.ts';
import type { Migratable, SchemaStatus } from '../database/schema.ts';
import { auditBooks } from './books.ts';
import { CommitWatch } from './commit-watch.ts';
import { Context, inFittingParts } from './context.ts';
import { GroupCommit } from './group-commit.ts';
import { MysqlHandovers } from './handovers.ts';
import { HostTransactions } from './host-transaction.ts';
import { MysqlJournal } from './journal.ts';
import { dueRecords, findRecords, readLevels, recordsByPrefix, scanLevels, scanRecords } from './reads.ts';
import type { Session } from './session.ts';

export interface MysqlStoreOptions extends MysqlOptions {
  /** How many commands may wait for a batch before the next is `OVERLOADED`. Default 100,000. */
  queueSizeMax?: number;
}

export type MysqlStore = RecordStore & Migratable;

class Store implements MysqlStore {
  readonly journal: MysqlJournal;
  readonly handovers: MysqlHandovers;
  readonly #context: Context;
  readonly #groupCommit: GroupCommit;
  readonly #watch: CommitWatch;
  readonly #hosts: HostTransactions;
  readonly #levelReads: Batcher<readonly string[], LevelState[]>;
  readonly #recordReads: Batcher<RecordQuery, StoredRecord[]>;

  constructor(options: MysqlStoreOptions) {
    const context = new Context(new Database(options));
    const queueSizeMax = wholeNumber(options.queueSizeMax ?? 100_000, 'queueSizeMax', 1, 10_000_000);
    const limits = { batchSizeMax: 1000, queueSizeMax };
    this.#context = context;
    this.journal = new MysqlJournal(context);
    this.handovers = new MysqlHandovers(context);
    this.#groupCommit = new GroupCommit(context, queueSizeMax);
    this.#watch = new CommitWatch(context);
    this.#hosts = new HostTransactions(context, this.#watch);
    this.#levelReads = new Batcher((lists) => this.#readLevels(context.pooled, lists), limits);
    this.#recordReads = new Batcher(
      (queries) => inFittingParts(queries, (some) => findRecords(context.pooled, context.tables, some)),
      limits,
    );
  }

  apply<Result>(operation: Operation<Result>, joined?: JoinedTransaction): Promise<Applied<Result>> {
    const applying = joined ? this.#hosts.apply(operation, joined) : this.#groupCommit.apply(operation);
    return applying as Promise<Applied<Result>>;
  }

  async levels(keys: readonly string[], transaction?: HostTransaction): Promise<LevelState[]> {
    if (!transaction) return this.#levelReads.call(keys);
    return (await this.#hosts.read(transaction, (session) => this.#readLevels(session, [keys]))).flat();
  }

  scanLevels(range: KeyRange): Promise<StoredLevel[]> {
    return scanLevels(this.#context.pooled, this.#context.tables, range);
  }

  findRecords(query: RecordQuery, transaction?: HostTransaction): Promise<StoredRecord[]> {
    if (!transaction) return this.#recordReads.call(query);
    const { tables } = this.#context;
    return this.#hosts.read(transaction, async (session) => {
      const [found = []] = await findRecords(session, tables, [query]);
      // The host's snapshot may be older than the hold. Only a locking read sees past it, at the price of a gap lock.
      return found.length > 0 || 'key' in query
        ? found
        : recordsByPrefix(session, tables, [query.prefix], ' FOR SHARE');
    });
  }

  scanRecords(range: KeyRange): Promise<StoredRecord[]> {
    return scanRecords(this.#context.pooled, this.#context.tables, range);
  }

  async dueRecords(range: DueRange, transaction?: HostTransaction): Promise<StoredRecord[]> {
    const { pooled, tables, database } = this.#context;
    if (transaction) return this.#hosts.read(transaction, (session) => dueRecords(session, tables, range));
    return database.ended ? [] : dueRecords(pooled, tables, range);
  }

  identity(transaction?: HostTransaction): Promise<string | undefined> {
    const { pooled, tables } = this.#context;
    const read = async (session: Session): Promise<string | undefined> =>
      (await session.select(`SELECT ${session.pack('identity')} FROM ${tables.journalHead}`))[0];
    return transaction ? this.#hosts.read(transaction, read) : read(pooled);
  }

  audit<Result>(work: (books: Books) => Promise<Result>): Promise<Result> {
    return auditBooks(this.#context, work);
  }

  attach(observer: StoreObserver): () => Promise<void> {
    const { observers } = this.#context;
    observers.add(observer);
    return async (): Promise<void> => {
      if (observers.size === 1) await this.#watch.close();
      observers.delete(observer);
      await Promise.all([this.#groupCommit.returnConnections(), this.handovers.returnConnections()]);
    };
  }

  migrate(): Promise<void> {
    return this.#context.schema.migrate();
  }

  checkSchema(): Promise<SchemaStatus> {
    return this.#context.schema.checkSchema();
  }

  migrationSql(after?: number): string {
    return this.#context.schema.migrationSql(after);
  }

  async #readLevels(session: Session, lists: readonly (readonly string[])[]): Promise<LevelState[][]> {
    const levels = await readLevels(session, this.#context.tables, lists.flat());
    return lists.map((keys) => keys.map((key) => levels.get(key) ?? UNSEEN_LEVEL));
  }
}

/** The ledger's record in MySQL 8.0 or later, on the host's pool. Call `migrate()` once before use. */
export function mysqlStore(options: MysqlStoreOptions): MysqlStore {
  return new Store(options);
}
