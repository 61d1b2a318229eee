import { textLiteral } from '../database/sql.ts';
import { type Settings, undefinedIfDenied } from './checks.ts';
import type { Server } from './server.ts';
import { type Column, qualified, type TableDefinition, type TableName } from './table.ts';
import { COLUMN_KINDS, type ColumnKind } from './values.ts';

export interface WantedTable extends TableName {
  readonly history?: TableName;
  readonly allowCascades: boolean;
}

interface ColumnRow extends Omit<Column, 'kind'>, TableName {
  readonly dataType: string;
}

function rowsAbout<Row>(server: Server, { database, table }: TableName, select: string, ending = ''): Promise<Row[]> {
  const schema = select.includes('REFERENTIAL_CONSTRAINTS') ? 'CONSTRAINT_SCHEMA' : 'TABLE_SCHEMA';
  return server.rows<Row>(
    `${select} WHERE ${schema}=${textLiteral(database)} AND TABLE_NAME=${textLiteral(table)} ${ending}`,
  );
}

/** None if the table is missing, or the user may not read all of it. */
async function columnsOf(server: Server, name: TableName): Promise<ColumnRow[]> {
  const select = `SELECT TABLE_SCHEMA AS \`database\`, TABLE_NAME AS \`table\`, COLUMN_NAME AS name, DATA_TYPE AS dataType,
    COLUMN_TYPE AS type, CHARACTER_SET_NAME AS charset, COLLATION_NAME AS collation FROM information_schema.COLUMNS`;
  const columns = await rowsAbout<ColumnRow>(server, name, select, 'ORDER BY ORDINAL_POSITION');
  const readable =
    columns.length > 0 && (await server.rows(`SELECT * FROM ${qualified(name)} LIMIT 0`).catch(undefinedIfDenied));
  return readable ? columns : [];
}

async function keyOf(server: Server, name: TableName): Promise<string[]> {
  const select = 'SELECT COLUMN_NAME AS name FROM information_schema.STATISTICS';
  const rows = await rowsAbout<{ name: string }>(
    server,
    name,
    select,
    "AND INDEX_NAME='PRIMARY' ORDER BY SEQ_IN_INDEX",
  );
  return rows.map((row) => row.name);
}

/** Before 9.6, InnoDB carries out a cascade by itself, and the binlog never hears of it. */
async function unloggedCascades(server: Server, settings: Settings, name: TableName): Promise<string[]> {
  if (settings.get('innodb_native_foreign_keys') === 'OFF') return [];
  const select = 'SELECT CONSTRAINT_NAME AS name FROM information_schema.REFERENTIAL_CONSTRAINTS';
  const cascading = "AND (UPDATE_RULE IN ('CASCADE','SET NULL') OR DELETE_RULE IN ('CASCADE','SET NULL'))";
  return (await rowsAbout<{ name: string }>(server, name, select, cascading)).map((row) => row.name);
}

function unreadable({ database, table }: TableName): string {
  return `${database}.${table} does not exist, or the user may not read it: GRANT SELECT ON ${database}.${table} to it`;
}

async function historyFaults(server: Server, history: TableName, columns: readonly ColumnRow[]): Promise<string[]> {
  const names = (await columnsOf(server, history)).map(({ name }) => name);
  if (names.length === 0) return [unreadable(history)];
  const missing = columns.filter(({ name }) => !names.includes(name));
  return missing.map(({ name }) => `${history.database}.${history.table} lacks the column ${name}: add it`);
}

/** The table as it is now, or what keeps it from being replicated. */
export async function describe(
  server: Server,
  settings: Settings,
  wanted: WantedTable,
): Promise<Omit<TableDefinition, 'idPrefix'> | string[]> {
  const rows = await columnsOf(server, wanted);
  if (!rows[0]) return [unreadable(wanted)];
  const { database, table } = rows[0];
  const name = `${database}.${table}`;
  const columns = rows.map((row): Column => ({ ...row, kind: COLUMN_KINDS.get(row.dataType) as ColumnKind }));
  const key = (await keyOf(server, wanted)).flatMap((part) => columns.filter((column) => column.name === part));
  const cascades = wanted.allowCascades ? [] : await unloggedCascades(server, settings, wanted);
  const faults = [
    ...(key.length === 0 ? [`${name} has no primary key: add one`] : []),
    ...columns
      .filter(({ kind }) => !kind)
      .map((column) => `${name}.${column.name} is a ${column.type}, which cannot be read`),
    ...key.filter(({ kind }) => kind && !kind.key).map((column) => `${name} has a ${column.type} in its primary key`),
    ...cascades.map(
      (constraint) =>
        `${name} changes through the foreign key ${constraint}, which this server does not log: make it RESTRICT, or give the table allowCascades if it never fires`,
    ),
    ...(wanted.history ? await historyFaults(server, wanted.history, rows) : []),
  ];
  return faults.length > 0 ? faults : { database, table, columns, key, history: wanted.history };
}
