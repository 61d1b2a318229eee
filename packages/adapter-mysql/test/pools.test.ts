import { mysqlStore } from '@kucun/adapter-mysql';
import { createPool as createCallbackPool, createPoolCluster } from 'mysql2';
import { expect, onTestFinished, test } from 'vitest';
import { describeWith } from '../../../test/servers/index.ts';
import { Database } from '../src/database/database.ts';
import { eventually, OK, outcome, REPLAYED, useDatabase } from './fixture.ts';

const SKUS = ["it's", '\\', "\\'", '"', '茶🍵', '縗', 'é', '?', ':name', '$1', 'a\nb', '\0'];

const POOLS = {
  'one connection': { connectionLimit: 1 },
  'no idle connections': { maxIdle: 0, idleTimeout: 1 },
  rowsAsArray: { rowsAsArray: true },
  nestTables: { nestTables: true },
  'nestTables with a separator': { nestTables: '_' },
  'typeCast off': { typeCast: false },
  'a typeCast of its own': { typeCast: (field, next) => (field.type === 'LONGLONG' ? BigInt(field.string()) : next()) },
  namedPlaceholders: { namedPlaceholders: true },
  queryFormat: { queryFormat: (sql, values) => sql.replace(/:(\w+)/g, (_, name) => String(values?.[name])) },
  bigNumberStrings: { supportBigNumbers: true, bigNumberStrings: true, decimalNumbers: true, dateStrings: true },
  'changed rows instead of found rows': { flags: ['-FOUND_ROWS'] },
  multipleStatements: { multipleStatements: true },
  disableEval: { disableEval: true },
  pipelining: { pipelining: true },
  resetOnRelease: { resetOnRelease: true },
  compress: { compress: true },
  latin1: { charset: 'latin1_swedish_ci' },
  gbk: { charset: 'gbk_chinese_ci' },
  binary: { charset: 'binary' },
  NO_BACKSLASH_ESCAPES: { session: "SET sql_mode='NO_BACKSLASH_ESCAPES'" },
  ANSI_QUOTES: { session: "SET sql_mode='ANSI,ANSI_QUOTES'" },
  'an empty sql_mode': { session: "SET sql_mode=''" },
  'every strict mode': { session: "SET sql_mode='TRADITIONAL,NO_UNSIGNED_SUBTRACTION',sql_safe_updates=1" },
  'READ COMMITTED': { session: "SET SESSION transaction_isolation='READ-COMMITTED'" },
  SERIALIZABLE: { session: "SET SESSION transaction_isolation='SERIALIZABLE'" },
  'an id step of 7': { session: 'SET auto_increment_increment=7' },
};

describeWith('mysql', "the host's pool", () => {
  const db = useDatabase();

  /** Every kind of statement. A ledger on a plain pool reads the result, so that a fault cannot cancel itself out. */
  async function trade(pool, takeConnection = () => pool.getConnection()) {
    const basket = (quantity) => Object.fromEntries(SKUS.map((sku) => [sku, quantity]));
    const { ledger, command, hold, level, location } = await db.shop({ pool });
    const plain = await db.shop({ location });
    const after = await ledger.journal.head();
    expect(await ledger.receive(command('po', basket(999_999_999_999.999)))).toEqual(OK);
    const order = command('order', basket(1), { meta: { note: SKUS } });
    expect(await ledger.reserve(order)).toEqual(OK);
    expect(await ledger.reserve(order)).toEqual(REPLAYED);

    const transaction = await takeConnection();
    await transaction.query('BEGIN');
    expect(await ledger.commit({ reservation: order.id }, { transaction })).toEqual(OK);
    expect(await ledger.deduct(command('till', { NEW: 1 }), { transaction })).toMatchObject({ reason: 'insufficient' });
    expect(await level('茶🍵', { transaction })).toEqual([999_999_999_998.999, 0]);
    await transaction.query('COMMIT');
    transaction.release();

    expect(await ledger.reservation(hold('order'))).toMatchObject({ state: 'committed' });
    for (const read of [level, plain.level]) {
      expect(await Promise.all(SKUS.map((sku) => read(sku)))).toEqual(SKUS.map(() => [999_999_999_998.999, 0]));
    }
    const { entries, cursor } = await ledger.journal.read({ after });
    expect(entries.map(({ kind, meta }) => meta ?? kind)).toEqual(['receive', { note: SKUS }, 'commit']);
    await ledger.journal.reader(location).save(cursor);
    expect(await plain.ledger.journal.reader(location).cursor()).toBe(cursor);
    expect(await plain.ledger.deduct(command('other', { '?': 0.999 }))).toEqual(OK);
    expect(await level('?')).toEqual([999_999_999_998, 0]);
    expect((await ledger.history({ location, sku: '縗' }).next()).value.kind).toBe('commit');
  }

  test.each(Object.keys(POOLS))('works with %s', (name) => trade(db.pool(POOLS[name])));

  test('works with a callback pool', async () => {
    const pool = createCallbackPool(db.url);
    onTestFinished(() => pool.promise().end());
    await trade(pool, () => pool.promise().getConnection());
  });

  test.each([
    ['autocommit=0', 'autocommit'],
    ["completion_type='CHAIN'", 'completion_type'],
    ["transaction_isolation='READ-UNCOMMITTED'", 'READ UNCOMMITTED'],
    ['sql_select_limit=0', 'sql_select_limit'],
  ])('is refused with %s, which would give wrong answers in silence', async (setting, named) => {
    const { ledger, command, location } = await db.shop({ pool: db.pool({ session: `SET SESSION ${setting}` }) });
    const refusal = { code: 'INVALID_INPUT', message: expect.stringContaining(named) };
    await expect(ledger.receive(command('po', { A: 1 }))).rejects.toMatchObject(refusal);
    await expect(ledger.level({ location, sku: 'A' })).rejects.toMatchObject(refusal);
    await expect(ledger.journal.read()).rejects.toMatchObject(refusal);
  });

  test('is refused if it is a cluster of pools', () => {
    const cluster = createPoolCluster();
    for (const pool of [cluster, cluster.of('*')]) expect(() => mysqlStore({ pool })).toThrow('createPoolCluster');
  });

  test('keeps a transaction that the host left open, which kucun neither joins nor ends', async ({ skip }) => {
    const pool = db.pool();
    const database = new Database({ pool });
    await database.run('CREATE TABLE notes (author VARCHAR(9) PRIMARY KEY)');
    const forgetful = await pool.getConnection();
    await forgetful.query('BEGIN');
    await forgetful.query("INSERT INTO notes VALUES ('host')");
    forgetful.release();
    skip(forgetful.connection.serverStatus === undefined, 'This mysql2 does not tell.');
    await database.run("INSERT INTO notes VALUES ('kucun')");
    expect(await db.query('SELECT author FROM notes')).toEqual([{ author: 'kucun' }]);
    expect((await forgetful.query('SELECT author FROM notes'))[0]).toContainEqual({ author: 'host' });
  });

  test.each([{ waitForConnections: false }, { queueLimit: 1 }])('that is full, with %o, gets nothing', async (full) => {
    const pool = db.pool({ connectionLimit: 1, ...full });
    const taken = await pool.getConnection();
    const queued = pool.query('SELECT 1').catch(() => {});
    const { ledger, command } = await db.shop({ pool });
    expect(await outcome(ledger.receive(command('po', { A: 1 })))).toBe('UNAVAILABLE');
    taken.release();
    await queued;
    expect(await (await db.shop()).ledger.receive(command('po', { A: 1 }))).toEqual(OK);
  });

  test('can be ended while a statement of ours waits for its deadline', async () => {
    const proxy = await db.proxy();
    const pool = db.pool({ uri: proxy.url });
    const connection = await new Database({ pool }).connect();
    proxy.stall();
    const asked = [connection.rows('SELECT 1', 50), connection.rows('SELECT 2', 3_600_000)];
    const ended = pool.end();
    await Promise.all([expect(asked[0]).rejects.toThrow('50 ms'), expect(asked[1]).rejects.toThrow('dropped'), ended]);
  });

  test("does not make a call wait for ever behind the host's own setup of a connection", async () => {
    const [holder, lock] = [await db.connect(), 'GET_LOCK(DATABASE(),3600)'];
    await holder.query(`DO ${lock}`);
    const database = new Database({ pool: db.pool({ session: `DO ${lock}` }), timeoutMs: 200 });
    await expect(database.rows('SELECT 1')).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  });

  test('may hold a connection that has died unnoticed', async () => {
    const proxy = await db.proxy();
    const database = new Database({ pool: db.pool({ uri: proxy.url }) });
    const dropped = proxy.dropRequest('SELECT 42');
    expect(await database.rows('SELECT 42')).toEqual([['42']]);
    await dropped;
  });

  test('stays open, and gets its connection back as it was', async () => {
    const pool = db.pool({ connectionLimit: 1 });
    await pool.query("SET SESSION transaction_isolation='SERIALIZABLE',innodb_lock_wait_timeout=7,wait_timeout=777");
    await pool.query('DO LAST_INSERT_ID(4242)');
    const session = async () => [
      (await pool.query('SELECT CONNECTION_ID(),LAST_INSERT_ID(),@@autocommit,@@wait_timeout,@@sql_mode'))[0],
      (await pool.query('SELECT @@transaction_isolation,@@innodb_lock_wait_timeout,@@transaction_read_only'))[0],
      // Fails inside a transaction.
      (await pool.query('SET TRANSACTION READ WRITE'))[0].serverStatus,
    ];
    const before = await session();
    const { ledger, command } = await db.shop({ pool, stock: { A: 1 } });
    const uses = [
      () => ledger.reserve(command('order', { A: 1 })),
      () => ledger.reserve(command('order', { A: 1 })),
      () => ledger.reserve(command('refused', { A: 1 })),
      () => ledger.reserve(command('refused', { A: 1 })),
      () => ledger.journal.read(),
      () => ledger.verify(),
      () => ledger.close(),
    ];
    for (const use of uses) {
      await use();
      expect(await session()).toEqual(before);
    }
  });

  test('gives the host its turn at the only connection under steady load', async () => {
    const { pool, ledger, command } = await db.shop({ pool: db.pool({ connectionLimit: 1 }), stock: { A: 1e6 } });
    let sold = 0;
    let hostServed = false;
    const selling = (async () => {
      while (!hostServed && sold < 3000) await ledger.deduct(command(`till-${sold++}`, { A: 1 }));
    })();
    await eventually(() => expect(sold).toBeGreaterThan(2));
    await pool.query('SELECT 1');
    hostServed = true;
    await selling;
    expect(sold).toBeLessThan(3000);
  });
});
