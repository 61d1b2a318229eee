import { type EsClient, openSearchTransport } from '@kucun/adapter-es';
import { type MysqlPool, mysqlStore, mysqlTasks } from '@kucun/adapter-mysql';
import { type RedisClient, type RedisStoreOptions, redisStore } from '@kucun/adapter-redis';
import { createLedger, type LedgerStore, memoryStore, memoryTasks, type StockLedger, type Tasks } from '@kucun/core';
import { invalidInput, messageOf, type RecordStore } from '@kucun/core/adapter';
import { type Command, Option } from 'commander';

const LOOPBACK = /^(localhost|127\.0\.0\.1|\[::1\])$/;

export interface StoreFlags {
  mysql?: string;
  redis?: string;
  acknowledge?: RedisStoreOptions['acknowledge'];
}

/** Opened on demand, and closed with the ledger. */
export interface Connections {
  /** In the ledger's database, migrated. */
  tasks(): Promise<Tasks>;
  search(url: string): Promise<EsClient>;
}

/** Run last to first when the command ends. */
type Closers = (() => Promise<void>)[];

export function addStoreFlags(command: Command): Command {
  const acknowledge = new Option(
    '--acknowledge <by>',
    'with --redis: who has a command before it is answered (default: record)',
  );
  return command
    .option('--mysql <url>', 'use mysql://user:password@host:3306/database, and migrate it (default: memory)')
    .option('--redis <url>', 'with --mysql: put redis://user:password@host:6379/0 in front of it')
    .addOption(acknowledge.choices(['record', 'redis']));
}

/** Opens the ledger that the flags name, for the time of `work`. */
export async function withLedger<Result>(
  flags: StoreFlags,
  work: (ledger: StockLedger, connections: Connections) => Promise<Result>,
): Promise<Result> {
  const closers: Closers = [];
  try {
    const ledger = createLedger({ store: await openStore(flags, closers) });
    closers.push(() => ledger.close());
    const result = await work(ledger, {
      tasks: () => openTasks(flags, closers),
      search: (url) => openSearch(url, closers),
    });
    // It finishes the drain, so here a failure matters.
    await ledger.close();
    return result;
  } finally {
    // A connection that is already lost fails to close, which must not hide the error that matters.
    for (const close of closers.reverse()) await close().catch(() => undefined);
  }
}

async function openStore(flags: StoreFlags, closers: Closers): Promise<LedgerStore> {
  const { mysql, redis, acknowledge } = flags;
  if (acknowledge !== undefined && redis === undefined) throw invalidInput('--acknowledge needs --redis.');
  if (mysql === undefined) {
    if (redis !== undefined) throw invalidInput('--redis needs --mysql, which keeps the record.');
    return memoryStore();
  }
  if (redis === undefined) return openMysql(mysql, closers);
  const client = await openRedis(redis, closers);
  return redisStore({ client, record: await openMysql(mysql, closers), acknowledge });
}

async function openRedis(url: string, closers: Closers): Promise<RedisClient> {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed?.hostname || !/^rediss?:$/.test(parsed.protocol) || !/^(\/\d*)?$/.test(parsed.pathname) || parsed.hash) {
    throw invalidInput('--redis takes redis://HOST:PORT, or rediss:// for TLS. Percent-encode a password.');
  }
  const { Redis } = await loadDriver('ioredis', '--redis', () => import('ioredis'));
  const client = new Redis(url, { lazyConnect: true });
  closers.push(async () => client.disconnect());
  // The promise only says that the connection closed; the event says why.
  let cause: unknown;
  client.on('error', (error: unknown) => {
    cause ??= error;
  });
  await client.connect().catch((error: unknown) => {
    cause ??= error;
  });
  if (cause) throw new Error(`Redis cannot be reached: ${messageOf(cause)}`);
  return client;
}

async function openSearch(url: string, closers: Closers): Promise<EsClient> {
  const name = '@elastic/elasticsearch';
  const { Client, Transport } = await loadDriver(name, '--search', () => import('@elastic/elasticsearch'));
  // It suits Elasticsearch too.
  const client = new Client({ node: url, Transport: openSearchTransport(Transport) });
  closers.push(() => client.close());
  return client;
}

async function openTasks({ mysql }: StoreFlags, closers: Closers): Promise<Tasks> {
  if (mysql === undefined) return memoryTasks();
  const tasks = mysqlTasks({ pool: await openPool(mysql, closers) });
  await tasks.migrate();
  return tasks;
}

async function openMysql(url: string, closers: Closers): Promise<RecordStore> {
  const store = mysqlStore({ pool: await openPool(url, closers) });
  await store.migrate();
  return store;
}

async function openPool(url: string, closers: Closers): Promise<MysqlPool> {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (parsed?.protocol !== 'mysql:' || !parsed.hostname || !/^\/[^/@]+$/.test(parsed.pathname) || parsed.hash) {
    throw invalidInput(
      '--mysql takes mysql://USER@HOST:PORT/DATABASE. Percent-encode a password that follows the user.',
    );
  }
  const { createPool } = await loadDriver('mysql2', '--mysql', () => import('mysql2/promise'));
  // MySQL 8's login needs the server's key unless there is TLS. Asking for it is safe only with no network in between.
  const pool = createPool(LOOPBACK.test(parsed.hostname) ? { uri: url, allowPublicKeyRetrieval: true } : { uri: url });
  closers.push(() => pool.end());
  return pool;
}

async function loadDriver<Driver>(name: string, flag: string, load: () => Promise<Driver>): Promise<Driver> {
  try {
    return await load();
  } catch (cause) {
    if (!(cause as NodeJS.ErrnoException).code?.endsWith('MODULE_NOT_FOUND')) throw cause;
    throw new Error(`${flag} needs the package ${name}. Install it beside kucun: npm install ${name}`, { cause });
  }
}
