import assert from 'node:assert/strict';
import type { Job, Lease } from '@kucun/core';
import { collect, eventually } from '../waiting.ts';
import { BRISK, type Cases } from './crew.ts';

export const jobCases: Cases = {
  async 'each runs once, however many add it and work its queue'(crew) {
    const { a, b, name: queue } = crew;
    const ids = Array.from({ length: 30 }, (_, index) => `job-${10 + index}`);
    const added = await Promise.all(
      ids.flatMap((id) => [a, b].map(({ jobs }) => jobs.add({ queue, id, payload: id }))),
    );
    assert.equal(added.filter(Boolean).length, ids.length);
    await a.jobs.add({ queue: `${queue}2`, id: 'other', payload: 'other' });
    const ran: unknown[] = [];
    const options = { queue, concurrency: 4, run: ({ payload }: Job) => ran.push(payload), ...BRISK };
    await Promise.all([a, b].map((tasks) => crew.start(tasks.worker(options))));
    await eventually(async () => assert.deepEqual(await collect(a.jobs.list({ queue, state: 'pending' })), []));
    assert.deepEqual(ran.sort(), ids);
    assert.equal(await b.jobs.add({ queue, id: 'job-10' }), false);
    assert.equal((await b.jobs.get({ queue, id: 'job-10' }))?.state, 'done');
  },

  async 'they run in the order they come due, and never early'(crew) {
    const { a, b, name: queue } = crew;
    const now = await a.now();
    await a.jobs.add({ queue, id: 'next year', delayMs: 365 * 86_400_000 });
    await a.jobs.add({ queue, id: 'soon', at: now + 150 });
    await a.jobs.add({ queue, id: 'overdue', at: new Date(now - 1000) });
    const ran: [string, boolean][] = [];
    const run = async ({ id, dueAt }: Job): Promise<unknown> => ran.push([id, (await b.now()) >= dueAt]);
    await crew.start(b.worker({ queue, run, ...BRISK }));
    await crew.inTime(() => assert.deepEqual(ran.flat(), ['overdue', true, 'soon', true]));
  },

  async 'a failing job is tried again, then listed, and can be retried or removed'(crew) {
    const { a, b, name: queue } = crew;
    const job = { queue, id: 'mail' };
    const tries: Job[] = [];
    const run = (job: Job): unknown => tries.push(job) <= 3 && Promise.reject(new Error(`broken ${job.tried}`));
    const failed = async (): Promise<unknown[]> =>
      (await collect(a.jobs.list({ queue, state: 'failed' }))).flatMap(({ id, tried, error }) => [id, tried, error]);
    await a.jobs.add({ ...job, tries: 3, backoffMs: 20 });
    await crew.start(b.worker({ queue, run, ...BRISK }));
    await crew.inTime(async () => assert.deepEqual(await failed(), ['mail', 3, 'broken 3']));
    const [first, second, third] = tries.map(({ dueAt }) => dueAt) as [number, number, number];
    assert.ok(second - first >= 20 && third - second >= 40);
    assert.deepEqual([await a.jobs.add(job), await a.jobs.retry(job)], [false, true]);
    await eventually(async () => assert.equal((await a.jobs.get(job))?.state, 'done'));
    assert.deepEqual(await failed(), []);
    assert.deepEqual(
      [await a.jobs.retry(job), await a.jobs.remove(job), await a.jobs.remove(job)],
      [false, true, false],
    );
  },

  async "a frozen worker's job is taken over, and its late result ignored"(crew) {
    const { a, b, name: queue } = crew;
    const job = { queue, id: 'report' };
    const tokens: number[] = [];
    let wake: (() => void) | undefined;
    const frozen = async (_: Job, lease: Lease): Promise<void> => {
      tokens.push(lease.token);
      crew.freeze(320);
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
      throw new Error('late');
    };
    await a.jobs.add({ ...job, tries: 1000 });
    const first = await crew.start(a.worker({ queue, run: frozen, pollMs: 10, ttlMs: 300 }));
    await eventually(() => assert.ok(wake));
    await crew.start(b.worker({ queue, run: (_, lease) => tokens.push(lease.token), ...BRISK }));
    await eventually(async () => assert.equal((await a.jobs.get(job))?.state, 'done'));
    wake?.();
    await first.stop();
    assert.equal((await a.jobs.get(job))?.state, 'done');
    assert.ok(tokens.length === 2 && Number(tokens[1]) > Number(tokens[0]));
  },

  async 'an id is free again once its job has been kept long enough, and its row goes'(crew) {
    const { a, name: queue } = crew;
    const worker = await crew.start(a.worker({ queue, run: () => {}, ...BRISK }));
    for (const id of ['again', 'gone']) await a.jobs.add({ queue, id, keepMs: 10 });
    await eventually(async () => assert.deepEqual(await collect(a.jobs.list({ queue, state: 'pending' })), []));
    await worker.stop();
    await crew.pass(20);
    assert.equal(await a.jobs.add({ queue, id: 'again', delayMs: 60_000 }), true);
    await worker.start();
    await eventually(async () => assert.equal(await a.jobs.get({ queue, id: 'gone' }), undefined));
    assert.equal((await a.jobs.get({ queue, id: 'again' }))?.state, 'waiting');
  },
};
