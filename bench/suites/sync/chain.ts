import { mysqlStore, mysqlSyncStore, mysqlTasks } from '@kucun/adapter-mysql';
import {
  createLedger,
  createSyncClient,
  type PlatformClient,
  type RateLimit,
  type StockLedger,
  type SyncClient,
} from '@kucun/core';
import type { Simulator } from '@kucun/core/simulator';
import { eleme } from '@kucun/platform-eleme';
import { elemeSimulator } from '@kucun/platform-eleme/simulator';
import { jd } from '@kucun/platform-jd';
import { jdSimulator } from '@kucun/platform-jd/simulator';
import { meituan } from '@kucun/platform-meituan';
import { meituanSimulator } from '@kucun/platform-meituan/simulator';
import { createPool, type Pool } from 'mysql2/promise';
import { OtherProcess, peakRssBytes } from '../../harness/processes.ts';
import type { Bench } from '../../harness/suite.ts';

export type Name = 'meituan' | 'jd' | 'eleme';
export type Quotas = Partial<Record<Name, RateLimit>>;
type Addresses = [name: Name, baseUrl: string, rateLimit: RateLimit][];

export const BATCH_SIZES: Record<Name, number> = { meituan: 200, jd: 50, eleme: 100 };
export const OPENING: number = 1000;
const app = { appId: 'bench', appKey: 'bench', source: 'bench', secret: 'bench-secret' };

export function shopName(index: number): string {
  return `shop-${index}`;
}

export function skuName(index: number): string {
  return `SKU-${String(index).padStart(6, '0')}`;
}

/** The host, in a process of its own, so that its memory and its event loop are not the simulators'. */
export default class Host {
  readonly #pool: Pool;
  readonly #ledger: StockLedger;
  readonly #sync: SyncClient;
  readonly #platforms: Record<string, PlatformClient>;
  readonly #faults: unknown[] = [];
  #ids: number = 0;

  constructor(url: string, addresses: Addresses) {
    const pool = createPool(url);
    const clients = addresses.map(([name, baseUrl, rateLimit]) => [
      name,
      { meituan, jd, eleme }[name]({ ...app, baseUrl, rateLimit }),
    ]);
    this.#pool = pool;
    this.#platforms = Object.fromEntries(clients);
    this.#ledger = createLedger({ store: mysqlStore({ pool }) });
    this.#sync = createSyncClient({
      ledger: this.#ledger,
      tasks: mysqlTasks({ pool }),
      store: mysqlSyncStore({ pool }),
      platforms: this.#platforms,
    });
    this.#sync
      .on('error', ({ error }) => this.#faults.push(error))
      .on('failure', ({ cause }) => this.#faults.push(cause));
  }

  async load(shops: number, items: number): Promise<void> {
    const pool = this.#pool;
    for (const part of [mysqlStore, mysqlTasks, mysqlSyncStore]) await part({ pool }).migrate();
    const lines = Array.from({ length: items }, (_, index) => ({ sku: skuName(index), quantity: OPENING }));
    await eachShop(shops, 3, async (location) => {
      await this.#ledger.receive({ id: 'opening', location, lines });
      for (const platform in this.#platforms)
        await this.#sync.link({ platform, location, shop: location, items: lines });
    });
  }

  async start(): Promise<void> {
    await this.#sync.start();
  }

  async idle(): Promise<void> {
    await this.#sync.idle();
    if (this.#faults.length > 0) throw new Error('The sync had faults.', { cause: this.#faults[0] });
  }

  /** One command that takes a unit of each. */
  async sell(location: string, items: number[]): Promise<void> {
    const lines = items.map((index) => ({ sku: skuName(index), quantity: 1 }));
    if (!(await this.#ledger.deduct({ id: `sale-${this.#ids++}`, location, lines })).ok)
      throw new Error('A sale was refused.');
  }

  async sellEverywhere(shops: number, items: number[]): Promise<void> {
    await eachShop(shops, 16, (location) => this.sell(location, items));
  }

  /** What a host does without the sync client: read every level and push it, keeping no state. */
  async pushEverything(shops: number): Promise<void> {
    await eachShop(shops, 4, async (location) => {
      const items: { itemId: string; quantity: number }[] = [];
      for await (const { sku, sellable } of this.#ledger.scan({ owner: 'default', location }))
        items.push({ itemId: sku, quantity: sellable });
      for (const client of Object.values(this.#platforms)) {
        if (!(await client.setStock({ shop: location, items })).ok) throw new Error('The full push failed.');
      }
    });
  }

  async peakRssBytes(): Promise<number> {
    return peakRssBytes();
  }

  async close(): Promise<void> {
    await this.#sync.stop();
    await this.#ledger.close();
    await this.#pool.end();
  }
}

async function eachShop(shops: number, atOnce: number, work: (shop: string) => Promise<void>): Promise<void> {
  let next = 0;
  const lane = async (): Promise<void> => {
    while (next < shops) await work(shopName(next++));
  };
  await Promise.all(Array.from({ length: atOnce }, lane));
}

/** Everything on one MySQL, and a simulator that answers in 50 ms for each quota. */
export async function openChain(
  bench: Bench,
  quotas: Quotas,
): Promise<{ host: Host; simulators: [Name, Simulator][] }> {
  const simulators: [Name, Simulator][] = [];
  const addresses: Addresses = [];
  for (const [name, rateLimit] of Object.entries(quotas) as [Name, RateLimit][]) {
    const open = { meituan: meituanSimulator, jd: jdSimulator, eleme: elemeSimulator }[name];
    const simulator = await open({ ...app, rateLimit, latencyMs: 50 });
    bench.defer(() => simulator.close());
    simulators.push([name, simulator]);
    addresses.push([name, simulator.baseUrl, rateLimit]);
  }
  const url = await bench.mysqlDatabase();
  const host = await new OtherProcess(bench).create<Host>(new URL(import.meta.url), url, addresses);
  bench.defer(() => host.close());
  return { host, simulators };
}
