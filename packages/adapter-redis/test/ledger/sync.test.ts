import { createLedger, routedStore } from '@kucun/core';
import { expect, test } from 'vitest';
import { describeWith } from '../../../../test/servers/index.ts';
import { chain } from '../../../core/test/sync/chain.ts';
import { eventually, location, MODES, openWorld, order } from './fixture.ts';

const names = ['meituan'];

describeWith(['mysql', 'redis'], 'a sync client over Redis', () => {
  test.each(MODES.flatMap((mode) => [false, true].map((routed) => ({ mode, routed }))))(
    'pushes what the journal tells of, while Redis is behind (%o)',
    async ({ mode, routed }) => {
      const world = await openWorld({ stock: { A: 10 } });
      const { store, record } = await world.open(mode);
      const ledger = createLedger({
        store: routed ? routedStore({ stores: { store }, locate: () => 'store' }) : store,
      });
      const c = await chain({ names, ledger });
      await c.link(['A'], { location });
      await ledger.reserve(order('o', { A: 1 }));
      await eventually(async () => expect(await c.shelves('A')).toEqual([9]));

      // Redis keeps the level that it has, as in the second before it hears of a write that went straight to MySQL.
      const [key] = (await record.scanLevels({ prefix: '', limit: 1 })).map((level) => level.key);
      const stale = await store.levels([key]);
      store.levels = async () => stale;
      await world.direct.ledger.receive(order('po', { A: 5 }));
      expect(await c.shelves('A')).toEqual([14]);
    },
  );

  test('follows each location of a router, and a hold that expires after its process has gone', async () => {
    const [east, west] = [await openWorld(), await openWorld()];
    const stores = { east: (await east.open('redis')).store, west: (await west.open('record')).store };
    const ledger = createLedger({ store: routedStore({ stores, locate: (at) => at }) });
    const c = await chain({ ledger });
    for (const at of ['east', 'west']) {
      await c.link(['A'], { shop: at, location: at });
      await c.count({ A: 10 }, { location: at });
    }
    await expect(c.link(['A'], { shop: 'north', location: 'north' })).rejects.toMatchObject({ code: 'INVALID_INPUT' });
    await c.sync.idle();
    await c.jd.push(c.jd.order('east', [{ itemId: 'A', quantity: 2 }]), 'paid');
    await west.direct.ledger.reserve(order('o', { A: 3 }, { location: 'west', ttlMs: 300 }));
    await west.direct.ledger.close();
    await eventually(async () => {
      expect((await ledger.reservation({ reservation: 'o', location: 'west' })).state).toBe('expired');
      await c.sync.idle();
      for (const sim of Object.values(c.sims))
        expect([sim.stock('east', 'A'), sim.stock('west', 'A')]).toEqual([8, 10]);
    });
  });
});
