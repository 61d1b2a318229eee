import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { mysqlStore } from '@kucun/adapter-mysql';
import { createLedger } from '@kucun/core';
import { groupBy } from '@kucun/core/adapter';
import { parse } from 'csv-parse/sync';
import type { Pool, ResultSetHeader, RowDataPacket } from 'mysql2/promise';
import { ratio } from '../../harness/report.ts';
import type { Bench, Contestant } from '../../harness/suite.ts';
import { timedTurn } from '../../harness/turns.ts';
import { type Order, type OrderLine, openingUnits } from '../ledger/orders.ts';
import { keyType, transact } from '../ledger/recipes/tables.ts';
import { openPool } from '../redis/sellers.ts';
import { distant } from './link.ts';
import { SHOP } from './stores.ts';

interface Till {
  reserve(order: Order): Promise<boolean>;
  reservedUnits(): Promise<number>;
}

/** Each invoice's sales, a code that is listed twice summed. */
async function readBaskets(path: string): Promise<OrderLine[][]> {
  const rows: Record<string, string>[] = parse(await readFile(path), { columns: true });
  const sales = rows.filter((row) => Number(row.Quantity) > 0);
  return [...groupBy(sales, (row) => row.InvoiceNo).values()].map((invoice) =>
    [...groupBy(invoice, (row) => row.StockCode as string)].map(([sku, same]) => ({
      sku,
      quantity: same.reduce((units, row) => units + Number(row.Quantity), 0),
    })),
  );
}

async function ledgerTill(bench: Bench, pool: Pool, skus: string[]): Promise<Till> {
  const store = mysqlStore({ pool });
  await store.migrate();
  const ledger = createLedger({ store });
  bench.defer(() => ledger.close());
  await ledger.receive({ id: 'opening', location: SHOP, lines: skus.map((sku) => ({ sku, quantity: openingUnits })) });
  return {
    reserve: async (order) => (await ledger.reserve({ ...order, location: SHOP })).ok,
    reservedUnits: async () =>
      (await ledger.levels(skus.map((sku) => ({ location: SHOP, sku })))).reduce((sum, row) => sum + row.reserved, 0),
  };
}

/** The ledger suite's `guarded`, for any number of lines. */
async function guardedTill(_: Bench, pool: Pool, skus: string[]): Promise<Till> {
  await pool.query(`CREATE TABLE orders (id ${keyType} PRIMARY KEY, items MEDIUMBLOB NOT NULL)`);
  await pool.query(`CREATE TABLE stock (sku ${keyType} PRIMARY KEY, on_hand INT NOT NULL, reserved INT NOT NULL)`);
  await pool.query('INSERT INTO stock VALUES ?', [skus.map((sku) => [sku, openingUnits, 0])]);
  async function reserve({ id, lines }: Order): Promise<boolean> {
    const wanted = `CASE sku ${lines.map(({ sku, quantity }) => `WHEN ${pool.escape(sku)} THEN ${quantity}`).join(' ')} END`;
    const hold =
      `UPDATE stock FORCE INDEX (PRIMARY) SET reserved = reserved + ${wanted} ` +
      `WHERE sku IN (${pool.escape(lines.map(({ sku }) => sku))}) AND on_hand - reserved >= ${wanted}`;
    const outcome = await transact(pool, async (connection) => {
      await connection.execute('INSERT INTO orders VALUES (?, ?)', [id, JSON.stringify(lines)]);
      return (await connection.query<ResultSetHeader>(hold))[0].affectedRows === lines.length ? 'done' : 'refused';
    });
    return outcome === 'done';
  }
  const reservedUnits = async (): Promise<number> =>
    Number((await pool.query<RowDataPacket[]>('SELECT SUM(reserved) AS units FROM stock'))[0][0]?.units);
  return { reserve, reservedUnits };
}

function contestant(name: string, till: Till, baskets: OrderLine[][], callers: number): Contestant {
  let [sent, units] = [0, 0];
  async function place(): Promise<void> {
    const lines = baskets[sent % baskets.length] as OrderLine[];
    assert.ok(await till.reserve({ id: `order-${String(sent++).padStart(9, '0')}`, lines }));
    for (const { quantity } of lines) units += quantity;
  }
  return {
    name,
    turn: (durationMs) => timedTurn(callers, durationMs, place),
    check: async () => assert.equal(await till.reservedUnits(), units),
  };
}

export async function realOrders(bench: Bench): Promise<void> {
  const path = process.env.KUCUN_BENCH_ORDERS;
  if (!path) return console.log('Skipped: KUCUN_BENCH_ORDERS names no file.\n');
  const baskets = await readBaskets(path);
  const skus = [...new Set(baskets.flat().map(({ sku }) => sku))];
  for (const [title, callers, delayed] of [
    ['256 callers', 256, false],
    ['256 callers, 1 ms away', 256, true],
    ['one caller', 1, false],
  ] as const) {
    const contestants: Contestant[] = [];
    for (const [name, open] of Object.entries({ kucun: ledgerTill, guarded: guardedTill })) {
      const url = await bench.mysqlDatabase();
      const till = await open(bench, openPool(bench, delayed ? await distant(bench, url) : url), skus);
      contestants.push(contestant(name, till, baskets, callers));
    }
    const [ours, theirs] = await bench.race(contestants, { title, share: 0.5 });
    bench.record(ratio('perSecond', ours, theirs, { label: `Real orders, ${title}: rate` }));
  }
}
