import { KucunError } from '@kucun/core';
import type { StoreObserver } from '@kucun/core/adapter';
import type { Database } from '../database/database.ts';
import { unavailable } from '../database/errors.ts';
import { Schema } from '../database/schema.ts';
import { Fields } from './rows.ts';
import { ownSession, type Session } from './session.ts';
import { ledgerMigrations, type Tables, tablesOf } from './tables.ts';

/** A statement would pass the server's limit, which would cost its connection. Nothing of it was sent. */
export class TooLarge extends KucunError {
  constructor() {
    super(
      'INVALID_INPUT',
      "The command is too large for the server's max_allowed_packet. Split it, or raise that setting.",
    );
  }
}

/** Reads a list that is too long for the server in halves, so that no caller fails for those it was batched with. */
export async function inFittingParts<Key, Result>(
  keys: readonly Key[],
  read: (keys: readonly Key[]) => Promise<Result[]>,
): Promise<Result[]> {
  try {
    return await read(keys);
  } catch (error) {
    if (!(error instanceof TooLarge) || keys.length <= 1) throw error;
    const half = Math.ceil(keys.length / 2);
    return [...(await inFittingParts(keys.slice(0, half), read)), ...(await inFittingParts(keys.slice(half), read))];
  }
}

/** What all parts of one store share. */
export class Context {
  readonly database: Database;
  readonly tables: Tables;
  readonly schema: Schema;
  readonly observers: Set<StoreObserver> = new Set();
  /** Single statements on any connection of the pool. The first one checks the schema. */
  readonly pooled: Session;
  /** The server's limit; 0 until the schema has been checked. */
  #packetBytesMax = 0;

  constructor(database: Database) {
    this.database = database;
    this.tables = tablesOf(database);
    this.schema = new Schema(database, 'ledger', ledgerMigrations(this.tables));
    const unchecked = ownSession(database);
    this.pooled = {
      pack: unchecked.pack,
      select: (sql) => this.vetted(unchecked).then((session) => session.select(sql)),
      run: (sql) => this.vetted(unchecked).then((session) => session.run(sql)),
    };
  }

  /** The session, once the schema has been checked. It throws `TooLarge` rather than send such a statement. */
  async vetted(session: Session): Promise<Session> {
    if (this.#packetBytesMax === 0) await this.#check(session);
    const fitting = (sql: string): string => {
      if (sql.length >= this.#packetBytesMax) throw new TooLarge();
      return sql;
    };
    return {
      pack: session.pack,
      select: (sql) => session.select(fitting(sql)),
      run: (sql) => session.run(fitting(sql)),
    };
  }

  /** Runs on the caller's session, because a host may be holding its pool's only connection. */
  async #check(session: Session): Promise<void> {
    const columns = `${this.schema.versionSql},@@max_allowed_packet`;
    const [row = ''] = await session.select(`SELECT ${session.pack(columns)}`).catch((error: unknown) => {
      throw unavailable(error);
    });
    const fields = new Fields(row);
    this.schema.assertCurrent(fields.number());
    this.#packetBytesMax = Number(fields.rest()) - 1024;
  }

  report(during: string, error: unknown): void {
    for (const observer of this.observers) observer.report(during, error);
  }
}
