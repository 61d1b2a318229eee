import type { SyncStore } from '@kucun/core';
import type { KeyRange, LineIndex, LinePlace, LineRange, SyncRow, SyncWrite } from '@kucun/core/adapter';
import type { Row } from '../database/connection.ts';
import { Database, type MysqlOptions } from '../database/database.ts';
import { type Migratable, type Migration, Schema } from '../database/schema.ts';
import { literal, literals, startsWith } from '../database/sql.ts';

export interface MysqlSyncStore extends SyncStore, Migratable {}

const COLUMNS = 'name,stamp,source,queue,queue_at,list,list_at,body';
/** Well within the smallest `max_allowed_packet` that MySQL 8 or 5.7 has by default. */
const STATEMENT_LENGTH_MAX = 1_000_000;

// The stamp goes last, because each assignment sees the ones before it.
const IF_AS_EXPECTED = ['source', 'queue', 'queue_at', 'list', 'list_at', 'body', 'stamp']
  .map((column) => `${column}=IF(stamp=VALUES(expected),VALUES(${column}),${column})`)
  .join();

// `expected` only carries each row's condition into the statement that writes many.
function migrationsOf(table: string): Migration[] {
  return [
    [
      `CREATE TABLE IF NOT EXISTS ${table} (
  name VARBINARY(2000) NOT NULL PRIMARY KEY,
  stamp BIGINT NOT NULL,
  expected BIGINT NOT NULL,
  source VARBINARY(2600),
  queue VARBINARY(1000),
  queue_at BIGINT,
  list VARBINARY(1000),
  list_at BIGINT,
  body MEDIUMBLOB NOT NULL,
  KEY by_source (source),
  KEY by_queue (queue, queue_at, name),
  KEY by_list (list, list_at, name)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC`,
    ],
  ];
}

function toRow([key, stamp, source, queue, queueAt, list, listAt, value]: Row): SyncRow {
  return {
    key: key as string,
    stamp: Number(stamp),
    source: source ?? undefined,
    queue: queue ? { line: queue, at: Number(queueAt) } : undefined,
    list: list ? { line: list, at: Number(listAt) } : undefined,
    value: value as string,
  };
}

function placeSql(place: LinePlace | undefined): string {
  return place ? `${literal(place.line)},${place.at}` : 'NULL,NULL';
}

function valuesSql({ key, stamp, source, queue, list, value, expected }: SyncWrite): string {
  const sourceSql = source === undefined ? 'NULL' : literal(source);
  return `(${literal(key)},${stamp},${sourceSql},${placeSql(queue)},${placeSql(list)},${literal(value)},${expected})`;
}

/** Every write is one statement that commits by itself, so a process that freezes holds no lock. */
class SyncTable extends Schema implements MysqlSyncStore {
  readonly #database: Database;
  readonly #table: string;
  #isChecked = false;

  constructor(database: Database) {
    super(database, 'sync', migrationsOf(database.table('sync')));
    this.#database = database;
    this.#table = database.table('sync');
  }

  async read(keys: readonly string[]): Promise<SyncRow[]> {
    return keys.length === 0 ? [] : this.#select('PRIMARY', `name IN (${literals(keys)})`);
  }

  scan({ prefix, after, limit }: KeyRange): Promise<SyncRow[]> {
    const behind = after === undefined ? '' : ` AND name>${literal(after)}`;
    return this.#select('PRIMARY', `${startsWith('name', prefix)}${behind} ORDER BY name LIMIT ${limit}`);
  }

  async following(sources: readonly string[]): Promise<SyncRow[]> {
    return sources.length === 0 ? [] : this.#select('by_source', `source IN (${literals(sources)})`);
  }

  line(index: LineIndex, { line, after, until, limit }: LineRange): Promise<SyncRow[]> {
    const at = `${index}_at`;
    const conditions = [`${index}=${literal(line)}`];
    if (after) conditions.push(`(${at}>${after.at} OR ${at}=${after.at} AND name>${literal(after.key)})`);
    if (until !== undefined) conditions.push(`${at}<=${until}`);
    return this.#select(`by_${index}`, `${conditions.join(' AND ')} ORDER BY ${at},name LIMIT ${limit}`);
  }

  async lines(index: LineIndex, prefix: string): Promise<LinePlace[]> {
    const rows = await this.#rows(
      `${index},MIN(${index}_at)`,
      `by_${index}`,
      `${startsWith(index, prefix)} GROUP BY ${index}`,
    );
    return rows.map(([line, at]) => ({ line: line as string, at: Number(at) }));
  }

  async count(index: LineIndex, prefix: string): Promise<number> {
    return Number((await this.#rows('COUNT(*)', `by_${index}`, startsWith(index, prefix)))[0]?.[0]);
  }

  async write(rows: readonly SyncWrite[]): Promise<string[]> {
    await this.#check();
    // In one order, so that two writers wait for each other instead of deadlocking.
    const sorted = rows.toSorted((left, right) => (left.key < right.key ? -1 : 1));
    const [fresh, known] = [
      sorted.filter(({ expected }) => expected === 0),
      sorted.filter(({ expected }) => expected > 0),
    ];
    const unsure = [
      ...(await this.#put(fresh, (values) => `INSERT IGNORE INTO ${values}`, 1)),
      ...(await this.#put(known, (values) => `INSERT INTO ${values} ON DUPLICATE KEY UPDATE ${IF_AS_EXPECTED}`, 2)),
    ];
    if (unsure.length === 0) return [];
    const found = await this.#rows('name,stamp', 'PRIMARY', `name IN (${literals(unsure.map(({ key }) => key))})`);
    const stamps = new Map(found.map(([key, stamp]) => [key, Number(stamp)]));
    return unsure.filter(({ key, stamp }) => stamps.get(key) !== stamp).map(({ key }) => key);
  }

  async remove(rows: readonly Pick<SyncRow, 'key' | 'stamp'>[]): Promise<void> {
    if (rows.length === 0) return;
    await this.#check();
    const pairs = rows.map(({ key, stamp }) => `name=${literal(key)} AND stamp=${stamp}`).join(' OR ');
    await this.#database.run(`DELETE FROM ${this.#table} WHERE ${pairs}`);
  }

  /** Gives the rows of the statements whose count does not prove that all of theirs were written. */
  async #put(
    rows: readonly SyncWrite[],
    statement: (values: string) => string,
    countEach: number,
  ): Promise<SyncWrite[]> {
    const unsure: SyncWrite[] = [];
    for (let start = 0, end = 0; start < rows.length; start = end) {
      let values = valuesSql(rows[end++] as SyncWrite);
      while (end < rows.length && values.length < STATEMENT_LENGTH_MAX)
        values += `,${valuesSql(rows[end++] as SyncWrite)}`;
      const { affectedRows } = await this.#database.run(
        statement(`${this.#table} (${COLUMNS},expected) VALUES ${values}`),
      );
      if (affectedRows !== (end - start) * countEach) unsure.push(...rows.slice(start, end));
    }
    return unsure;
  }

  async #select(index: string, where: string): Promise<SyncRow[]> {
    return (await this.#rows(COLUMNS, index, where)).map(toRow);
  }

  async #rows(columns: string, index: string, where: string): Promise<Row[]> {
    await this.#check();
    return this.#database.rows(`SELECT ${columns} FROM ${this.#table} FORCE INDEX (${index}) WHERE ${where}`);
  }

  async #check(): Promise<void> {
    if (this.#isChecked) return;
    this.assertCurrent(Number((await this.#database.rows(`SELECT ${this.versionSql}`))[0]?.[0]));
    this.#isChecked = true;
  }
}

/** Keeps a sync client's links, failures, accounts and orders in one table. Run `migrate()` first. */
export function mysqlSyncStore(options: MysqlOptions): MysqlSyncStore {
  return new SyncTable(new Database(options));
}
