import { createLedger, createReconciler, memoryStore, memoryTasks } from '@kucun/core';
import { expect, onTestFinished, test, vi } from 'vitest';

async function setUp(options = {}) {
  const ledger = createLedger({ store: memoryStore() });
  onTestFinished(() => ledger.close());
  await ledger.receive({ id: 'po', location: 'shop', lines: [{ sku: 'A', quantity: 1 }] });
  const reconciler = createReconciler({ ledger, ...options });
  onTestFinished(() => reconciler.stop());
  const alerts = [];
  reconciler.on('alert', ({ kind, copy }) => alerts.push(`${kind} ${copy}`));
  return { ledger, reconciler, alerts };
}

function copyWith(name, wrong, checked = 1000) {
  async function* compare({ repair }) {
    const difference = (_, n) => ({ subject: { id: String(n) }, expected: 1, actual: 2, repaired: repair });
    yield { checked, differences: Array.from({ length: wrong }, difference) };
  }
  return { name, compare };
}

test('an alert fires only past the threshold, and goes to the logger too', async () => {
  const logger = { info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  const copies = [copyWith('at', 10), copyWith('past', 11)];
  const usual = await setUp({ copies, logger });
  expect(await usual.reconciler.run()).toMatchObject({ ok: false, checked: 1, drifted: 21, repaired: 21 });
  expect(usual.alerts).toEqual(['drift past']);
  expect(logger.error.mock.calls).toEqual([[expect.stringContaining('11 of 1000'), expect.anything()]]);
  const strict = await setUp({ copies, alertThreshold: 0 });
  expect(await strict.reconciler.run({ dryRun: true })).toMatchObject({ dryRun: true, repaired: 0 });
  expect(strict.alerts).toEqual(['drift at', 'drift past']);
});

test('a copy that fails is an alert, and the others are still compared', async () => {
  const down = {
    name: 'down',
    compare: () => ({ [Symbol.asyncIterator]: () => ({ next: () => Promise.reject(new Error('no route')) }) }),
  };
  const { reconciler, alerts } = await setUp({ copies: [down, copyWith('fine', 0)] });
  const { ok, copies } = await reconciler.run();
  expect([ok, alerts]).toEqual([false, ['failure down']]);
  expect(copies).toMatchObject([{ name: 'record' }, { error: 'no route' }, { checked: 1000 }]);
});

test("a password in a copy's error reaches no report, alert or log", async () => {
  const logger = { info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  const compare = () => {
    throw new Error('no route to mysql://app:hunter2@127.0.0.1/shop');
  };
  const { reconciler } = await setUp({ copies: [{ name: 'down', compare }], logger });
  const report = await reconciler.run();
  expect(report.copies[1].error).toBe('no route to mysql://app:***@127.0.0.1/shop');
  expect(JSON.stringify([await reconciler.reports(), logger.error.mock.calls])).not.toContain('hunter2');
});

test('reports are shared through tasks, newest first, and bounded in number and size', async () => {
  const tasks = memoryTasks();
  const { reconciler, ledger } = await setUp({ tasks, reportsKept: 2, copies: [copyWith('index', 1500)] });
  const runs = [await reconciler.run(), await reconciler.run(), await reconciler.run()];
  expect([runs[2].drift.length, runs[2].drifted]).toEqual([1000, 1500]);
  const stored = await createReconciler({ ledger, tasks }).reports();
  expect(stored.map(({ id, drift }) => [id, drift.length])).toEqual([
    [runs[2].id, 200],
    [runs[1].id, 200],
  ]);
  expect(await createReconciler({ ledger, tasks, name: 'other' }).reports()).toEqual([]);
});

test('two that share a schedule run each occurrence once', async () => {
  const options = { tasks: memoryTasks(), cron: '* * * * * *' };
  const both = [(await setUp(options)).reconciler, (await setUp(options)).reconciler];
  const before = Date.now();
  await Promise.all(both.map((reconciler) => reconciler.start()));
  await vi.waitFor(async () => expect((await both[0].reports()).length).toBeGreaterThan(1), { timeout: 20_000 });
  await Promise.all(both.map((reconciler) => reconciler.stop()));
  const occurrences = Math.floor(Date.now() / 1000) - Math.floor(before / 1000);
  expect((await both[1].reports()).length).toBeLessThanOrEqual(occurrences);
});

test('an aborted run throws and stores nothing', async () => {
  const { reconciler } = await setUp();
  await expect(reconciler.run({ signal: AbortSignal.abort() })).rejects.toMatchObject({ name: 'AbortError' });
  expect(await reconciler.reports()).toEqual([]);
});

test.each([
  ['ledger', {}],
  ['copies', [{}]],
  ['alertThreshold', 5],
  ['alertThreshold', '0.5'],
  ['reportsKept', 0],
  ['cron', 'hourly'],
  ['tasks', {}],
])('a bad %s is named', async (name, value) => {
  await expect(setUp({ [name]: value })).rejects.toMatchObject({
    code: 'INVALID_INPUT',
    message: expect.stringContaining(name),
  });
});

test('two copies cannot share a name', async () => {
  await expect(setUp({ copies: [copyWith('record', 0)] })).rejects.toMatchObject({ code: 'INVALID_INPUT' });
});
