import { esSink, esWaitingOrders } from '@kucun/adapter-es';
import { mysqlBinlog, mysqlTableArchive, mysqlWaitingOrders } from '@kucun/adapter-mysql';
import { createArchiver, createReminders, createReplicator, memoryTasks } from '@kucun/core';
import { createPool } from 'mysql2/promise';
import { expect, onTestFinished, test } from 'vitest';
import { createDatabase, describeWith } from '../../../test/servers/index.ts';
import { indexPrefix, searchClient } from './fixture.ts';

const PLACED = Date.parse('2020-05-01T12:00:00.250+08:00');

describeWith(['mysql', 'search'], 'orders from a table to its indexes', () => {
  async function scene(shopType: string, rows: unknown[][]) {
    const [database, client, prefix] = [await createDatabase(), searchClient(), indexPrefix()];
    const pool = createPool(database.url).on('connection', (connection) => connection.query("SET time_zone='+08:00'"));
    onTestFinished(() => pool.end().then(database.drop));
    await pool.query(
      `CREATE TABLE orders (id INT PRIMARY KEY, shop ${shopType}, status VARCHAR(10), placed DATETIME(3))`,
    );
    await pool.query('CREATE TABLE orders_history LIKE orders');
    await pool.query('INSERT INTO orders VALUES ?', [rows]);
    const { hostname: host, port, username: user, password } = new URL(database.url);
    const [hot, full] = [`${prefix}-hot`, `${prefix}-full`];
    const replicator = createReplicator({
      name: 'orders',
      tasks: memoryTasks(),
      heartbeatMs: 100,
      source: mysqlBinlog({
        connection: { host, port: Number(port), user, password },
        tables: [{ name: `${database.name}.orders`, history: `${database.name}.orders_history` }],
      }),
      sinks: { hot: esSink({ client, index: hot }), full: { sink: esSink({ client, index: full }), keepMoved: true } },
    });
    onTestFinished(() => replicator.stop());
    await replicator.start();
    const settled = () => replicator.idle().then(() => client.indices.refresh({ index: [hot, full] }));
    await settled();
    const ids = async (index) => (await client.search({ index, sort: 'id' })).hits.hits.map(({ _id }) => Number(_id));
    return { pool, client, hot, full, settled, ids };
  }

  test('an archived order leaves the hot index and stays in the full one, and a deleted one leaves both', async () => {
    const rows = ['done', 'done', 'new', 'new'].map((status, id) => [id, 1, status, '2020-05-01']);
    const { pool, hot, full, settled, ids } = await scene('INT', rows);
    const archive = mysqlTableArchive({
      pool,
      table: 'orders',
      finished: { status: ['done'] },
      timeColumn: 'placed',
      olderThanMs: 1000,
      batchSize: 1,
    });
    await createArchiver({ tasks: memoryTasks(), archives: [archive] }).run();
    await pool.query('DELETE FROM orders WHERE id=3');
    await settled();
    expect([await ids(hot), await ids(full)]).toEqual([[2], [0, 1, 2]]);
  });

  test.each([
    ['VARCHAR(20)', 'a', 'A'],
    ['BIGINT', '9007199254740993', '7'],
    ['BIGINT UNSIGNED', '18446744073709551615', '7'],
  ])('the index and the table tell the same of shops named by %s', async (type, one, other) => {
    const { pool, client, hot } = await scene(type, [
      [1, one, 'new', '2020-05-01 12:00:00.250'],
      [2, one, 'new', '2020-05-01 12:00:02.250'],
      [3, one, 'done', '2020-05-01 11:00:00'],
      [4, other, 'new', '2020-05-01 12:00:01.250'],
    ]);
    const unconfirmed = { status: ['new'] };
    const fields = {
      client,
      index: hot,
      shopField: 'shop',
      timeField: 'placed',
      timeZone: 'Asia/Shanghai',
      unconfirmed,
    };
    const columns = { pool, table: 'orders', shopColumn: 'shop', timeColumn: 'placed', unconfirmed };
    for (const waiting of [esWaitingOrders(fields), mysqlWaitingOrders(columns)]) {
      expect(await createReminders({ waiting }).shops()).toEqual([
        { shop: one, count: 2, oldestAt: PLACED, newestAt: PLACED + 2000, overdue: true },
        { shop: other, count: 1, oldestAt: PLACED + 1000, newestAt: PLACED + 1000, overdue: true },
      ]);
    }
    await expect(esWaitingOrders({ ...fields, shopField: 'typo' })()).rejects.toThrow('"typo"');
    await expect(esWaitingOrders({ ...fields, timeField: 'typo' })()).rejects.toThrow('"typo"');
    await expect(esWaitingOrders({ ...fields, unconfirmed: { typo: ['new'] } })()).rejects.toThrow('"typo"');
  });

  test('a time in seconds is not taken for 1970, which would make every order overdue', async () => {
    const { pool, client, hot: index } = await scene('BIGINT', [[1, 1, 'done', null]]);
    const placed = Math.floor(Date.now() / 1000);
    await pool.query(`CREATE TABLE plain AS SELECT 7 AS shop, ${placed} AS seconds`);
    await client.index({ index, document: { shop: 7, seconds: placed }, refresh: true });
    for (const waiting of [
      esWaitingOrders({ client, index, shopField: 'shop', timeField: 'seconds', unconfirmed: {} }),
      mysqlWaitingOrders({ pool, table: 'plain', shopColumn: 'shop', timeColumn: 'seconds', unconfirmed: {} }),
    ]) {
      expect(await createReminders({ waiting }).poll(7)).toMatchObject({ oldestAt: placed * 1000, overdue: false });
    }
  });
});
