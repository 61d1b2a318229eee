import assert from 'node:assert/strict';
import { esSnapshots } from '@kucun/adapter-es';
import { mysqlSyncStore, mysqlTasks } from '@kucun/adapter-mysql';
import {
  createReconciler,
  createReminders,
  createReplicator,
  createSnapshotJob,
  createSyncClient,
  memorySink,
  memorySource,
  type Parts,
  type Replicator,
  type StockLedger,
  type SyncClient,
  type Tasks,
} from '@kucun/core';
import { chunks } from '@kucun/core/adapter';
import { meituan } from '@kucun/platform-meituan';
import { meituanSimulator } from '@kucun/platform-meituan/simulator';
import { createPool, type Pool } from 'mysql2/promise';
import type { Bench } from '../../harness/suite.ts';
import { locationOf, openWarehouse, skuOf } from '../snapshot/warehouse.ts';

export const DATE = '2027-01-01';
export const FAILURES = 10_000;
const [SKUS, ORDERS, TRANSFERS] = [1000, 10_000, 500];

const range = (length: number): number[] => Array.from({ length }, (_, index) => index);
const lines = range(SKUS).map((index) => ({ sku: skuOf(index), quantity: 100_000 }));

/** One level gets a long history of holds, a few to a commit. One SKU is only at the last location. */
async function stock(ledger: StockLedger, locations: number): Promise<void> {
  for (const some of chunks(range(locations), 10)) {
    await Promise.all(some.map((index) => ledger.receive({ id: 'opening', location: locationOf(index), lines })));
  }
  await ledger.receive({ id: 'rare', location: 'warehouse', lines: [{ sku: 'RARE', quantity: 1 }] });
  const [location, one] = [locationOf(0), [{ sku: skuOf(0), quantity: 1 }]];
  for (const some of chunks(range(ORDERS), 10)) {
    await Promise.all(some.map((index) => ledger.reserve({ id: `order-${index}`, location, lines: one, ttlMs: null })));
  }
  const prepare = (index: number): Promise<unknown> =>
    ledger.transfers.prepare({ id: `transfer-${index}`, from: locationOf(1), to: locationOf(2), lines: one });
  await Promise.all(range(TRANSFERS).map(prepare));
}

async function failingSync(bench: Bench, ledger: StockLedger, tasks: Tasks, pool: Pool): Promise<SyncClient> {
  const app = { appId: 'bench', secret: 'bench-secret', rateLimit: { requests: 100_000, perMs: 1000 } };
  const [simulator, store] = [await meituanSimulator(app), mysqlSyncStore({ pool })];
  const platforms = { meituan: meituan({ ...app, baseUrl: simulator.baseUrl, backoffMs: 1 }) };
  const sync = createSyncClient({ ledger, tasks, store, platforms, retryAfterMs: 3_600_000 });
  bench.defer(() => sync.stop().then(() => simulator.close()));
  await store.migrate();
  for (const { sku } of lines) simulator.reject(sku);
  for (const shop of range(FAILURES / SKUS).map(locationOf))
    await sync.link({ platform: 'meituan', location: shop, shop, items: lines });
  await sync.start();
  await sync.idle();
  assert.equal(await sync.failures.count(), FAILURES);
  return sync;
}

async function parkedReplicator(bench: Bench, tasks: Tasks): Promise<Replicator> {
  const [source, sink] = [memorySource(), memorySink({ reject: () => 'The field placedAt is not a date.' })];
  const replicator = createReplicator({ name: 'orders', tasks, source, sink }).on('alert', () => {});
  for (const id of range(1000)) source.put({ id });
  bench.defer(() => replicator.stop());
  await replicator.start();
  await replicator.idle();
  return replicator;
}

/** Every part, on MySQL and a search server. */
export async function openChain(bench: Bench, locations: number): Promise<Required<Omit<Parts, 'workers'>>> {
  const { ledger, client, prefix, mysqlUrl } = await openWarehouse(bench, 0);
  const pool = createPool(mysqlUrl);
  bench.defer(() => pool.end());
  const tasks = mysqlTasks({ pool });
  // The reports are of the empty ledger, with the most differences that a report keeps.
  const differences = lines.map(({ sku }) => ({
    subject: { sku, location: locationOf(0) },
    expected: 1,
    actual: 2,
    repaired: true,
  }));
  async function* compare(): AsyncGenerator<{ checked: number; differences: typeof differences }> {
    yield { checked: SKUS, differences };
  }
  const reconciler = createReconciler({ ledger, tasks, copies: [{ name: 'cache', compare }] });
  for (const _ of range(50)) await reconciler.run();
  await stock(ledger, locations);
  const snapshotJob = createSnapshotJob({ ledger, tasks, snapshots: esSnapshots({ client, prefix }) });
  assert.equal((await snapshotJob.run({ date: DATE })).state, 'done');
  const waiting = range(5000).map((index) => ({
    shop: locationOf(index),
    count: 1,
    oldestAt: Date.now(),
    newestAt: Date.now(),
  }));
  const reminders = createReminders({ waiting: async () => waiting });
  const sync = await failingSync(bench, ledger, tasks, pool);
  return {
    ledger,
    tasks,
    reconciler,
    snapshotJob,
    reminders,
    sync,
    replicators: [await parkedReplicator(bench, tasks)],
  };
}
