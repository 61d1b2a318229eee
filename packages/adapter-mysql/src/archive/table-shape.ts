import { expected, invalidInput } from '@kucun/core/adapter';
import { quoted, textLiteral } from '../database/sql.ts';
import type { Session } from '../ledger/session.ts';

export interface TableName {
  /** As it was given. */
  readonly given: string;
  /** Empty for the pool's own. */
  readonly database: string;
  readonly table: string;
}

export interface Column {
  readonly name: string;
  /** Such as `bigint`. */
  readonly kind: string;
  /** Such as `bigint unsigned`. */
  readonly type: string;
  readonly charset: string | null;
  readonly collation: string | null;
  readonly nullable: number;
  readonly generated: number;
  /** Its place in the primary key, from 1. */
  readonly keyPlace: number | null;
  readonly engine: string | null;
}

export function tableName(given: unknown, field: string): TableName {
  const match = typeof given === 'string' ? /^(?:([^.\0]{1,64})\.)?([^.\0]{1,64})$/.exec(given) : null;
  if (!match) throw expected(field, 'a table, such as "orders" or "shop.orders"', given);
  return { given: match[0], database: match[1] ?? '', table: match[2] as string };
}

export function sqlOf({ database, table }: TableName): string {
  return database ? `${quoted(database)}.${quoted(table)}` : quoted(table);
}

function named({ database, table }: TableName, schemaColumn = 'table_schema', tableColumn = 'table_name'): string {
  return `${schemaColumn}=${database ? textLiteral(database) : 'DATABASE()'} AND ${tableColumn}=${textLiteral(table)}`;
}

async function selectJson<Value>(session: Session, json: string, from: string): Promise<Value[]> {
  return (await session.select(`SELECT CAST(${json} AS BINARY) AS packed ${from}`)).map((row) => JSON.parse(row));
}

/** None if the table does not exist. */
export function columnsOf(session: Session, name: TableName): Promise<Column[]> {
  const keyPlace = `SELECT seq_in_index FROM information_schema.statistics s WHERE ${named(name)} AND index_name='PRIMARY' AND s.column_name=c.column_name`;
  const json =
    "JSON_OBJECT('name',column_name,'kind',CONVERT(data_type USING utf8mb4),'type',CONVERT(column_type USING utf8mb4)," +
    "'charset',character_set_name,'collation',collation_name,'nullable',is_nullable='YES','generated',generation_expression<>''," +
    `'keyPlace',(${keyPlace}),'engine',(SELECT engine FROM information_schema.tables WHERE ${named(name)}))`;
  return selectJson(session, json, `FROM information_schema.columns c WHERE ${named(name)}`);
}

export async function existingColumns(session: Session, name: TableName): Promise<Column[]> {
  const columns = await columnsOf(session, name);
  if (columns.length === 0) throw invalidInput(`There is no table ${name.given}, or this user may not read it.`);
  return columns;
}

/** One column of a foreign key. */
export interface Reference {
  readonly database: string;
  readonly table: string;
  readonly column: string;
  /** The column that it refers to. */
  readonly target: string;
  /** It is in the pool's own database. */
  readonly own: number;
  /** Deleting what it refers to would silently change its table. */
  readonly cascades: number;
}

export function referencesTo(session: Session, name: TableName): Promise<Reference[]> {
  return selectJson(
    session,
    "JSON_OBJECT('database',k.table_schema,'table',k.table_name,'column',k.column_name,'target',k.referenced_column_name," +
      "'own',k.table_schema=DATABASE(),'cascades',r.delete_rule NOT IN ('RESTRICT','NO ACTION'))",
    'FROM information_schema.referential_constraints r JOIN information_schema.key_column_usage k USING (constraint_schema,constraint_name) ' +
      `WHERE ${named(name, 'r.unique_constraint_schema', 'r.referenced_table_name')} AND k.referenced_table_name IS NOT NULL`,
  );
}

export function columnNamed(columns: readonly Column[], name: string): Column | undefined {
  return columns.find((column) => column.name.toLowerCase() === name.toLowerCase());
}

/** The columns to copy. Anything but the same type could cut a value short, with no error unless `sql_mode` is strict. */
export async function copiedColumns(session: Session, hot: TableName, history: TableName): Promise<string> {
  const [columns, kept] = [await columnsOf(session, hot), await columnsOf(session, history)];
  if (columns[0]?.engine !== 'InnoDB' || kept[0]?.engine !== 'InnoDB') {
    throw invalidInput(`${hot.given} and ${history.given} must be InnoDB tables, so that a move is all or nothing.`);
  }
  const copied = columns.filter((column) => {
    const twin = columnNamed(kept, column.name);
    const fits = twin?.type === column.type && twin.charset === column.charset && twin.nullable >= column.nullable;
    if (fits && twin.generated <= column.generated) return !twin.generated;
    const type = [column.type, column.charset && `CHARACTER SET ${column.charset}`, column.nullable ? 'NULL' : ''];
    throw invalidInput(
      `${history.given} needs the column ${quoted(column.name)} ${type.filter(Boolean).join(' ')}, as ${hot.given} has it.`,
    );
  });
  return copied.map(({ name }) => quoted(name)).join();
}
