import assert from 'node:assert/strict';
import { memoryQueue, type SnapshotSource, type Snapshots, type StockRow } from '@kucun/core';
import { type Manifest, NO_ROWS, type SourcePage, type Tally } from '@kucun/core/adapter';
import { collect, eventually } from '../waiting.ts';
import { type Cases, DATE, Gate, meddled, type Scene } from './scene.ts';

const date = DATE;
const DAY_MS = 86_400_000;

/** A source without cuts that has these SKUs, one unit of each. */
function looseSource(skus: () => readonly string[]): SnapshotSource {
  const level = {
    owner: 'default',
    seller: null,
    location: 'main',
    grade: 'standard',
    type: 'standard',
    status: 'saleable',
  };
  const row = (sku: string): StockRow => ({
    ...level,
    sku,
    onHand: 1,
    reserved: 0,
    available: 1,
    incoming: 0,
    updatedAt: null,
  });
  return {
    name: 'loose',
    tally: async (): Promise<Tally> => ({ ...NO_ROWS, saleable: skus().length, onHandScaled: 1000 * skus().length }),
    async *pages(): AsyncGenerator<SourcePage> {
      yield { rows: skus().map(row), cursor: null };
    },
  };
}

/** The first worker stops just before the call, is replaced, and then goes on. */
async function wakeLate(scene: Scene, method: 'write' | 'swap'): Promise<void> {
  const gate = new Gate();
  const call = scene.snapshots[method].bind(scene.snapshots) as (...args: unknown[]) => never;
  const snapshots = meddled(scene.snapshots, {
    [method]: (...args: unknown[]) => gate.pass().then(() => call(...args)),
  });
  const paused = scene
    .newJob({ source: looseSource(() => ['GONE', 'KEPT']), snapshots, silenceMs: 3_600_000, heartbeatMs: 1_000_000 })
    .run({ date });
  await gate.reached;
  scene.clock.advance(30_000);
  const task = await scene.newJob({ source: looseSource(() => ['KEPT']) }).run({ date });
  gate.open();
  await assert.rejects(paused, { code: 'LEASE_LOST' });
  assert.deepEqual(await scene.stock(), ['KEPT=1']);
  assert.deepEqual(await scene.job.task({ date }), task);
}

async function onlyRun(snapshots: Snapshots): Promise<{ date: string; run: string }> {
  return { date, run: (await snapshots.manifest(date))?.all?.run as string };
}

export const publishingCases: Cases = {
  async 'a rerun replaces the day in one step, and a row that has gone is gone'(scene) {
    await scene.newJob({ source: looseSource(() => ['A', 'GONE']) }).run({ date });
    const seen: string[][] = [];
    const swap: Snapshots['swap'] = async (...args) => {
      seen.push(await scene.stock(), await scene.stock({ sku: ['A', 'B', 'GONE'] }));
      return scene.snapshots.swap(...args);
    };
    await scene
      .newJob({ source: looseSource(() => ['A', 'B']), snapshots: meddled(scene.snapshots, { swap }) })
      .run({ date });
    assert.deepEqual(seen, [
      ['A=1', 'GONE=1'],
      ['A=1', 'GONE=1'],
    ]);
    assert.deepEqual([await scene.stock(), await scene.stock({ sku: 'GONE' })], [['A=1', 'B=1'], []]);
  },

  async "one owner's rerun leaves the others' rows alone, also when several publish at once"(scene) {
    const owners = ['a', 'b', 'c', 'd'];
    for (const owner of owners) await scene.receive({ TEA: 1 }, { owner });
    await scene.job.run({ date });
    for (const owner of owners) await scene.receive({ TEA: 1 }, { owner });
    await Promise.all(owners.slice(1).map((owner) => scene.job.run({ date, owner })));
    const expected = ['a/TEA=1', 'b/TEA=2', 'c/TEA=2', 'd/TEA=2'];
    assert.deepEqual([await scene.stock(), await scene.stock({ sku: 'TEA' })], [expected, expected]);
    await scene.job.run({ date });
    assert.deepEqual(
      (await scene.job.list()).map(({ owner, onHand }) => [owner, onHand]),
      [[null, 8]],
    );
  },

  async 'of all the swaps from one manifest, only one takes effect'({ snapshots }) {
    await snapshots.open(date);
    const first = (await snapshots.manifest(date)) as Manifest;
    const shown = {
      owners: [
        { owner: 'b', run: 'r1' },
        { owner: 'a', run: 'r2' },
      ],
      all: { run: 'r0', except: ['b', 'a', 'z'] },
    };
    assert.equal(await snapshots.swap(date, first, shown), true);
    assert.equal(await snapshots.swap(date, first, { owners: [], all: { run: 'late', except: [] } }), false);
    await snapshots.open(date);
    const { stamp, ...now } = (await snapshots.manifest(date)) as Manifest;
    assert.deepEqual(now, shown);
    const rivals = Array.from({ length: 12 }, (_, index) => ({
      owners: [],
      all: { run: `rival${index}`, except: [] },
    }));
    const won = await Promise.all(rivals.map((rival) => snapshots.swap(date, { ...now, stamp }, rival)));
    assert.deepEqual(
      [(await snapshots.manifest(date))?.all],
      rivals.filter((_, index) => won[index]).map(({ all }) => all),
    );
  },

  'a replaced worker that wakes and writes leaves the published snapshot untouched': (scene) =>
    wakeLate(scene, 'write'),
  'a replaced worker that wakes and publishes leaves the published snapshot untouched': (scene) =>
    wakeLate(scene, 'swap'),

  async 'a run that has lost a row is invalid, and readers keep the one before'(scene) {
    await scene.receive({ A: 1, B: 2 });
    await scene.job.run({ date });
    await scene.receive({ A: 1 });
    const write: Snapshots['write'] = (name, rows) => scene.snapshots.write(name, rows.slice(1));
    const job = scene.newJob({ snapshots: meddled(scene.snapshots, { write }) });
    const kinds: string[] = [];
    job.on('alert', ({ kind }) => kinds.push(kind));
    assert.equal((await job.run({ date })).state, 'invalid');
    assert.deepEqual([kinds, await scene.stock()], [['validation'], ['A=1', 'B=2']]);
  },

  async 'rows that are sent twice through a queue count once'(scene) {
    await scene.receive(Object.fromEntries(Array.from({ length: 600 }, (_, index) => [`S${index}`, 0.001])));
    const write: Snapshots['write'] = (name, rows) => scene.snapshots.write(name, [...rows, ...rows]);
    const task = await scene
      .newJob({ snapshots: meddled(scene.snapshots, { write }), queue: memoryQueue() })
      .run({ date });
    assert.deepEqual([task.state, task.rows, task.onHand, (await scene.stock()).length], ['done', 600, 0.6, 600]);
  },

  async 'replaced rows are discarded later, and a day past its retention is removed for good'(scene) {
    const { snapshots } = scene;
    const job = scene.newJob({ heartbeatMs: 10 });
    await scene.receive({ A: 1 });
    await job.run({ date });
    const [replaced, rows] = [await onlyRun(snapshots), await collect(job.rows({ date }))];
    await job.run({ date });
    assert.equal((await snapshots.tally(replaced)).saleable, 1);
    scene.clock.advance(3_600_000);
    await job.start();
    await eventually(async () => assert.deepEqual(await snapshots.tally(replaced), NO_ROWS));
    assert.deepEqual([await snapshots.descriptions(date, [replaced.run]), await scene.stock()], [[], ['A=1']]);

    await job.settings.set({ cron: null, retentionDays: 1 });
    scene.clock.advance(2 * DAY_MS);
    await eventually(async () =>
      assert.deepEqual([await snapshots.dates(), await job.task({ date })], [[], undefined]),
    );
    await assert.rejects(
      snapshots.write(
        replaced,
        rows.map(({ date: _, ...row }) => row),
      ),
      { code: 'INVALID_INPUT' },
    );
    assert.deepEqual(
      [await snapshots.dates(), await scene.stock(), await snapshots.descriptions(date, [replaced.run])],
      [[], [], []],
    );
  },

  async 'as a copy, it is compared at its cut and mended'(scene) {
    const { job, snapshots } = scene;
    await scene.receive({ A: 1, B: 2 });
    await job.run({ date });
    await scene.receive({ A: 5, C: 1 });
    const compare = async (repair: boolean): Promise<unknown[]> =>
      (await collect(job.copy.compare({ repair, signal: new AbortController().signal }))).flatMap(({ differences }) =>
        differences.map(({ subject, repaired }) => [subject.sku ?? subject.rows, repaired]),
      );
    assert.deepEqual(await compare(false), []);
    const [{ date: _, ...row }] = (await collect(job.rows({ date }))) as [StockRow & { date: string }];
    await snapshots.write(await onlyRun(snapshots), [
      { ...row, onHand: 9 },
      { ...row, sku: 'STRAY' },
    ]);
    for (const repair of [false, true])
      assert.deepEqual(await compare(repair), [
        ['A', repair],
        ['unknown to the source', repair],
      ]);
    assert.deepEqual([await compare(false), await scene.stock()], [[], ['A=1', 'B=2']]);
  },
};
