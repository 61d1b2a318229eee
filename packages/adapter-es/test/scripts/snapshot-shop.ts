import { Client, Transport } from '@elastic/elasticsearch';
import { esSnapshots, openSearchTransport } from '@kucun/adapter-es';
import { mysqlStore, mysqlTasks } from '@kucun/adapter-mysql';
import { redisQueue } from '@kucun/adapter-redis';
import { createLedger, routedStore } from '@kucun/core';
import { Redis } from 'ioredis';
import { createPool } from 'mysql2/promise';
import { locate } from '../../../core/test/snapshot-support.ts';

export interface ShopSite {
  east: string;
  west: string;
  search: string;
  prefix: string;
  redis?: string;
}

/** The same parts in the test and in the worker that it kills. */
export async function openShop(site: ShopSite) {
  const pools = [createPool(site.east), createPool(site.west)] as const;
  const stores = { east: mysqlStore({ pool: pools[0] }), west: mysqlStore({ pool: pools[1] }) };
  const tasks = mysqlTasks({ pool: pools[0] });
  for (const part of [stores.east, stores.west, tasks]) await part.migrate();
  const ledger = createLedger({ store: routedStore({ stores, locate }) });
  const client = new Client({ node: site.search, Transport: openSearchTransport(Transport) });
  const redis = site.redis ? new Redis(site.redis) : undefined;
  const queue = redis && redisQueue({ client: redis, prefix: `${site.prefix}:`, claimTtlMs: 1000 });
  const snapshots = esSnapshots({ client, prefix: site.prefix });
  const limits = { pageSize: 100, heartbeatMs: 50, silenceMs: 2000, restartsMax: 100, backoffMs: 10 };
  async function close() {
    await ledger.close();
    await queue?.removeTopic('kucun.snapshot.default');
    redis?.disconnect();
    await Promise.all([...pools.map((pool) => pool.end()), client.close()]);
  }
  return { options: { ledger, snapshots, tasks, queue, ...limits }, close };
}
