import { Client, Transport } from '@elastic/elasticsearch';
import { createLedger, createReminders, createSnapshotJob, memorySnapshots, memoryStore, memoryTasks } from 'kucun';
import { esSnapshots, openSearchTransport } from 'kucun/es';
import { mysqlStore, mysqlTasks } from 'kucun/mysql';
import { createPool } from 'mysql2/promise';
import { listen } from './http.ts';
import { memoryOrders, mysqlOrders } from './orders.ts';
import { routes, SHOPS, TIME_ZONE } from './routes.ts';

const { MYSQL_URL, SEARCH_URL, SNAPSHOT_PREFIX = 'example_stock_snapshot', DEADLINE_MS } = process.env;
if (SEARCH_URL && !MYSQL_URL) throw new Error('Snapshots that last need stock that lasts: set MYSQL_URL too.');

const pool = MYSQL_URL ? createPool(MYSQL_URL) : undefined;
const mysql = pool && { store: mysqlStore({ pool }), tasks: mysqlTasks({ pool }) };
for (const part of Object.values(mysql ?? {})) await part.migrate();
// This transport suits OpenSearch and Elasticsearch alike.
const client = SEARCH_URL ? new Client({ node: SEARCH_URL, Transport: openSearchTransport(Transport) }) : undefined;

const ledger = createLedger({ store: mysql?.store ?? memoryStore(), logger: console });
const tasks = mysql?.tasks ?? memoryTasks();
const orders = pool ? await mysqlOrders(pool) : memoryOrders();
const snapshots = client ? esSnapshots({ client, prefix: SNAPSHOT_PREFIX }) : memorySnapshots();
const job = createSnapshotJob({ ledger, snapshots, tasks, logger: console });
const reminders = createReminders({
  waiting: orders.waiting,
  tasks,
  deadlineMs: Number(DEADLINE_MS ?? 60_000),
  escalate: ({ shop, count }) => console.log(`Call the manager of ${shop}. Orders waiting: ${count}`),
  logger: console,
});

try {
  for (const location of SHOPS)
    await ledger.receive({ id: 'opening', location, lines: [{ sku: 'TEA', quantity: 20 }] });
  await job.settings.set({ cron: '59 23 * * *', timeZone: TIME_ZONE, retentionDays: 90 });
  await job.start();
  await reminders.start();
  const server = await listen(routes(ledger, orders, reminders, job));
  await server.closed;
} finally {
  await Promise.all([reminders.stop(), job.stop()]);
  await ledger.close();
  await Promise.all([client?.close(), pool?.end()]);
}
