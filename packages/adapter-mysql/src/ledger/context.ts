import type { StoreObserver } from '@kucun/core/adapter';
import type { Database } from '../database/database.ts';
import { unavailable } from '../database/errors.ts';
import { Schema } from '../database/schema.ts';
import { Fields } from './rows.ts';
import { ownSession, type Session } from './session.ts';
import { ledgerMigrations, type Tables, tablesOf } from './tables.ts';

/** What all parts of one store share. */
export class Context {
  readonly database: Database;
  readonly tables: Tables;
  readonly schema: Schema;
  readonly observers: Set<StoreObserver> = new Set();
  /** Single statements on any connection of the pool. The first one checks the schema. */
  readonly pooled: Session;
  /** The server's limit; 0 until the schema has been checked. */
  packetBytesMax = 0;

  constructor(database: Database) {
    this.database = database;
    this.tables = tablesOf(database);
    this.schema = new Schema(database, 'ledger', ledgerMigrations(this.tables));
    const unchecked = ownSession(database);
    this.pooled = {
      pack: unchecked.pack,
      select: (sql) => this.#whenChecked(unchecked, () => unchecked.select(sql)),
      run: (sql) => this.#whenChecked(unchecked, () => unchecked.run(sql)),
    };
  }

  get checked(): boolean {
    return this.packetBytesMax > 0;
  }

  /** Runs on the caller's session, because a host may be holding its pool's only connection. */
  async check(session: Session): Promise<void> {
    const columns = `${this.schema.versionSql},@@max_allowed_packet`;
    const [row = ''] = await session.select(`SELECT ${session.pack(columns)}`).catch((error: unknown) => {
      throw unavailable(error);
    });
    const fields = new Fields(row);
    this.schema.assertCurrent(fields.number());
    this.packetBytesMax = Number(fields.rest()) - 1024;
  }

  report(during: string, error: unknown): void {
    for (const observer of this.observers) observer.report(during, error);
  }

  #whenChecked<Result>(session: Session, send: () => Promise<Result>): Promise<Result> {
    return this.checked ? send() : this.check(session).then(send);
  }
}
