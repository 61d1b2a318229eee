import { setMaxListeners } from 'node:events';
import {
  createAlerts,
  createReconciler,
  createReminders,
  createReplicator,
  createSnapshotJob,
  type MemorySink,
  type MemorySource,
  memorySink,
  memorySnapshots,
  memorySource,
  memoryTasks,
  type Parts,
  type WaitingOrders,
} from '@kucun/core';
import { DAY_MS, groupBy, messageOf, pause } from '@kucun/core/adapter';
import type { Simulator } from '@kucun/core/simulator';
import { warn } from '../terminal.ts';
import { type DemoChain, openChain } from './chain.ts';

const SHOPS = ['hangzhou', 'shanghai', 'suzhou'];
const SKUS = ['TEA-LONGJING', 'MOONCAKE', 'NOODLES', 'SOY-SAUCE', 'TEA-PUER', 'RICE-5KG', 'LYCHEE-KG', 'TEAPOT'];
const [OPENING, REORDER_AT] = [60, 8];
const CONFIRMED_AFTER_MS = 6000;

/** The first are the most popular. */
function pick<Item>(items: readonly Item[]): Item {
  return items[Math.floor(Math.random() ** 1.7 * items.length)] as Item;
}

function waitingIn(index: MemorySink): WaitingOrders[] {
  return Array.from(
    groupBy([...index.rows().values()], ({ shop }) => String(shop)),
    ([shop, orders]) => {
      const times = orders.map(({ placedAt }) => Number(placedAt));
      return { shop, count: orders.length, oldestAt: Math.min(...times), newestAt: Math.max(...times) };
    },
  );
}

/** With a few things gone wrong, for the operator to find. */
async function openShops({ ledger, sync, simulators }: DemoChain, orders: MemorySource): Promise<void> {
  const lines = SKUS.map((sku) => ({ sku, quantity: OPENING }));
  simulators.jd.reject('TEAPOT');
  await ledger.receive({ id: 'opening', location: 'warehouse', lines });
  for (const location of SHOPS) {
    await ledger.receive({ id: 'opening', location, lines });
    for (const platform of Object.keys(simulators))
      await sync.link({ platform, location, shop: location, items: lines });
  }
  for (const [index, to] of SHOPS.entries()) {
    const transfer = { id: `TR-${index + 1}`, from: 'warehouse' };
    await ledger.transfers.prepare({
      ...transfer,
      to,
      lines: [{ sku: 'MOONCAKE', quantity: 12 }],
      expectedAt: Date.now() + (index - 0.5) * DAY_MS,
    });
    if (index < 2) await ledger.transfers.ship(transfer);
  }
  orders.put({ id: 'WEB-0', shop: 'suzhou', placedAt: 'last Tuesday' });
  await sync.idle();
}

/** One buyer. The shop confirms the order a little later, and restocks a shelf that runs low. */
async function sell({ ledger, simulators }: DemoChain, orders: MemorySource, signal: AbortSignal): Promise<void> {
  const [location, sku, simulator] = [pick(SHOPS), pick(SKUS.slice(0, -1)), pick<Simulator>(Object.values(simulators))];
  const { sellable, version } = await ledger.level({ location, sku });
  if (sellable < REORDER_AT) {
    return void (await ledger.receive({
      id: `PO-${sku}-${version}`,
      location,
      lines: [{ sku, quantity: OPENING }],
      reason: 'restock',
    }));
  }
  const id = simulator.order(location, [{ itemId: sku, quantity: pick([1, 2, 3]) }]);
  await simulator.push(id, 'paid');
  orders.put({ id: `${location}-${sku}-${id}`, shop: location, placedAt: Date.now() });
  await pause(CONFIRMED_AFTER_MS * (0.3 + Math.random()), signal);
  orders.delete(`${location}-${sku}-${id}`);
  await simulator.push(id, Math.random() < 0.1 ? 'cancelled' : 'completed');
}

async function trade(chain: DemoChain, orders: MemorySource, signal: AbortSignal): Promise<void> {
  setMaxListeners(0, signal);
  const sales = new Set<Promise<unknown>>();
  while (!signal.aborted) {
    const sale: Promise<unknown> = sell(chain, orders, signal)
      .catch((error: unknown) => warn(messageOf(error)))
      .finally(() => sales.delete(sale));
    sales.add(sale);
    await pause(300 + 200 * Math.sin(Date.now() / 6000), signal);
  }
  await Promise.all(sales);
}

/** A chain of three shops with every part composed, in memory, that sells until it is closed. */
export async function openDemoShop(): Promise<{ parts: Parts; close(): Promise<void> }> {
  const chain = await openChain(() => {});
  const { ledger, sync } = chain;
  const [tasks, orders, closing] = [memoryTasks(), memorySource(), new AbortController()];
  const sink = memorySink({
    reject: ({ placedAt }) => (typeof placedAt === 'number' ? undefined : 'placedAt is not a time.'),
  });
  const replicator = createReplicator({ name: 'orders', tasks, source: orders, sinks: { reminders: sink } });
  const reminders = createReminders({ waiting: async () => waitingIn(sink) });
  const snapshotJob = createSnapshotJob({ ledger, tasks, snapshots: memorySnapshots() });
  const reconciler = createReconciler({ ledger, tasks, copies: [sync.copy] });
  const parts: Parts = { ledger, tasks, sync, snapshotJob, reconciler, replicators: [replicator], reminders };
  // The troubles are staged, and the console shows them.
  createAlerts(parts).on('alert', () => {});
  await replicator.start();
  await openShops(chain, orders);
  await snapshotJob.run({ date: new Date(Date.now() - DAY_MS).toISOString().slice(0, 10) });
  await reconciler.run();
  const trading = trade(chain, orders, closing.signal);
  const close = async (): Promise<void> => {
    closing.abort();
    await trading;
    await Promise.all([replicator.stop(), snapshotJob.stop()]);
    await chain.close();
  };
  return { parts, close };
}
