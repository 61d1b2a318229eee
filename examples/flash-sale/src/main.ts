import { Redis } from 'ioredis';
import { createLedger, memoryStore } from 'kucun';
import { mysqlStore } from 'kucun/mysql';
import { redisStore } from 'kucun/redis';
import { createPool } from 'mysql2/promise';
import { createApp, listen } from './http.ts';
import { claim, location, openSale, pay, sku } from './sale.ts';

const { MYSQL_URL, REDIS_URL, UNITS, HOLD_TTL_MS } = process.env;
if (REDIS_URL && !MYSQL_URL) throw new Error('Redis stands in front of MySQL: set MYSQL_URL too.');

const pool = MYSQL_URL ? createPool(MYSQL_URL) : undefined;
const record = pool && mysqlStore({ pool });
await record?.migrate();
const client = REDIS_URL ? new Redis(REDIS_URL) : undefined;
const store = record && client ? redisStore({ client, record }) : (record ?? memoryStore());
const ledger = createLedger({ store, holdTtlMs: Number(HOLD_TTL_MS ?? 5 * 60_000), logger: console });

const app = createApp();
app.get('/stock', async (c) => c.json({ left: (await ledger.level({ location, sku })).sellable }));

// No look at the stock first: a buyer who resends after the sell-out must still learn that they won.
app.put('/claims/:buyer', async (c) => {
  const answer = await claim(ledger, c.req.param('buyer'));
  return c.json(answer, answer.ok ? 200 : 409);
});

app.put('/claims/:buyer/payments/:id', async (c) => {
  const answer = await pay(ledger, c.req.param('buyer'), c.req.param('id'));
  return c.json(answer.ok ? { verdict: 'ship' } : { verdict: 'refund', reason: answer.reason });
});

try {
  await openSale(ledger, Number(UNITS ?? 100));
  const server = await listen(app);
  await server.closed;
} finally {
  await ledger.close();
  client?.disconnect();
  await pool?.end();
}
