import { randomBytes } from 'node:crypto';
import { Redis } from 'ioredis';
import { createConnection, type RowDataPacket } from 'mysql2/promise';
import { createDatabase, type KindName, obtainServer, type Server } from '../../test/servers/index.ts';
import type { Bench, RedisSpace } from './suite.ts';

/** Of the servers that this run has used. */
export const serverVersions: Set<string> = new Set();

const servers: Map<KindName, Promise<Server>> = new Map();

const durableMysql: Record<string, string> = {
  innodb_flush_log_at_trx_commit: '1',
  innodb_doublewrite: 'ON',
  Innodb_redo_log_enabled: 'ON',
  log_bin: 'ON',
  sync_binlog: '1',
  binlog_group_commit_sync_delay: '0',
};
const durableRedis: Record<string, string> = { appendonly: 'yes', appendfsync: 'everysec' };

/** The server that the environment names, or one started for this run. */
export async function serverUrl(kind: KindName): Promise<string> {
  const server =
    servers.get(kind) ?? obtainServer(kind, kind === 'mysql' ? { args: ['--innodb-buffer-pool-size=2G'] } : {});
  servers.set(kind, server);
  return (await server).url;
}

export async function stopServers(): Promise<void> {
  await Promise.allSettled([...servers.values()].map(async (server) => (await server).stop()));
}

function requireSettings(server: string, wanted: Record<string, string>, actual: Record<string, string>): void {
  const wrong = Object.entries(wanted).filter(([name, value]) => actual[name] !== value);
  if (wrong.length === 0) return;
  const list = wrong.map(([name, value]) => `${name} must be ${value}, not ${actual[name]}`).join('; ');
  throw new Error(`Benchmarks need ${server}'s durable settings: ${list}.`);
}

export async function mysqlDatabase(bench: Bench): Promise<string> {
  const database = await createDatabase(await serverUrl('mysql'));
  bench.defer(() => database.drop());
  const connection = await createConnection(database.url);
  try {
    const settings: Record<string, string> = {};
    for (const sql of ['SHOW GLOBAL VARIABLES', 'SHOW GLOBAL STATUS']) {
      for (const row of (await connection.query<RowDataPacket[]>(sql))[0]) settings[row.Variable_name] = row.Value;
    }
    requireSettings('MySQL', durableMysql, settings);
    const bufferPool = `${Number(settings.innodb_buffer_pool_size) / 2 ** 20} MiB buffer pool`;
    serverVersions.add(`MySQL ${settings.version} with durable defaults and a ${bufferPool}`);
  } finally {
    await connection.end();
  }
  return database.url;
}

export async function redisSpace(bench: Bench): Promise<RedisSpace> {
  const space: RedisSpace = { url: await serverUrl('redis'), prefix: `kucun-bench-${randomBytes(6).toString('hex')}:` };
  const redis = new Redis(space.url);
  bench.defer(() => redis.disconnect());
  const settings: Record<string, string> = {};
  for (const name of Object.keys(durableRedis)) {
    settings[name] = String(((await redis.config('GET', name)) as string[])[1]);
  }
  requireSettings('Redis', durableRedis, settings);
  serverVersions.add(`Redis ${/redis_version:(\S+)/.exec(await redis.info('server'))?.[1]} with appendonly yes`);
  bench.defer(async () => {
    for await (const keys of redis.scanStream({ match: `${space.prefix}*`, count: 10_000 })) {
      if (keys.length > 0) await redis.unlink(keys);
    }
  });
  return space;
}
