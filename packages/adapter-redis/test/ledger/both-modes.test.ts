import { redisStore } from '@kucun/adapter-redis';
import { createReconciler, memoryStore } from '@kucun/core';
import { Redis } from 'ioredis';
import { describe, expect, onTestFinished, test } from 'vitest';
import { describeWith, startRedis } from '../../../../test/servers/index.ts';
import {
  crowd,
  eventually,
  holdNext,
  kept,
  location,
  MODES,
  OK,
  openWorld,
  order,
  outcome,
  REPLAYED,
  tally,
  times,
} from './fixture.ts';

describeWith(['mysql', 'redis', 'private redis'], 'redisStore', () => {
  test('names a bad option', async () => {
    const { redis: client, direct } = await openWorld();
    const make = (options) => () => redisStore({ client, record: direct.store, ...options });
    expect(make({ record: memoryStore() })).toThrow('record');
    expect(make({ client: {} })).toThrow('client');
    expect(make({ acknowledge: 'mysql' })).toThrow('acknowledge');
    expect(make({ drain: false })).toThrow('drain');
    expect(make({ acknowledge: 'redis', backlogMax: 0 })).toThrow('backlogMax');
  });

  describe.each(MODES)('acknowledged by %s', (mode) => {
    test('no caller notices SCRIPT FLUSH or the options of the client, and every key has its keyPrefix', async () => {
      const server = await startRedis();
      onTestFinished(() => server.stop());
      const world = await openWorld({ stock: { A: 10 }, redisUrl: server.url });
      const options = { keyPrefix: 'host:', stringNumbers: true, enableAutoPipelining: true };
      const { ledger, level, heard } = await world.open(mode, { client: kept(new Redis(server.url, options)) });
      expect(await ledger.reserve(order('first', { A: 1 }))).toEqual(OK);
      await world.redis.script('FLUSH');
      expect(await ledger.reserve(order('second', { A: 1 }))).toEqual(OK);
      expect(await level()).toEqual([10, 2]);
      await world.recorded(10, 2);
      expect(await createReconciler({ ledger }).run()).toMatchObject({ ok: true, copies: [{}, { checked: 1 }] });
      expect((await world.redis.keys('*')).filter((key) => !key.startsWith('host:'))).toEqual([]);
      expect([heard.errors, heard.reads.includes('record')]).toEqual([[], false]);
    });

    test('stock received straight into MySQL comes up for sale', async () => {
      const world = await openWorld({ stock: { A: 1 } });
      const { ledger, level } = await world.open(mode);
      expect(await ledger.reserve(order('first', { A: 1 }))).toEqual(OK);
      expect(await outcome(ledger.reserve(order('second', { A: 1, NEW: 1 })))).toBe('insufficient');
      await world.direct.ledger.receive(order('more', { A: 1, NEW: 1 }));
      await eventually(async () => expect(await level()).toEqual([2, 1]));
      expect(await ledger.reserve(order('second', { A: 1, NEW: 1 }))).toEqual(OK);
      expect(await ledger.receive(order('more', { A: 1, NEW: 1 }))).toEqual(REPLAYED);
    });

    test("a hold made in a host's transaction commits at once, and a won order is still ok after the sell-out", async () => {
      const world = await openWorld({ stock: { A: 3 } });
      const { ledger, level, pool } = await world.open(mode);
      expect(await level()).toEqual([3, 0]);
      const transaction = await pool.getConnection();
      await transaction.beginTransaction();
      expect(await ledger.reserve(order('joined', { A: 1 }), { transaction })).toEqual(OK);
      await transaction.commit();
      transaction.release();
      expect(await level()).toEqual([3, 1]);
      expect(await ledger.commit({ reservation: 'joined' })).toEqual(OK);

      const storm = () => Promise.all(times(50, (n) => outcome(ledger.reserve(order(`storm-${n}`, { A: 1 })))));
      expect(tally(await storm())).toEqual({ ok: 2, insufficient: 48 });
      expect(tally(await storm())).toEqual({ replayed: 2, insufficient: 48 });
      expect(await ledger.reserve(order('joined', { A: 1 }))).toEqual(REPLAYED);
    });

    test('warm() loads a location', async () => {
      const world = await openWorld({ stock: { A: 1, B: 2 } });
      const { store, ledger } = await world.open(mode);
      expect(await store.warm({ location })).toEqual({ levels: 2 });
      await world.query('UPDATE kucun_levels SET on_hand=0');
      expect(await ledger.level({ location, sku: 'B' })).toMatchObject({ onHand: 2 });
    });

    test('processes killed under load lose nothing that was answered, and oversell nothing', async () => {
      const world = await openWorld({ stock: { A: 1_000_000 } });
      const sellers = await Promise.all(times(3, (n) => world.start('seller', { acknowledge: mode, name: `p${n}` })));
      await eventually(() => expect(Math.min(...sellers.map(({ lines }) => lines().length))).toBeGreaterThan(100));
      await sellers[0].kill();
      const { ledger, level, heard } = await world.open(mode);
      // Leaves the other two a little to fight over, whatever they have sold by now.
      const [, before] = await level();
      await ledger.count(order('count', { A: before + 3000 }));
      await eventually(async () => expect((await level())[1]).toBeGreaterThan(before + 500));
      await sellers[1].kill();
      await crowd([ledger]).soldOut;
      await sellers[2].kill();

      const [onHand, reserved] = await level();
      await world.recorded(onHand, reserved);
      const oversold = [];
      for await (const entry of world.direct.ledger.history({ location, sku: 'A' })) {
        if (entry.kind === 'reserve' && entry.level.available < 0) oversold.push(entry.id);
      }
      expect([oversold, reserved >= onHand]).toEqual([[], true]);
      const held = new Set((await ledger.holds({ location, sku: 'A' })).map(({ reservation }) => reservation));
      expect(sellers.flatMap(({ lines }) => lines()).filter((id) => !held.has(id))).toEqual([]);
      expect([held.size, heard.lost, heard.duplicates]).toEqual([reserved, [], []]);
      for (const { ended } of sellers) expect((await ended).stderr).toBe('');
    });

    test('a script gets its answers and then ends by itself, whether it sells or only reads', async () => {
      const world = await openWorld({ stock: { A: 5 } });
      for (const sells of [true, false]) {
        const { ended } = await world.start('guest', { acknowledge: mode, sells });
        expect(await ended).toEqual({ code: 0, stdout: '4\n', stderr: '' });
        expect(await world.direct.level()).toEqual([5, 1]);
      }
    });

    test('two ledgers on one store that close together stop its timer', async () => {
      const world = await openWorld({ stock: { A: 5 } });
      const { store, ledger, record } = await world.open(mode);
      const second = world.ledgerOn(store).ledger;
      expect(await second.reserve(order('first', { A: 1 }))).toEqual(OK);
      await Promise.all([ledger.close(), second.close()]);
      expect(await world.direct.level()).toEqual([5, 1]);
      const { reached } = holdNext(record.handovers, 'list');
      const quiet = new Promise((resolve) => setTimeout(resolve, 500, 'quiet'));
      expect(await Promise.race([reached, quiet])).toBe('quiet');
    });

    test('two databases can share one Redis and one prefix', async () => {
      const [first, second] = [await openWorld({ stock: { A: 1 } }), await openWorld({ stock: { A: 7 } })];
      const [one, other] = [await first.open(mode), await second.open(mode, { prefix: first.prefix })];
      for (const { ledger } of [one, other]) expect(await ledger.reserve(order('first', { A: 1 }))).toEqual(OK);
      expect([await one.level(), await other.level()]).toEqual([
        [1, 1],
        [7, 1],
      ]);
    });
  });
});
