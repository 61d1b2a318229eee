import { createLedger, createSyncClient, memoryStore, memorySyncStore, memoryTasks } from 'kucun';
import { mysqlStore, mysqlSyncStore, mysqlTasks } from 'kucun/mysql';
import { createPool } from 'mysql2/promise';
import { demoRoutes } from './demo.ts';
import { createApp, listen } from './http.ts';
import { platforms, simulators } from './platforms.ts';

const SHOPS = ['sh-01', 'sh-02'];
const ITEMS = [{ sku: 'TEA' }, { sku: 'CUP' }];

const pool = process.env.MYSQL_URL ? createPool(process.env.MYSQL_URL) : undefined;
const mysql = pool && { store: mysqlStore({ pool }), syncStore: mysqlSyncStore({ pool }), tasks: mysqlTasks({ pool }) };
for (const part of Object.values(mysql ?? {})) await part.migrate();

const ledger = createLedger({ store: mysql?.store ?? memoryStore(), logger: console });
const tasks = mysql?.tasks ?? memoryTasks();
const sync = createSyncClient({
  ledger,
  platforms,
  store: mysql?.syncStore ?? memorySyncStore(),
  tasks,
  logger: console,
  // The ledger has the order by now. A message may be handed over twice, so key what you do here by its `id`.
  onOrder: ({ id, platform, orderId, kind }) => console.log(`${platform} order ${orderId} is ${kind} (message ${id})`),
});
// Someone must hear these: `order-uncovered` is a paid order that the shop cannot fill.
sync.on('alert', (alert) => console.error('Alert:', alert));

const app = createApp().route('/demo', demoRoutes(ledger, sync));
for (const platform of Object.keys(platforms)) {
  const handle = sync.orderHandler(platform);
  app.all(`/callbacks/${platform}/*`, (c) => handle(c.req.raw));
}

// The goods have left the shop, so the sale is forced: refusing it would only make the books wrong.
app.put('/shops/:shop/receipts/:id', async (c) => {
  const { shop, id } = c.req.param();
  if (!SHOPS.includes(shop)) return c.json({ error: 'No such shop.' }, 404);
  const answer = await ledger.deduct({ id, location: shop, lines: (await c.req.json())?.lines, force: true });
  return c.json(answer, answer.ok ? 200 : 409);
});

try {
  for (const shop of SHOPS) {
    await ledger.receive({ id: 'opening', location: shop, lines: ITEMS.map(({ sku }) => ({ sku, quantity: 20 })) });
    for (const platform of Object.keys(platforms)) await sync.link({ platform, shop, location: shop, items: ITEMS });
  }
  await sync.start();
  // Only because the simulators start empty. A live platform keeps its shelves.
  await sync.fullSync({});

  const server = await listen(app);
  for (const [name, simulator] of Object.entries(simulators))
    simulator.pushTo({ url: `${server.origin}/callbacks/${name}` });
  await server.closed;
} finally {
  await sync.stop();
  await ledger.close();
  await pool?.end();
  await Promise.all(Object.values(simulators).map((simulator) => simulator.close()));
}
