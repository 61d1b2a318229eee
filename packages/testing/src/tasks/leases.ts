import assert from 'node:assert/strict';
import type { Lease } from '@kucun/core';
import { eventually } from '../waiting.ts';
import { BRISK, type Cases } from './crew.ts';

const LOST = { code: 'LEASE_LOST' };

export const leaseCases: Cases = {
  async 'one of many rivals gets it, and each holder has a higher token'({ a, b, name }) {
    for (let round = 0, last = 0; round < 5; round++) {
      const leases = await Promise.all([a, b, a, b].map((tasks) => tasks.acquire(name, BRISK)));
      const [lease, ...others] = leases.filter((lease) => lease !== undefined);
      assert.ok(lease && others.length === 0);
      assert.ok(Number.isSafeInteger(lease.token) && lease.token > last);
      assert.equal((await b.holder(name))?.token, lease.token);
      last = lease.token;
      await lease.release();
      assert.equal(await b.holder(name), undefined);
    }
  },

  async 'heartbeats move its end on'(crew) {
    const lease = await crew.acquire(crew.a, 3000);
    const first = await crew.b.holder(crew.name);
    await crew.pass(10);
    await eventually(async () =>
      assert.ok(Number((await crew.b.holder(crew.name))?.expiresAt) > Number(first?.expiresAt)),
    );
    assert.equal(lease.signal.aborted, false);
  },

  async 'a holder that froze is replaced, is told, and can write nothing'(crew) {
    const { a, b, name } = crew;
    await a.state.set(name, 'before');
    const lease = await crew.acquire(a, 100);
    crew.freeze(120);
    await assert.rejects(a.state.set(name, 'late', { lease }), LOST);
    const successor = await eventually(() => crew.acquire(b));
    await b.state.set(name, 'successor', { lease: successor });
    await assert.rejects(a.state.set(`${name}/new`, 'late', { lease }), LOST);
    await assert.rejects(a.state.delete(name, { lease }), LOST);
    await assert.rejects(a.jobs.add({ queue: name, id: 'late' }, { lease }), LOST);
    await eventually(() => assert.equal(lease.signal.reason?.code, 'LEASE_LOST'));
    await lease.release();
    assert.ok(successor.token > lease.token);
    assert.equal((await a.holder(name))?.token, successor.token);
    assert.equal(await a.state.get(name), 'successor');
  },

  async 'a write is refused if its lease runs out after it was checked'(crew) {
    const { a, name } = crew;
    const lease = await crew.acquire(a, 200);
    const slowly = (): string => {
      crew.freeze(220);
      return 'late';
    };
    await assert.rejects(a.state.update(name, slowly, { lease }), LOST);
    assert.equal(await a.state.get(name), undefined);
  },

  async 'a holder can add, change and delete'(crew) {
    const { a, b, name } = crew;
    const lease = await crew.acquire(a);
    for (const value of [1, 2]) {
      await a.state.set(name, value, { lease });
      assert.equal(await b.state.get(name), value);
    }
    assert.equal(await a.state.delete(name, { lease }), true);
    assert.equal(await b.state.get(name), undefined);
  },

  async 'withLease takes turns, and frees the lease after a failure'({ a, b, name }) {
    await assert.rejects(
      a.withLease(name, () => Promise.reject(new Error('broken')), BRISK),
      /broken/,
    );
    await Promise.all(
      [a, b, a, b].map((tasks) =>
        tasks.withLease(
          name,
          async () => tasks.state.set(name, ((await tasks.state.get<number>(name)) ?? 0) + 1),
          BRISK,
        ),
      ),
    );
    assert.equal(await a.state.get(name), 4);
    const nested = (): Promise<void> => b.withLease(name, () => {}, { waitMs: 20 });
    await assert.rejects(a.withLease(name, nested, BRISK), { code: 'UNAVAILABLE' });
  },

  async 'a leader saves its place as it stops, and its standby goes on from there'(crew) {
    const { a, b, name } = crew;
    const seen: unknown[] = [];
    const run = async (lease: Lease): Promise<void> => {
      seen.push(await a.state.get(name));
      if (!lease.signal.aborted) await new Promise((resolve) => lease.signal.addEventListener('abort', resolve));
      await a.state.set(name, 'place', { lease });
    };
    const first = await crew.start(a.leader({ name, run, ...BRISK }));
    await eventually(() => assert.equal(seen.length, 1));
    const second = await crew.start(b.leader({ name, run, ...BRISK }));
    assert.deepEqual([first.active, second.active], [true, false]);
    await first.stop();
    await eventually(() => assert.deepEqual(seen, [undefined, 'place']));
    assert.deepEqual([first.active, second.active], [false, true]);
  },
};
