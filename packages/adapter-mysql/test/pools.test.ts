import { createPool as createCallbackPool } from 'mysql2';
import { expect, onTestFinished, test } from 'vitest';
import { describeWith } from '../../../test/servers/index.ts';
import { eventually, OK, REPLAYED, useDatabase } from './fixture.ts';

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

  test('is refused if its connections have autocommit off, which would leave reads stale and locks held', async () => {
    const { ledger, command, location } = await db.shop({ pool: db.pool({ session: 'SET autocommit=0' }) });
    const refusal = { code: 'INVALID_INPUT', message: expect.stringContaining('autocommit') };
    await expect(ledger.receive(command('po', { A: 1 }))).rejects.toMatchObject(refusal);
    await expect(ledger.level({ location, sku: 'A' })).rejects.toMatchObject(refusal);
    await expect(ledger.journal.read()).rejects.toMatchObject(refusal);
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
