import { KucunError } from '@kucun/core';
import { Redis } from 'ioredis';
import { expect, test, vi } from 'vitest';
import { describeWith } from '../../../../test/servers/index.ts';
import {
  crowd,
  eventually,
  holdNext,
  idsOf,
  kept,
  location,
  OK,
  openWorld,
  order,
  outcome,
  proxyTo,
  REPLAYED,
} from './fixture.ts';

describeWith(['mysql', 'redis'], 'handing a location to Redis and back', () => {
  async function behindProxy(world, options) {
    const proxy = await proxyTo(world.redisUrl);
    const client = kept(new Redis(proxy.url, { retryStrategy: () => 10 }));
    const cutOff = () => {
      proxy.down();
      return eventually(() => expect(client.status).not.toBe('ready'));
    };
    return { ...(await world.open('redis', { client, timeoutMs: 1500, ...options })), proxy, cutOff };
  }

  test('other stores may only add stock there, and no transaction takes part', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const { store, ledger, pool, heard } = await world.open('redis');
    await store.handOver(location);
    expect(await outcome(world.direct.ledger.reserve(order('first', { A: 1 })))).toBe('UNAVAILABLE');
    expect(await world.direct.ledger.receive(order('po', { A: 1 }))).toEqual(OK);
    const transaction = await pool.getConnection();
    await transaction.beginTransaction();
    expect(await outcome(ledger.reserve(order('first', { A: 1 }), { transaction }))).toBe('INVALID_INPUT');
    await transaction.rollback();
    await store.takeBack(location);
    expect(await world.direct.ledger.reserve(order('first', { A: 1 }))).toEqual(OK);
    expect(await ledger.reserve(order('second', { A: 1 }))).toEqual(OK);
    expect(heard.decider.map(({ decider }) => decider)).toEqual(['redis', 'record']);
  });

  test('another store does not call unknown what Redis has yet to drain', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const seller = await world.open('redis', { drain: false });
    const move = { id: 'move', from: location };
    await seller.ledger.reserve(order('paid', { A: 1 }));
    await seller.ledger.purchases.expect(order('po', { A: 1 }));
    await seller.ledger.transfers.prepare({ ...order('move', { A: 1 }), ...move, to: 'depot' });
    const steps = ({ ledger }) =>
      Promise.all(
        [
          ledger.commit({ reservation: 'paid' }),
          ledger.purchases.receive({ id: 'po', location }),
          ledger.transfers.close({ ...move, reason: 'lost' }),
          ledger.commit({ reservation: 'never made' }),
        ].map(outcome),
      );
    for (const other of [world.direct, await world.open('record')])
      expect(await steps(other)).toEqual(['UNAVAILABLE', 'UNAVAILABLE', 'UNAVAILABLE', 'UNAVAILABLE']);
    expect(await outcome(world.direct.ledger.commit({ reservation: 'paid', location: 'depot' }))).toBe('unknown');
    expect(await outcome(seller.ledger.commit({ reservation: 'never made' }))).toBe('unknown');

    const { record } = await world.open('record');
    const listing = holdNext(record.handovers, 'list', 'before', (where) => where === undefined);
    const overtaken = outcome(world.ledgerOn(record).ledger.commit({ reservation: 'paid' }));
    await listing.reached;
    await seller.store.takeBack(location);
    listing.go();
    expect(await overtaken).toBe('ok');
    expect(await steps(world.direct)).toEqual(['replayed', 'ok', 'unshipped', 'unknown']);
  });

  test('recipes of kits stay with MySQL, so any store can define one', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const { ledger, level } = await world.open('redis');
    await ledger.kits.define({ sku: 'PAIR', parts: [{ sku: 'A', quantity: 2 }] });
    await world.direct.ledger.kits.define({ sku: 'TRIO', parts: [{ sku: 'A', quantity: 3 }] });
    expect(await ledger.reserve(order('first', { PAIR: 1, TRIO: 1 }))).toEqual(OK);
    expect(await level()).toEqual([10, 5]);
  });

  test('back and forth under load, from two processes at once, fails no call and raises no alarm', async () => {
    const world = await openWorld({ stock: { A: 1_000_000 } });
    const shops = [await world.open('redis'), await world.open('redis'), await world.open('redis', { drain: false })];
    const sale = crowd(
      shops.map(({ ledger }) => ledger),
      12,
    );
    for (let round = 0; round < 6; round++) {
      const movers = round % 2 ? shops.slice(0, 2) : [shops[round % 3]];
      await sale.sells(40);
      await Promise.all(movers.map(({ store }) => store.takeBack(location)));
      await sale.sells(40);
      await Promise.all(movers.map(({ store }) => store.handOver(location)));
    }
    await sale.stop();
    expect(await shops[2].level()).toEqual([1_000_000, sale.won.length]);
    await world.recorded(1_000_000, sale.won.length);
    expect(await shops[0].ledger.reserve(order(sale.won[0], { A: 1 }))).toEqual(REPLAYED);
    expect([sale.errors, shops.flatMap(({ heard }) => [...heard.errors, ...heard.duplicates])]).toEqual([[], []]);
  }, 60_000);

  test('after more recent commands than are copied to Redis, replays are still known', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    await world.direct.ledger.reserve(order('first', { A: 1 }));
    const { ledger, record } = await world.open('redis');
    record.handovers.recentRecords = async () => undefined;
    expect(await ledger.reserve(order('second', { A: 1 }))).toEqual(OK);
    expect(await ledger.reserve(order('first', { A: 1 }))).toEqual(REPLAYED);
  });

  test('while Redis is down it refuses, until the location is taken back by force; what was lost is named', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const { ledger, store, heard, cutOff, proxy } = await behindProxy(world, { drain: false });
    await ledger.reserve(order('undrained', { A: 1 }));
    await cutOff();
    const refused = [ledger.reserve(order('first', { A: 1 })), store.takeBack(location)];
    expect(await Promise.all(refused.map(outcome))).toEqual(['UNAVAILABLE', 'UNAVAILABLE']);
    await store.takeBack(location, { force: true });
    expect(idsOf(heard.lost)).toEqual(['undrained']);
    expect(await ledger.reserve(order('first', { A: 10 }))).toEqual(OK);

    const later = await world.open('redis');
    await eventually(() => expect(idsOf(later.heard.lost)).toEqual(['undrained']));
    proxy.restore();
    await store.handOver(location);
    expect(await outcome(ledger.reserve(order('undrained', { A: 1 })))).toBe('insufficient');
    await world.recorded(10, 10);
  });

  test('taken back by force while another process still reaches Redis, it loses and oversells nothing', async () => {
    const world = await openWorld({ stock: { A: 1_000_000 } });
    const [operator, seller] = [await behindProxy(world), await world.open('redis', { drain: false })];
    await operator.cutOff();
    const sale = crowd([seller.ledger], 4);
    await sale.sells(100);
    await operator.store.takeBack(location, { force: true });
    expect(await operator.ledger.reserve(order('direct', { A: 1 }))).toEqual(OK);
    await sale.stop();
    expect([sale.errors, idsOf(seller.heard.lost)]).toEqual([[], []]);
    await world.recorded(1_000_000, sale.won.length + 1);
  });

  test('a drain from before a forced take-back is fenced', async () => {
    const world = await openWorld({ stock: { A: 1 } });
    const [operator, frozen] = [await behindProxy(world), await world.open('redis')];
    await operator.cutOff();
    const absorbing = holdNext(frozen.record.handovers, 'absorb');
    await frozen.ledger.reserve(order('fenced', { A: 1 }));
    await absorbing.reached;
    await operator.store.takeBack(location, { force: true });
    expect(await operator.ledger.reserve(order('direct', { A: 1 }))).toEqual(OK);
    absorbing.go();
    await eventually(() => expect(idsOf(frozen.heard.lost)).toEqual(['fenced']));
    await world.recorded(1, 1);
  });

  test('a write that the driver sends again after its epoch has ended is not said to be unwritten', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const [{ ledger, client, record }, other] = [await world.open('redis'), await world.open('redis')];
    await ledger.reserve(order('first', { A: 1 }));
    const call = client.call.bind(client);
    vi.spyOn(client, 'call').mockImplementation(async (command, args) => {
      if (args.join().includes('["reserve","twice"'))
        await call(command, args).then(() => other.store.takeBack(location));
      return call(command, args);
    });
    vi.spyOn(record, 'apply').mockRejectedValueOnce(new KucunError('UNAVAILABLE', 'MySQL failed.'));
    expect(await outcome(ledger.reserve(order('twice', { A: 1 })))).toBe('OUTCOME_UNKNOWN');
    expect(await ledger.reserve(order('twice', { A: 1 }))).toEqual(REPLAYED);
    await world.recorded(10, 2);
  });

  test('a slow process cannot start an epoch again after its end', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const slow = await world.open('redis');
    const opening = holdNext(slow.record.handovers, 'recentRecords');
    const handing = slow.store.handOver(location);
    await opening.reached;
    const [unaware, operator] = [await world.open('redis'), await world.open('redis')];
    await operator.ledger.reserve(order('first', { A: 1 }));
    await unaware.store.handOver(location);
    await holdNext(unaware.record.handovers, 'list', 'before', (where) => where === undefined).reached;
    await operator.store.takeBack(location);
    const changing = holdNext(slow.record.handovers, 'change');
    opening.go();
    await changing.reached;
    expect(await unaware.ledger.reserve(order('second', { A: 1 }))).toEqual(OK);
    expect(await world.direct.level()).toEqual([10, 2]);
    changing.go();
    await handing;
  });

  test('a read of the handover that was overtaken is not taken for a step back', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const { ledger, record, heard, level } = await world.open('redis', { drain: false });
    const late = holdNext(record.handovers, 'list', 'after', (where) => where === undefined);
    await late.reached;
    await ledger.reserve(order('first', { A: 1 }));
    late.go();
    await holdNext(record.handovers, 'list', 'after', (where) => where === undefined).reached;
    expect(await ledger.reserve(order('second', { A: 1 }))).toEqual(OK);
    expect([await level(), heard.lost, heard.decider.length]).toEqual([[10, 2], [], 1]);
  });
});
