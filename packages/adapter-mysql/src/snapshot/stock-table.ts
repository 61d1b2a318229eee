import {
  checkedHostFields,
  HOST_FIELDS,
  type HostField,
  input,
  invalidInput,
  type SourceRequest,
} from '@kucun/core/adapter';
import type { Row } from '../database/connection.ts';
import { behindKey, bytesOf, literal, quoted, textLiteral } from '../database/sql.ts';

export interface StockTable {
  /** `table`, or `database.table`. */
  table: string;
  /** The column of each field. `sku` and `onHand` are required, and `location` here or in `values`. */
  columns: Partial<Record<HostField, string>>;
  /** Fields that are the same in every row, such as `{ status: 'damaged' }`. */
  values?: Partial<Record<HostField, string>>;
  /** What the status column holds for saleable stock. Default `saleable`. */
  saleable?: string;
  /** SQL of your own that rows must meet, such as `deleted = 0`. Never build it from users' text. */
  where?: string;
  /** Unique, indexed columns to page by. Default: the primary key. */
  key?: readonly string[];
}

interface Column {
  readonly sql: string;
  readonly type: string;
  readonly isKey: boolean;
}

type Scope = Pick<SourceRequest, 'owner' | 'locations'>;

const NUMERIC = /int$|^(decimal|float|double|enum|bit|year)$/;
const QUANTITIES: readonly HostField[] = ['onHand', 'reserved', 'incoming'];

function keyValue({ sql, type }: Column): string {
  if (NUMERIC.test(type)) return `${sql}+0`;
  return `HEX(${type.endsWith('binary') ? sql : bytesOf(sql)})`;
}

function keyLiteral({ type }: Column, value: string): string {
  if (NUMERIC.test(type)) return value;
  return `${type.endsWith('binary') ? '' : '_utf8mb4 '}x'${value}'`;
}

export function checkedTable(table: StockTable): StockTable {
  input.text(input.object(table, 'A table').table, 'table', 129);
  const { columns, values = {}, saleable, where, key } = table;
  checkedHostFields(columns, 'columns');
  checkedHostFields(values, 'values');
  if (saleable !== undefined) input.name(saleable, 'saleable');
  if (where !== undefined) input.text(where, 'where', 65_536);
  if (key !== undefined && !Array.isArray(key)) throw input.expected('key', 'a list of columns', key);
  if (!columns.sku || !columns.onHand || !(columns.location ?? values.location)) {
    throw invalidInput(
      `The table ${table.table} needs columns for sku and onHand, and a column or value for location.`,
    );
  }
  return table;
}

/** Each column's name, type and place in the primary key. */
export function describeSql({ table }: StockTable): string {
  const [name = '', schema] = table.split('.').reverse();
  const of = `TABLE_SCHEMA=${schema === undefined ? 'DATABASE()' : textLiteral(schema)} AND TABLE_NAME=${textLiteral(name)}`;
  return (
    `SELECT ${bytesOf('COLUMN_NAME')},DATA_TYPE,(SELECT SEQ_IN_INDEX FROM information_schema.STATISTICS s ` +
    `WHERE ${of} AND INDEX_NAME='PRIMARY' AND s.COLUMN_NAME=c.COLUMN_NAME) AS place FROM information_schema.COLUMNS c WHERE ${of} ORDER BY place`
  );
}

/** The statements for one of the host's tables. */
export class TableSql {
  /** Those that have a column, in the order that a page selects them. Its key follows. */
  readonly fields: readonly HostField[];
  readonly #table: StockTable;
  readonly #columns: ReadonlyMap<string, Column>;
  readonly #key: readonly Column[];

  constructor(table: StockTable, description: readonly Row[]) {
    if (description.length === 0) throw invalidInput(`There is no table ${table.table}, or this user may not read it.`);
    this.#table = table;
    this.#columns = new Map(
      description.map(([name, type, place]) => [
        String(name).toLowerCase(),
        { sql: quoted(String(name)), type: String(type), isKey: place !== null },
      ]),
    );
    this.fields = HOST_FIELDS.filter((field) => table.columns[field] !== undefined);
    this.#key =
      table.key?.map((name) => this.#column(name)) ?? [...this.#columns.values()].filter(({ isKey }) => isKey);
    if (this.#key.length === 0)
      throw invalidInput(`The table ${table.table} has no primary key. Name its unique columns as key.`);
  }

  page(scope: Scope, after: Row | undefined, limit: number): string {
    const selected = [...this.fields.map((field) => this.#value(field)), ...this.#key.map(keyValue)];
    const order = this.#key.map(({ sql }) => sql);
    const last = after?.map((value, at) => keyLiteral(this.#key[at] as Column, value as string));
    return `${selected.join()} ${this.#from(scope)}${last ? ` AND ${behindKey(order, last)}` : ''} ORDER BY ${order.join()} LIMIT ${limit}`;
  }

  /** The rows, the saleable ones, and the stock on hand. */
  tally(scope: Scope): string {
    const saleable = this.#isAmong('status', [this.#table.saleable ?? 'saleable'], this.#table.saleable ?? 'saleable');
    return `COUNT(*),SUM(${saleable}),SUM(${this.#value('onHand')}) ${this.#from(scope)}`;
  }

  #from({ owner, locations }: Scope): string {
    const { table, where } = this.#table;
    const conditions = [
      where === undefined ? 'TRUE' : `(${where})`,
      ...(owner === null ? [] : [this.#isAmong('owner', [owner], 'default')]),
      ...(locations === null ? [] : [this.#isAmong('location', locations, '')]),
    ];
    return `FROM ${table.split('.').map(quoted).join('.')} WHERE ${conditions.join(' AND ')}`;
  }

  /** Exact, unlike most collations. `usual` is what an empty value stands for. */
  #isAmong(field: HostField, wanted: readonly string[], usual: string): string {
    const name = this.#table.columns[field];
    if (name === undefined) return wanted.includes(this.#table.values?.[field] ?? usual) ? 'TRUE' : 'FALSE';
    const { sql } = this.#column(name);
    const exactly = (texts: readonly string[]): string =>
      `IFNULL(${bytesOf(sql)},'') IN (${texts.map(literal).join()})`;
    // The plain comparison lets an index help.
    return wanted.includes(usual)
      ? exactly([...wanted, ''])
      : `${sql} IN (${wanted.map(textLiteral).join()}) AND ${exactly(wanted)}`;
  }

  #value(field: HostField): string {
    const { sql, type } = this.#column(this.#table.columns[field] as string);
    if (field === 'updatedAt') return NUMERIC.test(type) ? sql : `UNIX_TIMESTAMP(${sql})*1000`;
    // Text is left for the check of each row: MySQL would read `n/a` as 0.
    return QUANTITIES.includes(field) && NUMERIC.test(type) ? `ROUND(${sql},3)` : bytesOf(sql);
  }

  #column(name: string): Column {
    const column = this.#columns.get(String(name).toLowerCase());
    if (!column) throw invalidInput(`The table ${this.#table.table} has no column ${name}.`);
    return column;
  }
}
