import {
  expected,
  input,
  invalidInput,
  type Shape,
  type Source,
  type SourceSession,
  wholeNumber,
} from '@kucun/core/adapter';
import type { WantedTable } from './catalog.ts';
import { chooseServer, type ServerAddress } from './server.ts';
import { BinlogSession } from './session.ts';
import type { TableName } from './table.ts';

export interface BinlogTable {
  /** `database.table` */
  name: string;
  /** Where its finished rows move, on the same server. A sink with `keepMoved` is copied from and checked against both. */
  history?: string;
  /** Take the table although a foreign key could change it without the binlog knowing. */
  allowCascades?: boolean;
}

export interface MysqlBinlogOptions extends Shape {
  /** Of several servers, it follows the one that takes writes. */
  connection: ServerAddress | readonly ServerAddress[];
  tables: readonly (string | BinlogTable)[];
  /** How long a server may be silent before it counts as dead. Default 10 seconds. */
  timeoutMs?: number;
}

function tableName(name: unknown, field: string): TableName {
  const [, database, table] = (typeof name === 'string' && /^([^.]{1,64})\.(.{1,64})$/.exec(name)) || [];
  if (database === undefined || table === undefined) throw expected(field, 'a name such as "shop.orders"', name);
  return { database, table };
}

function wantedTables(tables: MysqlBinlogOptions['tables']): WantedTable[] {
  if (!Array.isArray(tables) || tables.length === 0) throw expected('tables', 'a list such as ["shop.orders"]', tables);
  const given = tables.map(
    (table): BinlogTable => (typeof table === 'string' ? { name: table } : input.object(table, 'A table')),
  );
  if (new Set(given.map(({ name }) => name)).size < given.length) throw invalidInput('tables names a table twice.');
  return given.map(({ name, history, allowCascades }) => ({
    ...tableName(name, 'A table'),
    history: history === undefined ? undefined : tableName(history, 'history'),
    allowCascades: input.flag(allowCascades, 'allowCascades'),
  }));
}

function isAddress(address: unknown): boolean {
  if (typeof address === 'string') return address.startsWith('mysql://') && URL.canParse(address);
  if (typeof address !== 'object' || address === null || 'query' in address) return false;
  return !('uri' in address) || address.uri === undefined || isAddress(String(address.uri));
}

/** The row changes of some tables, as a replicator's source. It opens its own connections, and writes nothing. */
export function mysqlBinlog(options: MysqlBinlogOptions): Source {
  const { connection, tables, filter, map, timeoutMs = 10_000 } = input.object(options, 'The options');
  const addresses = [connection].flat();
  // The message does not show what was given, which may hold a password.
  if (addresses.length === 0 || !addresses.every(isAddress)) {
    throw invalidInput(
      'connection must be { host, port, user, password }, a mysql:// URL or a list of these; not a pool.',
    );
  }
  const wanted = wantedTables(tables);
  wholeNumber(timeoutMs, 'timeoutMs', 100, 3_600_000);
  async function connect(): Promise<SourceSession> {
    const server = await chooseServer(addresses, timeoutMs);
    try {
      return await BinlogSession.open(server, wanted, addresses.length > 1);
    } catch (error) {
      await server.close();
      throw error;
    }
  }
  return { shape: { filter, map }, connect };
}
