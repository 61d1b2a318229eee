// Runs a replicator until it is killed, and tells its parent when it is the active one.
import { Client, Transport } from '@elastic/elasticsearch';
import { esSink, openSearchTransport } from '@kucun/adapter-es';
import { mysqlBinlog } from '@kucun/adapter-mysql';
import { redisQueue, redisTasks } from '@kucun/adapter-redis';
import { createReplicator, type Replicator } from '@kucun/core';
import { Redis } from 'ioredis';

export interface Sites {
  mysql: string[];
  search: string;
  tasks: string;
  queue?: string;
  /** Names the replicator, the index and the keys in Redis. */
  name: string;
}

export function openReplicator(sites: Sites): { replicator: Replicator; close(): Promise<void> } {
  const { mysql, search, tasks, queue, name } = sites;
  const clients = [tasks, queue ?? tasks].map((url) => new Redis(url, { keyPrefix: `${name}:` }).on('error', () => {}));
  const client = new Client({ node: search, Transport: openSearchTransport(Transport) });
  const replicator = createReplicator({
    name,
    tasks: redisTasks({ client: clients[0] as Redis }),
    queue: queue ? redisQueue({ client: clients[1] as Redis, partitions: 3, claimTtlMs: 1500 }) : undefined,
    source: mysqlBinlog({ connection: mysql, tables: ['shop.orders'], timeoutMs: 3000 }),
    sink: esSink({ client, index: name, tries: 2 }),
    heartbeatMs: 200,
    ttlMs: 1500,
  });
  async function close(): Promise<void> {
    await replicator.stop();
    for (const redis of clients) redis.disconnect();
    await client.close();
  }
  return { replicator, close };
}

if (process.argv[1] === new URL(import.meta.url).pathname) {
  const { replicator } = openReplicator(JSON.parse(process.argv[2] ?? ''));
  replicator.on('active', () => process.send?.('active')).on('alert', ({ kind }) => process.send?.(kind));
  process.on('disconnect', () => process.exit());
  await replicator.start();
  process.send?.('started');
}
