import { expected, invalidInput, wholeNumber, within } from '@kucun/core/adapter';
import pRetry from 'p-retry';
import { Connection, type DriverConnection, type Row, type Written } from './connection.ts';
import { failureOf, unavailable } from './errors.ts';
import { isInTransaction, mayHaveChanged, requireSessionSettings } from './session-settings.ts';
import { checkedTablePrefix } from './sql.ts';

/** A mysql2 pool, promise or callback, with any options. It must lead to the primary. */
export interface MysqlPool {
  getConnection(...parameters: never[]): unknown;
}

export interface MysqlOptions {
  pool: MysqlPool;
  /** Default `kucun_`. */
  tablePrefix?: string;
  /** The longest wait for a turn, for a connection and for each statement. Default 10 seconds. */
  timeoutMs?: number;
}

interface PromisePool {
  getConnection(): Promise<DriverConnection>;
  pool?: { _closed?: boolean };
}

/** The host's pool, with a deadline on every wait and the driver's errors turned into ours. */
export class Database {
  readonly tablePrefix: string;
  readonly timeoutMs: number;
  readonly #pool: PromisePool;
  readonly #vetted: WeakSet<object> = new WeakSet();

  constructor({ pool, tablePrefix, timeoutMs = 10_000 }: MysqlOptions) {
    if (typeof pool?.getConnection !== 'function') throw expected('pool', 'a pool from mysql2 createPool()', pool);
    const { promise } = pool as { promise?: () => PromisePool };
    this.#pool = typeof promise === 'function' ? promise.call(pool) : (pool as PromisePool);
    // A cluster may hand out a replica's connection, and a pool that only takes callbacks would crash the process.
    if (this.#pool.getConnection.length > 0) {
      throw invalidInput('pool must come from mysql2 createPool(), not from createPoolCluster() or the package mysql.');
    }
    this.tablePrefix = checkedTablePrefix(tablePrefix);
    this.timeoutMs = wholeNumber(timeoutMs, 'timeoutMs', 1, 3_600_000);
  }

  /** The host has ended its pool, so background work has nothing left to do. */
  get ended(): boolean {
    return this.#pool.pool?._closed === true;
  }

  table(name: string): string {
    return `\`${this.tablePrefix}${name}\``;
  }

  /** The caller releases or destroys it. */
  async connect(): Promise<Connection> {
    const driver = await this.#take();
    const connection = new Connection(driver, this.timeoutMs);
    // A promise pool wraps the same connection anew each time.
    const identity = driver.connection ?? driver;
    if (this.#vetted.has(identity) && !mayHaveChanged(driver)) return connection;
    await requireSessionSettings(connection);
    this.#vetted.add(identity);
    // The host gave it back with a transaction open, which is not ours to read in, commit or undo.
    return isInTransaction(driver) ? this.connect().finally(() => connection.release()) : connection;
  }

  async #take(): Promise<DriverConnection> {
    const connecting = this.#pool.getConnection();
    try {
      return await within(this.timeoutMs, connecting, 'no connection came free');
    } catch (error) {
      connecting.then(
        (late) => late.release(),
        () => {},
      );
      throw error;
    }
  }

  /** If the work fails, the connection is dropped, so that no transaction or lock of ours stays in the host's pool. */
  async withConnection<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result> {
    let connection: Connection | undefined;
    try {
      connection = await this.connect();
      return await work(connection);
    } catch (error) {
      connection?.destroy();
      throw unavailable(error);
    } finally {
      connection?.release();
    }
  }

  /** Tried again if the connection turns out to be dead. */
  rows(sql: string): Promise<Row[]> {
    return this.#statement((connection) => connection.rows(sql));
  }

  /** One statement that commits by itself. It may be sent again, so it must be safe to repeat. */
  run(sql: string): Promise<Written> {
    return this.#statement((connection) => connection.run(sql));
  }

  async #statement<Result>(send: (connection: Connection) => Promise<Result>): Promise<Result> {
    const attempt = async (): Promise<Result> => {
      const connection = await this.connect();
      return send(connection).finally(() => connection.release());
    };
    const shouldRetry = ({ error }: { error: Error }): boolean => ['connection', 'deadlock'].includes(failureOf(error));
    try {
      return await pRetry(attempt, { retries: 2, minTimeout: 5, maxRetryTime: this.timeoutMs, shouldRetry });
    } catch (error) {
      throw unavailable(error);
    }
  }
}
