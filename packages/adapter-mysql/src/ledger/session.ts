import type { HostTransaction } from '@kucun/core';
import { within } from '@kucun/core/adapter';
import type { Row, Written } from '../database/connection.ts';

/**
 * Where the ledger's statements run: on our own connection or in the host's transaction. Each row is selected as one
 * text, its values joined by line breaks, which costs the driver least and survives any ORM's treatment of results.
 */
export interface Session {
  /** The select list for these columns. Only the last may hold a line break. */
  pack(columns: string): string;
  select(sql: string): Promise<string[]>;
  /** Some ORMs do not pass the server's reply on. */
  run(sql: string): Promise<Reply | undefined>;
}

/** The server's reply to a statement that selects nothing. */
export interface Reply extends Written {
  readonly insertId?: number | string;
  readonly serverStatus?: number;
}

function joined(columns: string): string {
  return `CONCAT_WS(x'0A',${columns})`;
}

export function ownSession(runner: { rows(sql: string): Promise<Row[]>; run(sql: string): Promise<Written> }): Session {
  return {
    // Without a name of its own, the whole expression would come back as the column's name.
    pack: (columns) => `${joined(columns)} AS packed`,
    select: async (sql) => (await runner.rows(sql)).map((row) => row[0] as string),
    run: (sql) => runner.run(sql),
  };
}

/** mysql2 and Knex answer `[rows, fields]`; most ORMs answer the rows alone. */
function rowsOf(result: unknown): unknown[] {
  if (!Array.isArray(result)) throw new Error('the transaction answered a SELECT with neither rows nor [rows, fields]');
  const [rows, fields] = result;
  const isPair = Array.isArray(rows) && result.length <= 2 && (rows.length !== 1 || typeof rows[0] !== 'string');
  return isPair && !Buffer.isBuffer(rows[0]) && typeof fields?.[0] !== 'string' ? rows : result;
}

/** The one value of a row, however the driver was told to nest it. */
function onlyValue(row: unknown): string {
  if (row instanceof Uint8Array) return Buffer.from(row).toString();
  return typeof row === 'object' && row !== null ? onlyValue(Object.values(row)[0]) : String(row);
}

function replyOf(result: unknown): Reply | undefined {
  const reply = (Array.isArray(result) ? result[0] : result) as Reply | undefined;
  return typeof reply?.serverStatus === 'number' ? reply : undefined;
}

export function hostSession(transaction: HostTransaction, timeoutMs: number): Session {
  const { promise } = transaction as { promise?: () => HostTransaction };
  const target = typeof promise === 'function' ? promise.call(transaction) : transaction;
  const send = (sql: string): Promise<unknown> =>
    within(timeoutMs, Promise.resolve(target.query(sql, [])), 'the transaction did not answer');
  return {
    // Hex comes through any character set.
    pack: (columns) => `HEX(${joined(columns)}) AS packed`,
    select: async (sql) => rowsOf(await send(sql)).map((row) => Buffer.from(onlyValue(row), 'hex').toString()),
    run: (sql) => send(sql).then(replyOf),
  };
}
