import { mysqlStore } from '@kucun/adapter-mysql';
import { redisStore } from '@kucun/adapter-redis';
import { createLedger, type LedgerStore, memoryStore, routedStore, type StockLedger } from '@kucun/core';
import { chunks } from '@kucun/core/adapter';
import type { Bench } from '../../harness/suite.ts';
import { openingUnits, skuName, skuPages } from '../ledger/orders.ts';
import { openClient, openPool } from '../redis/sellers.ts';
import { distant } from './link.ts';

export const SHOP = 'shop';
export const DEPOT = 'depot';

async function onMysql(bench: Bench, url: string): Promise<ReturnType<typeof mysqlStore>> {
  const store = mysqlStore({ pool: openPool(bench, url) });
  await store.migrate();
  return store;
}

async function onRedis(bench: Bench, acknowledge: 'record' | 'redis'): Promise<LedgerStore> {
  const [record, space] = [await onMysql(bench, await bench.mysqlDatabase()), await bench.redisSpace()];
  return redisStore({ client: openClient(bench, space), record, prefix: space.prefix, acknowledge });
}

export const stores: Record<string, (bench: Bench) => Promise<LedgerStore>> = {
  memory: async () => memoryStore(),
  mysql: async (bench) => onMysql(bench, await bench.mysqlDatabase()),
  'mysql-1ms': async (bench) => onMysql(bench, await distant(bench, await bench.mysqlDatabase())),
  redis: (bench) => onRedis(bench, 'record'),
  'redis-decides': (bench) => onRedis(bench, 'redis'),
  routed: async (bench) =>
    routedStore({
      stores: {
        shops: await onMysql(bench, await bench.mysqlDatabase()),
        depots: await onMysql(bench, await bench.mysqlDatabase()),
      },
      locate: (location) => (location === SHOP ? 'shops' : 'depots'),
    }),
};

/** The SKUs are in stock at two locations, and one past order was sold for each. */
export async function stockedLedger(bench: Bench, store: LedgerStore, skuCount: number): Promise<StockLedger> {
  const ledger = createLedger({ store });
  bench.defer(() => ledger.close());
  for (const page of skuPages(skuCount, 5000)) {
    const lines = page.map((sku) => ({ sku: skuName(sku), quantity: openingUnits }));
    await Promise.all([SHOP, DEPOT].map((location) => ledger.receive({ id: `opening-${page[0]}`, location, lines })));
    for (const some of chunks(lines, 1000)) {
      const sell = ({ sku }: { sku: string }): Promise<unknown> =>
        ledger.deduct({ id: `past-${sku}`, location: SHOP, lines: [{ sku, quantity: 1 }] });
      await Promise.all(some.map(sell));
    }
  }
  await ledger.journal.head();
  return ledger;
}
