import assert from 'node:assert/strict';
import { mysqlStore, mysqlTableArchive } from '@kucun/adapter-mysql';
import { redisStore } from '@kucun/adapter-redis';
import { createConsole } from '@kucun/console';
import { createLedger, createSnapshotJob, memoryQueue, memorySnapshots, memoryStore, memoryTasks } from '@kucun/core';
import { Redis } from 'ioredis';
import { nested } from '../bad-input/nested.ts';
import { limit, repeated, times } from './limit.ts';

const MIB = 2 ** 20;
const date = '2027-01-02';
/** For options that are checked before any server is asked. */
const pool = { getConnection: () => new Promise(() => {}) };

function ofState(at, refusal, entryOf) {
  return limit(at, refusal, (size) => async () => {
    const [{ state }, [key, value]] = [memoryTasks(), entryOf(size)];
    await state.set(key, value);
    assert.deepEqual(await state.get(key), value);
  });
}

let snapshotJob: Promise<unknown>;

function ofSnapshot(at, refusal, queryOf) {
  const run = async () => {
    const ledger = createLedger({ store: memoryStore() });
    await ledger.receive({ id: 'po', location: 'l', lines: times(5001, (n) => ({ sku: `S${n}`, quantity: 1 })) });
    const job = createSnapshotJob({ ledger, snapshots: memorySnapshots() });
    return job.run({ date }).then(() => job);
  };
  return limit(at, refusal, async (size) => {
    snapshotJob ??= run();
    const job = await snapshotJob;
    return async () => assert.equal((await job.page({ date, limit: 5000, ...queryOf(size) })).rows.length, 5000);
  });
}

export const PART_LIMITS = {
  "a task's key": ofState(500, /^INVALID_INPUT: key/, (size) => [repeated(size), 1]),
  "a task's value": ofState(MIB, /^INVALID_INPUT: .*1 MiB/, (size) => ['k', 'x'.repeat(size - 2)]),
  "a task's value, in depth": ofState(64, /^INVALID_INPUT: .*64 levels/, (size) => ['k', nested(size)]),
  "a job queue's name": limit(
    64,
    /^INVALID_INPUT: queue/,
    (size) => () => memoryTasks().jobs.add({ queue: repeated(size), id: 'j', payload: 1 }),
  ),
  'a full topic, in MiB': limit(
    63,
    /^OVERLOADED/,
    (size) => async () => {
      const queue = memoryQueue();
      await queue.addGroup({ topic: 't', group: 'g' });
      const value = 'x'.repeat(MIB / 4);
      for (let n = 0; n < 4 * size; n++) await queue.publish('t', [{ key: `${n}`, value }], { waitMs: 1 });
    },
    { past: 65 },
  ),
  "a snapshot's page": ofSnapshot(5000, /^INVALID_INPUT: limit/, (size) => ({ limit: size })),
  "a snapshot's filter": ofSnapshot(10_000, /^INVALID_INPUT: sku/, (size) => ({ sku: times(size, (n) => `S${n}`) })),
  "an archive's batch": limit(
    2000,
    /^INVALID_INPUT: batchSize/,
    (batchSize) => () =>
      mysqlTableArchive({ pool, table: 't', finished: {}, timeColumn: 'at', olderThanMs: 1000, batchSize }),
  ),
  replayWindowMs: limit(7 * 86_400_000, /^INVALID_INPUT: replayWindowMs/, (replayWindowMs) => () => {
    const client = new Redis({ host: '127.0.0.1', lazyConnect: true });
    redisStore({ client, record: mysqlStore({ pool }), acknowledge: 'redis', replayWindowMs });
  }),
  "the console's form": limit(
    1e6,
    /status 413/,
    (size) => async () => {
      const handler = createConsole({ ledger: createLedger({ store: memoryStore() }), token: 't'.repeat(16) });
      const { status } = await handler(new Request('http://127.0.0.1/', { method: 'POST', body: 'a'.repeat(size) }));
      assert(status !== 413 && status < 500, `status ${status}`);
    },
    { past: MIB + 1 },
  ),
};
