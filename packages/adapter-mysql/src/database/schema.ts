import { KucunError } from '@kucun/core';
import pRetry from 'p-retry';
import type { Connection } from './connection.ts';
import type { Database } from './database.ts';
import { failureOf, MIGRATE } from './errors.ts';
import { literal } from './sql.ts';

/**
 * MySQL cannot roll DDL back, so each statement must be safe to run again. A released migration is never edited.
 * Earlier releases go on using the tables, unless it shuts them out: see docs/upgrading.md.
 */
export type Migration = readonly string[];

export interface SchemaStatus {
  /** Whether this release can use the tables. It can use a later release's, unless a migration has shut it out. */
  ok: boolean;
  /** The last migration applied; 0 for none. */
  version: number;
  /** The last migration that this release has. */
  required: number;
}

export interface Migratable {
  /** Creates or updates the tables. Safe to run from several processes at once, and again after a crash. */
  migrate(): Promise<void>;
  /** Reads and changes nothing else. */
  checkSchema(): Promise<SchemaStatus>;
  /** The SQL of the migrations after a version (default: all), for hosts that apply them with their own tool. */
  migrationSql(after?: number): string;
}

const LOCK_WAIT_S = 600;
const DDL_TIMEOUT_MS = 3_600_000;

/** A statement that waits for a table makes all later ones wait behind it, so it gives way after a second. */
async function runGivingWay(connection: Connection, statements: readonly string[]): Promise<void> {
  const [hostsWait] = await connection.rows('SELECT @@session.lock_wait_timeout');
  await connection.run('SET SESSION lock_wait_timeout=1');
  for (const statement of statements) {
    await pRetry(() => connection.run(statement, DDL_TIMEOUT_MS), {
      retries: LOCK_WAIT_S / 2,
      factor: 1,
      minTimeout: 1000,
      shouldRetry: ({ error }) => ['locked', 'deadlock'].includes(failureOf(error)),
    });
  }
  await connection.run(`SET SESSION lock_wait_timeout=${Number(hostsWait?.[0])}`);
}

/**
 * The numbered migrations of one part of kucun. The parts share a table of versions, whose `oldest` is the lowest
 * version that a release may need and still use the tables.
 */
export class Schema implements Migratable {
  readonly #database: Database;
  readonly #part: string;
  readonly #migrations: readonly Migration[];
  readonly #versions: string;

  constructor(database: Database, part: string, migrations: readonly Migration[]) {
    this.#database = database;
    this.#part = part;
    this.#migrations = migrations;
    this.#versions = database.table('schema');
  }

  /** An expression for the version that is applied. Later tables that this release may use count as its own. */
  get versionSql(): string {
    const required = this.#migrations.length;
    return this.#select(`IF(oldest>${required},GREATEST(version,oldest),LEAST(version,${required}))`);
  }

  assertCurrent(version: number): void {
    const required = this.#migrations.length;
    if (version === required) return;
    const remedy = version < required ? `${MIGRATE}.` : 'Upgrade kucun in this process.';
    throw new KucunError(
      'SCHEMA_MISMATCH',
      `The ${this.#part} tables are at version ${version}, and this release needs ${required}. ${remedy}`,
    );
  }

  async migrate(): Promise<void> {
    const lock = `SHA2(CONCAT_WS('.',DATABASE(),${literal(this.#versions)}),224)`;
    await this.#database.withConnection(async (connection) => {
      if ((await this.#status(connection)).ok) return;
      const [row] = await connection.rows(`SELECT GET_LOCK(${lock},${LOCK_WAIT_S})`, (LOCK_WAIT_S + 10) * 1000);
      if (row?.[0] !== '1') throw new Error(`another migration has run for more than ${LOCK_WAIT_S} seconds`);
      const { ok, version, required } = await this.#status(connection);
      if (!ok && version > required) this.assertCurrent(version);
      await runGivingWay(connection, this.#statementsAfter(version));
      await connection.run(`DO RELEASE_LOCK(${lock})`);
    });
  }

  checkSchema(): Promise<SchemaStatus> {
    return this.#database.withConnection((connection) => this.#status(connection));
  }

  migrationSql(after = 0): string {
    return this.#statementsAfter(after)
      .map((statement) => `${statement};\n`)
      .join('\n');
  }

  #statementsAfter(version: number): string[] {
    const pending = this.#migrations.slice(version);
    if (pending.length === 0) return [];
    return [
      `CREATE TABLE IF NOT EXISTS ${this.#versions} (
  part VARBINARY(64) NOT NULL PRIMARY KEY,
  version INT NOT NULL,
  oldest INT NOT NULL DEFAULT 1
) ENGINE=InnoDB`,
      ...pending.flatMap((statements, index) => [
        ...statements,
        `INSERT INTO ${this.#versions} (part, version) VALUES (${literal(this.#part)}, ${version + index + 1})
ON DUPLICATE KEY UPDATE version = GREATEST(version, VALUES(version))`,
      ]),
    ];
  }

  #select(expression: string): string {
    return `IFNULL((SELECT ${expression} FROM ${this.#versions} WHERE part=${literal(this.#part)}),0)`;
  }

  async #status(connection: Connection): Promise<SchemaStatus> {
    const required = this.#migrations.length;
    try {
      const [row] = await connection.rows(`SELECT ${this.versionSql},${this.#select('GREATEST(version,oldest)')}`);
      return { ok: Number(row?.[0]) === required, version: Number(row?.[1]), required };
    } catch (error) {
      if (failureOf(error) === 'schema') return { ok: false, version: 0, required };
      throw error;
    }
  }
}
