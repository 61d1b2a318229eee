// What every part does alike.
import * as kucun from '@kucun/core';
import { meituan } from '@kucun/platform-meituan';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { MemoryTaskStore } from '../src/tasks/memory-tasks.ts';
import { Tasks } from '../src/tasks/tasks.ts';

const lines = [{ sku: 'TEA', quantity: 1 }];

afterEach(() => vi.restoreAllMocks());

test('seconds given for milliseconds are refused wherever a time is taken, and a snapshot stays', async () => {
  const seconds = Math.floor(Date.now() / 1000);
  const [ledger, tasks] = [kucun.createLedger({ store: kucun.memoryStore() }), kucun.memoryTasks()];
  const job = kucun.createSnapshotJob({ ledger, snapshots: kucun.memorySnapshots() });
  const replicator = kucun.createReplicator({
    name: 'r',
    tasks,
    source: kucun.memorySource(),
    sink: kucun.memorySink(),
  });
  await ledger.receive({ id: 'po', location: 'shop', lines });
  await job.run({ date: '2027-01-02', at: new Date().toISOString() });
  for (const call of [
    () => job.run({ date: '2027-01-02', at: seconds }),
    () => job.settings.set({ since: seconds }),
    () => tasks.jobs.add({ queue: 'q', id: '1', at: seconds }),
    () => tasks.schedule({ name: 's', cron: '* * * * *', since: seconds, run() {} }),
    () => replicator.rewind({ time: seconds }),
    () => meituan({ appId: '1', secret: 's', token: { accessToken: 't', expiresAt: seconds } }),
  ]) {
    await expect(async () => call()).rejects.toThrow(/must be a Date, milliseconds/);
  }
  await expect(job.run({ date: '2027-01-02', at: new Date(0) })).rejects.toThrow('not 1970-01-01T00:00:00.000Z');
  expect(await job.list()).toMatchObject([{ rows: 1 }]);
});

/** Each raises one alert, with the logger and the listener that it is given. */
const TROUBLES = {
  async reconciler({ ledger, logger }, listen) {
    const copies = [{ name: 'cache', compare: () => [][0].down }];
    await listen(kucun.createReconciler({ ledger, logger, copies })).run();
  },
  async snapshots({ logger }, listen) {
    const source = {
      name: 'table',
      tally: async () => ({ saleable: 1, other: 0, onHandScaled: 0 }),
      async *pages() {},
    };
    const job = kucun.createSnapshotJob({ source, logger, snapshots: kucun.memorySnapshots() });
    await listen(job).run({ date: '2027-01-02' });
  },
  async replicator({ tasks, logger }, listen) {
    const [source, sink] = [kucun.memorySource(), kucun.memorySink({ reject: () => 'no' })];
    source.put({ id: 1 });
    const replicator = listen(kucun.createReplicator({ name: 'r', tasks, logger, source, sink }));
    await replicator.start();
    await replicator.idle();
    await replicator.stop();
  },
  async sync({ ledger, tasks, logger }, listen) {
    const token = { accessToken: 't', expiresAt: Date.now() + 60_000 };
    const platforms = { meituan: meituan({ appId: '1', secret: 's', token, baseUrl: 'http://127.0.0.1:9/' }) };
    const options = { ledger, tasks, logger, platforms, store: kucun.memorySyncStore(), upkeepCron: '* * * * * *' };
    const sync = listen(kucun.createSyncClient(options));
    await sync.start();
    await vi.waitFor(() => expect(listen.told()).toBe(true), 20_000);
    await sync.stop();
  },
};

test.each(Object.keys(TROUBLES))('an alert of %s is logged if there is a logger, and never unheard', async (part) => {
  const warning = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  for (const isWatched of [false, true]) {
    warning.mockClear();
    const [error, listener] = [vi.fn(), vi.fn()];
    const logger = isWatched ? { info() {}, warn() {}, error } : undefined;
    const listen = (emitter) => (isWatched ? emitter.on('alert', listener) : emitter);
    listen.told = () => listener.mock.calls.length + warning.mock.calls.length > 0;
    const parts = { ledger: kucun.createLedger({ store: kucun.memoryStore() }), tasks: kucun.memoryTasks(), logger };
    await TROUBLES[part](parts, listen);
    expect(warning.mock.calls.length > 0).toBe(!isWatched);
    if (!isWatched) continue;
    const [{ kind, message }] = listener.mock.calls[0];
    expect(error).toHaveBeenCalledWith(`kucun: ${message}`, { kind: expect.stringMatching(kind) });
  }
});

/** Each with the lease that shows it to be running. */
const WORKERS = {
  sync: (parts) => [kucun.createSyncClient({ ...parts, store: kucun.memorySyncStore(), platforms: {} }), 'sync'],
  snapshots: (parts) => [
    kucun.createSnapshotJob({ ...parts, name: 's', snapshots: kucun.memorySnapshots() }),
    'snapshot.s:watchdog',
  ],
  replicator: ({ tasks }) => [
    kucun.createReplicator({ name: 'r', tasks, source: kucun.memorySource(), sink: kucun.memorySink() }),
    'replicator:r:default:active',
  ],
};

test.each(Object.keys(WORKERS))(
  'the last call of start() or stop() of %s wins, even behind a failure',
  async (part) => {
    const store = new MemoryTaskStore({ now: Date.now });
    const tasks = new Tasks(store);
    const [worker, lease] = WORKERS[part]({ ledger: kucun.createLedger({ store: kucun.memoryStore() }), tasks });
    onTestFinished(() => worker.stop());
    const running = () => vi.waitFor(async () => expect(await tasks.holder(lease)).toBeDefined(), 20_000);
    await Promise.all([worker.stop(), worker.start(), worker.start(), worker.stop(), worker.stop()]);
    expect(await tasks.holder(lease)).toBeUndefined();
    await Promise.all([worker.start(), worker.stop(), worker.start()]);
    await running();
    await Promise.all([worker.stop(), worker.start(), worker.stop()]);
    expect(await tasks.holder(lease)).toBeUndefined();

    const fails = [];
    vi.spyOn(store, 'read').mockImplementationOnce(() => new Promise((_, reject) => fails.push(reject)));
    const failing = expect(worker.start()).rejects.toThrow('down');
    await vi.waitFor(() => expect(fails).toHaveLength(1), 20_000);
    const restarted = Promise.all([worker.stop(), worker.start()]);
    fails[0](new Error('down'));
    await Promise.all([failing, restarted]);
    await running();
  },
);
