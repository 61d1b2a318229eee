import type { Archive, MovedBatch } from '@kucun/core';
import { checkedFieldValues, input, invalidInput } from '@kucun/core/adapter';
import { MOVES_TABLE } from '../binlog/moves.ts';
import { Database, type MysqlOptions } from '../database/database.ts';
import { behindKey, literal, quoted } from '../database/sql.ts';
import { ownSession, type Session } from '../ledger/session.ts';
import { choiceSql, PrimaryKey, type RowChoice, requiredColumn, tellsApart } from './row-choice.ts';
import {
  type Column,
  columnNamed,
  columnsOf,
  copiedColumns,
  existingColumns,
  referencesTo,
  sqlOf,
  type TableName,
  tableName,
} from './table-shape.ts';
import { checkedAge, checkedBatchSize, Transactions } from './transactions.ts';

export interface ArchivedTable {
  /** `orders`, or `shop.orders`. */
  table: string;
  /** On the same server, in any database. Default: the table's name with `_history`. Made if it is missing. */
  history?: string;
}

export interface ChildTable extends ArchivedTable {
  /** Holds the primary key of the row that it belongs to. It needs an index. */
  column: string;
}

export interface MysqlTableArchiveOptions extends ArchivedTable, RowChoice, Omit<MysqlOptions, 'tablePrefix'> {
  /** Their rows move with the row that they belong to, such as an order's lines. */
  children?: readonly ChildTable[];
  /** Rows that are looked at for each transaction. Default 1,000. */
  batchSize?: number;
}

interface Pair {
  readonly hot: TableName;
  readonly history: TableName;
  readonly moves: TableName;
  /** Of a child. */
  readonly column?: string;
}

interface Plan {
  readonly key: PrimaryKey;
  readonly chosen: string;
}

function pairOf({ table, history = `${table}_history` }: ArchivedTable, column?: string): Pair {
  const hot = tableName(table, 'table');
  return { hot, history: tableName(history, 'history'), moves: { ...hot, table: MOVES_TABLE }, column };
}

async function createIfMissing(session: Session, name: TableName, definition: string): Promise<void> {
  // Looking first spares a host that has made it the right to create tables.
  if ((await columnsOf(session, name)).length === 0)
    await session.run(`CREATE TABLE IF NOT EXISTS ${sqlOf(name)} ${definition}`);
}

class TableArchive implements Archive {
  readonly name: string;
  readonly #database: Database;
  readonly #parent: Pair;
  readonly #children: Pair[] = [];
  readonly #choice: RowChoice;
  readonly #batchSize: number;

  constructor(options: MysqlTableArchiveOptions) {
    const { finished, timeColumn, timeUnit, olderThanMs, children = [] } = input.object(options, 'The options');
    this.#database = new Database(options);
    this.#parent = pairOf(options);
    this.name = options.table;
    if (children?.length !== 0) {
      input.each(children, 'children', (child) =>
        this.#children.push(pairOf(child, input.text(child.column, 'column', 64))),
      );
    }
    this.#choice = {
      finished: checkedFieldValues(finished, 'finished'),
      timeColumn,
      timeUnit,
      olderThanMs: checkedAge(olderThanMs, 0),
    };
    this.#batchSize = checkedBatchSize(options.batchSize);
  }

  /** Walks the primary key in short steps, so it needs no other index and no statement runs long. */
  async *batches(): AsyncGenerator<MovedBatch> {
    const pooled = ownSession(this.#database);
    const plan = await this.#prepare(pooled);
    const { key, chosen } = plan;
    const transactions = new Transactions(this.#database);
    try {
      for (let behind = 'TRUE'; ; ) {
        const rows = await pooled.select(
          `SELECT ${pooled.pack(`(${chosen}) IS TRUE,${key.selected}`)} FROM ${sqlOf(this.#parent.hot)} FORCE INDEX (PRIMARY) ` +
            `WHERE ${behind} ORDER BY ${key.names.join()} LIMIT ${this.#batchSize}`,
        );
        const keys = rows.filter((row) => row[0] === '1').map((row) => key.parse(row.slice(2)));
        yield keys.length === 0 ? { moved: 0 } : await transactions.run((session) => this.#move(session, plan, keys));
        if (rows.length < this.#batchSize) return;
        behind = behindKey(key.names, key.parse((rows.at(-1) as string).slice(2)));
      }
    } finally {
      await transactions.close();
    }
  }

  async #prepare(session: Session): Promise<Plan> {
    const columns = await this.#check(session, this.#parent);
    const plan = { key: new PrimaryKey(columns, this.name), chosen: choiceSql(columns, this.#choice, this.name) };
    for (const child of this.#children) {
      if (plan.key.names.length > 1)
        throw invalidInput(`children need ${this.name} to have a primary key of one column.`);
      const column = requiredColumn(await this.#check(session, child), child.column, child.hot.given);
      if (!tellsApart(column, columns.find(({ keyPlace }) => keyPlace) as Column)) {
        throw invalidInput(
          `${child.hot.given}.${column.name} does not tell apart all keys of ${this.name}. Give it that key's type and collation.`,
        );
      }
    }
    for (const { hot, history, moves } of [this.#parent, ...this.#children]) {
      await createIfMissing(session, history, `LIKE ${sqlOf(hot)}`);
      await createIfMissing(
        session,
        moves,
        '(name VARBINARY(256) NOT NULL PRIMARY KEY, batches BIGINT NOT NULL) ENGINE=InnoDB',
      );
    }
    return plan;
  }

  async #check(session: Session, pair: Pair): Promise<Column[]> {
    const { hot } = pair;
    const columns = await existingColumns(session, hot);
    for (const { database, table, column, target, own, cascades } of await referencesTo(session, hot)) {
      const isIt = (child: Pair): boolean =>
        child.hot.table === table &&
        (child.hot.database ? child.hot.database === database : Boolean(own)) &&
        child.column?.toLowerCase() === column.toLowerCase();
      const isChild = pair === this.#parent && this.#children.some(isIt);
      // Children are found by the primary key, so these would be missed, and then deleted with no copy.
      if (isChild && !columnNamed(columns, target)?.keyPlace) {
        throw invalidInput(
          `${table}.${column} refers to ${hot.given}.${target}, not its primary key, so ${table} cannot be in children.`,
        );
      }
      if (isChild || !cascades) continue;
      const remedy = pair === this.#parent ? 'List it in children' : 'Drop that foreign key';
      throw invalidInput(`Deleting from ${hot.given} would change ${database}.${table} through ${column}. ${remedy}.`);
    }
    return columns;
  }

  /** The rows are chosen again under lock. One that is in use is left for the next run. */
  async #move(session: Session, { key, chosen }: Plan, candidates: readonly string[][]): Promise<MovedBatch> {
    const { hot, history } = this.#parent;
    const twins = key.names.map((name) => `kept.${name}=hot.${name}`).join(' AND ');
    const rows = await session.select(
      `SELECT ${session.pack(`EXISTS(SELECT 1 FROM ${sqlOf(history)} kept WHERE ${twins}),${key.selected}`)} ` +
        `FROM ${sqlOf(hot)} hot FORCE INDEX (PRIMARY) WHERE ${key.among(candidates)} AND ${chosen} FOR UPDATE SKIP LOCKED`,
    );
    const keys = rows.filter((row) => row[0] === '0').map((row) => key.parse(row.slice(2)));
    if (keys.length > 0) {
      for (const child of this.#children) {
        await this.#moveRows(session, child, key.among(keys, [quoted(child.column as string)]));
      }
      await this.#moveRows(session, this.#parent, key.among(keys));
    }
    if (keys.length === rows.length) return { moved: keys.length };
    return {
      moved: keys.length,
      heldBack: `Some rows of ${hot.given} have a primary key that ${history.given} already holds.`,
    };
  }

  async #moveRows(session: Session, { hot, history, moves, column }: Pair, where: string): Promise<void> {
    const from = `FROM ${sqlOf(hot)} WHERE ${where}`;
    // The parent's rows are locked already. A lock also keeps out ALTER TABLE, so the columns read next are all there are.
    if (column) await session.select(`SELECT COUNT(*) ${from} FOR UPDATE`);
    const columns = await copiedColumns(session, hot, history);
    const copied = await session.run(`INSERT INTO ${sqlOf(history)} (${columns}) SELECT ${columns} ${from}`);
    await session.run(
      `INSERT INTO ${sqlOf(moves)} VALUES (${literal(hot.table)},1) ON DUPLICATE KEY UPDATE batches=batches+1`,
    );
    const deleted = await session.run(`DELETE ${from}`);
    // A child with no foreign key may have got a row since the copy. 1213 has the transaction run again.
    if (deleted?.affectedRows !== copied?.affectedRows) {
      throw Object.assign(new Error(`${hot.given} changed during the move`), { errno: 1213 });
    }
  }
}

/** For `createArchiver`: moves a table's finished rows to history. A replicator sees moves, not deletes. */
export function mysqlTableArchive(options: MysqlTableArchiveOptions): Archive {
  return new TableArchive(options);
}
