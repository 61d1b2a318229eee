import { randomUUID } from 'node:crypto';
import type { Session } from './session.ts';

const IN_TRANSACTION = 1;

/**
 * A row that lasts for one command in a host's transaction. The host may roll back between two of our statements, as
 * when a query beside ours fails, and the rest would then each commit alone. So every write first looks for this row.
 */
export class Tripwire {
  /** SQL that is 0 while the row is there, and overflows once it is gone. */
  readonly zero: string;
  readonly #session: Session;
  readonly #table: string;
  readonly #name: string = `'${randomUUID()}'`;

  constructor(session: Session, table: string) {
    this.#session = session;
    this.#table = table;
    this.zero = `(SELECT IF(COUNT(*),0,~0+COUNT(*)+1) FROM ${table} WHERE name=${this.#name})`;
  }

  /**
   * Fails with `no-savepoint` unless the row went into an open transaction. The server's reply tells that. Where replies
   * are hidden, so does a savepoint that outlives the insert.
   */
  async place(seesReplies: boolean): Promise<void> {
    if (!seesReplies) await this.#session.run('SAVEPOINT kucun_open');
    try {
      const reply = await this.#session.run(`INSERT INTO ${this.#table} (name) VALUES (${this.#name})`);
      if (!((reply?.serverStatus ?? 0) & IN_TRANSACTION)) await this.#session.run('RELEASE SAVEPOINT kucun_open');
    } catch (error) {
      await this.remove();
      throw error;
    }
  }

  /** Also puts `LAST_INSERT_ID()` back, since the host may still be using the id of its own last insert. */
  async remove(insertId = 'LAST_INSERT_ID()'): Promise<void> {
    await this.#session.run(`DELETE FROM ${this.#table} WHERE name=${this.#name} AND LAST_INSERT_ID(${insertId})>=0`);
  }
}
