import type { Connection } from '../database/connection.ts';
import type { Database } from '../database/database.ts';
import { failureOf } from '../database/errors.ts';
import { ownSession, type Session } from './session.ts';

/** After this long the connection goes back, so that the host gets its turn even in a pool of one. */
const HOLD_MS_MAX = 100;

function settingsOf(timeoutMs: number, lockWaitMs: number): [name: string, value: string | number][] {
  return [
    ['autocommit', 0],
    // Every read is fresh, and locking an absent row locks no gap.
    ['transaction_isolation', "'READ-COMMITTED'"],
    // A wait that is cut short loses its place in the queue for the row.
    ['innodb_lock_wait_timeout', Math.ceil(lockWaitMs / 1000)],
    // Listed only so that it is put back.
    ['last_insert_id', 0],
    // If this process freezes or is cut off, the server frees its locks.
    ['wait_timeout', Math.max(5, Math.ceil(timeoutMs / 1000))],
  ];
}

/**
 * A connection set up for batches. One statement changes its settings and stands in for `BEGIN`, batches that follow each
 * other share it, and the host gets it back as it was.
 */
export class BorrowedConnection {
  readonly #database: Database;
  readonly #lockWaitMs: () => number;
  readonly #restore: string;
  readonly #returning: Set<Promise<void>> = new Set();
  #idle: { connection: Connection; since: number } | undefined;

  constructor(database: Database, lockWaitMs: () => number = () => 1000) {
    const settings = settingsOf(database.timeoutMs, 0);
    this.#database = database;
    this.#lockWaitMs = lockWaitMs;
    this.#restore = `SET ${settings.map(([name]) => `SESSION ${name}=@kucun_${name},@kucun_${name}=NULL`).join()}`;
  }

  /** The work ends its transaction itself, unless it throws. */
  async use<Result>(work: (session: Session) => Promise<Result>): Promise<Result> {
    const idle = this.#idle;
    this.#idle = undefined;
    const held = idle ?? (await this.#acquire());
    const { connection, since } = held;
    try {
      return await work(ownSession(connection));
    } catch (error) {
      if (failureOf(error) === 'connection') connection.destroy();
      if (!connection.gone) await connection.run('ROLLBACK').catch(() => connection.destroy());
      throw error;
    } finally {
      // Work that ran at the same time may have left its own connection.
      this.#giveBack();
      if (!connection.gone) this.#idle = held;
      if (performance.now() - since > HOLD_MS_MAX) this.#giveBack();
      else setImmediate(() => this.#giveBack());
    }
  }

  async close(): Promise<void> {
    this.#giveBack();
    await Promise.all(this.#returning);
  }

  async #acquire(): Promise<{ connection: Connection; since: number }> {
    const connection = await this.#database.connect();
    try {
      const settings = settingsOf(this.#database.timeoutMs, this.#lockWaitMs());
      const changes = settings.map(([name, value]) => `@kucun_${name}=@@${name},SESSION ${name}=${value}`);
      await connection.run(`SET ${changes.join()}`);
    } catch (error) {
      connection.destroy();
      throw error;
    }
    return { connection, since: performance.now() };
  }

  #giveBack(): void {
    const connection = this.#idle?.connection;
    this.#idle = undefined;
    if (!connection) return;
    const returning: Promise<void> = connection
      .run(this.#restore)
      .then(
        () => connection.release(),
        () => connection.destroy(),
      )
      .finally(() => this.#returning.delete(returning));
    this.#returning.add(returning);
  }
}
