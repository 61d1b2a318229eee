import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as kucun from '@kucun/core';
import { meituan } from '@kucun/platform-meituan';
import { meituanSimulator } from '@kucun/platform-meituan/simulator';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import * as client from 'prom-client';
import { expect, onTestFinished, test, vi } from 'vitest';
import { describeWith } from '../servers/index.ts';
import { supplyOf } from '../servers/needs.ts';

const rulesFile = join(import.meta.dirname, '../../monitoring/alerts.yml');
const dashboard = JSON.parse(readFileSync(join(rulesFile, '../dashboard.json'), 'utf8'));
const order = (id, quantity) => ({ id, location: 'shop', lines: [{ sku: 'TEA', quantity }] });

function openLedger(store = kucun.memoryStore()) {
  const ledger = kucun.createLedger({ store });
  onTestFinished(() => ledger.close());
  return ledger;
}

function brokenStore(answer) {
  const store = kucun.memoryStore();
  store.journal.loadCursor = answer;
  return store;
}

/** Every part, each with something wrong. */
async function troubledChain(before = () => {}) {
  const [ledger, tasks, source] = [openLedger(), kucun.memoryTasks(), kucun.memorySource()];
  const app = { appId: '1000', secret: 'secret' };
  const simulator = await meituanSimulator(app);
  const platforms = { meituan: meituan({ ...app, baseUrl: simulator.baseUrl }) };
  const sync = kucun.createSyncClient({ ledger, tasks, store: kucun.memorySyncStore(), platforms });
  const sink = kucun.memorySink({ reject: (row) => (row.id === 2 ? 'bad row' : undefined) });
  const replicator = kucun.createReplicator({ name: 'orders', tasks, source, sink });
  const differences = [{ subject: {}, expected: 1, actual: 2, repaired: false }];
  const index = { name: 'index', compare: () => ReadableStream.from([{ checked: 1, differences }]) };
  const parts = {
    ledger,
    tasks,
    sync,
    replicators: [replicator],
    reconciler: kucun.createReconciler({ ledger, tasks, copies: [index] }),
    snapshotJob: kucun.createSnapshotJob({ ledger, tasks, snapshots: kucun.memorySnapshots() }),
    reminders: kucun.createReminders({ waiting: async () => [{ shop: 'shop', count: 1, oldestAt: 1, newestAt: 1 }] }),
  };
  onTestFinished(() => Promise.all([sync.stop(), replicator.stop()]).then(() => simulator.close()));
  before(parts);

  await sync.link({ platform: 'meituan', location: 'shop', shop: 'poi', items: [{ sku: 'TEA' }] });
  await Promise.all([sync.start(), replicator.start()]);
  await ledger.receive(order('po', 5));
  await ledger.transfers.prepare({
    id: 't',
    from: 'shop',
    to: 'other',
    lines: order('', 1).lines,
    expectedAt: Date.now() - 1000,
  });
  for (const id of [1, 2]) source.put({ id });
  await Promise.all([sync.idle(), replicator.idle(), parts.snapshotJob.run({ date: '2027-01-02' })]);
  await parts.reconciler.run();
  await sync.stop();
  return parts;
}

test('a snapshot taken by hand is not late once the regular ones have gone on', async () => {
  const [ledger, registry] = [openLedger(), new client.Registry()];
  const snapshotJob = kucun.createSnapshotJob({ ledger, snapshots: kucun.memorySnapshots() });
  kucun.registerMetrics({ ledger, snapshotJob }, { client, registry });
  const owners = async () =>
    (await registry.getSingleMetric('kucun_snapshot_started_seconds').get()).values.map(({ labels }) => labels.owner);
  await snapshotJob.settings.set({ owner: 'daily' });
  for (const owner of ['once', 'daily', null]) await snapshotJob.run({ date: '2025-01-01', owner });
  expect((await owners()).sort()).toEqual(['', 'daily', 'once']);
  await snapshotJob.run({ date: '2025-01-02' });
  expect((await owners()).sort()).toEqual(['', 'daily']);
  await snapshotJob.run({ date: '2025-01-03', owner: 'daily' });
  expect(await owners()).toEqual(['daily']);
});

test('a snapshot labelled with a date to come hides no later failure, and no damage', async () => {
  const [ledger, snapshots] = [openLedger(), kucun.memorySnapshots()];
  const snapshotJob = kucun.createSnapshotJob({ ledger, snapshots }).on('alert', () => {});
  vi.useFakeTimers({ toFake: ['Date'], now: Date.parse('2027-01-01T12:00Z') });
  onTestFinished(() => vi.useRealTimers());
  await ledger.receive(order('po', 5));
  for (const date of ['2072-01-01', '2072-01-02', '2027-01-01']) await snapshotJob.run({ date });
  const find = vi.spyOn(snapshots, 'find');
  await kucun.createReconciler({ ledger, copies: [snapshotJob.copy] }).run();
  expect.soft(find.mock.calls.map(([{ date }]) => date)).toContain('2027-01-01');

  vi.setSystemTime(Date.parse('2027-01-02T00:00Z'));
  vi.spyOn(snapshots, 'write').mockResolvedValue(undefined);
  expect(await snapshotJob.run({ date: '2027-01-02' })).toMatchObject({ state: 'invalid' });
  expect((await kucun.checkHealth({ ledger, snapshotJob })).problems).toMatchObject([
    { kind: 'snapshot-failed', subject: '2027-01-02' },
  ]);
});

test("the faults of kucun's other workers are alerts, and are counted", async () => {
  const archive = { name: 'orders', batches: () => ReadableStream.from([]) };
  const archiver = kucun.createArchiver({ tasks: kucun.memoryTasks(), archives: [archive] });
  const parts = { ledger: openLedger(), workers: { archiver, own: { async start() {}, async stop() {} } } };
  const [heard, registry] = [vi.fn(), new client.Registry()];
  kucun.createAlerts(parts).on('alert', heard);
  kucun.registerMetrics(parts, { client, registry });
  await archiver.on('archived', () => expect.fail('broken')).run();
  expect(heard.mock.calls).toMatchObject([
    [{ part: 'workers', kind: 'fault', message: 'archiver: a listener of archived failed: broken' }],
  ]);
  expect(await registry.metrics()).toContain('kucun_alerts_total{part="workers",kind="fault"} 1');
});

test('the health check names what needs attention', async () => {
  expect(await kucun.checkHealth({ ledger: openLedger() })).toEqual({ status: 'ok', problems: [] });
  const { status, problems } = await kucun.checkHealth(
    await troubledChain((parts) => kucun.createAlerts(parts).on('alert', () => {})),
  );
  expect(status).toBe('degraded');
  expect(problems.map(({ kind, subject, amount }) => [kind, subject, amount])).toEqual([
    ['transfers-overdue', undefined, 1],
    ['copy-wrong', 'index', 1],
    ['sync-stopped', undefined, undefined],
    ['rows-parked', expect.stringMatching(/^orders\//), 1],
    ['orders-overdue', undefined, 1],
  ]);
});

test('a ledger whose store fails or hangs is down; behind a router, one such store only degrades it', async () => {
  const failing = brokenStore(() => Promise.reject(new Error('mysql://shop:secret@db refused')));
  expect(await kucun.checkHealth({ ledger: openLedger(failing) })).toMatchObject({
    status: 'down',
    problems: [{ message: 'mysql://shop:***@db refused' }],
  });
  const hanging = openLedger(brokenStore(() => new Promise(() => {})));
  expect(await kucun.checkHealth({ ledger: hanging }, { timeoutMs: 20 })).toMatchObject({ status: 'down' });
  const routed = kucun.routedStore({ stores: { east: kucun.memoryStore(), west: failing }, locate: () => 'east' });
  expect(await kucun.checkHealth({ ledger: openLedger(routed) })).toMatchObject({
    status: 'degraded',
    problems: [{ subject: 'west' }],
  });
});

test('alerts of all parts come as one stream, and are logged', async () => {
  const logger = { info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  const heard = [];
  const listener = ({ part, kind }) => heard.push(`${part} ${kind}`);
  const made = [];
  const { ledger } = await troubledChain((parts) =>
    made.push(kucun.createAlerts(parts, { logger }).on('alert', listener)),
  );
  expect(heard.sort()).toEqual(['reconciler drift', 'replicator parked']);
  expect(logger.error).toHaveBeenCalledTimes(2);
  logger.error.mockClear();

  made[0].off('alert', listener);
  await ledger.count(order('count', 0));
  expect(logger.error.mock.calls).toEqual([
    ['kucun: 1 of TEA are held at shop, and 0 are on hand.', expect.anything()],
  ]);
  made[0].close();
  await ledger.deduct({ ...order('till', 1), force: true });
  expect(logger.error).toHaveBeenCalledTimes(1);
});

test("a command's span lies inside its caller's, and an observer that throws fails no command", async () => {
  const exporter = new InMemorySpanExporter();
  const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  provider.register();
  const tracer = provider.getTracer('shop');
  const { ledger } = await troubledChain(
    (parts) => kucun.registerTracing(parts, { tracer }) && kucun.createAlerts(parts).on('alert', () => {}),
  );
  expect(exporter.getFinishedSpans().map(({ name }) => name)).toEqual(
    expect.arrayContaining(['kucun.transfers.prepare', 'kucun.reconcile', 'kucun.snapshot', 'kucun.sync.deliver']),
  );
  ledger.observe(() => expect.fail('broken observer'));
  const parentId = await tracer.startActiveSpan('checkout', async (span) => {
    expect(await ledger.reserve(order('large', 9))).toMatchObject({ reason: 'insufficient' });
    await expect(ledger.reserve(order('bad', -1))).rejects.toMatchObject({ code: 'INVALID_INPUT' });
    return span.spanContext().spanId;
  });
  const spans = exporter.getFinishedSpans().filter(({ name }) => name === 'kucun.reserve');
  expect(
    spans.map((span) => [span.parentSpanContext.spanId, span.attributes['kucun.outcome'], span.status.code]),
  ).toEqual([
    [parentId, 'insufficient', 0],
    [parentId, 'INVALID_INPUT', 2],
  ]);
});

describeWith('promtool', 'Prometheus', () => {
  const promtool = (args, input) =>
    execFileSync(supplyOf('promtool').found, args, { input, encoding: 'utf8', stdio: 'pipe' });

  function scratchFile(content) {
    const directory = mkdtempSync(join(tmpdir(), 'kucun-'));
    onTestFinished(() => rmSync(directory, { recursive: true }));
    writeFileSync(join(directory, 'file.yml'), JSON.stringify(content));
    return join(directory, 'file.yml');
  }

  test('the metrics are well formed, count exactly, and include all that the rules and the dashboard use', async () => {
    const registry = new client.Registry();
    const made = [];
    const { ledger } = await troubledChain((parts) => made.push(kucun.registerMetrics(parts, { client, registry })));
    await Promise.all([1, 1, 9].map((quantity) => ledger.reserve(order(`order-${quantity}`, quantity))));
    await registry.metrics();
    const text = await registry.metrics();
    promtool(['check', 'metrics'], text);
    expect(text.split('\n')).toEqual(
      expect.arrayContaining([
        ...['ok', 'replayed', 'insufficient'].map(
          (outcome) => `kucun_commands_total{command="reserve",outcome="${outcome}"} 1`,
        ),
        'kucun_transfers_overdue 1',
        'kucun_sync_running 0',
        'kucun_snapshot_rows{owner=""} 1',
        'kucun_reconciliation_unrepaired{copy="index"} 1',
        'kucun_alerts_total{part="replicator",kind="parked"} 1',
      ]),
    );
    for (const [name] of (readFileSync(rulesFile, 'utf8') + JSON.stringify(dashboard)).matchAll(/kucun_\w+/g)) {
      expect(text).toContain(`# TYPE ${name.replace(/_bucket$/, '')} `);
    }
    made[0]();
    expect((await registry.metrics()).trim()).toBe('');
  });

  test('a part that is not composed has no series, and so raises no alert', async () => {
    const registry = new client.Registry();
    kucun.registerMetrics({ ledger: openLedger() }, { client, registry });
    expect(await registry.metrics()).not.toMatch(/^kucun_(sync|reconciliation|snapshot|replica)\S* [\d.]/m);
  });

  test('the rules fire, and the queries of the dashboard parse', () => {
    const series = 'kucun_replica_lag_seconds{job="shop",replicator="orders",sink="hot"}';
    const labels = { job: 'shop', replicator: 'orders', sink: 'hot', severity: 'critical' };
    const alert = { exp_labels: labels, exp_annotations: { summary: 'orders/hot is more than a minute behind' } };
    const at = (time, alerts) => ({ eval_time: time, alertname: 'KucunReplicaLag', exp_alerts: alerts });
    const tests = [
      {
        interval: '1m',
        input_series: [{ series, values: '1 1 1 70 130 190' }],
        alert_rule_test: [at('2m', []), at('5m', [alert])],
      },
    ];
    expect(promtool(['test', 'rules', scratchFile({ rule_files: [rulesFile], tests })])).toContain('SUCCESS');

    const rules = dashboard.panels.map(({ id, targets }) => ({
      record: `panel${id}`,
      expr: targets[0].expr.replace('$__rate_interval', '1m'),
    }));
    expect(promtool(['check', 'rules', scratchFile({ groups: [{ name: 'panels', rules }] })])).toContain('SUCCESS');
  });
});
