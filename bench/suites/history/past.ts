import assert from 'node:assert/strict';
import { type MysqlStore, mysqlStore } from '@kucun/adapter-mysql';
import { createLedger, type StockLedger } from '@kucun/core';
import { createPool, type Pool } from 'mysql2/promise';
import type { Bench } from '../../harness/suite.ts';
import { closedLoop } from '../../harness/turns.ts';
import { OrderStream, openingUnits, skuName, skuPages } from '../ledger/orders.ts';

const SKUS = 10_000;
const location = 'main';

export async function openPool(bench: Bench): Promise<Pool> {
  const pool = createPool(await bench.mysqlDatabase());
  bench.defer(() => pool.end());
  return pool;
}

export async function emptyStore(bench: Bench): Promise<{ pool: Pool; store: MysqlStore }> {
  const pool = await openPool(bench);
  const store = mysqlStore({ pool });
  await store.migrate();
  return { pool, store };
}

export interface Past {
  readonly pool: Pool;
  readonly ledger: StockLedger;
  /** Gives the order's id. */
  reserve(): Promise<string>;
}

/** A ledger that has reserved and committed this many orders of three lines. */
export async function ledgerWithPast(bench: Bench, orders: number): Promise<Past> {
  const { pool, store } = await emptyStore(bench);
  const ledger = createLedger({ store });
  bench.defer(() => ledger.close());
  for (const page of skuPages(SKUS, 5000)) {
    const lines = page.map((sku) => ({ sku: skuName(sku), quantity: openingUnits }));
    await ledger.receive({ id: `opening-${page[0]}`, location, lines });
  }
  const stream = new OrderStream(0, SKUS);
  const reserve = async (): Promise<string> => {
    const order = stream.next('hot');
    assert.deepEqual(await ledger.reserve({ ...order, location }), { ok: true, replayed: false });
    return order.id;
  };
  let sold = 0;
  const sell = async (): Promise<void> => assert((await ledger.commit({ reservation: await reserve(), location })).ok);
  await closedLoop(256, () => sold++ < orders, sell);
  return { pool, ledger, reserve };
}

export async function seconds(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return (performance.now() - startMs) / 1000;
}
