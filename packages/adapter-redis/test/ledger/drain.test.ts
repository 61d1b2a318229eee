import { mysqlStore } from '@kucun/adapter-mysql';
import { redisStore } from '@kucun/adapter-redis';
import { createLedger } from '@kucun/core';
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
  tally,
  times,
} from './fixture.ts';

describeWith(['mysql', 'redis'], "the drain of acknowledge: 'redis'", () => {
  const recordsInRedis = async (world) =>
    (await Promise.all((await world.keys('records')).map((key) => world.redis.hkeys(key)))).flat().filter(Boolean);

  test('a script whose reply is lost and that the driver sends again counts once', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const proxy = await proxyTo(world.redisUrl);
    const { ledger, level, heard } = await world.open('redis', { client: kept(new Redis(proxy.url)) });
    await ledger.reserve(order('first', { A: 1 }));
    const dropped = proxy.dropReply('["reserve","twice"');
    expect(await ledger.reserve(order('twice', { A: 1 }))).toEqual(OK);
    await dropped;
    expect(await level()).toEqual([10, 2]);
    await world.recorded(10, 2);
    expect([heard.lost, heard.duplicates]).toEqual([[], []]);
  });

  test('a large batch whose replies are lost counts once, and an id that it holds twice is a replay', async () => {
    const world = await openWorld({ stock: { A: 1000 } });
    const proxy = await proxyTo(world.redisUrl);
    const { ledger, level, heard } = await world.open('redis', { client: kept(new Redis(proxy.url)) });
    await ledger.reserve(order('first', { A: 1 }));
    const send = (count, id) => Promise.all(times(count, (n) => outcome(ledger.reserve(order(id(n), { A: 1 })))));
    const dropped = proxy.dropReply('["reserve","a-0"');
    expect(tally(await send(300, (n) => `a-${n}`))).toEqual({ ok: 300 });
    await dropped;
    expect(tally(await send(300, (n) => `b-${n === 200 ? 0 : n}`))).toEqual({ ok: 299, replayed: 1 });
    expect(await level()).toEqual([1000, 600]);
    await world.recorded(1000, 600);
    expect([heard.lost, heard.duplicates]).toEqual([[], []]);
  });

  test('of a large batch that fills the backlog, exactly those that were written are ok', async () => {
    const world = await openWorld({ stock: { A: 1000 } });
    const { ledger, level } = await world.open('redis', { drain: false, backlogMax: 60, timeoutMs: 1500 });
    await ledger.reserve(order('first', { A: 1 }));
    const told = await Promise.all(times(300, (n) => outcome(ledger.reserve(order(`order-${n}`, { A: 1 })))));
    const { ok, OVERLOADED = 0 } = tally(told);
    expect([await level(), ok + OVERLOADED]).toEqual([[1000, 1 + ok], 300]);
    expect(await outcome(ledger.reserve(order('more', { A: 1 })))).toBe('OVERLOADED');
  });

  test('with drain: false MySQL gets nothing until another process drains, which close() finishes', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const seller = await world.open('redis', { drain: false });
    await seller.ledger.reserve(order('first', { A: 1 }));
    await seller.ledger.close();
    expect(await world.direct.level()).toEqual([10, 0]);
    await (await world.open('redis')).ledger.close();
    expect(await world.direct.level()).toEqual([10, 1]);
  });

  test("a drainer killed between MySQL's commit and its own acknowledgement is taken over, and all counts once", async () => {
    const world = await openWorld({ stock: { A: 300 } });
    const seller = await world.open('redis', { drain: false });
    await seller.store.warm({ location });
    const proxy = await proxyTo(world.mysqlUrl);
    const committed = proxy.dropReply(/COMMIT$/, { hang: true });
    await seller.ledger.reserve(order('first', { A: 1 }));
    const doomed = await world.start('seller', { acknowledge: 'redis', name: 'doomed', mysqlUrl: proxy.url });
    await committed;
    await doomed.kill();
    expect((await world.direct.level())[1]).toBeGreaterThan(0);
    await seller.ledger.receive(order('more', { A: 100 }));
    await crowd([seller.ledger]).soldOut;
    const heir = await world.open('redis');
    await world.recorded(400, 400);
    expect([seller.heard.errors, heir.heard.errors, heir.heard.duplicates]).toEqual([[], [], []]);
  });

  test('of two drains with the same batches, the slower writes nothing', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const slow = await world.open('redis');
    const absorbing = holdNext(slow.record.handovers, 'absorb');
    await slow.ledger.reserve(order('first', { A: 1 }));
    await absorbing.reached;
    const quick = await world.open('redis');
    await quick.ledger.reserve(order('second', { A: 1 }));
    await quick.ledger.close();
    absorbing.go();
    await slow.ledger.close();
    await world.recorded(10, 2);
    expect([slow.heard.errors, slow.heard.duplicates]).toEqual([[], []]);
  });

  test('while MySQL is down the backlog is bounded, and callers get an error instead of a false ok', async () => {
    const world = await openWorld({ stock: { A: 1000 } });
    const proxy = await proxyTo(world.mysqlUrl);
    const pool = world.newPool({ uri: proxy.url });
    const { ledger, store, heard } = await world.open('redis', { pool, backlogMax: 20, timeoutMs: 1500 });
    await store.warm({ location });
    proxy.down();
    const told = [];
    for (let n = 0; n < 21; n++) told.push(await outcome(ledger.reserve(order(`order-${n}`, { A: 1 }))));
    expect(tally(told)).toEqual({ ok: 20, OVERLOADED: 1 });
    expect(await ledger.reserve(order('order-0', { A: 1 }))).toEqual(REPLAYED);
    proxy.restore();
    await world.recorded(1000, 20);
    expect(await ledger.reserve(order('order-20', { A: 1 }))).toEqual(OK);
    expect(heard.lost).toEqual([]);
  });

  test("a batch past the server's max_allowed_packet is written in parts", async () => {
    const world = await openWorld({ stock: { A: 100 } });
    const pool = world.newPool();
    // The limit is global, so the store is told of a smaller one.
    pool.on('connection', (connection) => {
      const { query } = connection;
      const lower = (sql) => sql.replace('@@max_allowed_packet', '20000');
      connection.query = (sql, ...rest) =>
        query.call(
          connection,
          typeof sql === 'string' ? lower(sql) : Object.assign(sql, { sql: lower(sql.sql) }),
          ...rest,
        );
    });
    const { ledger, heard } = await world.open('redis', { pool });
    const meta = { note: 'x'.repeat(3000) };
    await Promise.all(times(100, (n) => ledger.reserve(order(`order-${n}`, { A: 1 }, { meta }))));
    await ledger.close();
    await world.recorded(100, 100);
    expect(await world.query('SELECT batch FROM kucun_journal WHERE bytes>20000')).toEqual([]);
    expect(heard.errors).toEqual([]);
  });

  test('ids leave Redis after the replay window but never before the drain, which catches an older replay', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const seller = await world.open('redis', { drain: false, replayWindowMs: 1 });
    await seller.ledger.deduct(order('old', { A: 1 }));
    for (let looks = 0; looks < 4; looks++)
      await seller.store.handOver(location).then(() => world.query('DO SLEEP(0.005)'));
    expect(await seller.ledger.deduct(order('old', { A: 1 }))).toEqual(REPLAYED);

    const drainer = await world.open('redis', { replayWindowMs: 1 });
    await eventually(async () => expect(await recordsInRedis(world)).toEqual([]));
    expect(await seller.ledger.deduct(order('old', { A: 1 }))).toEqual(OK);
    await eventually(() =>
      expect(drainer.heard.duplicates).toMatchObject([{ commands: [{ kind: 'deduct', id: 'old' }] }]),
    );
    await eventually(async () => expect(await seller.level()).toEqual([9, 0]));
    await world.recorded(9, 0);
    expect(drainer.heard.lost).toEqual([]);
  });

  test('a burst in a process just started asks MySQL once for the name of its keys', async () => {
    const world = await openWorld({ stock: { A: 100 } });
    const record = mysqlStore({ pool: world.newPool() });
    const identity = vi.spyOn(record.handovers, 'identity');
    const { ledger } = world.ledgerOn(
      redisStore({ client: world.redis, record, acknowledge: 'redis', prefix: world.prefix }),
    );
    await Promise.all(times(100, (n) => ledger.reserve(order(`order-${n}`, { A: 1 }))));
    expect(identity).toHaveBeenCalledTimes(1);
  });

  test('a sourced order that is sent again after the replay window holds nothing anew', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const { ledger, level } = await world.open('redis', { replayWindowMs: 1 });
    const sourced = { id: 'old', locations: [location], lines: [{ sku: 'A', quantity: 1 }] };
    await ledger.sourcing.reserve(sourced);
    await ledger.release({ reservation: 'old' });
    await eventually(async () => expect(await recordsInRedis(world)).toEqual([]));
    expect(await outcome(ledger.sourcing.reserve(sourced))).toBe('released');
    expect(await level()).toEqual([10, 0]);
  });

  test('open holds stay in Redis past the replay window, however many, and leave once they are settled', async () => {
    const world = await openWorld({ stock: { A: 6001 } });
    const { ledger } = await world.open('redis', { replayWindowMs: 1 });
    const holds = times(6000, (n) => order(`hold-${n}`, { A: 1 }, n % 2 ? { ttlMs: null } : {}));
    await Promise.all(holds.map((hold) => ledger.reserve(hold)));
    await ledger.deduct(order('sold', { A: 1 }));
    await eventually(async () => expect((await recordsInRedis(world)).join()).not.toContain('sold'));
    expect(tally(await Promise.all(holds.map((hold) => outcome(ledger.reserve(hold)))))).toEqual({ replayed: 6000 });
    await ledger.commit({ reservation: 'hold-1', location });
    await eventually(async () => expect((await recordsInRedis(world)).join()).not.toContain('|hold-1|'));
  });

  test('a step on an order that Redis took for new acts on the hold that MySQL has', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const { ledger: direct } = world.direct;
    for (const id of ['extended', 'released', 'open']) await direct.reserve(order(id, { A: 1 }));
    await direct.extend({ reservation: 'extended', ttlMs: null });
    await direct.release({ reservation: 'released' });
    await world.query('DO SLEEP(0.005)');
    const { ledger, store, heard, level } = await world.open('redis', { drain: false, replayWindowMs: 1 });
    for (const id of ['extended', 'released']) expect(await ledger.reserve(order(id, { A: 1 }))).toEqual(OK);
    expect(await ledger.reserve(order('open', { A: 1 }, { ttlMs: 1 }))).toEqual(OK);
    await world.query('DO SLEEP(0.005)');
    await outcome(ledger.reserve(order('open', { A: 1 })));

    expect(await ledger.reservation({ reservation: 'released' })).toMatchObject({ state: 'released' });
    expect(await outcome(ledger.commit({ reservation: 'released' }))).toBe('released');
    expect(await ledger.commit({ reservation: 'extended' })).toEqual(OK);
    expect(await ledger.refund({ id: 'back', reservation: 'extended' })).toEqual(OK);
    await store.takeBack(location);
    expect(heard.lost).toEqual([]);
    expect(await level()).toEqual([10, 1]);
    await world.recorded(10, 1);
  });

  test('a receipt sent both through Redis and straight to MySQL counts once, even before the drain', async () => {
    const world = await openWorld({ stock: { A: 1 } });
    const { ledger, level } = await world.open('redis', { drain: false });
    await ledger.receive(order('po', { A: 5 }));
    await world.direct.ledger.receive(order('po', { A: 5 }));
    await eventually(async () => expect(await world.redis.xlen((await world.keys('stream'))[0])).toBeGreaterThan(1));
    expect(await level()).toEqual([6, 0]);
  });

  test('hundreds of receipts straight into MySQL reach a busy Redis, while another location cannot be aligned', async () => {
    const world = await openWorld({ stock: { A: 100_000 } });
    const { ledger, store, level, record } = await world.open('redis', { timeoutMs: 60_000 });
    await store.handOver('stuck');
    const sale = crowd([ledger], 4);
    await sale.sells(1);
    const stuck = holdNext(record.handovers, 'read', 'before', (where) => where === 'stuck');
    for (let n = 0; n < 110; n++) await world.direct.ledger.receive(order(`po-${n}`, { A: 1 }, { location: 'stuck' }));
    for (let n = 0; n < 110; n++) await world.direct.ledger.receive(order(`po-${n}`, { A: 1 }));
    await eventually(async () => expect((await level())[0]).toBe(100_110));
    stuck.go();
    await sale.stop();
    expect(await level()).toEqual([100_110, sale.won.length]);
    await world.recorded(100_110, sale.won.length);
  });

  test.each([
    ['every key', '', ['undrained']],
    ['the stream', ':stream', ['undrained']],
    ['the levels', ':state', []],
    ['the recent ids', ':records', []],
  ])('the loss of %s is reported, and levels return to the record', async (_, end, missing) => {
    const world = await openWorld({ stock: { A: 10 } });
    const first = await world.open('redis');
    await first.ledger.reserve(order('drained', { A: 1 }));
    await first.ledger.close();
    const { ledger, level, heard } = await world.open('redis', { drain: false });
    await ledger.reserve(order('undrained', { A: 1 }));
    await world.flush(end);
    await eventually(() => expect(heard.lost).toMatchObject([{ from: 'redis', location }]));
    expect(idsOf(heard.lost)).toEqual(missing);
    expect(await level()).toEqual([10, 2 - missing.length]);
    expect(await ledger.reserve(order('drained', { A: 1 }))).toEqual(REPLAYED);
    expect(await ledger.reserve(order('undrained', { A: 1 }))).toEqual(missing.length > 0 ? OK : REPLAYED);
    await world.open('redis');
    await world.recorded(10, 2);
  });

  async function snapshot(world) {
    const past = await Promise.all((await world.keys()).map(async (key) => [key, await world.redis.dumpBuffer(key)]));
    return () => world.redis.multi(past.map(([key, dump]) => ['restore', key, 0, dump, 'REPLACE'])).exec();
  }

  test("a lost batch that another process has written over is reported by its own, and the other's is kept", async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const [loser, other] = [await world.open('redis', { drain: false }), await world.open('redis', { drain: false })];
    await other.ledger.reserve(order('first', { A: 1 }));
    const goBack = await snapshot(world);
    await loser.level();
    const paused = holdNext(loser.record.handovers, 'list');
    await paused.reached;
    await loser.ledger.reserve(order('lost', { A: 1 }));
    await goBack();
    await other.ledger.reserve(order('kept', { A: 2 }));
    paused.go();
    await eventually(() => expect(idsOf(loser.heard.lost)).toEqual(['lost']));
    await world.recorded(10, 3);
    expect(idsOf(other.heard.lost)).toEqual([]);
  });

  test('a Redis that went back to before a drained batch does not sell its units again', async () => {
    const world = await openWorld({ stock: { A: 2 } });
    const { ledger, store, record, heard } = await world.open('redis');
    await ledger.reserve(order('first', { A: 1 }));
    const goBack = await snapshot(world);
    await ledger.reserve(order('second', { A: 1 }));
    await world.recorded(2, 2);
    await store.handOver(location);
    await holdNext(record.handovers, 'list', 'before', (where) => where === undefined).reached;
    await goBack();
    expect(await outcome(ledger.reserve(order('third', { A: 1 })))).toBe('insufficient');
    expect(heard.lost).toEqual([{ from: 'redis', location, missing: [] }]);
  });

  test.each([false, true])('added stock reaches again a Redis that lost it (drain: %s)', async (drain) => {
    const world = await openWorld({ stock: { A: 10 } });
    const { store, level } = await world.open('redis', { drain });
    await store.warm({ location });
    const goBack = await snapshot(world);
    await world.direct.ledger.receive(order('po', { A: 5 }));
    await eventually(async () => expect(await level()).toEqual([15, 0]));
    if (drain) await eventually(async () => expect(await world.query('SELECT id FROM kucun_stale_keys')).toEqual([]));
    await world.flush('stream');
    await goBack();
    await eventually(async () => expect(await level()).toEqual([15, 0]));
  });

  test('after a write whose outcome was unknown, the loss of the next is still reported', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const { ledger, client, record, heard } = await world.open('redis', { drain: false });
    await ledger.reserve(order('first', { A: 1 }));
    const paused = holdNext(record.handovers, 'list');
    await paused.reached;
    const call = client.call.bind(client);
    vi.spyOn(client, 'call').mockImplementation(async (command, args) => {
      const reply = await call(command, args);
      if (args.join().includes('["reserve","unheard"')) throw new Error('Connection is closed.');
      return reply;
    });
    expect(await outcome(ledger.reserve(order('unheard', { A: 1 })))).toBe('OUTCOME_UNKNOWN');
    const goBack = await snapshot(world);
    expect(await ledger.reserve(order('lost', { A: 1 }))).toEqual(OK);
    await goBack();
    paused.go();
    await eventually(() => expect(idsOf(heard.lost)).toEqual(['lost']));
    await world.recorded(10, 2);
  });

  test("a ledger that closes during another's write does not make that look lost", async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const { ledger, store, client, heard } = await world.open('redis');
    await ledger.reserve(order('first', { A: 1 }));
    await ledger.verify();
    const writing = holdNext(client, 'call', 'after', (_, args) => args.join().includes('["reserve","second"'));
    const second = ledger.reserve(order('second', { A: 1 }));
    await writing.reached;
    await createLedger({ store }).close();
    writing.go();
    expect([await second, await ledger.receive(order('po', { A: 1 }))]).toEqual([OK, OK]);
    expect(heard.decider).toHaveLength(1);
  });

  test('a ledger that closes does not disturb another on the same store', async () => {
    const world = await openWorld({ stock: { A: 100_000 } });
    const { ledger, store, heard } = await world.open('redis');
    const sale = crowd([ledger], 4);
    for (let round = 0; round < 10; round++) {
      await sale.sells(10);
      await createLedger({ store }).close();
    }
    await sale.stop();
    await world.recorded(100_000, sale.won.length);
    expect([sale.errors, heard.errors, heard.decider.length]).toEqual([[], [], 1]);
  });
});
