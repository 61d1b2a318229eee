import { type KeyRange, type TaskRow, type TaskRows, type TaskStore, Tasks, type TaskWrite } from '@kucun/core/adapter';
import { Database, type MysqlOptions } from '../database/database.ts';
import { failureOf, outcomeUnknown } from '../database/errors.ts';
import { type Migratable, Schema, type SchemaStatus } from '../database/schema.ts';
import { literal, NOW_MS, startsWith } from '../database/sql.ts';
import { idOf, taskMigrations, writeStatement } from './statements.ts';

const DUPLICATE_KEY = 1062;

export type MysqlTasks = Tasks & Migratable;

class MysqlTaskStore implements TaskStore {
  readonly schema: Schema;
  readonly #database: Database;
  readonly #table: string;

  constructor(database: Database) {
    this.#database = database;
    this.#table = database.table('tasks');
    this.schema = new Schema(database, 'tasks', taskMigrations(this.#table));
  }

  read(keys: readonly string[]): Promise<TaskRows> {
    return this.#select(keys.length > 0 ? `WHERE id IN (${keys.map(idOf).join()})` : 'LIMIT 0');
  }

  async scan({ prefix, after, limit }: KeyRange): Promise<TaskRows> {
    const range = startsWith('place', prefix) + (after === undefined ? '' : ` AND place>${literal(after)}`);
    const { now, rows } = await this.#select(`FORCE INDEX (placed) WHERE ${range} ORDER BY place LIMIT ${limit}`);
    // A union promises no order, and the server would sort the bodies along with the places.
    return { now, rows: rows.toSorted((a, b) => Buffer.compare(Buffer.from(a.place), Buffer.from(b.place))) };
  }

  /** Never sent twice: a second answer could not tell this write from a rival's. */
  write(write: TaskWrite): Promise<boolean> {
    return this.#database.withConnection(async (connection) => {
      try {
        return (await connection.run(writeStatement(this.#table, write))).affectedRows > 0;
      } catch (error) {
        if (connection.gone) throw outcomeUnknown(error);
        if ((error as { errno?: number }).errno === DUPLICATE_KEY || failureOf(error) === 'deadlock') return false;
        throw error;
      }
    });
  }

  async #select(clauses: string): Promise<TaskRows> {
    const found = await this.#database.rows(
      `(SELECT name,stamp,place,body FROM ${this.#table} ${clauses}) UNION ALL ` +
        `(SELECT NULL,CAST(${NOW_MS} AS BINARY),CAST(${this.schema.versionSql} AS BINARY),NULL)`,
    );
    const [, now, version] = found.find(([key]) => key === null) ?? [];
    this.schema.assertCurrent(Number(version));
    const rows = found.flatMap(([key, stamp, place, value]) => (key ? ({ key, stamp, place, value } as TaskRow) : []));
    return { now: Number(now), rows };
  }
}

/** Background work shared through MySQL. Run `migrate()` first. */
export function mysqlTasks(options: MysqlOptions): MysqlTasks {
  const store = new MysqlTaskStore(new Database(options));
  return Object.assign(new Tasks(store), {
    migrate: (): Promise<void> => store.schema.migrate(),
    checkSchema: (): Promise<SchemaStatus> => store.schema.checkSchema(),
    migrationSql: (after?: number): string => store.schema.migrationSql(after),
  });
}
