import { setTimeout as sleep } from 'node:timers/promises';
import { createConnection as createCallbackConnection } from 'mysql2';
import { describe, expect, onTestFinished, test } from 'vitest';
import { describeWith } from '../../../test/servers/index.ts';
import { eventually, OK, outcome, REPLAYED, unique, useDatabase } from './fixture.ts';

const rowsOnly = (connection) => ({ query: async (sql, params) => (await connection.query(sql, params))[0] });
/** Passes on no reply to a write, as Prisma does. */
const selectsOnly = (connection) => ({
  query: async (sql) => {
    const [result] = await connection.query(sql);
    return Array.isArray(result) ? result : [];
  },
});
const REPLIES = { 'with replies': rowsOnly, 'without replies': selectsOnly };

describeWith('mysql', "the host's transaction", () => {
  const db = useDatabase();

  const KINDS = {
    'a promise connection': async (connection) => [connection, connection],
    'a wrapper that gives [rows, fields]': async (connection) => [
      connection,
      { query: (sql, params) => connection.query(sql, params) },
    ],
    'a wrapper that gives rows': async (connection) => [connection, rowsOnly(connection)],
    'a wrapper that gives no reply to a write': async (connection) => [connection, selectsOnly(connection)],
    'a wrapper that gives rows as arrays': async () => {
      const connection = await db.connect({ rowsAsArray: true });
      return [connection, rowsOnly(connection)];
    },
    'a wrapper that gives raw bytes': async (connection) => [
      connection,
      { query: (sql, params) => connection.query({ sql, values: params, typeCast: false, rowsAsArray: true }) },
    ],
    'a callback connection': async () => {
      const connection = createCallbackConnection(db.url);
      onTestFinished(() => connection.destroy());
      return [connection.promise(), connection];
    },
  };

  test.each(Object.keys(KINDS))('%s: a rollback undoes the hold, a commit keeps it', async (kind) => {
    const { ledger, command, hold, level } = await db.shop({ stock: { A: 5, B: 5 } });
    const [connection, transaction] = await KINDS[kind](await db.connect());
    for (const end of ['rollback', 'commit']) {
      await connection.beginTransaction();
      expect(await ledger.reservation(hold('order'), { transaction })).toBeUndefined();
      expect(await ledger.reserve(command('order', { A: 2, B: 1 }), { transaction })).toEqual(OK);
      expect(await ledger.reserve(command('order', { A: 2, B: 1 }), { transaction })).toEqual(REPLAYED);
      expect([await level('A', { transaction }), await level('A')]).toEqual([
        [5, 2],
        [5, 0],
      ]);
      await connection[end]();
    }
    expect(await level('A')).toEqual([5, 2]);
  });

  test("on the pool's only connection, events follow the commit and never a rollback", async () => {
    const { pool, ledger, command, location } = await db.shop({ pool: db.pool({ connectionLimit: 1 }) });
    const heard = [];
    ledger.on('stock:changed', (entry) => heard.push(entry.id));
    for (const end of ['rollback', 'commit']) {
      const transaction = await pool.getConnection();
      await transaction.beginTransaction();
      expect(await ledger.receive(command(end, { A: 1 }), { transaction })).toEqual(OK);
      await transaction[end]();
      transaction.release();
    }
    await eventually(() => expect(heard).toEqual([`${location}commit`]));
  });

  test('an event waits for a slow commit, and is still sent if the ledger closes right after', async () => {
    const { ledger, command } = await db.shop();
    const heard = [];
    ledger.on('stock:changed', (entry) => heard.push(entry.kind));
    const transaction = await db.begin();
    await ledger.receive(command('po', { A: 1 }), { transaction });
    // Long enough for the store to have looked for rollbacks.
    await sleep(1500);
    expect(heard).toEqual([]);
    await transaction.commit();
    await ledger.close();
    expect(heard).toEqual(['receive']);
  });

  test('without an open transaction it is refused, and nothing is written', async () => {
    const { pool, ledger, command, level } = await db.shop({ stock: { A: 5 } });
    const ended = await db.begin();
    await ended.commit();
    for (const transaction of [await db.connect(), ended, pool, selectsOnly(ended)]) {
      expect(await outcome(ledger.reserve(command('order', { A: 1 }), { transaction }))).toBe('INVALID_INPUT');
    }
    expect(await level('A')).toEqual([5, 0]);
  });

  test("leaves the host's last insert id, savepoints and earlier work alone", async () => {
    const { ledger, command, level } = await db.shop({ stock: { A: 5 } });
    const transaction = await db.begin();
    await transaction.query('DO LAST_INSERT_ID(18446744073709551000)');
    await ledger.reserve(command('kept', { A: 1 }), { transaction });
    await transaction.query('SAVEPOINT mine');
    await ledger.reserve(command('undone', { A: 2 }), { transaction });
    await ledger.reserve(command('refused', { A: 9 }), { transaction });
    await transaction.query('ROLLBACK TO mine');
    const [[{ id }]] = await transaction.query('SELECT CAST(LAST_INSERT_ID() AS CHAR) AS id');
    await transaction.commit();
    expect([id, await level('A')]).toEqual(['18446744073709551000', [5, 1]]);
  });

  test("decides on the latest state, not on the transaction's old snapshot", async () => {
    const { ledger, command, hold, level } = await db.shop({ stock: { A: 3, B: 1 } });
    await ledger.reserve(command('cancelled', { B: 1 }));
    const transaction = await db.begin();
    await level('A', { transaction });
    await ledger.reserve(command('newer', { A: 2 }));
    await ledger.release(hold('cancelled'));

    expect(await outcome(ledger.reserve(command('order', { A: 2 }), { transaction }))).toBe('insufficient');
    expect(await outcome(ledger.reserve(command('newer', { A: 2 }), { transaction }))).toBe('replayed');
    expect(await outcome(ledger.commit(hold('cancelled'), { transaction }))).toBe('released');
    expect(await ledger.commit({ reservation: hold('newer').reservation }, { transaction })).toEqual(OK);
    await transaction.commit();
    expect(await level('A')).toEqual([1, 0]);
  });

  test('settles a hold on lines that it gained after the snapshot', async () => {
    const { ledger, command, hold, level } = await db.shop({ stock: { A: 3, B: 3 } });
    await ledger.reserve(command('order', { A: 1 }));
    const transaction = await db.begin();
    await level('A', { transaction });
    await ledger.amend({ ...hold('order'), ...command('edit', { B: 2 }) });
    expect(await ledger.commit(hold('order'), { transaction })).toEqual(OK);
    await transaction.commit();
    expect([await level('A'), await level('B')]).toEqual([
      [3, 0],
      [1, 0],
    ]);
  });

  describe('with a snapshot from before', () => {
    const lines = [{ sku: 'A', quantity: 2 }];

    /** A shop and two depots with 2 each, and a transaction that has read them. */
    async function chain() {
      const shop = await db.shop();
      const locations = [shop.location, unique('near'), unique('far')];
      for (const location of locations) await shop.ledger.receive({ id: 'stock', location, lines });
      const call = { transaction: await db.begin() };
      await shop.level('A', call);
      return { ...shop, locations, call, id: unique('order') };
    }

    test.each(['priority', 'fewest-splits'])('rivals emptied two locations, %s takes the third', async (strategy) => {
      const { ledger, locations, call, id } = await chain();
      for (const location of locations.slice(0, 2)) await ledger.deduct({ id: 'rival', location, lines });
      expect(await ledger.sourcing.reserve({ id, locations, lines, strategy }, call)).toEqual({
        ...OK,
        holds: [{ location: locations[2], lines }],
      });
      expect(await outcome(ledger.sourcing.reserve({ id: 'next', locations, lines }, call))).toBe('insufficient');
    });

    test('an order took the last stock, that order is replayed and committed', async () => {
      const { ledger, locations, call, id } = await chain();
      const order = { id, locations, lines: [{ sku: 'A', quantity: 6 }] };
      await ledger.sourcing.reserve(order);
      expect(await outcome(ledger.sourcing.reserve(order, call))).toBe('replayed');
      expect(await outcome(ledger.commit({ reservation: id }, call))).toBe('ok');
    });

    test('a sale, it is refunded', async () => {
      const { ledger, location, call } = await chain();
      await ledger.reserve({ id: 'sale', location, lines });
      await ledger.commit({ reservation: 'sale', location });
      expect(await ledger.refund({ id: 'rma', reservation: 'sale', location }, call)).toEqual(OK);
    });

    test('a purchase and a transfer, both are received', async () => {
      const { ledger, location, locations, call, id } = await chain();
      const transfer = { id, from: locations[1] };
      await ledger.purchases.expect({ id, location, lines });
      await ledger.transfers.prepare({ ...transfer, to: location, lines });
      await ledger.transfers.ship(transfer);
      const told = [ledger.purchases.receive({ id, location }, call), ledger.transfers.receive(transfer, call)];
      expect(await Promise.all(told)).toEqual([OK, OK]);
    });
  });

  test('several calls at once in one transaction do not oversell, even through separate wrappers', async () => {
    const { ledger, command, level } = await db.shop({ stock: { A: 3 } });
    const connection = await db.begin();
    const reserve = (n) => ledger.reserve(command(`order-${n}`, { A: 1 }), { transaction: rowsOnly(connection) });
    const told = await Promise.all([1, 2, 3, 4, 5].map((n) => outcome(reserve(n))));
    await connection.commit();
    expect(told.sort()).toEqual(['insufficient', 'insufficient', 'ok', 'ok', 'ok']);
    expect(await level('A')).toEqual([3, 3]);
  });

  test("hosts' transactions and plain calls together never oversell", async () => {
    const { ledger, command, level } = await db.shop({ stock: { A: 30 } });
    async function buyer(id) {
      const transaction = id % 2 ? await db.connect() : undefined;
      let won = 0;
      for (let n = 0; n < 10; n++) {
        await transaction?.beginTransaction();
        won += (await ledger.reserve(command(`${id}-${n}`, { A: 1 }), { transaction })).ok;
        await transaction?.commit();
      }
      return won;
    }
    const won = await Promise.all([1, 2, 3, 4, 5, 6].map(buyer));
    expect([won.reduce((a, b) => a + b), await level('A')]).toEqual([30, [30, 30]]);
  });

  test('is not refused because of a due hold on a level that it has locked', async () => {
    const { ledger, command, hold, level } = await db.shop({ stock: { A: 2 } });
    const transaction = await db.begin();
    await ledger.reserve(command('lapsing', { A: 1 }, { ttlMs: 20 }), { transaction });
    await ledger.reserve(command('other', { A: 1 }), { transaction });
    await sleep(30);
    expect(await ledger.reserve(command('next', { A: 1 }), { transaction })).toEqual(OK);
    expect(await outcome(ledger.commit(hold('lapsing'), { transaction }))).toBe('expired');
    await transaction.commit();
    expect(await level('A')).toEqual([2, 2]);
  });

  test('a refusal leaves no row behind', async () => {
    const tablePrefix = unique('clean');
    const { ledger, command } = await db.shop({ tablePrefix });
    const transaction = await db.begin();
    await ledger.reserve(command('order', { NEW: 1 }), { transaction });
    await transaction.commit();
    expect(
      await db.query(`SELECT name FROM ${tablePrefix}levels UNION SELECT name FROM ${tablePrefix}records`),
    ).toEqual([]);
  });

  test('locks no gap: new levels and ids beside its own are written while it is open', async () => {
    const { ledger, command, hold } = await db.shop({ tablePrefix: unique('gaps'), stock: { A: 1, Z: 1 } });
    const transaction = await db.begin();
    await ledger.receive(command('po-m', { M: 2 }), { transaction });
    await ledger.reserve(command('order-m', { M: 1 }), { transaction });
    await ledger.reserve(command('refused', { P: 1 }), { transaction });
    await ledger.commit(hold('order-unknown'), { transaction });
    await ledger.journal.read();

    const impatient = await db.begin();
    await impatient.query('SET innodb_lock_wait_timeout=1');
    for (const sku of ['L', 'N', 'O', 'Q']) {
      const options = sku < 'O' ? undefined : { transaction: impatient };
      expect(await ledger.receive(command(`po-${sku.toLowerCase()}`, { [sku]: 1 }), options)).toEqual(OK);
      expect(await ledger.reserve(command(`order-${sku.toLowerCase()}`, { [sku]: 1 }), options)).toEqual(OK);
    }
  });

  test.each([
    ['an old level', 'A'],
    ['a level that it has just made', 'NEW'],
  ])('keeping %s locked delays only the commands that need it', async (_, sku) => {
    const { ledger, command, level } = await db.shop({ stock: { A: 1, B: 100 }, timeoutMs: 25_000 });
    await ledger.deduct(command('empty', { A: 1 }));
    const transaction = await db.begin();
    await ledger.receive(command('po', { [sku]: 1 }), { transaction });
    const answered = [];
    const delayed = [1, 2].map((n) =>
      outcome(ledger.reserve(command(`delayed-${n}`, { [sku]: 1, B: 1 }))).finally(() => answered.push(n)),
    );
    for (let n = 0; n < 10; n++) expect(await ledger.reserve(command(`free-${n}`, { B: 1 }))).toEqual(OK);
    await ledger.reserve(command('lapsing', { B: 1 }, { ttlMs: 1 }));
    await eventually(async () => expect(await level('B')).toEqual([100, 10]));
    expect(answered).toEqual([]);
    await transaction.commit();
    expect(await Promise.all(delayed)).toEqual(['ok', 'insufficient']);
  });

  test.each([
    ['commit', 'conflict'],
    ['rollback', 'ok'],
  ])('an id that it uses is in doubt for others until its %s', async (end, told) => {
    const { ledger, command } = await db.shop({ stock: { A: 1, B: 1 } });
    const transaction = await db.begin();
    await ledger.reserve(command('order', { A: 1 }), { transaction });
    const rival = outcome(ledger.reserve(command('order', { B: 1 })));
    await db.lockWait();
    await transaction[end]();
    expect(await rival).toBe(told);
  });

  test("a deadlock's victim gets TRANSACTION_ABORTED for every call under way, and leaves no hold", async () => {
    const { ledger, command, level } = await db.shop({ stock: { A: 9, B: 9, C: 9 } });
    const [victim, winner] = [await db.begin(), await db.begin()];
    await ledger.reserve(command('victim-1', { A: 1 }), { transaction: victim });
    // InnoDB undoes the transaction that has written less.
    for (const n of [1, 2, 3]) await ledger.reserve(command(`winner-${n}`, { B: 1 }), { transaction: winner });
    const winning = ledger.reserve(command('winner-4', { A: 2 }), { transaction: winner });
    await db.lockWait();
    const calls = [command('victim-2', { B: 1 }), command('victim-3', { C: 1 })].map((order) =>
      ledger.reserve(order, { transaction: victim }).catch((error) => error),
    );
    expect(await Promise.all(calls)).toMatchObject([
      { code: 'TRANSACTION_ABORTED', cause: { errno: 1213 } },
      { code: 'TRANSACTION_ABORTED' },
    ]);
    expect(await winning).toEqual(OK);
    await winner.commit();
    expect([await level('A'), await level('C')]).toEqual([
      [9, 2],
      [9, 0],
    ]);
  });

  test('a lock wait that times out is UNAVAILABLE, and the transaction goes on', async () => {
    const { ledger, command, level } = await db.shop({ stock: { A: 5, B: 5 } });
    const [transaction, blocker] = [await db.begin(), await db.begin()];
    await ledger.reserve(command('blocker', { B: 1 }), { transaction: blocker });
    await transaction.query('SET innodb_lock_wait_timeout=1');
    await ledger.reserve(command('kept', { A: 1 }), { transaction });
    expect(await outcome(ledger.reserve(command('late', { A: 1, B: 1 }), { transaction }))).toBe('UNAVAILABLE');
    await transaction.commit();
    expect(await level('A')).toEqual([5, 1]);
  });

  test.each([
    ['lost', false],
    ['silent', true],
  ])('a connection that is %s half-way is TRANSACTION_ABORTED', async (_, hang) => {
    const { ledger, command, level } = await db.shop({ stock: { A: 5 }, timeoutMs: 1000 });
    const proxy = await db.proxy();
    const transaction = await db.begin({ uri: proxy.url });
    proxy.dropReply('INTO `kucun_journal`', { hang });
    expect(await outcome(ledger.reserve(command('order', { A: 1 }), { transaction }))).toBe('TRANSACTION_ABORTED');
    proxy.cut();
    expect(await level('A')).toEqual([5, 0]);
  });

  describe.each(Object.keys(REPLIES))('%s', (replies) => {
    /** Runs `trouble` in place of a command's first statement, then of its second, and so on. Gives each outcome. */
    async function atEachStatement(shop, trouble) {
      const connection = await db.connect();
      const told = [];
      for (let at = 0; ; at++) {
        let sent = 0;
        const query = async (sql) => {
          if (sent++ === at) await trouble(connection);
          return connection.query(sql);
        };
        await connection.beginTransaction();
        const result = await outcome(
          shop.ledger.reserve(shop.command(`order-${at}`, { A: 1 }), { transaction: REPLIES[replies]({ query }) }),
        );
        await connection[sent > at ? 'commit' : 'rollback']();
        if (sent <= at) return told;
        told.push(result);
      }
    }

    test('a statement that fails leaves nothing of its command, even if the host commits', async () => {
      const shop = await db.shop({ tablePrefix: unique('fail'), stock: { A: 50 } });
      const told = await atEachStatement(shop, () => Promise.reject(new Error('refused by a proxy')));
      expect(new Set(told)).toEqual(new Set(['UNAVAILABLE']));
      expect(await shop.ledger.verify()).toMatchObject({ ok: true, entries: 1, holds: 0 });
    });

    // As when the host runs the command in a Promise.all beside a query of its own that fails.
    test('a rollback while a command is under way leaves nothing of it', async () => {
      const shop = await db.shop({ tablePrefix: unique('early'), stock: { A: 50 } });
      await atEachStatement(shop, (connection) => connection.rollback());
      expect(await shop.ledger.verify()).toMatchObject({ ok: true, entries: 1, holds: 0 });
    });

    test("the host's own inserts between a command's statements leave its history whole", async () => {
      const tablePrefix = unique('mixed');
      const shop = await db.shop({ tablePrefix, stock: { A: 50 } });
      await db.query(`CREATE TABLE ${tablePrefix}orders (id SERIAL) AUTO_INCREMENT=9000`);
      const told = await atEachStatement(shop, (connection) =>
        connection.query(`INSERT INTO ${tablePrefix}orders VALUES ()`),
      );
      const kinds = [];
      for await (const { kind } of shop.ledger.history({ location: shop.location, sku: 'A' })) kinds.push(kind);
      expect(kinds).toEqual([...told.map(() => 'reserve'), 'receive']);
    });

    test('a new order takes few statements', async () => {
      const told = await atEachStatement(await db.shop({ stock: { A: 50 } }), () => {});
      expect(told).toHaveLength(replies === 'with replies' ? 9 : 12);
    });
  });
});
