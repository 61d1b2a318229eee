import type { Change, FieldType, Row } from '@kucun/core/adapter';
import { behindKey, quoted, textLiteral } from '../database/sql.ts';
import type { Fetched, Server } from './server.ts';
import { type ColumnKind, type Conversions, convertRow } from './values.ts';

export interface TableName {
  readonly database: string;
  readonly table: string;
}

export interface Column {
  readonly name: string;
  readonly kind: ColumnKind;
  /** As in `enum('a','b')` or `bigint unsigned`. */
  readonly type: string;
  readonly charset: string | null;
  readonly collation: string | null;
}

export interface TableDefinition extends TableName {
  readonly columns: readonly Column[];
  readonly key: readonly Column[];
  /** Begins each id, where there are several tables. */
  readonly idPrefix: string;
  readonly history?: TableName;
}

export function qualified({ database, table }: TableName): string {
  return `${quoted(database)}.${quoted(table)}`;
}

/** An ENUM sorts by its number, so it must be compared by that too. */
function enumNumber({ type }: Column, value: string): number {
  const names = Array.from(type.matchAll(/'((?:[^']|'')*)'/g), ([, name = '']) => name);
  return names.indexOf(value.replaceAll('\\', '\\\\').replaceAll("'", "''")) + 1;
}

/** Undefined if the column cannot hold the value, as with the id of a document that is none of ours. */
function keyLiteral(column: Column, value: string): string | undefined {
  const { key } = column.kind;
  if (key === 'number') return /^-?\d{1,65}(\.\d{1,30})?$/.test(value) ? value : undefined;
  if (key === 'time') return /^-?\d+[-:]\d\d[-:][\d :.]+$/.test(value) ? `'${value}'` : undefined;
  if (key === 'binary') return `x'${Buffer.from(value, 'base64').toString('hex')}'`;
  if (key === 'enum') return String(enumNumber(column, value));
  return `CONVERT(${textLiteral(value)} USING ${column.charset}) COLLATE ${column.collation}`;
}

/** One replicated table: its ids, and its rows as queries give them. */
export class Table {
  /** `database.table` */
  readonly name: string;
  readonly definition: TableDefinition;
  readonly #keyNames: readonly string[];
  readonly #keyColumns: readonly string[];
  readonly #selectSql: string;
  readonly #conversions: Conversions;

  constructor(definition: TableDefinition) {
    const { database, table, columns, key } = definition;
    this.name = `${database}.${table}`;
    this.definition = definition;
    this.#keyNames = key.map(({ name }) => name);
    this.#keyColumns = key.map(({ name }) => `t.${quoted(name)}`);
    this.#selectSql = columns
      .map(({ name, kind: { select = String } }) => `${select(`t.${quoted(name)}`)} AS ${quoted(name)}`)
      .join();
    this.#conversions = columns.flatMap(({ name, kind: { convert } }) => (convert ? [[name, convert] as const] : []));
  }

  get fields(): [string, FieldType][] {
    return this.definition.columns.map(({ name, kind, type }) => [
      name,
      /^bigint.* unsigned/.test(type) ? 'unsigned' : kind.field,
    ]);
  }

  /** The key's value; for a key of several columns, a JSON list of their texts. */
  idOf(row: Row): string {
    const names = this.#keyNames;
    const key =
      names.length === 1 ? String(row[names[0] as string]) : JSON.stringify(names.map((name) => String(row[name])));
    // An index takes no empty id, and the escape must itself be escaped.
    return this.definition.idPrefix + (/^\\*$/.test(key) ? `${key}\\` : key);
  }

  /** In the order of the key. */
  page(server: Server, afterId: string | undefined, limit: number, history: boolean): Promise<Change[]> {
    const values = afterId === undefined ? undefined : this.#literals(afterId);
    const behind = values ? behindKey(this.#keyColumns, values) : 'TRUE';
    return this.#select(server, behind, history, `ORDER BY ${this.#keyColumns} LIMIT ${limit}`);
  }

  async fetch(server: Server, ids: readonly string[], history: boolean): Promise<Change[]> {
    const keys = ids.map((id) => this.#literals(id)).filter((values) => values !== undefined);
    if (keys.length === 0) return [];
    // Not a list of rows, in which MySQL compares some types by other rules and misses them.
    const condition =
      this.#keyColumns.length === 1
        ? `${this.#keyColumns[0]} IN (${keys.join()})`
        : keys
            .map((values) => values.map((value, at) => `${this.#keyColumns[at]}=${value}`).join(' AND '))
            .join(' OR ');
    const rows = await this.#select(server, condition, history, '');
    // A collation may find `A` for `a`.
    const wanted = new Set(ids);
    return rows.filter(({ id }) => wanted.has(id));
  }

  async #select(server: Server, condition: string, history: boolean, ending: string): Promise<Change[]> {
    const from = qualified((history && this.definition.history) || this.definition);
    const same = this.#keyNames.map((name) => `hot.${quoted(name)}=t.${quoted(name)}`).join(' AND ');
    // A row that is in both tables has not moved yet.
    const gone = history ? ` AND NOT EXISTS (SELECT 1 FROM ${qualified(this.definition)} hot WHERE ${same})` : '';
    const rows = await server.rows<Fetched>(
      `SELECT ${this.#selectSql} FROM ${from} t WHERE (${condition})${gone} ${ending}`,
    );
    return rows.map((fetched): Change => {
      const row = convertRow(fetched, this.#conversions);
      return { op: history ? 'move' : 'upsert', id: this.idOf(row), row, table: this.name };
    });
  }

  #literals(id: string): string[] | undefined {
    const { key, idPrefix } = this.definition;
    if (!id.startsWith(idPrefix)) return undefined;
    const text = id.slice(idPrefix.length).replace(/^(\\*)\\$/, '$1');
    const values = key.length === 1 ? [text] : listOfTexts(text);
    if (values.length !== key.length) return undefined;
    const literals = key.map((column, at) => keyLiteral(column, values[at] as string));
    return literals.includes(undefined) ? undefined : (literals as string[]);
  }
}

function listOfTexts(json: string): string[] {
  try {
    return (JSON.parse(json) as unknown[]).map(String);
  } catch {
    return [];
  }
}
