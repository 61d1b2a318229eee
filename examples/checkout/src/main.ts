import { createLedger, memoryStore } from 'kucun';
import { mysqlStore } from 'kucun/mysql';
import { createPool } from 'mysql2/promise';
import { Checkout, location, PRICES_FEN } from './checkout.ts';
import { listen } from './http.ts';
import { mysqlRecords } from './mysql-records.ts';
import { memoryRecords } from './records.ts';
import { routes } from './routes.ts';

const { MYSQL_URL, PAYMENT_SECRET, HOLD_TTL_MS } = process.env;
if (MYSQL_URL && !PAYMENT_SECRET) throw new Error('With MYSQL_URL, set PAYMENT_SECRET too.');

const pool = MYSQL_URL ? createPool(MYSQL_URL) : undefined;
const record = pool && mysqlStore({ pool });
await record?.migrate();
const holdTtlMs = Number(HOLD_TTL_MS ?? 15 * 60_000);
const ledger = createLedger({ store: record ?? memoryStore(), holdTtlMs, logger: console });

try {
  // Its id makes this count once, however often the app starts.
  await ledger.receive({
    id: 'opening',
    location,
    lines: [...PRICES_FEN.keys()].map((sku) => ({ sku, quantity: 10 })),
  });
  const checkout = new Checkout(ledger, pool ? await mysqlRecords(pool) : memoryRecords());
  const server = await listen(routes(checkout, ledger, PAYMENT_SECRET || 'example-secret'));
  await server.closed;
} finally {
  await ledger.close();
  await pool?.end();
}
