import type { ChildProcess } from 'node:child_process';
import { mysqlStore, mysqlSyncStore, mysqlTasks } from '@kucun/adapter-mysql';
import { createLedger } from '@kucun/core';
import { syncStoreConformance } from '@kucun/testing';
import fc from 'fast-check';
import { createPool, type Pool } from 'mysql2/promise';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createDatabase, type Database, describeWith } from '../../../test/servers/index.ts';
import { CREDENTIALS, chain, eventually, NAMES, ROOMY, skus } from '../../core/test/sync/chain.ts';
import { startScript } from './fixture.ts';

describeWith('mysql', 'mysqlSyncStore', () => {
  let database: Database;
  let pool: Pool;

  beforeAll(async () => {
    database = await createDatabase();
    pool = createPool(database.url);
    for (const part of [mysqlStore, mysqlTasks, mysqlSyncStore]) await part({ pool }).migrate();
  });

  afterAll(async () => {
    await pool.end();
    await database.drop();
  });

  for (const { name, run } of syncStoreConformance({ store: () => mysqlSyncStore({ pool }) })) test(name, run);

  test('asks for migrate()', async () => {
    await expect(mysqlSyncStore({ pool, tablePrefix: 'new_' }).read(['a'])).rejects.toMatchObject({
      code: 'SCHEMA_MISMATCH',
    });
  });

  test('every shelf ends equal to the ledger, with a third of requests failing and the worker killed twice', async () => {
    const settings = { ttlMs: 1000, retryAfterMs: 20, recheckAfterMs: [200, 2000] };
    const parts = {
      ledger: createLedger({ store: mysqlStore({ pool }) }),
      tasks: mysqlTasks({ pool }),
      store: mysqlSyncStore({ pool }),
    };
    const c = await chain({ ...parts, ...settings, start: false, simulator: { latencyMs: 10, seed: 5 } });
    const sims = Object.values(c.sims);
    const misbehave = (sim) => {
      for (const kind of ['system', 'http', 'drop', 'lose-reply']) sim.inject({ kind, share: 0.1 });
    };
    sims.forEach(misbehave);
    const optionsOf = (name) => ({
      ...CREDENTIALS[name],
      baseUrl: c.sims[name].baseUrl,
      rateLimit: ROOMY,
      backoffMs: 5,
      batchSize: 20,
    });
    const platforms = Object.fromEntries(NAMES.map((name) => [name, optionsOf(name)]));
    let active: ChildProcess;
    for (let n = 0; n < 3; n++) {
      const { child } = startScript('sync-worker', { url: database.url, platforms, settings });
      child.on('message', () => {
        active = child;
      });
      onTestFinished(() => child.kill('SIGKILL'));
    }
    const items = skus(120);
    await c.count(Object.fromEntries(items.map((sku) => [sku, 100])));
    await c.link(items);

    const steps = fc.sample(fc.tuple(fc.constantFrom(...items), fc.integer({ min: 50, max: 53 }), fc.nat(8)), {
      seed: 5,
      numRuns: 300,
    });
    const onShelves = async () => {
      const levels = await c.ledger.levels(items.map((sku) => ({ location: 'l', sku })));
      for (const sim of sims)
        expect(items.map((sku) => sim.stock('s', sku))).toEqual(levels.map(({ sellable }) => sellable));
    };
    for (const [index, [sku, quantity, buyer]] of steps.entries()) {
      const sim = sims[buyer];
      if (sim) await sim.push(sim.order('s', [{ itemId: sku, quantity: 1 }]), 'paid');
      else await c.count({ [sku]: quantity });
      if (index !== 100 && index !== 200) continue;
      // Killed with a push taken but not recorded, whose item then returns to the value that was last recorded.
      const probe = `probe${index}`;
      await c.count({ [probe]: 1 });
      await c.link([probe]);
      await eventually(async () => expect(await c.shelves(probe)).toEqual([1, 1, 1]));
      const victim = active;
      c.meituan.onChange = (_, { itemId, stock }) => itemId === probe && stock === 2 && victim.kill('SIGKILL');
      await c.count({ [probe]: 2 });
      await eventually(() => expect(victim.killed).toBe(true));
      await c.count({ [probe]: 1 });
      items.push(probe);
    }

    await eventually(async () => {
      await onShelves();
      const idle = { pending: 0, failures: 0, pendingOrders: 0 };
      expect((await c.sync.status()).platforms).toMatchObject([idle, idle, idle]);
    });
    const levels = await c.ledger.levels(items.map((sku) => ({ location: 'l', sku })));
    expect(levels.reduce((sum, { reserved }) => sum + reserved, 0)).toBe(steps.filter((step) => step[2] < 3).length);
    const requests = sims.flatMap((sim) => sim.requests);
    expect(requests.filter(({ outcome }) => outcome !== 'ok').length / requests.length).toBeGreaterThan(0.2);
  }, 90_000);
});
