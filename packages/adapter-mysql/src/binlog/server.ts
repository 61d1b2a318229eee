import { KucunError } from '@kucun/core';
import { atMost, invalidInput, messageOf, within } from '@kucun/core/adapter';
import type { Connection, ConnectionOptions } from 'mysql2/promise';
import { type CoreConnection, sever } from '../database/connection.ts';
import { covers } from './gtid.ts';

const LOOPBACK = /^(localhost|127\.0\.0\.1|\[?::1\]?)$/;
/** How long the other servers get to answer, once one that takes writes has. */
const STRAGGLERS_MS = 500;
const GOODBYE_MS = 200;
const ACCESS_DENIED = [1044, 1045];

/** Values must not depend on the host's options. */
const FIXED: ConnectionOptions = {
  charset: 'utf8mb4',
  timezone: 'Z',
  dateStrings: true,
  supportBigNumbers: true,
  bigNumberStrings: true,
  decimalNumbers: false,
  typeCast: true,
  rowsAsArray: false,
  nestTables: false,
  namedPlaceholders: false,
  queryFormat: undefined,
};

/** A mysql:// URL, or mysql2's connection options. */
export type ServerAddress =
  | string
  | {
      host?: string;
      port?: number;
      user?: string;
      password?: string;
      socketPath?: string;
      ssl?: unknown;
      uri?: string;
    };

export type Fetched = Record<string, unknown>;

export function sourceFailed(cause: unknown): KucunError {
  return new KucunError('UNAVAILABLE', `MySQL failed (${messageOf(cause)}).`, { cause });
}

interface Driver {
  createConnectionPromise(options: ConnectionOptions): Promise<Connection>;
  ConnectionConfig: new (options: ConnectionOptions) => object;
}

/** The driver lets a URL's parameter override any option that is false. */
function withoutFixed(uri: string): URL {
  const url = new URL(uri);
  for (const name of Object.keys(FIXED)) url.searchParams.delete(name);
  return url;
}

function driverOptions(driver: Driver, address: ServerAddress, connectTimeout: number): ConnectionOptions {
  const given = (typeof address === 'string' ? { uri: address } : address) as ConnectionOptions;
  const url = given.uri ? withoutFixed(given.uri) : undefined;
  // MySQL 8's login needs the server's key unless there is TLS. Asking for it is safe only with no network in between.
  // Older drivers always ask, and would complain of the option on the host's console.
  const asksForKey =
    LOOPBACK.test(given.host ?? url?.hostname ?? 'localhost') &&
    'allowPublicKeyRetrieval' in new driver.ConnectionConfig({});
  return { connectTimeout, ...(asksForKey && { allowPublicKeyRetrieval: true }), ...given, uri: url?.href, ...FIXED };
}

async function loadDriver(): Promise<Driver> {
  try {
    return (await import('mysql2')).default as unknown as Driver;
  } catch (cause) {
    throw new KucunError('INVALID_INPUT', 'mysqlBinlog needs the package mysql2: npm install mysql2', { cause });
  }
}

/** A connection of our own for queries. */
export class Server {
  readonly options: ConnectionOptions;
  readonly timeoutMs: number;
  readonly #connection: Connection;

  private constructor(connection: Connection, options: ConnectionOptions, timeoutMs: number) {
    this.#connection = connection;
    this.options = options;
    this.timeoutMs = timeoutMs;
    // The next query fails with it.
    connection.on('error', () => {});
  }

  static async connect(address: ServerAddress, timeoutMs: number): Promise<Server> {
    const driver = await loadDriver();
    const options = driverOptions(driver, address, timeoutMs);
    const connection = await driver.createConnectionPromise({ ...options }).catch((error: { errno: number }) => {
      throw ACCESS_DENIED.includes(error.errno)
        ? invalidInput(`MySQL refused the login: ${messageOf(error)}`)
        : sourceFailed(error);
    });
    const server = new Server(connection, options, timeoutMs);
    try {
      await server.rows("SET time_zone='+00:00', sql_mode='', autocommit=1, sql_select_limit=18446744073709551615");
      await server.rows('SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED');
      return server;
    } catch (error) {
      await server.close();
      throw error;
    }
  }

  async rows<Row = Fetched>(sql: string): Promise<Row[]> {
    try {
      return (await within(this.timeoutMs, this.#connection.query(sql)))[0] as Row[];
    } catch (error) {
      throw sourceFailed(error);
    }
  }

  async state(): Promise<{ executed: string; writable: boolean }> {
    const [row] = await this.rows('SELECT @@GLOBAL.gtid_executed AS executed, @@GLOBAL.read_only AS readOnly');
    return { executed: String(row?.executed).replace(/\s/g, ''), writable: Number(row?.readOnly) === 0 };
  }

  async close(): Promise<void> {
    await within(GOODBYE_MS, this.#connection.end(), 'no goodbye').catch(() => {});
    sever((this.#connection as unknown as { connection: CoreConnection }).connection);
  }
}

async function writableAt(connecting: Promise<Server>): Promise<{ server: Server; executed: string }> {
  const server = await connecting;
  const { executed, writable } = await server.state();
  if (!writable) throw new Error('it is read-only');
  return { server, executed };
}

async function primaryOf(connecting: readonly Promise<Server>[]): Promise<Server> {
  const writable: { server: Server; executed: string }[] = [];
  const looks = connecting.map(async (one, index) => {
    writable[index] = await writableAt(one);
  });
  await Promise.any(looks).catch(({ errors }: AggregateError) => {
    const causes = errors.map((error, index) => `server ${index + 1}: ${messageOf(error)}`).join('; ');
    throw new KucunError('UNAVAILABLE', `None of the MySQL servers takes writes (${causes}).`);
  });
  await atMost(STRAGGLERS_MS, Promise.allSettled(looks));
  const ahead = writable.flat().find(({ executed }) => writable.every((other) => covers(executed, other.executed)));
  if (ahead) return ahead.server;
  const remedy = 'Set read_only on all but the primary.';
  throw new KucunError(
    'UNAVAILABLE',
    `Two MySQL servers take writes, and each has transactions that the other lacks. ${remedy}`,
  );
}

/** Of several servers, the primary. A single one is taken as it is. */
export async function chooseServer(addresses: readonly ServerAddress[], timeoutMs: number): Promise<Server> {
  const connecting = addresses.map((address) => Server.connect(address, timeoutMs));
  let chosen: Server | undefined;
  try {
    chosen = await (connecting.length === 1 ? (connecting[0] as Promise<Server>) : primaryOf(connecting));
    return chosen;
  } finally {
    for (const one of connecting)
      one.then((server) => (server === chosen ? undefined : server.close())).catch(() => {});
  }
}
