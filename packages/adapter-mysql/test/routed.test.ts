import { mysqlStore } from '@kucun/adapter-mysql';
import { createLedger, routedStore } from '@kucun/core';
import { ledgerConformance } from '@kucun/testing';
import { createPool } from 'mysql2/promise';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { createDatabase, describeWith, startMysql } from '../../../test/servers/index.ts';
import { eventually, OK, outcome, unique } from './fixture.ts';

const tea = (quantity) => [{ sku: 'TEA', quantity }];
const locate = (location) => (location.endsWith('depot') ? 'west' : 'east');

describeWith(['mysql', 'private mysql'], 'routedStore over two MySQL servers', () => {
  const shared = {};
  const route = (pools = shared.pools) =>
    routedStore({ stores: { east: mysqlStore({ pool: pools[0] }), west: mysqlStore({ pool: pools[1] }) }, locate });

  beforeAll(async () => {
    shared.west = await startMysql();
    const databases = [await createDatabase(), await createDatabase(shared.west.url)];
    shared.urls = databases.map(({ url }) => url);
    shared.pools = shared.urls.map((url) => createPool(url));
    for (const pool of shared.pools) await mysqlStore({ pool }).migrate();
    shared.store = route();
    return async () => {
      await Promise.all(shared.pools.map((pool) => pool.end()));
      await databases[0].drop();
      await shared.west.stop();
    };
  });

  async function shop(pools) {
    const ledger = createLedger({ store: route(pools) });
    onTestFinished(() => ledger.close());
    const from = unique('shop');
    const move = { id: 'move', from, to: `${from}depot`, lines: tea(4) };
    await ledger.receive({ id: 'po', location: from, lines: tea(10) });
    return { ledger, move, level: (location) => ledger.level({ location, sku: 'TEA' }) };
  }

  async function begin(pool) {
    const transaction = await pool.getConnection();
    await transaction.beginTransaction();
    const end = async (how) => transaction[how]().finally(() => transaction.release());
    return { options: { transaction }, end };
  }

  for (const { name, run } of ledgerConformance({ store: () => shared.store, peer: () => route() })) test(name, run);

  test("a transaction on one server is refused for the other's location", async () => {
    const { ledger, move, level } = await shop();
    const { options, end } = await begin(shared.pools[0]);
    const received = await outcome(ledger.receive({ id: 'po', location: move.to, lines: tea(1) }, options));
    await end('commit');
    expect(received).toBe('INVALID_INPUT');
    expect((await level(move.to)).version).toBe(0);
  });

  test('a transfer and a sourced order join transactions on pools of one connection, and follow their end', async () => {
    const pools = shared.urls.map((uri) => createPool({ uri, connectionLimit: 1 }));
    onTestFinished(() => Promise.all(pools.map((pool) => pool.end())));
    const { ledger, move, level } = await shop(pools);
    const annex = `${move.from}annex`;
    await ledger.receive({ id: 'po', location: annex, lines: tea(5) });
    const order = { id: move.from, locations: [move.from, annex], lines: tea(8) };
    for (const how of ['rollback', 'commit']) {
      const { options, end } = await begin(pools[0]);
      expect(await ledger.transfers.prepare(move, options)).toEqual(OK);
      expect(await ledger.transfers.ship(move, options)).toEqual(OK);
      expect((await ledger.sourcing.reserve(order, options)).holds).toHaveLength(2);
      expect((await level(move.to)).incoming).toBe(0);
      await end(how);
    }
    await eventually(async () => expect((await level(move.to)).incoming).toBe(4));
    const { options, end } = await begin(pools[1]);
    expect(await ledger.transfers.receive({ id: move.id, from: move.from }, options)).toEqual(OK);
    await end('commit');
    expect(await Promise.all([move.from, annex, move.to].map(level))).toMatchObject([
      { onHand: 6, reserved: 6 },
      { reserved: 2 },
      { onHand: 4, incoming: 0 },
    ]);
  });

  test("the target's database is down when the goods ship: it shows them as incoming once it is back", async () => {
    const { ledger, move, level } = await shop();
    await ledger.transfers.prepare(move);
    await shared.west.kill();
    expect(await ledger.transfers.ship(move)).toEqual(OK);
    expect(await ledger.reserve({ id: 'order', location: move.from, lines: tea(6) })).toEqual(OK);
    expect(await ledger.commit({ reservation: 'order', location: move.from })).toEqual(OK);
    expect((await level(move.from)).onHand).toBe(0);
    expect(await outcome(level(move.to))).toBe('UNAVAILABLE');
    await ledger.close();

    await shared.west.restart();
    const next = (await shop()).ledger;
    await eventually(async () => expect((await next.level({ location: move.to, sku: 'TEA' })).incoming).toBe(4));
    expect((await next.verify()).differences).toEqual([]);
  });
});
