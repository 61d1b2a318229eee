import { KucunError } from '@kucun/core';
import type { Connection } from './connection.ts';
import type { Database } from './database.ts';
import { failureOf } from './errors.ts';
import { literal } from './sql.ts';

/** MySQL cannot roll DDL back, so each statement must be safe to run again. A released migration is never edited. */
export type Migration = readonly string[];

export interface SchemaStatus {
  /** Whether the tables are what this release needs. */
  ok: boolean;
  /** The last migration applied; 0 for none. */
  version: number;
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

/** The numbered migrations of one part of kucun. The parts share a table of versions. */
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

  /** An expression for the version that is applied. */
  get versionSql(): string {
    return `IFNULL((SELECT version FROM ${this.#versions} WHERE part=${literal(this.#part)}),0)`;
  }

  assertCurrent(version: number): void {
    const required = this.#migrations.length;
    if (version === required) return;
    const remedy = version < required ? 'Run migrate().' : 'Upgrade kucun in this process.';
    throw new KucunError(
      'SCHEMA_MISMATCH',
      `The ${this.#part} tables are at version ${version}, and this release needs ${required}. ${remedy}`,
    );
  }

  async migrate(): Promise<void> {
    const lock = `SHA2(CONCAT_WS('.',DATABASE(),${literal(this.#versions)}),224)`;
    await this.#database.withConnection(async (connection) => {
      if ((await this.#version(connection)) === this.#migrations.length) return;
      const [row] = await connection.rows(`SELECT GET_LOCK(${lock},${LOCK_WAIT_S})`, (LOCK_WAIT_S + 10) * 1000);
      if (row?.[0] !== '1') throw new Error(`another migration has run for more than ${LOCK_WAIT_S} seconds`);
      const version = await this.#version(connection);
      if (version > this.#migrations.length) this.assertCurrent(version);
      for (const statement of this.#statementsAfter(version)) await connection.run(statement, DDL_TIMEOUT_MS);
      await connection.run(`DO RELEASE_LOCK(${lock})`);
    });
  }

  async checkSchema(): Promise<SchemaStatus> {
    const version = await this.#database.withConnection((connection) => this.#version(connection));
    return { ok: version === this.#migrations.length, version, required: this.#migrations.length };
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
  version INT NOT NULL
) ENGINE=InnoDB`,
      ...pending.flatMap((statements, index) => [
        ...statements,
        `INSERT INTO ${this.#versions} (part, version) VALUES (${literal(this.#part)}, ${version + index + 1})
ON DUPLICATE KEY UPDATE version = GREATEST(version, VALUES(version))`,
      ]),
    ];
  }

  async #version(connection: Connection): Promise<number> {
    try {
      return Number((await connection.rows(`SELECT ${this.versionSql}`))[0]?.[0]);
    } catch (error) {
      if (failureOf(error) === 'schema') return 0;
      throw error;
    }
  }
}
