import {
  createLedger,
  createReconciler,
  createReplicator,
  memoryQueue,
  memorySink,
  memorySource,
  memoryStore,
  memoryTasks,
} from '@kucun/core';
import { partitionOf } from '@kucun/core/adapter';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished, vi } from 'vitest';

const soon = (check) => vi.waitFor(check, { timeout: 20_000, interval: 5 });

function setUp(options = {}) {
  const { source = memorySource(), tasks = memoryTasks(), sinks } = options;
  const sink = sinks ? undefined : (options.sink ?? memorySink());
  const replicator = createReplicator({ name: 'orders', heartbeatMs: 20, ...options, source, tasks, sink });
  const alerts = [];
  replicator.on('alert', (alert) => alerts.push(alert));
  onTestFinished(() => replicator.stop());
  return { source, sink, tasks, replicator, alerts, kinds: () => alerts.map(({ kind }) => kind) };
}

function gate() {
  const parts = {};
  parts.opened = new Promise((resolve) => {
    parts.open = resolve;
  });
  return parts;
}

/** The same source, with some of each session's methods replaced. */
const meddled = (source, change) => ({
  async connect() {
    const session = await source.connect();
    return { ...session, ...change(session) };
  },
});

/** Every row that the sink showed, in order. */
function watch(sink) {
  const seen = [];
  const write = sink.write.bind(sink);
  sink.write = async (writes) => {
    const rejections = await write(writes);
    const rows = sink.rows();
    for (const { id } of writes) seen.push(rows.get(id) ?? { id, gone: true });
    return rejections;
  };
  return seen;
}

function lossy(queue) {
  const state = { losing: false, down: false };
  const publish = queue.publish.bind(queue);
  queue.publish = async (...parameters) => {
    if (state.down) throw new Error('the queue is down');
    if (!state.losing) await publish(...parameters);
  };
  return state;
}

const fill = (source, count, row = {}) => {
  for (let id = 0; id < count; id++) source.put({ id, ...row });
};

describe.each([
  ['directly', () => ({})],
  ['through a queue', () => ({ queue: memoryQueue({ partitions: 3, pollMs: 2 }) })],
])('a replicator that delivers %s', (_, way) => {
  it('copies what is there, and then follows', async () => {
    const { source, sink, replicator, alerts } = setUp(way());
    fill(source, 2500);
    await replicator.start();
    source.put({ id: 1, state: 'paid' });
    source.delete(2);
    await replicator.idle();
    expect(sink.rows()).toEqual(source.rows());
    await soon(async () =>
      expect(await replicator.status()).toMatchObject([
        { sink: 'default', active: true, complete: true, position: '2502', lagMs: expect.any(Number), work: [] },
      ]),
    );
    expect(alerts).toEqual([]);
  });

  it('ends equal to the source after any mix of changes, faults and operations', async () => {
    const step = fc.tuple(
      fc.constantFrom(...'put put put put delete move fail restart rewind recopy rebuild wait'.split(' ')),
      fc.integer({ min: 0, max: 5 }),
    );
    const run = async (steps) => {
      const [hot, open] = [memorySink(), memorySink()];
      const sinks = { hot, open: { sink: open, filter: (row) => row.n % 2 === 0 } };
      const { source, replicator } = setUp({ ...way(), sinks });
      let failures = 0;
      const write = hot.write.bind(hot);
      hot.write = (writes) => write(writes).then((done) => (failures-- > 0 ? Promise.reject(new Error('lost')) : done));
      await replicator.start();
      for (const [n, [action, id]] of steps.entries()) {
        if (action === 'put') source.put({ id, n });
        else if (action === 'delete' || action === 'move') source[action](id);
        else if (action === 'fail') failures = 1;
        else if (action === 'restart') await replicator.stop().then(() => replicator.start());
        else if (action === 'rewind') await replicator.rewind({ position: '0' });
        else if (action === 'wait') await new Promise((resolve) => setTimeout(resolve, id));
        else await replicator[action]();
      }
      await replicator.idle();
      await replicator.stop();
      expect(hot.rows()).toEqual(source.rows());
      expect(open.rows()).toEqual(new Map([...source.rows()].filter(([, row]) => row.n % 2 === 0)));
    };
    await fc.assert(fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 40 }), run), { seed: 7, numRuns: 15 });
  });

  it('parks a rejected row, goes on, and takes it back on a retry', async () => {
    let strict = true;
    const sink = memorySink({ reject: (row) => (strict && row.bad ? 'no good' : undefined) });
    const source = memorySource({ map: (row) => (row.id === 4 ? row.missing.field : row) });
    const { replicator, alerts } = setUp({ ...way(), sink, source });
    await replicator.start();
    await replicator.idle();
    for (const id of [1, 2, 3, 4]) source.put({ id, bad: id < 3 });
    await replicator.idle();
    expect([...sink.rows().keys()]).toEqual(['3']);
    expect(alerts[0]).toMatchObject({ kind: 'parked', replicator: 'orders', sink: 'default' });
    const causes = async () => Object.fromEntries((await replicator.parked()).map(({ id, cause }) => [id, cause]));
    expect(await causes()).toEqual({ 1: 'no good', 2: 'no good', 4: expect.stringContaining('could not be mapped') });
    source.put({ id: 2 });
    source.delete(4);
    await replicator.retry();
    expect(await causes()).toEqual({ 1: 'no good' });
    strict = false;
    await replicator.retry();
    expect(await causes()).toEqual({});
    expect(sink.rows()).toEqual(source.rows());
  });

  it('lets one sink advance while another is down', async () => {
    const [hot, full] = [memorySink(), memorySink()];
    const { source, replicator, alerts } = setUp({ ...way(), sinks: { hot, full }, lagAlertMs: 300 });
    const down = vi.spyOn(full, 'write').mockRejectedValue(new Error('the index is down'));
    await replicator.start();
    fill(source, 10);
    await replicator.idle({ sink: 'hot' });
    expect(hot.rows().size).toBe(10);
    await soon(() => expect(alerts.find(({ sink }) => sink === 'full')?.message).toMatch(/s behind/));
    const recovered = vi.fn();
    replicator.on('recovered', recovered);
    down.mockRestore();
    await replicator.idle();
    expect(full.rows()).toEqual(source.rows());
    await soon(() => expect(recovered).toHaveBeenCalledWith({ sink: 'full' }));
  });

  it('keeps moved rows only where asked, through a copy, a rewind, a rebuild and a retry', async () => {
    const [hot, full] = [memorySink(), memorySink()];
    const { source, replicator } = setUp({ ...way(), sinks: { hot, full: { sink: full, keepMoved: true } } });
    await replicator.start();
    await replicator.idle();
    fill(source, 3);
    source.move(0);
    source.delete(1);
    const operations = [
      () => {},
      () => replicator.recopy(),
      () => replicator.rewind({ position: '0' }),
      () => replicator.rebuild(),
      () => replicator.retry({ ids: ['0', '1'] }),
    ];
    for (const operate of operations) {
      await operate();
      await replicator.idle();
      expect([[...hot.rows().keys()], [...full.rows().keys()].sort()]).toEqual([['2'], ['0', '2']]);
    }
  });

  it('is a copy in which the reconciler finds and repairs missing, stale and extra rows', async () => {
    const { source, sink, replicator } = setUp(way());
    fill(source, 5, { state: 'new' });
    await replicator.start();
    await replicator.idle();
    const [{ version }] = await sink.get(['4']);
    await sink.write([
      { id: '1', version, row: null },
      { id: '2', version, row: { id: 2, state: 'wrong' } },
      { id: '9', version, row: { id: 9 } },
    ]);
    const reconciler = createReconciler({ ledger: createLedger({ store: memoryStore() }), copies: replicator.copies });
    const dry = await reconciler.run({ dryRun: true });
    expect(dry).toMatchObject({ drifted: 3, repaired: 0 });
    expect(dry.drift.map(({ subject }) => subject.id).sort()).toEqual(['1', '2', '9']);
    expect(await reconciler.run()).toMatchObject({ drifted: 3, repaired: 3 });
    expect(sink.rows()).toEqual(source.rows());
    await replicator.pause();
    source.put({ id: 1, state: 'on its way' });
    const got = vi.spyOn(sink, 'get');
    const running = reconciler.run();
    await soon(() => expect(got).toHaveBeenCalled());
    await replicator.resume();
    expect(await running).toMatchObject({ ok: true, drifted: 0 });
  });
});

describe('the first copy', () => {
  it('never puts a row that it read over a newer change', async () => {
    const table = memorySource();
    fill(table, 2, { state: 'old' });
    const sink = memorySink();
    const scan = (session) => async (cursor) => {
      const page = await session.scan(cursor);
      table.put({ id: 0, state: 'new' });
      table.delete(1);
      await soon(() => expect(sink.rows().get('0')).toBeDefined());
      return page;
    };
    const { replicator } = setUp({ sink, source: meddled(table, (session) => ({ scan: scan(session) })) });
    await replicator.start();
    await replicator.idle();
    expect(sink.rows()).toEqual(table.rows());
  });

  it('waits until the source shows what it has already logged', async () => {
    const table = memorySource();
    table.put({ id: 1, state: 'old' });
    let hidden = null;
    const source = meddled(table, (session) => ({
      head: async () => (hidden && hidden.looks-- > 0 ? '1' : session.head()),
      fetch: async (ids) => (hidden?.looks > 0 ? hidden.rows : session.fetch(ids)),
    }));
    const { replicator, sink } = setUp({ source, heartbeatMs: 5000 });
    await replicator.start();
    await replicator.idle();
    hidden = { looks: 10, rows: [{ op: 'upsert', id: '1', row: { id: 1, state: 'old' } }] };
    table.put({ id: 1, state: 'new' });
    await replicator.retry({ ids: ['1'] });
    expect(sink.rows().get('1').state).toBe('new');
  });

  it('goes on from its cursor after a restart', async () => {
    const table = memorySource();
    fill(table, 3000);
    const cursors = [];
    const scan = (session) => async (cursor) => {
      cursors.push(cursor);
      if (cursors.length === 1) await new Promise((resolve) => setTimeout(resolve, 1100));
      if (cursors.length === 2) throw new Error('the connection broke');
      return session.scan(cursor);
    };
    const { replicator, sink } = setUp({ source: meddled(table, (session) => ({ scan: scan(session) })) });
    await replicator.start();
    await replicator.idle();
    expect(cursors).toEqual([undefined, '1000', '1000', '2000']);
    expect(sink.rows().size).toBe(3000);
  });
});

describe('the position', () => {
  it('stays behind a batch that is open, and the buffer behind it is bounded', async () => {
    const table = memorySource();
    let read = 0;
    async function* counted(batches) {
      for await (const batch of batches) {
        read += batch.changes.length;
        yield batch;
      }
    }
    const source = meddled(table, (session) => ({ follow: (...given) => counted(session.follow(...given)) }));
    const { replicator, sink } = setUp({ source });
    await replicator.start();
    await replicator.idle();
    const [held, write] = [gate(), sink.write.bind(sink)];
    vi.spyOn(sink, 'write').mockImplementationOnce((writes) => held.opened.then(() => write(writes)));
    fill(table, 30_000);
    await soon(() => expect(sink.rows().size).toBeGreaterThan(0));
    await new Promise((resolve) => setTimeout(resolve, 100));
    expect(await replicator.status()).toMatchObject([{ position: '0' }]);
    expect(read).toBeLessThan(10_000);
    held.open();
    await replicator.idle();
    expect(sink.rows().size).toBe(30_000);
  });

  it('may be replayed or rewound with no old or deleted row showing', async () => {
    const { source, sink, tasks, replicator } = setUp();
    await replicator.start();
    await replicator.idle();
    const key = 'replicator:orders:default:checkpoint';
    const early = await tasks.state.get(key);
    fill(source, 5000, { state: 'old' });
    fill(source, 5000, { state: 'new' });
    source.delete(0);
    await replicator.idle();
    await replicator.stop();
    await tasks.state.set(key, { ...(await tasks.state.get(key)), position: early.position, exact: false });
    const seen = watch(sink);
    await replicator.start();
    await replicator.idle();
    await replicator.rewind({ position: '0' });
    await replicator.idle();
    expect(seen.length).toBeGreaterThanOrEqual(10_000);
    expect(seen.filter(({ id, state }) => state === 'old' || id === 0)).toEqual([]);
  });

  it('is not needed to write over what an earlier replicator left', async () => {
    const first = setUp();
    fill(first.source, 3, { state: 'old' });
    await first.replicator.start();
    await first.replicator.idle();
    await first.replicator.stop();
    await new Promise((resolve) => setTimeout(resolve, 2));
    const { source, replicator } = setUp({ sink: first.sink });
    fill(source, 2, { state: 'new' });
    await replicator.start();
    await replicator.idle();
    expect(first.sink.rows()).toEqual(source.rows());
  });
});

describe('operation', () => {
  it('has one active process, and a standby that takes over and shares the pause', async () => {
    const first = setUp({ ttlMs: 2000 });
    const second = setUp({ tasks: first.tasks, source: first.source, sink: first.sink, ttlMs: 2000 });
    const active = vi.fn();
    second.replicator.on('active', active);
    await first.replicator.start();
    await first.replicator.idle();
    await second.replicator.start();
    await second.replicator.pause();
    first.source.put({ id: 1 });
    expect(active).not.toHaveBeenCalled();
    await first.replicator.stop();
    await soon(() => expect(active).toHaveBeenCalled());
    await expect(second.replicator.idle({ timeoutMs: 100 })).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    expect(first.sink.rows().size).toBe(0);
    await first.replicator.resume();
    await second.replicator.idle();
    expect(first.sink.rows().size).toBe(1);
  });

  it('raises no alert for an idle source, and one for a queue that is down', async () => {
    const queue = memoryQueue();
    const faults = lossy(queue);
    const { replicator, alerts } = setUp({ queue, lagAlertMs: 1500 });
    await replicator.start();
    const startedAt = Date.now();
    await soon(async () => expect((await replicator.status())[0].freshAt).toBeGreaterThan(startedAt + 1700));
    expect(alerts).toEqual([]);
    faults.down = true;
    await soon(() => expect(alerts).toMatchObject([{ kind: 'lag', message: expect.stringMatching(/queue is down/) }]));
  });

  it.each(['changes', 'a copy'])('notices that the queue lost %s, and sends it again', async (what) => {
    const queue = memoryQueue({ partitions: 2 });
    const faults = lossy(queue);
    const table = memorySource();
    const scan = vi.fn((session, cursor) => session.scan(cursor));
    const source = meddled(table, (session) => ({ scan: (cursor) => scan(session, cursor) }));
    const { sink, replicator, kinds } = setUp({ queue, source });
    fill(table, 20);
    if (what === 'a copy') {
      scan.mockImplementationOnce((session) => {
        faults.losing = true;
        return session.scan();
      });
    }
    await replicator.start();
    if (what === 'changes') await replicator.idle();
    await soon(async () =>
      expect([scan.mock.calls.length, (await replicator.status())[0].position]).toEqual([1, '20']),
    );
    if (what === 'changes') {
      const [{ freshAt = Date.now() }] = await replicator.status();
      await soon(async () => expect((await replicator.status())[0].freshAt).toBeGreaterThan(freshAt + 50));
    }
    faults.losing = true;
    table.put({ id: 1, state: 'paid' });
    table.delete(2);
    await soon(async () => expect((await replicator.status())[0].position).toBe('22'));
    faults.losing = false;
    await replicator.idle();
    expect(kinds()).toContain('lost');
    expect(sink.rows()).toEqual(table.rows());
    expect(scan.mock.calls.length > 1).toBe(what === 'a copy');
  });

  it('rewinds to a time, and copies afresh for one before its first mark', async () => {
    const { source, sink, replicator } = setUp();
    source.put({ id: 'before' });
    await replicator.start();
    await replicator.idle();
    source.put({ id: 'after' });
    await replicator.idle();
    const seen = watch(sink);
    await replicator.rewind({ time: new Date(Date.now() + 1) });
    await replicator.idle();
    expect(seen).toEqual([{ id: 'after' }]);
    await replicator.rewind({ time: 0 });
    await replicator.idle();
    expect(seen).toContainEqual({ id: 'before' });
  });

  it('does not repeat a rebuild that is published, when a write fails at that moment', async () => {
    const { source, sink, replicator } = setUp();
    const make = sink.draft.bind(sink);
    const draft = vi.spyOn(sink, 'draft').mockImplementationOnce(async () => {
      const made = await make();
      const publish = async () => {
        const failed = gate();
        vi.spyOn(sink, 'write').mockImplementationOnce(() => {
          setImmediate(failed.open);
          return Promise.reject(new Error('no such index'));
        });
        source.put({ id: 1 });
        await failed.opened;
        await made.publish();
      };
      return { ...made, publish };
    });
    await replicator.start();
    await replicator.idle();
    await replicator.rebuild();
    await replicator.idle();
    expect([sink.rows(), draft.mock.calls.length]).toEqual([source.rows(), 1]);
  });

  it('begins a second rebuild only once the first, which may be replacing the index, has ended', async () => {
    const { sink, replicator } = setUp();
    const [held, steps] = [gate(), []];
    const make = sink.draft.bind(sink);
    sink.draft = async () => {
      steps.push('draft');
      const made = await make();
      return { ...made, publish: () => held.opened.then(() => steps.push('published')).then(made.publish) };
    };
    await replicator.start();
    await replicator.rebuild();
    await soon(() => expect(steps).toEqual(['draft']));
    await replicator.rebuild();
    await replicator.retry({ ids: ['1'] });
    held.open();
    await replicator.idle();
    expect(steps).toEqual(['draft', 'published', 'draft', 'published']);
  });

  it('is not held up by a row that is too large for the queue', async () => {
    const { source, sink, replicator } = setUp({ queue: memoryQueue({ pollMs: 2 }) });
    source.put({ id: 1 });
    const row = { id: 2, scan: 'x'.repeat(17 * 2 ** 20) };
    const scan = async (session) => ({ rows: [...(await session.scan()).rows, { op: 'upsert', id: '2', row }] });
    const connect = source.connect.bind(source);
    source.connect = meddled({ connect }, (session) => ({ scan: () => scan(session) })).connect;
    await replicator.start();
    await replicator.idle({ timeoutMs: 5000 });
    expect([...sink.rows().keys()].sort()).toEqual(['1', '2']);
  });

  it.each([
    ['no queue', undefined],
    ['fewer partitions', memoryQueue({ partitions: 1, pollMs: 2 })],
  ])('sends what was left in the queue when it starts again with %s', async (_, queue) => {
    const unread = Object.assign(memoryQueue({ partitions: 2 }), { consume: async () => {} });
    const { source, sink, tasks, replicator } = setUp();
    await replicator.start();
    await replicator.idle();
    await replicator.stop();
    source.put({ id: [...Array(100).keys()].find((id) => partitionOf(String(id), 2) === 1) });
    const queued = setUp({ source, sink, tasks, queue: unread, heartbeatMs: 60_000 }).replicator;
    await queued.start();
    await soon(async () => expect((await queued.status())[0].position).toBe('1'));
    await queued.stop();
    const next = setUp({ source, sink, tasks, queue });
    await next.replicator.start();
    await next.replicator.idle();
    expect([sink.rows(), next.kinds()]).toEqual([source.rows(), expect.arrayContaining(['copy'])]);
  });

  it('starts and stops although a sink never answers', async () => {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const sink = memorySink();
    const prepare = vi.spyOn(sink, 'prepare').mockReturnValueOnce(gate().opened);
    const write = vi.spyOn(sink, 'write').mockReturnValue(gate().opened);
    const { source, replicator } = setUp({ sink, queue: memoryQueue({ pollMs: 2 }) });
    const endsInTime = async (call) => {
      const ended = vi.fn();
      call.then(ended);
      await vi.advanceTimersByTimeAsync(10_000);
      await vi.waitFor(() => expect(ended).toHaveBeenCalled(), { timeout: 5000 });
    };
    source.put({ id: 1 });
    const starting = replicator.start();
    await soon(() => expect(prepare).toHaveBeenCalled());
    await endsInTime(starting);
    await soon(() => expect(write).toHaveBeenCalled());
    await endsInTime(replicator.stop());
  });

  it('partitions by the key that it is given', async () => {
    const queue = memoryQueue({ partitions: 8 });
    const published = vi.spyOn(queue, 'publish');
    const { source, replicator } = setUp({ queue, partitionBy: (row) => row.order });
    fill(source, 50, { order: 'the-order' });
    await replicator.start();
    await replicator.idle();
    const messages = published.mock.calls
      .flatMap(([, some]) => some)
      .filter(({ value }) => value.includes('the-order'));
    expect(new Set(messages.map(({ partition }) => partition)).size).toBe(1);
  });

  it('writes the small batches of several partitions together, and acknowledges none of them before that', async () => {
    const queue = memoryQueue({ partitions: 8, pollMs: 1 });
    const consume = queue.consume.bind(queue);
    const holding = new Set();
    queue.consume = (options) =>
      consume({
        ...options,
        async handle(batch) {
          holding.add(batch.partition);
          await options.handle(batch).finally(() => holding.delete(batch.partition));
        },
      });
    const { source, sink, replicator, alerts } = setUp({ queue, heartbeatMs: 60_000 });
    await replicator.start();
    await replicator.idle();
    const [slow, write] = [gate(), sink.write.bind(sink)];
    onTestFinished(slow.open);
    const writes = vi
      .spyOn(sink, 'write')
      .mockImplementationOnce((rows) => slow.opened.then(() => write(rows)))
      .mockRejectedValueOnce(new Error('the index is down'));
    source.put({ id: 'first' });
    await soon(() => expect(writes).toHaveBeenCalledOnce());
    fill(source, 1000);
    await soon(() => expect(holding.size).toBe(8));
    slow.open();
    await replicator.idle();
    expect(new Set(writes.mock.calls[1][0].map(({ id }) => partitionOf(id, 8))).size).toBeGreaterThanOrEqual(7);
    expect([sink.rows(), alerts]).toEqual([source.rows(), []]);
  });

  it('counts the rejections that its list has no room for, and retries them by a copy', async () => {
    let strict = true;
    const { source, sink, replicator } = setUp({ sink: memorySink({ reject: () => (strict ? 'no' : undefined) }) });
    fill(source, 1500);
    await replicator.start();
    await replicator.idle();
    expect([(await replicator.parked()).length, (await replicator.status())[0].parked]).toEqual([1000, 1500]);
    strict = false;
    await replicator.retry();
    await replicator.idle();
    expect([sink.rows().size, (await replicator.status())[0].parked]).toEqual([1500, 0]);
  });

  it('has no parked rows after a rebuild that takes them all, even one rejected meanwhile', async () => {
    let strict = true;
    const { source, sink, replicator } = setUp({ sink: memorySink({ reject: () => (strict ? 'no' : undefined) }) });
    fill(source, 1100);
    await replicator.start();
    await replicator.idle();
    const makeDraft = sink.draft.bind(sink);
    sink.draft = async () => {
      source.put({ id: 1, late: true });
      await replicator.retry({ ids: ['1'] });
      strict = false;
      return makeDraft();
    };
    await replicator.rebuild();
    await replicator.idle();
    expect([sink.rows().size, (await replicator.status())[0].parked]).toEqual([1100, 0]);
  });

  it('keeps answering steady reads while tasks is silent', async () => {
    const { tasks, replicator } = setUp();
    const reader = replicator.reader({ replica: () => 1, fallback: () => 2 }).on('error', () => {});
    let now = performance.now();
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
    const silence = gate();
    onTestFinished(() => {
      clock.mockRestore();
      silence.open();
    });
    await reader.read();
    vi.spyOn(tasks.state, 'get').mockReturnValue(silence.opened);
    for (let reads = 0; reads < 10; reads++) {
      now += 6;
      expect(await Promise.race([reader.read(), new Promise(setImmediate)])).toEqual({ value: 2, from: 'fallback' });
    }
  });

  it.each([
    [{ name: 'a b' }, /name must be/],
    [{ tasks: {} }, /tasks must be/],
    [{ sink: undefined }, /either sink or sinks/],
    [{ sink: { sink: {} } }, /sink must be/],
    [{ source: memorySource({ filter: 'paid' }) }, /filter must be a function/],
    [{ lagAlertMs: 10 }, /lagAlertMs must be/],
  ])('refuses bad options (%#)', (options, message) => {
    const good = { name: 'orders', tasks: memoryTasks(), source: memorySource(), sink: memorySink() };
    expect(() => createReplicator({ ...good, ...options })).toThrow(message);
  });

  it('refuses a rewind or a sink that it does not know', async () => {
    const { replicator } = setUp();
    await expect(replicator.rewind({})).rejects.toThrow(/either position or time/);
    await expect(replicator.rewind({ position: '5' })).rejects.toThrow(/ahead of it/);
    await expect(replicator.pause({ sink: 'full' })).rejects.toThrow(/one of default/);
  });
});

describe('a reader', () => {
  const fromOf = async (reader) => (await reader.read()).from;

  it('uses the replica only while it is complete and fresh, unless it is switched', async () => {
    const { replicator } = setUp();
    const places = { replica: () => 'a', fallback: () => 'b', lagMsMax: 400 };
    const [reader, other] = [replicator.reader(places), replicator.reader(places)];
    expect(await reader.read()).toEqual({ value: 'b', from: 'fallback' });
    await replicator.start();
    await soon(async () => expect(await reader.read()).toEqual({ value: 'a', from: 'replica' }));
    await other.use('fallback');
    await soon(async () => expect(await fromOf(reader)).toBe('fallback'));
    await other.use('auto');
    await soon(async () => expect(await fromOf(reader)).toBe('replica'));
    await replicator.pause();
    await soon(async () => expect(await fromOf(reader)).toBe('fallback'));
    await reader.use('replica');
    expect(await fromOf(reader)).toBe('replica');
  });

  it('does not use a replica whose first copy is under way', async () => {
    const held = gate();
    const source = meddled(memorySource(), (session) => ({ scan: () => held.opened.then(() => session.scan()) }));
    const { replicator } = setUp({ source });
    await replicator.start();
    await soon(async () => expect((await replicator.status())[0].freshAt).toBeDefined());
    expect(await fromOf(replicator.reader({ replica() {}, fallback() {}, lagMsMax: 60_000 }))).toBe('fallback');
    held.open();
  });

  it('leaves a replica that hangs alone for a while, but not because of a bad query', async () => {
    const { replicator } = setUp();
    await replicator.start();
    await replicator.idle();
    const answer = (query) => (query === 'bad' ? Promise.reject(new Error('bad query')) : query);
    const replica = vi.fn((query) => (query === 'hang' ? new Promise(() => {}) : answer(query)));
    const reader = replicator.reader({ replica, fallback: answer, timeoutMs: 200, lagMsMax: 60_000 });
    await soon(async () => expect(await fromOf(reader)).toBe('replica'));
    await expect(reader.read('bad')).rejects.toThrow('bad query');
    expect(await fromOf(reader)).toBe('replica');
    expect(await reader.read('hang')).toEqual({ value: 'hang', from: 'fallback' });
    replica.mockClear();
    expect(await fromOf(reader)).toBe('fallback');
    expect(replica).not.toHaveBeenCalled();
  });
});
