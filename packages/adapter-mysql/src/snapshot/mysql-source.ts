import type { SnapshotSource, StockRow } from '@kucun/core';
import {
  type HostField,
  hostRow,
  input,
  NO_ROWS,
  pages,
  type SourcePage,
  type SourceRequest,
  type Tally,
  thousandths,
} from '@kucun/core/adapter';
import type { Row } from '../database/connection.ts';
import { Database, type MysqlPool } from '../database/database.ts';
import { checkedTable, describeSql, type StockTable, TableSql } from './stock-table.ts';

/** One table, or several. A replica will do. */
export type MysqlSnapshotSourceOptions = { pool: MysqlPool } & (StockTable | { tables: readonly StockTable[] });

function toRow({ table, values, saleable = 'saleable' }: StockTable, { fields }: TableSql, row: Row): StockRow {
  const read = (field: HostField): unknown => row[fields.indexOf(field)] ?? values?.[field];
  const place = (): string =>
    `the row of ${table} with the SKU ${JSON.stringify(read('sku') ?? null)} at ${JSON.stringify(read('location') ?? null)}`;
  return hostRow(read, saleable, place);
}

class MysqlSource implements SnapshotSource {
  readonly name: string = 'mysql';
  readonly #database: Database;
  readonly #tables: readonly StockTable[];

  constructor(options: MysqlSnapshotSourceOptions) {
    this.#database = new Database({ pool: input.object(options, 'The options').pool });
    const tables = 'tables' in options ? options.tables : [options];
    if (!Array.isArray(tables) || tables.length === 0) throw input.expected('tables', 'a list of tables', tables);
    this.#tables = tables.map(checkedTable);
  }

  async tally(request: SourceRequest): Promise<Tally> {
    const tally = { ...NO_ROWS };
    for (const table of this.#tables) {
      const [row = []] = await this.#select(request, (await this.#describe(request, table)).tally(request));
      const [rows = 0, saleable = 0, onHand = 0] = row.map(Number);
      tally.saleable += saleable;
      tally.other += rows - saleable;
      tally.onHandScaled += thousandths(onHand);
    }
    return tally;
  }

  async *pages(request: SourceRequest): AsyncGenerator<SourcePage> {
    for (const table of this.#tables) {
      const sql = await this.#describe(request, table);
      const read = (last: Row | undefined, limit: number): Promise<Row[]> =>
        this.#select(request, sql.page(request, last?.slice(sql.fields.length), limit));
      for await (const page of pages(request.pageSize, read))
        yield { rows: page.map((row) => toRow(table, sql, row)), cursor: null };
    }
  }

  async #describe({ query }: SourceRequest, table: StockTable): Promise<TableSql> {
    return new TableSql(table, await query(({ timeoutMs }) => this.#rows(describeSql(table), timeoutMs)));
  }

  /** The hint ends the statement on the server too, so that retries do not pile up there. */
  #select({ query }: SourceRequest, sql: string): Promise<Row[]> {
    return query(({ timeoutMs }) => this.#rows(`SELECT /*+ MAX_EXECUTION_TIME(${timeoutMs}) */ ${sql}`, timeoutMs));
  }

  #rows(sql: string, timeoutMs: number): Promise<Row[]> {
    return this.#database.withConnection((connection) => connection.rows(sql, timeoutMs));
  }
}

/** A host's own stock tables as the source of snapshots. They have no cut, so the result is not exact. */
export function mysqlSnapshotSource(options: MysqlSnapshotSourceOptions): SnapshotSource {
  return new MysqlSource(options);
}
