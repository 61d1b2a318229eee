import { connect } from 'node:net';
import { mysqlStore } from '@kucun/adapter-mysql';
import { createConnection } from 'mysql2/promise';
import { expect, onTestFinished, test } from 'vitest';
import { describeWith, startMysql } from '../../../../test/servers/index.ts';
import { eventually, holdNext, idsOf, location, OK, openWorld, order, outcome } from './fixture.ts';

async function run(server, ...statements) {
  const connection = await createConnection(server.url);
  try {
    let rows: unknown;
    for (const sql of statements) [rows] = await connection.query(sql);
    return rows;
  } finally {
    await connection.end();
  }
}

describeWith(['private mysql', 'redis'], 'a MySQL replica that lags', () => {
  test('never decides, and once it is promoted, all who saw more name what is missing', async () => {
    const [primary, replica] = await Promise.all([startMysql(), startMysql()]);
    onTestFinished(() => Promise.all([primary.stop(), replica.stop()]).then(() => {}));
    await run(
      replica,
      `CHANGE REPLICATION SOURCE TO SOURCE_HOST='${primary.host}',SOURCE_PORT=${primary.port},SOURCE_AUTO_POSITION=1`,
      "START REPLICA USER='root'",
      'SET GLOBAL read_only=ON',
    );
    let current = primary;
    const poolOf = (world, server = () => current) =>
      world.newPool({ stream: () => connect({ host: server().host, port: server().port, noDelay: true }) });
    const newShop = async (mode) => {
      const world = await openWorld({ stock: { A: 10, B: 10 }, mysqlServerUrl: primary.url });
      await world.direct.ledger.close();
      const pool = poolOf(world);
      return { world, ...(mode ? await world.open(mode, { pool }) : world.ledgerOn(mysqlStore({ pool }))) };
    };
    const [reader, cached, unfollowed, deciding, forgotten] = await Promise.all(
      [undefined, 'record', 'record', 'redis', 'redis'].map(newShop),
    );
    const shops = [reader, cached, unfollowed, deciding, forgotten];
    for (const { ledger } of shops.slice(0, -1)) {
      await ledger.reserve(order('safe', { A: 1 }));
      await ledger.journal.head();
    }
    const following = holdNext(unfollowed.record.handovers, 'list');
    await following.reached;
    const [{ done }] = await run(primary, 'SELECT @@gtid_executed AS done');
    expect(await run(replica, `SELECT WAIT_FOR_EXECUTED_GTID_SET('${done}',60) AS late`)).toEqual([{ late: 0 }]);
    await run(replica, 'STOP REPLICA');

    for (const { ledger } of shops) {
      for (const id of ['gone-1', 'gone-2']) expect(await ledger.reserve(order(id, { A: 1, B: 1 }))).toEqual(OK);
    }
    const { cursor } = await reader.ledger.journal.read();
    for (const { ledger, store } of [deciding, forgotten])
      await ledger.journal.head().then(() => store.handOver(location));

    // The replica would agree to these: it has 9 of A.
    for (const [{ world }, mode] of [
      [cached, 'record'],
      [deciding, 'redis'],
    ]) {
      const misled = await world.open(mode, { pool: poolOf(world, () => replica) });
      expect(await outcome(misled.ledger.reserve(order('misled', { A: 9 })))).toBe('UNAVAILABLE');
      expect(await outcome(misled.ledger.reserve(order('misled', { A: 99 })))).toBe('UNAVAILABLE');
      await misled.ledger.close();
      expect(misled.heard.lost).toEqual([]);
    }
    expect(shops.flatMap(({ heard }) => heard.lost)).toEqual([]);

    await primary.kill();
    await run(replica, 'SET GLOBAL read_only=OFF');
    current = replica;
    // This sale replaces the cache's last witness before anyone has looked at it.
    await eventually(async () =>
      expect(await unfollowed.ledger.reserve(order('next', { B: 1 }))).toMatchObject({ ok: true }),
    );
    following.go();
    await eventually(() =>
      expect(reader.ledger.journal.read({ after: cursor })).rejects.toMatchObject({ code: 'JOURNAL_REWOUND' }),
    );
    for (const shop of shops) {
      const { heard, level, ledger } = shop;
      await eventually(() => expect(idsOf(heard.lost)).toEqual(['gone-1', 'gone-2']));
      expect(heard.lost[0].from).toBe('record');
      expect(heard.errors.map(({ error }) => error.message)).toContainEqual(expect.stringContaining('"gone-2"'));
      const held = shop === forgotten ? 0 : 1;
      await eventually(async () => expect(await level()).toEqual([10, held]));
      expect(await ledger.reserve(order('gone-1', { A: 1, B: 1 }))).toEqual(OK);
      expect([await level(), (await ledger.verify()).ok]).toEqual([[10, held + 1], true]);
    }
  }, 120_000);
});
