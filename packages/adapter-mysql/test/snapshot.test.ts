import { setTimeout as sleep } from 'node:timers/promises';
import { type MysqlSnapshotSourceOptions, mysqlSnapshotSource, mysqlStore } from '@kucun/adapter-mysql';
import { createLedger, createSnapshotJob, memorySnapshots } from '@kucun/core';
import { createPool, type PoolOptions } from 'mysql2/promise';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createDatabase, describeWith } from '../../../test/servers/index.ts';
import { folded, listed, Trade } from '../../core/test/snapshot-support.ts';
import { collect } from '../../testing/src/waiting.ts';

const date = '2030-01-01';

async function newPool(options: PoolOptions = {}) {
  const database = await createDatabase();
  const pool = createPool({ uri: database.url, ...options });
  onTestFinished(() => pool.end().then(database.drop));
  return pool;
}

async function newLedger() {
  const pool = await newPool();
  const store = mysqlStore({ pool });
  await store.migrate();
  const ledger = createLedger({ store });
  onTestFinished(() => ledger.close());
  const receive = (id: string, sku: string, transaction?: Parameters<typeof ledger.receive>[1]) =>
    ledger.receive({ id, location: 'main', lines: [{ sku, quantity: 1 }] }, transaction);
  return {
    pool,
    store,
    ledger,
    receive,
    job: createSnapshotJob({ ledger, snapshots: memorySnapshots(), pageSize: 25 }),
  };
}

describeWith('mysql', 'snapshots of the ledger on MySQL', () => {
  test('equal the folded journal under constant writes, for all owners and for the locations of one', async () => {
    const { ledger, job } = await newLedger();
    const trade = new Trade(ledger, 1, 60);
    await trade.open();
    const stop = trade.keepGoing(6);
    onTestFinished(stop);
    const all = await job.run({ date });
    await job.settings.set({ owner: 'default', locations: ['west-1', 'east-1'] });
    const one = await job.run({ date: '2030-01-02', owner: 'default', at: all.at as number });
    await stop();
    expect([all.state, one.state]).toEqual(['done', 'done']);
    expect(await ledger.journal.head()).not.toBe(all.cut?.[0]?.cursor);
    expect(await listed(job.rows({ date }))).toEqual(await folded(ledger, all.cut));
    const own = (await folded(ledger, one.cut)).filter((line) => /^\["default","(east|west)-1"/.test(line));
    expect(await listed(job.rows({ date: '2030-01-02' }))).toEqual(own);
  });

  test('an instant leaves out what was decided after it, though an earlier decision follows in the journal', async () => {
    const { pool, ledger, job, receive } = await newLedger();
    await receive('1', 'BEFORE');
    const transaction = await pool.getConnection();
    await transaction.beginTransaction();
    await receive('2', 'SLOW', { transaction });
    const at = await sleep(3).then(Date.now);
    await sleep(3);
    await receive('3', 'AFTER');
    await ledger.journal.head();
    await transaction.commit();
    transaction.release();
    expect(await job.run({ date, at })).toMatchObject({ state: 'done', cut: [{ position: 1 }] });
    expect((await collect(job.rows({ date }))).map(({ sku }) => sku)).toEqual(['BEFORE']);
  });

  test('the count of the source leaves out postings that have no position yet', async () => {
    const { store, job, receive } = await newLedger();
    await receive('1', 'A');
    const past = store.journal.past as Required<NonNullable<typeof store.journal.past>>;
    const sums = past.sums.bind(past);
    vi.spyOn(past, 'sums').mockImplementation(async (...args) => {
      await Promise.all([receive('2', 'A'), receive('3', 'NEW')]);
      return sums(...args);
    });
    expect(await job.run({ date })).toMatchObject({ state: 'done', expected: { saleable: 1 }, onHand: 1 });
  });
});

describeWith('mysql', "snapshots of a host's tables", () => {
  const columns = {
    owner: 'dept',
    location: 'wh',
    sku: 'code',
    onHand: 'qty',
    reserved: 'held',
    status: 'state',
    updatedAt: 'ts',
  };
  const jobOn = (options: MysqlSnapshotSourceOptions, limits = {}) =>
    createSnapshotJob({
      source: mysqlSnapshotSource(options),
      snapshots: memorySnapshots(),
      pageSize: 1,
      backoffMs: 0,
      ...limits,
    });

  async function newTables(options?: PoolOptions) {
    const pool = await newPool(options);
    const text = (value: string) => `_utf8mb4 x'${Buffer.from(value).toString('hex')}'`;
    await pool.query(`CREATE TABLE stock (dept VARCHAR(9), wh ENUM('z','a'), code VARCHAR(30) CHARSET gbk, state TINYINT,
      qty DECIMAL(20,4), held INT, ts TIMESTAMP(3) NULL, gone BOOL DEFAULT 0, PRIMARY KEY (wh, code, state))`);
    await pool.query(`INSERT INTO stock VALUES ('acme','z','b',1,2.5,1,FROM_UNIXTIME(1800000000.125),0), ('acme','z','b',2,1,NULL,NULL,0),
      ('ACME','z','C',1,3,0,NULL,0), ('','a',${text("茶'?\\")},1,4,0,NULL,0), ('acme','a','old',1,9,0,NULL,1)`);
    await pool.query('CREATE TABLE `odd``name` (id BIGINT UNSIGNED PRIMARY KEY, code INT, qty VARCHAR(9))');
    await pool.query("INSERT INTO `odd``name` VALUES (18446744073709551613,7,'1'),(18446744073709551614,8,'1')");
    const stock = { table: 'stock', columns, saleable: '1', where: 'gone = 0' };
    const returns = {
      table: 'odd`name',
      columns: { sku: 'code', onHand: 'qty' },
      values: { location: 'back', status: 'returned' },
    };
    return { pool, stock, returns };
  }

  test.each([{}, { charset: 'latin1', nestTables: true, timezone: '+08:00' }])(
    'maps them, on a pool with %o',
    async (options) => {
      const { pool, stock, returns } = await newTables(options);
      const job = jobOn({ pool, tables: [stock, returns] });
      const counts = { saleable: 3, other: 3 };
      expect(await job.run({ date })).toMatchObject({
        state: 'done',
        source: 'mysql',
        exact: false,
        expected: counts,
        written: counts,
        onHand: 12.5,
      });
      const rows = await collect(job.rows({ date }));
      expect(
        rows.map(({ owner, location, sku, status, available, updatedAt }) => [
          owner,
          location,
          sku,
          status,
          available,
          updatedAt,
        ]),
      ).toEqual([
        ['default', 'back', '7', 'returned', 1, null],
        ['default', 'back', '8', 'returned', 1, null],
        ['ACME', 'z', 'C', 'saleable', 3, null],
        ['acme', 'z', 'b', '2', 1, null],
        ['acme', 'z', 'b', 'saleable', 1.5, 1_800_000_000_125],
        ['default', 'a', "茶'?\\", 'saleable', 4, null],
      ]);
      expect([(await job.run({ date, owner: 'acme' })).rows, (await job.run({ date, owner: 'default' })).rows]).toEqual(
        [2, 3],
      );
    },
  );

  test('names a wrong column, a missing table and a value that is no number', async () => {
    const { pool, stock, returns } = await newTables();
    await expect(jobOn({ pool, ...stock, columns: { ...columns, grade: 'nope' } }).run({ date })).rejects.toThrow(
      'no column nope',
    );
    await expect(jobOn({ pool, ...stock, table: 'nope' }).run({ date })).rejects.toThrow('no table nope');
    await pool.query("UPDATE `odd``name` SET qty='n/a' WHERE code=8");
    await expect(jobOn({ pool, ...returns }).run({ date })).rejects.toThrow(
      'SKU "8" at "back", onHand must be a number',
    );
  });

  test('gives up on a locked table after its retries', async () => {
    const { pool, stock } = await newTables();
    const locker = await pool.getConnection();
    onTestFinished(() => locker.destroy());
    await locker.query('LOCK TABLES stock WRITE');
    expect(await jobOn({ pool, ...stock }, { queryTimeoutMs: 100 }).run({ date })).toMatchObject({
      state: 'failed',
      restarts: 0,
    });
  });
});
