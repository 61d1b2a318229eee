import { createServer } from 'node:http';
import { createConsole } from '@kucun/console';
import {
  createLedger,
  createReconciler,
  createReminders,
  createReplicator,
  createSnapshotJob,
  createSyncClient,
  memorySink,
  memorySnapshots,
  memorySource,
  memoryStore,
  memorySyncStore,
  memoryTasks,
} from '@kucun/core';
import { meituan } from '@kucun/platform-meituan';
import { meituanSimulator } from '@kucun/platform-meituan/simulator';
import { onTestFinished } from 'vitest';

export const TOKEN = 'operator-token-0123456789';
export const READ_ONLY_TOKEN = 'viewer-token-0123456789';
export const SECRET = 'app-secret-never-shown';
export const SHOP_TOKEN = 'shop-token-never-shown';
export const ORIGIN = 'http://127.0.0.1';
export const tea = { location: 'sh-01', sku: 'TEA' };

/** Ten received, and three of them held. */
export async function stockedLedger(store = memoryStore()) {
  const ledger = createLedger({ store });
  onTestFinished(() => ledger.close());
  await ledger.receive({ id: 'po-1', location: 'sh-01', lines: [{ sku: 'TEA', quantity: 10 }] });
  await ledger.reserve({ id: 'order-1', location: 'sh-01', lines: [{ sku: 'TEA', quantity: 3 }] });
  return ledger;
}

/** Every part, each with something wrong. `text` goes wherever a user or a platform may put text. */
export async function wholeShop(text = 'ODD') {
  const [ledger, tasks] = [await stockedLedger(), memoryTasks()];
  const app = { appId: 'app-7', secret: SECRET, rateLimit: { requests: 1000, perMs: 1000 } };
  const simulator = await meituanSimulator(app);
  const sync = createSyncClient({
    ledger,
    tasks,
    store: memorySyncStore(),
    platforms: { meituan: meituan({ ...app, baseUrl: simulator.baseUrl, tries: 1 }) },
    retryAfterMs: 3_600_000,
  }).on('alert', () => {});
  const source = memorySource();
  const state = { isStrict: true, waiting: async () => [] };
  const sink = memorySink({ reject: ({ id }) => (state.isStrict && id === text ? `Bad row ${text}` : undefined) });
  const replicator = createReplicator({ name: 'orders', tasks, source, sink, heartbeatMs: 50 }).on('alert', () => {});
  const snapshotJob = createSnapshotJob({ ledger, tasks, snapshots: memorySnapshots() });
  async function* compare() {
    yield { checked: 1, differences: [{ subject: { id: text }, expected: text, actual: null, repaired: false }] };
    throw new Error(`No answer from mysql://root:${SECRET}@db/shop ${text}`);
  }
  const reconciler = createReconciler({ ledger, tasks, copies: [{ name: 'index', compare }] });
  const reminders = createReminders({ waiting: () => state.waiting(), refreshMs: 1 });
  onTestFinished(async () => {
    await Promise.all([sync.stop(), replicator.stop(), snapshotJob.stop()]);
    await simulator.close();
  });

  const items = ['TEA', 'RICE', 'SALT', text].map((sku) => ({ sku, quantity: 5 }));
  await snapshotJob.run({ date: '2027-01-01' });
  await ledger.receive({ id: text, location: 'sh-01', lines: items.slice(1), reason: text, actor: text });
  await ledger.reserve({ id: text, location: 'sh-01', lines: [{ sku: text, quantity: 1 }], channel: text });
  await ledger.transfers.prepare({
    id: text,
    from: 'sh-01',
    to: text,
    lines: [{ sku: text, quantity: 1 }],
    expectedAt: Date.now() - 60_000,
  });
  await snapshotJob.run({ date: '2027-01-02' });
  await snapshotJob.settings.set({ owner: text, seller: text, locations: [text] });
  for (const { sku } of items.slice(1)) simulator.reject(sku);
  await sync.link({ platform: 'meituan', location: 'sh-01', shop: 'poi-7', items });
  source.put({ id: text });
  await Promise.all([sync.start(), replicator.start()]);
  await Promise.all([sync.idle(), replicator.idle()]);
  await sync.accounts.setToken({
    platform: 'meituan',
    shop: 'poi-9',
    accessToken: SHOP_TOKEN,
    expiresAt: Date.now() + 86_400_000,
  });
  const report = await reconciler.run();
  const parts = { ledger, tasks, sync, snapshotJob, reconciler, replicators: [replicator], reminders };
  const addresses = [
    ...[
      'overview',
      'stock',
      'reservations',
      'transfers',
      'movements',
      'failures',
      'accounts',
      'snapshots',
      'comparison',
    ].map((page) => ({ page })),
    ...['snapshot-settings', 'reconciliation', 'replicators', 'reminders'].map((page) => ({ page })),
    { page: 'level', location: 'sh-01', sku: text },
    { page: 'stock', sku: `${text}?` },
    { page: 'reservation', id: text },
    { page: 'transfer', id: text, from: 'sh-01' },
    { page: 'movements', from: '2020-01-01T00:00', location: 'sh-01' },
    { page: 'links', platform: 'meituan', shop: 'poi-7' },
    { page: 'snapshot', date: '2027-01-02' },
    { page: 'comparison', from: '2027-01-01', to: '2027-01-02' },
    { page: 'snapshot-settings', owner: text },
    { page: 'report', id: report.id },
    { page: 'reminders', shop: text },
  ];
  return { ...parts, parts, replicator, simulator, source, sink, state, addresses };
}

export function queryOf(params) {
  return `?${new URLSearchParams(params)}`;
}

/** A console whose hook lets this visitor in, and a browser without script for it. */
export function consoleFor(options, visitor = { name: 'Operator 1', role: 'operator' }) {
  const handler = createConsole({ authorize: () => visitor, timeZone: 'Asia/Shanghai', ...options });
  const get = (params, headers = {}) => handler(new Request(`${ORIGIN}/admin${queryOf(params)}`, { headers }));
  const post = (params, fields, headers = { origin: ORIGIN }) =>
    handler(
      new Request(`${ORIGIN}/admin${queryOf(params)}`, { method: 'POST', headers, body: new URLSearchParams(fields) }),
    );
  /** Once a report that is being worked on is there. */
  const page = async (params, headers = {}) => {
    const text = await (await get(params, headers)).text();
    return text.includes('data-working') ? page(params, headers) : text;
  };
  return { handler, get, post, page };
}

/** What a page's main part reads as. */
export function textOf(page) {
  return /<main.*<\/main>/s
    .exec(page)[0]
    .replace(/<[^>]*>/g, ' ')
    .replace(/\s+/g, ' ');
}

export function valuesOf(page, name) {
  return [...page.matchAll(new RegExp(`name="${name}" value="([^"]*)"`, 'g'))].map(([, value]) => value);
}

export async function listen(listener) {
  const server = createServer(listener);
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return `${ORIGIN}:${server.address().port}`;
}
