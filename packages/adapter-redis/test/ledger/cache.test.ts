import { Redis } from 'ioredis';
import { expect, test, vi } from 'vitest';
import { describeWith } from '../../../../test/servers/index.ts';
import { crowd, eventually, holdNext, kept, OK, openWorld, order, outcome, proxyTo, tally, times } from './fixture.ts';

describeWith(['mysql', 'redis'], 'the default mode', () => {
  async function behindProxy(world) {
    const proxy = await proxyTo(world.redisUrl);
    const shop = await world.open('record', { client: kept(new Redis(proxy.url, { retryStrategy: () => 10 })) });
    const readsFrom = (from) => eventually(() => expect(shop.heard.reads.at(-1)).toBe(from));
    await shop.level();
    await readsFrom('redis');
    return { ...shop, proxy, readsFrom };
  }

  test('a command is in the cache when it answers, and reads of it cost MySQL nothing', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const [seller, reader] = [await world.open('record'), await world.open('record')];
    for (const { level } of [seller, reader]) await level();
    const reads = vi.spyOn(reader.record, 'levels');
    for (let sold = 1; sold <= 10; sold++) {
      await seller.ledger.reserve(order(`order-${sold}`, { A: 1 }));
      expect(await reader.level()).toEqual([10, sold]);
    }
    expect(reads).not.toHaveBeenCalled();
  });

  test('a slow load does not put an older level over a newer one', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const [seller, reader] = [await world.open('record'), await world.open('record')];
    for (const { level } of [seller, reader]) await level('B');
    const load = holdNext(reader.record, 'levels', 'after');
    const reading = reader.level();
    await load.reached;
    await seller.ledger.reserve(order('first', { A: 1 }));
    load.go();
    await reading;
    expect(await reader.level()).toEqual([10, 1]);
  });

  test('a load from before the cache was emptied is not kept', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const { level, record } = await world.open('record');
    await level('B');
    const load = holdNext(record, 'levels', 'after');
    const reading = level();
    await load.reached;
    const paused = holdNext(record.handovers, 'list');
    await paused.reached;
    await world.direct.ledger.reserve(order('first', { A: 1 }));
    await world.flush();
    paused.go();
    await eventually(async () => expect(await world.keys(':levels')).toHaveLength(16));
    load.go();
    await reading;
    expect(await level()).toEqual([10, 1]);
  });

  test.each(['emptied', 'taken back in time'])('a cache that is %s under load oversells nothing', async (fate) => {
    const world = await openWorld({ stock: { A: 1500, B: 5 } });
    const shops = [await world.open('record'), await world.open('record')];
    await shops[0].level('B');
    const sale = crowd(shops.map(({ ledger }) => ledger));
    await sale.sells(100);
    const past = await Promise.all((await world.keys()).map(async (key) => [key, await world.redis.dumpBuffer(key)]));
    await shops[0].ledger.deduct(order('quiet', { B: 2 }));
    await sale.sells(100);
    if (fate === 'emptied') await world.flush();
    else await world.redis.multi(past.map(([key, dump]) => ['restore', key, 0, dump, 'REPLACE'])).exec();
    await sale.soldOut;
    expect([sale.won.length, sale.errors]).toEqual([1500, []]);
    for (const { level, heard } of shops) {
      await eventually(async () =>
        expect([await level(), await level('B')]).toEqual([
          [1500, 1500],
          [3, 0],
        ]),
      );
      expect(heard.errors).toEqual([]);
    }
  });

  test('while Redis is down nothing is sent to it, and it comes back by itself', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const { ledger, level, proxy, readsFrom, heard, store } = await behindProxy(world);
    proxy.down();
    await readsFrom('record');
    const calls = ['read', 'write', 'run'].map((method) => vi.spyOn(store.tier.redis, method));
    expect(await ledger.reserve(order('first', { A: 1 }))).toEqual(OK);
    expect(await level()).toEqual([10, 1]);
    for (const call of calls) expect(call).not.toHaveBeenCalled();
    proxy.restore();
    await readsFrom('redis');
    expect(await level()).toEqual([10, 1]);
    expect([heard.reads, heard.errors]).toEqual([['redis', 'record', 'redis'], []]);
  });

  test('a Redis that hangs fails no call, and only the first one waits for it', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const { ledger, level, proxy, readsFrom, heard, store } = await behindProxy(world);
    proxy.stall();
    expect(await ledger.reserve(order('first', { A: 1 }))).toEqual(OK);
    expect(heard.reads.at(-1)).toBe('record');
    const scripts = vi.spyOn(store.tier.redis, 'run');
    expect(await ledger.reserve(order('second', { A: 1 }))).toEqual(OK);
    expect(await level()).toEqual([10, 2]);
    expect(scripts).not.toHaveBeenCalled();
    proxy.restore();
    await readsFrom('redis');
    expect(await level()).toEqual([10, 2]);
  });

  test('a sale made just as reads return to Redis is in the first of them', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const { ledger, level, proxy, readsFrom, record } = await behindProxy(world);
    proxy.down();
    await readsFrom('record');
    const look = holdNext(record.journal, 'head', 'after');
    proxy.restore();
    await look.reached;
    await ledger.reserve(order('first', { A: 1 }));
    const first = new Promise((resolve) => ledger.on('store:reads', () => resolve(level())));
    look.go();
    expect(await first).toEqual([10, 1]);
  });

  test('a process that starts on a cache far behind sells and reads while it catches up', async () => {
    const world = await openWorld({ stock: { A: 10_000, B: 5 } });
    const earlier = await world.open('record');
    expect([await earlier.level(), await earlier.level('B')]).toEqual([
      [10_000, 0],
      [5, 0],
    ]);
    await earlier.ledger.close();
    await Promise.all(times(5001, (n) => world.direct.ledger.reserve(order(`missed-${n}`, { A: 1 }))));

    const { ledger, level, record, heard } = await world.open('record');
    const backlog = holdNext(record.journal, 'read');
    expect(await ledger.reserve(order('first', { B: 1 }))).toEqual(OK);
    expect([await level(), heard.reads]).toEqual([[10_000, 5001], []]);
    const cached = await Promise.all((await world.keys(':levels')).map((key) => world.redis.hget(key, '|shop|B')));
    expect(cached.filter(Boolean)).toEqual([expect.stringMatching(/^2,5000,1000,/)]);
    backlog.go();
    await eventually(() => expect(heard.reads).toEqual(['redis']));
    expect(await level()).toEqual([10_000, 5001]);
  });

  test('a process that cannot reach Redis and one that can oversell nothing between them', async () => {
    const world = await openWorld({ stock: { A: 500 } });
    const [cutOff, connected] = [await behindProxy(world), await world.open('record')];
    cutOff.proxy.down();
    const sale = crowd([cutOff.ledger, connected.ledger]);
    await sale.soldOut;
    expect([sale.won.length, sale.errors]).toEqual([500, []]);
    await eventually(async () => expect(await connected.level()).toEqual([500, 500]));
  });

  test('the ids that it keeps to name a loss take a bounded room', async () => {
    const world = await openWorld({ stock: { A: 100_000 } });
    const { ledger } = await world.open('record');
    for (let wave = 0; wave < 8; wave++)
      await Promise.all(times(1000, (n) => ledger.deduct(order(`${wave}-${n}`.padEnd(250, 'x'), { A: 1 }))));
    const lists = await Promise.all((await world.keys(':witnesses')).map((key) => world.redis.lrange(key, 0, -1)));
    const ids = lists.flat().join('');
    expect([ids.includes('|7-999x'), ids.length <= 1_000_000]).toEqual([true, true]);
  });

  test('a storm for a sold-out SKU takes no row lock, and a replay in it is ok', async () => {
    const world = await openWorld({ stock: { A: 1 } });
    const { ledger } = await world.open('record');
    const buy = (id) => outcome(ledger.reserve(order(id, { A: 1 })));
    expect([await buy('won'), await buy('late')]).toEqual(['ok', 'insufficient']);
    const locker = await world.newPool().getConnection();
    await locker.beginTransaction();
    await locker.query('SELECT * FROM kucun_levels FOR UPDATE');
    const told = await Promise.all(times(1000, (n) => buy(n === 500 ? 'won' : `storm-${n}`)));
    await locker.rollback();
    expect(tally(told)).toEqual({ insufficient: 999, replayed: 1 });
  });
});
