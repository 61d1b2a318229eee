import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { memoryTasks } from '@kucun/core';
import { fakeClock, tasksConformance } from '@kucun/testing';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Calendar } from '../src/tasks/calendar.ts';

const HOUR = 3_600_000;
const soon = (check) => vi.waitFor(check, { timeout: 10_000, interval: 5 });
const aborted = (signal) => new Promise((resolve) => signal.addEventListener('abort', resolve));

async function started(worker) {
  onTestFinished(() => worker.stop());
  await worker.start();
  return worker;
}

function heard(worker, ...names) {
  const events = [];
  for (const name of names) worker.on(name, (payload) => events.push({ name, ...payload }));
  return events;
}

describe('memoryTasks', () => {
  const clock = fakeClock();
  const tasks = memoryTasks({ clock });
  for (const { name, run } of tasksConformance({ tasks: () => tasks, clock })) test(name, run);
});

test('bad input is refused', async () => {
  const tasks = memoryTasks();
  const run = () => {};
  const job = { queue: 'q', id: '1' };
  const calls = [
    ...['', 'k'.repeat(501), '\ud800', 7].map((key) => () => tasks.state.set(key, 1)),
    ...[undefined, 1n, [Number.NaN], new Map(), 'v'.repeat(2 ** 20)].map((value) => () => tasks.state.set('k', value)),
    () => tasks.state.update('k', async () => 1),
    () => tasks.state.set('k', 1, { lease: 'name' }),
    () => tasks.acquire('l', { ttlMs: 5 }),
    ...[{ at: new Date('no') }, { at: 1, delayMs: 1 }, { delayMs: -1 }, { tries: 0 }, { id: 1 }].map(
      (more) => () => tasks.jobs.add({ ...job, ...more }),
    ),
    ...['hourly', '61 * * * *', '0 0 30 2 *', '2031-01-01T00:00:00'].map(
      (cron) => () => tasks.schedule({ name: 's', cron, run }),
    ),
    () => tasks.schedule({ name: 's', cron: '0 * * * *', timeZone: 'Asia/Beijing', run }),
    () => tasks.worker({ queue: 'q' }),
    () => tasks.leader(),
  ];
  for (const call of calls)
    await expect(async () => call(), String(call)).rejects.toMatchObject({ code: 'INVALID_INPUT' });
  expect([await tasks.state.get('k'), await tasks.jobs.get(job)]).toEqual([undefined, undefined]);
});

describe('workers', () => {
  test('start and stop can be repeated, and a stop during start takes no work', async () => {
    const tasks = memoryTasks();
    const run = vi.fn();
    const worker = tasks.worker({ queue: 'q', run });
    await tasks.jobs.add({ queue: 'q', id: '1' });
    await Promise.all([worker.stop(), worker.start(), worker.start(), worker.stop(), worker.stop()]);
    expect(run).not.toHaveBeenCalled();
    await Promise.all([worker.start(), worker.stop(), started(worker)]);
    await soon(() => expect(run).toHaveBeenCalledOnce());
  });

  test('stop lets a job end within the grace, and hands back one that does not', async () => {
    const tasks = memoryTasks();
    const signals = new Map();
    const run = ({ id }, { signal }) => signals.set(id, signal) && (id === 'quick' ? sleep(20) : new Promise(() => {}));
    const worker = await started(tasks.worker({ queue: 'q', run, concurrency: 2, graceMs: 200, pollMs: 60_000 }));
    for (const id of ['stuck', 'quick']) await tasks.jobs.add({ queue: 'q', id });
    await soon(() => expect(signals.size).toBe(2));
    await worker.stop();
    expect(signals.get('stuck').reason.code).toBe('CLOSED');
    expect(await tasks.jobs.get({ queue: 'q', id: 'quick' })).toMatchObject({ state: 'done' });
    expect(await tasks.jobs.get({ queue: 'q', id: 'stuck' })).toMatchObject({ state: 'waiting', tried: 0 });
  });

  test('a job that keeps outliving its workers fails, and the logger is told', async () => {
    const clock = fakeClock();
    const tasks = memoryTasks({ clock });
    const logger = { error: vi.fn() };
    const worker = tasks.worker({ queue: 'q', run: () => clock.advance(60_000), logger });
    const events = heard(worker, 'done', 'failed');
    await tasks.jobs.add({ queue: 'q', id: '1', tries: 2 });
    await started(worker);
    await soon(() =>
      expect(events).toMatchObject([{ name: 'failed', tried: 2, error: 'Its worker stopped answering.' }]),
    );
    expect(logger.error.mock.lastCall[0]).toMatch(/job "1" of the queue "q" failed: Its worker stopped/);
  });

  test('a leader says why it stands by, and stands again', async () => {
    const clock = fakeClock();
    const runs = [
      () => Promise.reject(new Error('broken')),
      ({ signal }) => clock.advance(HOUR) ?? aborted(signal),
      ({ signal }) => sleep(HOUR, null, { signal }),
    ];
    const leader = memoryTasks({ clock }).leader({
      name: 'l',
      run: (lease) => runs.shift()(lease),
      ttlMs: 1500,
      pollMs: 5,
    });
    const [events, errors] = [heard(leader, 'active', 'standby'), heard(leader, 'error')];
    await started(leader);
    await soon(() => expect(runs).toEqual([]));
    await leader.stop();
    expect(events.map(({ name, reason }) => reason ?? name).join()).toBe('active,failed,active,lost,active,stopped');
    expect(errors.map(({ error }) => error.code ?? error.message)).toEqual(['broken', 'LEASE_LOST']);
  });

  test('a started worker keeps the process alive, and nothing else does', async () => {
    const program = `
      const { memoryTasks } = await import('./packages/core/src/tasks/memory-tasks.ts');
      const tasks = memoryTasks();
      await tasks.acquire('never released');
      const leader = tasks.leader({ name: 'l', run() {} });
      await leader.start();
      setTimeout(() => leader.stop().then(() => console.log('stopped')), 200).unref();`;
    const args = ['--import', './scripts/source.mjs', '--input-type=module', '--eval', program];
    const cwd = new URL('../../..', import.meta.url);
    expect((await promisify(execFile)(process.execPath, args, { cwd, timeout: 25_000 })).stdout).toBe('stopped\n');
  });
});

describe('schedules', () => {
  const hourly = { name: 's', cron: '0 * * * *', pollMs: 2, ttlMs: 24 * HOUR };

  test.each([
    ['all', [1, 2, 3, 4]],
    ['latest', [3, 4]],
    ['none', [4]],
  ])('after a time with no process, catchUp %s runs %j', async (catchUp, hours) => {
    const clock = fakeClock(0);
    const tasks = memoryTasks({ clock });
    const ran = [];
    const options = { ...hourly, catchUp, run: ({ at }) => ran.push(at / HOUR) };
    await (await started(tasks.schedule(options))).stop();
    clock.advance(3.5 * HOUR);
    await started(tasks.schedule(options));
    await soon(() => expect(ran).toEqual(hours.slice(0, -1)));
    await sleep(20);
    clock.advance(HOUR / 2);
    await soon(() => expect(ran).toEqual(hours));
  });

  test('a failing occurrence is tried again, reported, and holds up no later one', async () => {
    const error = new TypeError('broken');
    const run = vi.fn(({ at }) => (at === HOUR ? Promise.reject(error) : null));
    const tasks = memoryTasks({ clock: fakeClock(2 * HOUR) });
    const schedule = tasks.schedule({ ...hourly, since: 0, catchUp: 'all', backoffMs: 1, run });
    const events = heard(schedule, 'done', 'failed');
    await started(schedule);
    await soon(() =>
      expect(events).toEqual([
        { name: 'failed', at: HOUR, error },
        { name: 'done', at: 2 * HOUR },
      ]),
    );
    expect(run).toHaveBeenCalledTimes(4);
  });

  test('an occurrence that ends during stop counts, and one waiting for its next try does not', async () => {
    const tasks = memoryTasks({ clock: fakeClock(HOUR) });
    for (const [work, done] of [
      [() => Promise.reject(new Error('broken')), 0],
      [() => sleep(50), 1],
    ]) {
      const run = vi.fn(work);
      const schedule = tasks.schedule({ ...hourly, since: 0, backoffMs: HOUR, graceMs: HOUR, run });
      const events = heard(schedule, 'done', 'failed');
      await started(schedule);
      await soon(() => expect(run).toHaveBeenCalled());
      await schedule.stop();
      expect(events).toHaveLength(done);
    }
  });

  test('a daily time runs once on the days the clocks change', () => {
    const days = (cron, from) => {
      const calendar = new Calendar(cron, 'America/New_York');
      let at = Date.parse(from);
      return [1, 2, 3].map(() => {
        at = calendar.next(at);
        return new Date(at).toISOString().slice(5, 16);
      });
    };
    expect(days('30 2 * * *', '2030-03-09')).toEqual(['03-09T07:30', '03-10T07:00', '03-11T06:30']);
    expect(days('30 1 * * *', '2030-11-02')).toEqual(['11-02T05:30', '11-03T05:30', '11-04T06:30']);
  });

  test('around a change of the clocks, time only goes forward and the latest is the last of a walk', () => {
    const changes = fc.constantFrom(
      ['America/New_York', '2030-03-10T07:00Z'],
      ['America/New_York', '2030-11-03T06:00Z'],
      ['Europe/Berlin', '2030-03-31T01:00Z'],
      ['Europe/Berlin', '2030-10-27T01:00Z'],
      ['Australia/Lord_Howe', '2030-04-06T15:00Z'],
    );
    const crons = fc.constantFrom('*/20 * * * *', '0 * * * *', '30 1 * * *', '30 2 * * *', '45 1,2 * * *');
    const minutes = fc.integer({ min: -120, max: 120 });
    const property = fc.property(changes, crons, minutes, minutes, ([zone, change], cron, from, span) => {
      const calendar = new Calendar(cron, zone);
      const start = Date.parse(change) + from * 60_000;
      const first = calendar.next(start);
      expect(first).toBeGreaterThan(start);
      const now = first + Math.abs(span) * 60_000;
      let last = first;
      for (let at = calendar.next(last); at <= now; at = calendar.next(last)) {
        expect(at).toBeGreaterThan(last);
        last = at;
      }
      expect(calendar.latest(first, now)).toBe(last);
    });
    fc.assert(property, { seed: 3, numRuns: 300 });
  });
});
