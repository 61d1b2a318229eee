import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  createLedger,
  createReconciler,
  createSnapshotJob,
  type LedgerStore,
  memoryQueue,
  memorySnapshots,
  memoryStore,
  routedStore,
  type SnapshotAlert,
  type SnapshotJob,
  type SnapshotSource,
  type Snapshots,
  type StockRow,
} from '@kucun/core';
import { fakeClock } from '@kucun/testing';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { DATE as date, Gate, meddled, Scene } from '../../testing/src/snapshot/scene.ts';
import { collect } from '../../testing/src/waiting.ts';
import { folded, listed, locate, Trade } from './snapshot-support.ts';

const HOUR_MS = 3_600_000;
const until = (check: () => unknown) => vi.waitFor(check, { timeout: 20_000, interval: 5 });

function newScene() {
  const scene = new Scene(memorySnapshots());
  onTestFinished(() => scene.close());
  return scene;
}

function alertsOf(job: SnapshotJob) {
  const alerts: SnapshotAlert['kind'][] = [];
  job.on('alert', ({ kind }) => alerts.push(kind));
  return alerts;
}

/** Gives `count` rows, and says that it has `tallied`. */
function copyOf(count: number, tallied = count, skuOf = (index: number) => `S${index}`): SnapshotSource {
  const level = {
    owner: 'default',
    seller: null,
    location: 'main',
    grade: 'standard',
    type: 'standard',
    status: 'saleable',
  };
  const row = (index: number): StockRow => ({
    ...level,
    sku: skuOf(index),
    onHand: 1,
    reserved: 0,
    available: 1,
    incoming: 0,
    updatedAt: null,
  });
  return {
    name: 'copy',
    tally: ({ query }) => query(async () => ({ saleable: tallied, other: 0, onHandScaled: tallied * 1000 })),
    async *pages() {
      yield { rows: Array.from({ length: count }, (_, index) => row(index)), cursor: null };
    },
  };
}

/** A worker that writes its first page, records that, and then never answers again. */
async function goSilent(scene: Scene) {
  const gate = new Gate();
  const write: Snapshots['write'] = (name, rows) =>
    rows[0]?.sku === 'A' ? scene.snapshots.write(name, rows) : gate.pass();
  const limits = { pageSize: 1, writeConcurrency: 1, heartbeatMs: 5 };
  const running = scene.newJob({ snapshots: meddled(scene.snapshots, { write }), ...limits }).run({ date });
  running.catch(() => {});
  await until(async () => expect((await scene.job.task({ date }))?.rows).toBe(1));
  // Its heartbeats hang from here on.
  const { state } = scene.tasks;
  const update = state.update.bind(state);
  const hung = new Gate();
  vi.spyOn(state, 'update').mockImplementationOnce((...args) => hung.pass().then(() => update(...args)));
  await hung.reached;
  onTestFinished(() => {
    gate.open();
    hung.open();
  });
}

describe('the cut', () => {
  test('equals the folded journal, with writes and transfers around every page and a failure among them', async () => {
    const terms = fc.record({
      seed: fc.nat(),
      pageSize: fc.integer({ min: 1, max: 15 }),
      failAt: fc.nat(8),
      queued: fc.boolean(),
    });
    const check = fc.asyncProperty(terms, async ({ seed, pageSize, failAt, queued }) => {
      const clock = fakeClock();
      const stores = { east: memoryStore({ clock }), west: memoryStore({ clock }) };
      const ledger = createLedger({ store: routedStore({ stores, locate }) });
      const trade = new Trade(ledger, seed, 6);
      const some = async (steps: number) => {
        for (let step = 0; step < steps; step++) await trade.step().then(() => clock.advance(1));
      };
      await trade.open();
      await some(20);
      for (const store of Object.values(stores)) {
        const scan = store.scanLevels.bind(store);
        store.scanLevels = (range) =>
          some(1)
            .then(() => scan(range))
            .finally(() => some(1));
      }
      const real = memorySnapshots();
      let writes = 0;
      const write: Snapshots['write'] = (...args) =>
        writes++ === failAt ? Promise.reject(new Error('down')) : real.write(...args);
      const queue = queued ? memoryQueue({ pollMs: 1 }) : undefined;
      const job = createSnapshotJob({
        ledger,
        snapshots: meddled(real, { write }),
        pageSize: pageSize + 2,
        backoffMs: 0,
        queue,
      });
      const task = await job.run({ date });
      expect(task).toMatchObject({ state: 'done', exact: true, cut: [{ database: 'east' }, { database: 'west' }] });
      expect(await listed(job.rows({ date }))).toEqual(await folded(ledger, task.cut));
      await ledger.close();
    });
    await fc.assert(check, { seed: 6, numRuns: 25 });
  });

  test('can be a past instant, but not a future one', async () => {
    const scene = newScene();
    await scene.receive({ A: 1 });
    const at = scene.clock.now();
    scene.clock.advance(1);
    await scene.receive({ A: 1, B: 1 });
    expect(await scene.job.run({ date, at: new Date(at) })).toMatchObject({ state: 'done', rows: 1, onHand: 1, at });
    await expect(scene.job.run({ date, at: at + HOUR_MS })).rejects.toThrow('future');
    expect(await scene.stock()).toEqual(['A=1']);
    expect(await scene.job.run({ date, at: at - 1 })).toMatchObject({ state: 'done', rows: 0 });
  });

  test('does not count a hold that was due, and is a journal reader only while the run lasts', async () => {
    const scene = newScene();
    const saved = vi.spyOn(scene.ledger.store.journal, 'saveCursor');
    await scene.receive({ A: 2 });
    await scene.ledger.reserve({ id: 'o', location: 'main', lines: [{ sku: 'A', quantity: 1 }], ttlMs: 10 });
    scene.clock.advance(10);
    const { cut } = await scene.job.run({ date });
    expect(await scene.job.totals({ date })).toMatchObject([{ available: 2 }]);
    const name = saved.mock.calls[0]?.[0];
    expect(saved.mock.calls).toEqual([
      [name, cut?.[0]?.cursor],
      [name, undefined],
    ]);
  });
});

describe('supervision', () => {
  test('the watchdog restarts a silent task after 30 s, behind its checkpoint and at its cut', async () => {
    const scene = newScene();
    await scene.receive({ A: 1, B: 1, C: 1 });
    await goSilent(scene);
    await scene.receive({ B: 5, D: 5 });
    const write = vi.fn<Snapshots['write']>((...args) => scene.snapshots.write(...args));
    const watchdog = scene.newJob({ heartbeatMs: 5, snapshots: meddled(scene.snapshots, { write }) });
    const looks = vi.spyOn(scene.tasks, 'now');
    scene.clock.advance(29_999);
    await watchdog.start();
    await until(() => expect(looks.mock.calls.length).toBeGreaterThan(2));
    expect(await scene.job.task({ date })).toMatchObject({ state: 'running', version: 1 });
    scene.clock.advance(1);
    await until(async () =>
      expect(await scene.job.task({ date })).toMatchObject({ state: 'done', version: 2, restarts: 1 }),
    );
    expect(await scene.stock()).toEqual(['A=1', 'B=1', 'C=1']);
    expect(write.mock.calls.flatMap(([, rows]) => rows.map(({ sku }) => sku))).toEqual(['B', 'C']);
  });

  test('past the limit, a silent task fails with an alert', async () => {
    const scene = newScene();
    await scene.receive({ A: 1, B: 1 });
    await goSilent(scene);
    scene.clock.advance(30_000);
    const watchdog = scene.newJob({ restartsMax: 0 });
    const alerts = alertsOf(watchdog);
    await watchdog.start();
    await until(() => expect(alerts).toEqual(['restarts']));
    expect([(await scene.job.task({ date }))?.state, await scene.stock()]).toEqual(['failed', []]);
  });

  test('so does one whose writes keep failing', async () => {
    const scene = newScene();
    await scene.receive({ A: 1 });
    const job = scene.newJob({
      snapshots: meddled(scene.snapshots, { write: () => Promise.reject(new Error('down')) }),
    });
    const alerts = alertsOf(job);
    expect(await job.run({ date })).toMatchObject({ state: 'failed', restarts: 3, version: 4, error: 'down' });
    expect(alerts).toEqual(['restarts']);
  });

  test('stop() hands a task back, and the next run goes on at its cut', async () => {
    const scene = newScene();
    await scene.receive({ A: 1, B: 1, C: 1 });
    const job = scene.newJob({ pageSize: 1, writeConcurrency: 1 });
    job.on('progress', ({ rows }) => rows === 1 && job.stop());
    await expect(job.run({ date })).rejects.toMatchObject({ code: 'CLOSED' });
    expect(await job.task({ date })).toMatchObject({ state: 'waiting', rows: 1 });
    await scene.receive({ C: 5 });
    expect(await scene.job.run({ date })).toMatchObject({ state: 'done', restarts: 0, onHand: 3 });
    expect(await scene.job.run({ date })).toMatchObject({ state: 'done', onHand: 8 });
  });

  test('two runs of one task take turns, and leave no mark', async () => {
    const scene = newScene();
    await scene.receive({ A: 1 });
    const tasks = await Promise.all([scene.job.run({ date }), scene.newJob().run({ date })]);
    expect(tasks.map(({ state, version }) => [state, version]).sort()).toEqual([
      ['done', 1],
      ['done', 2],
    ]);
    expect(await collect(scene.tasks.state.list({ prefix: 'snapshot.default:open:' }))).toEqual([]);
  });
});

describe('sources', () => {
  const hang = (store: LedgerStore) => vi.spyOn(store, 'scanLevels').mockImplementation(() => new Promise(() => {}));

  test('a query that times out four times starts the run over on the fallback', async () => {
    const scene = newScene();
    await scene.receive({ A: 1, B: 1 });
    const job = scene.newJob({ fallback: copyOf(1), pageSize: 1, writeConcurrency: 1, queryTimeoutMs: 100 });
    let scans: ReturnType<typeof hang> | undefined;
    job.on('progress', ({ rows }) => {
      if (rows === 1) scans ??= hang(scene.ledger.store);
    });
    expect(await job.run({ date })).toMatchObject({ state: 'done', source: 'copy', exact: false, cut: null, rows: 1 });
    expect(scans).toHaveBeenCalledTimes(4);
    expect([await scene.stock(), await job.list()]).toMatchObject([['S0=1'], [{ source: 'copy', exact: false }]]);
  });

  test('if all fail it alerts, and the present stock never stands in for an old day', async () => {
    const scene = newScene();
    vi.spyOn(scene.ledger.store, 'scanLevels').mockRejectedValue(new TypeError('down'));
    const job = scene.newJob({ fallback: copyOf(1) });
    const alerts = alertsOf(job);
    expect(await job.run({ date, at: scene.clock.now() - 24 * HOUR_MS })).toMatchObject({
      state: 'failed',
      restarts: 0,
    });
    expect([alerts, await scene.stock()]).toEqual([['sources'], []]);
  });

  test.each([
    ['2% off', copyOf(98, 100), 'done'],
    ['3% off', copyOf(97, 100), 'invalid'],
    ['with two rows for one level', copyOf(100, 100, (index) => `S${index || 1}`), 'invalid'],
  ])('one without a cut that is %s', async (_, source, state) => {
    expect((await newScene().newJob({ source }).run({ date })).state).toBe(state);
  });
});

describe('settings', () => {
  test("missed days are caught up with their own midnight's stock, for the owner's locations", async () => {
    const scene = newScene();
    const job = scene.newJob({ heartbeatMs: 5 });
    const settings = {
      owner: 'acme',
      timeZone: 'Asia/Shanghai',
      locations: ['main'],
      seller: 'Acme',
      retentionDays: 2,
    };
    await job.settings.set(settings);
    await scene.receive({ TEA: 100 });
    await scene.receive({ TEA: 100 }, { owner: 'acme', location: 'other' });
    for (let day = 1; day <= 5; day++) {
      scene.clock.set(`2030-01-0${day}T23:59:59.999+08:00`);
      await scene.receive({ TEA: 1 }, { owner: 'acme' });
      scene.clock.advance(2);
      await scene.receive({ TEA: 10 }, { owner: 'acme' });
    }
    await job.settings.set(settings);
    await job.start();
    const days = async () => (await job.history({ sku: 'TEA' })).map((day) => `${day.date}=${day.onHand}`);
    await until(async () => expect(await days()).toEqual(['2030-01-04=23', '2030-01-05=34', '2030-01-06=45']));
    await job.run({ date: '2030-01-04', owner: 'default' });
    scene.clock.advance(24 * HOUR_MS);
    await until(async () =>
      expect(await days()).toEqual(['2030-01-04=100', '2030-01-05=34', '2030-01-06=45', '2030-01-07=55']),
    );
  });

  test('the schedule for all owners leaves alone what an owner’s own schedule has taken', async () => {
    const scene = newScene();
    const job = scene.newJob({ heartbeatMs: 5, taskConcurrency: 1 });
    const next = '2030-01-02';
    await job.settings.set({ owner: 'acme', timeZone: 'Asia/Shanghai', retentionDays: 365 });
    await job.settings.set({ retentionDays: 1 });
    await scene.receive({ TEA: 1 }, { owner: 'acme' });
    await job.start();
    scene.clock.set(`${next}T00:00:01+08:00`);
    await until(async () => expect(await scene.stock({ date: next })).toEqual(['acme/TEA=1']));
    await scene.receive({ TEA: 1 }, { owner: 'acme' });
    await scene.receive({ TEA: 5 });
    scene.clock.set(`${next}T00:00:01Z`);
    await until(async () => expect((await job.task({ date: next }))?.state).toBe('done'));
    expect(await scene.stock({ date: next })).toEqual(['acme/TEA=1', 'TEA=5']);
    scene.clock.advance(48 * HOUR_MS);
    await until(async () => expect(await scene.stock({ date: next })).toEqual(['acme/TEA=1']));
    await job.run({ date: next });
    expect(await scene.stock({ date: next })).toEqual(['acme/TEA=2', 'TEA=5']);
  });

  test('bad input is named', async () => {
    const { job, ledger, snapshots } = newScene();
    for (const bad of ['2030-02-30', '20300101', '2030-1-1', undefined]) {
      await expect(job.run({ date: bad as string })).rejects.toThrow('date must be');
    }
    for (const bad of [
      { cron: 'daily' },
      { timeZone: 'Mars' },
      { locations: [] },
      { retentionDays: 0 },
      { timezone: 'UTC' },
    ]) {
      await expect(job.settings.set(bad)).rejects.toMatchObject({ code: 'INVALID_INPUT' });
    }
    await expect(job.totals({ date, by: 'onHand' as 'sku' })).rejects.toThrow('by must be');
    await expect(job.page({ date, after: 'x' })).rejects.toThrow('after must be');
    await expect(collect(job.compare({ date, list: [{ sku: 'A', quantity: 1 }] }))).rejects.toThrow(
      'list[0]: location',
    );
    expect(() => createSnapshotJob({ snapshots })).toThrow('ledger must be');
    expect(() => createSnapshotJob({ ledger, snapshots, heartbeatMs: 20_000 })).toThrow('twice');
  });
});

test('a reading fails, and does not end short, if its run is discarded under it', async () => {
  const scene = newScene();
  await scene.receive({ A: 1 });
  await scene.job.run({ date });
  const search: Snapshots['search'] = async (selection) => {
    await scene.job.run({ date });
    await scene.snapshots.discard({ date, run: selection.shown?.all?.run as string });
    return scene.snapshots.search(selection);
  };
  await expect(
    collect(scene.newJob({ snapshots: meddled(scene.snapshots, { search }) }).rows({ date })),
  ).rejects.toThrow('replaced');
});

test('the reconciler takes it as a copy', async () => {
  const scene = newScene();
  await scene.receive({ A: 1, B: 1 });
  await scene.job.run({ date });
  const { copies } = await createReconciler({ ledger: scene.ledger, copies: [scene.job.copy] }).run();
  expect(copies).toContainEqual({ name: 'snapshot', checked: 2, drifted: 0, repaired: 0 });
});

test('closing the ledger waits for a read that a stopped run has given up on', async () => {
  const [store, gate] = [memoryStore(), new Gate()];
  const ledger = createLedger({ store });
  const head = await store.journal.head();
  vi.spyOn(store.journal, 'head').mockImplementation(() => gate.pass().then(() => head));
  const job = createSnapshotJob({ ledger, snapshots: memorySnapshots() });
  const running = job.run({ date }).catch(() => {});
  await gate.reached;
  await job.stop();
  await running;
  const closing = ledger.close();
  expect(await Promise.race([closing, nextTurn('waiting')])).toBe('waiting');
  gate.open();
  await closing;
});
