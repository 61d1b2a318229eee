import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { createLedger, type StockLedger } from 'kucun';
import { mysqlStore } from 'kucun/mysql';
import { createPool, type Pool } from 'mysql2/promise';
import { moveShop } from './move.ts';
import { Service } from './service.ts';
import { createTables, rows } from './tables.ts';

const SHOPS = ['old-01', 'old-02'];
const { MYSQL_URL } = process.env;
if (!MYSQL_URL) {
  console.error('This app moves MySQL tables. Set MYSQL_URL to an empty database.');
  process.exit(2);
}

function open(url: string): { pool: Pool; ledger: StockLedger } {
  const pool = createPool(url);
  return { pool, ledger: createLedger({ store: mysqlStore({ pool }) }) };
}

// The mover has a pool of its own, because orders that wait for it may fill the service's.
const [host, mover] = [open(MYSQL_URL), open(MYSQL_URL)];
if ((await rows(host.pool, 'SHOW TABLES')).length > 0) {
  console.error('This app makes tables named shops, stock and orders. Set MYSQL_URL to an empty database.');
  process.exit(2);
}
await createTables(host.pool);
await mysqlStore({ pool: host.pool }).migrate();
const service = new Service(host.pool, host.ledger);
const closing = new AbortController();

async function trade(shop: string): Promise<void> {
  await rows(host.pool, 'INSERT INTO shops (id) VALUES (?)', shop);
  await service.receive({ id: randomUUID(), shop, lines: [{ sku: 'TEA', quantity: 1000 }] });
  for (let count = 0; !closing.signal.aborted; count++) {
    const order = { id: randomUUID(), shop, lines: [{ sku: 'TEA', quantity: 1 }] };
    if ((await service.place(order)) && count % 5 > 0) await service.settle(order, count % 2 ? 'shipped' : 'cancelled');
    await sleep(10);
  }
}

const trading = Promise.all(SHOPS.map(trade));
for (const to of ['ledger', 'table'] as const) {
  for (const shop of SHOPS) {
    await sleep(200);
    const startedAt = Date.now();
    await moveShop(mover.pool, mover.ledger, shop, to);
    console.log(`${shop} moved to the ${to} with equal books, in ${Date.now() - startedAt} ms`);
  }
}
closing.abort();
await trading;

console.table(await rows(host.pool, 'SELECT shop, state, COUNT(*) AS orders FROM orders GROUP BY shop, state'));
console.table(await rows(host.pool, 'SELECT * FROM stock'));
for (const { ledger, pool } of [host, mover]) await ledger.close().then(() => pool.end());
