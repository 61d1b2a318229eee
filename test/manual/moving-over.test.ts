// Runs the program of docs/moving-over.md.
import { mysqlStore } from '@kucun/adapter-mysql';
import { createLedger, type StockLedger } from '@kucun/core';
import { createPool, type Pool } from 'mysql2/promise';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { moveShop } from '../../examples/moving-over/src/move.ts';
import { Service } from '../../examples/moving-over/src/service.ts';
import { createTables, rows } from '../../examples/moving-over/src/tables.ts';
import { createDatabase, type Database, describeWith } from '../servers/index.ts';

const SKUS = ['TEA', 'tea', 'RICE', '茶', 'KEPT'];
const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 10 });

describeWith('mysql', 'moving over from a stock table', () => {
  let database: Database;
  let host: { pool: Pool; ledger: StockLedger };
  let mover: typeof host;
  let service: Service;
  const move = (shop, to) => moveShop(mover.pool, mover.ledger, shop, to);
  const query = (sql, ...values) => rows(host.pool, sql, ...values);
  const keeperOf = async (shop) => (await query('SELECT keeper FROM shops WHERE id = ?', shop))[0].keeper;

  beforeAll(async () => {
    database = await createDatabase();
    [host, mover] = [1, 2].map(() => {
      const pool = createPool(database.url);
      return { pool, ledger: createLedger({ store: mysqlStore({ pool }) }) };
    });
    await Promise.all([createTables(host.pool), mysqlStore({ pool: host.pool }).migrate()]);
    service = new Service(host.pool, host.ledger);
  });

  afterAll(async () => {
    for (const { ledger, pool } of [host, mover]) await ledger.close().then(() => pool.end());
    await database.drop();
  });

  async function openShop(shop, stock) {
    await query('INSERT INTO shops (id) VALUES (?)', shop);
    await query(
      'INSERT INTO stock (shop, sku, onHand) VALUES ?',
      stock.map((row) => [shop, ...row]),
    );
  }

  /** Both books, as `{ sku: [onHand, reserved] }`. */
  async function booksOf(shop) {
    const levels = [];
    for await (const level of host.ledger.scan({ location: shop })) levels.push(level);
    const book = (list) => Object.fromEntries(list.map(({ sku, onHand, reserved }) => [sku, [onHand, reserved]]));
    return { table: book(await query('SELECT * FROM stock WHERE shop = ?', shop)), ledger: book(levels) };
  }

  test('shops move in, back and in again under orders, and both books equal what callers were told', {
    timeout: 120_000,
  }, async () => {
    const shops = ['sh-01', 'sh-02'];
    const told = Object.fromEntries(shops.map((shop) => [shop, Object.fromEntries(SKUS.map((sku) => [sku, [20, 0]]))]));
    for (const shop of shops)
      await openShop(
        shop,
        SKUS.map((sku) => [sku, 20]),
      );
    function note({ shop, lines }, onHand, reserved) {
      for (const { sku, quantity } of lines) {
        told[shop][sku][0] += onHand * quantity;
        told[shop][sku][1] += reserved * quantity;
      }
    }

    let [steps, refusals, isTrading] = [0, 0, true];
    async function trade(caller) {
      const [shop, open] = [shops[caller % 2], []];
      for (let n = 0; isTrading; n++, steps++) {
        const lines = [0, 1].map((line) => ({ sku: SKUS[(caller + n + line) % 4], quantity: 1 + (n % 3) }));
        const order = { id: `${caller}-${n}`, shop, lines };
        if (await service.place(order)) note(open[open.push(order) - 1], 0, 1);
        else refusals++;
        if (open.length > 0) expect(await service.place(open[0]), 'an order sent again').toBe(true);
        if (n % 3 === 2) await service.receive(order).then(() => note(order, 1, 0));
        if (open.length < 4) continue;
        await service.settle(open[0], n % 4 ? 'shipped' : 'cancelled');
        note(open.shift(), n % 4 ? -1 : 0, -1);
      }
    }

    const trading = Promise.all(Array.from({ length: 4 }, (_, caller) => trade(caller)));
    try {
      for (const to of ['ledger', 'table', 'ledger', 'table', 'ledger']) {
        for (const shop of shops) {
          // This order stays open through every later move.
          const lasting = { id: `${shop}-${steps}`, shop, lines: [{ sku: 'KEPT', quantity: 1 }] };
          expect(await service.place(lasting)).toBe(true);
          note(lasting, 0, 1);
          const before = steps;
          await Promise.race([trading, eventually(() => expect(steps).toBeGreaterThan(before + 12))]);
          expect((await Promise.all([move(shop, to), move(shop, to)])).sort()).toEqual([false, true]);
        }
      }
    } finally {
      isTrading = false;
      await trading;
    }

    expect(refusals).toBeGreaterThan(0);
    for (const shop of shops) {
      expect((await booksOf(shop)).ledger).toEqual(told[shop]);
      await move(shop, 'table');
      expect(await booksOf(shop)).toEqual({ table: told[shop], ledger: told[shop] });
      for (const [onHand, reserved] of Object.values(told[shop])) expect(onHand).toBeGreaterThanOrEqual(reserved);
    }
    expect(await host.ledger.verify()).toMatchObject({ ok: true });
  });

  test('a table that has drifted from its orders is named and stays; one that oversold moves as it is', async () => {
    const shop = 'drifted';
    await openShop(shop, [
      ['TEA', 5],
      ['RICE', -2],
    ]);
    await service.place({ id: 'drifted-1', shop, lines: [{ sku: 'TEA', quantity: 3 }] });
    await query("UPDATE stock SET onHand = 1, reserved = 4 WHERE shop = ? AND sku = 'TEA'", shop);
    await expect(move(shop, 'ledger')).rejects.toThrow('TEA: table 1/4, ledger 1/3');
    expect([await keeperOf(shop), (await booksOf(shop)).ledger]).toEqual(['table', {}]);

    await query("UPDATE stock SET reserved = 3 WHERE shop = ? AND sku = 'TEA'", shop);
    await move(shop, 'ledger');
    expect((await booksOf(shop)).ledger).toEqual({ TEA: [1, 3], RICE: [-2, 0] });
    await service.settle({ id: 'drifted-1', shop }, 'shipped');
    await move(shop, 'table');
    expect((await booksOf(shop)).table).toEqual({ TEA: [-2, 0], RICE: [-2, 0] });
    await move(shop, 'ledger');
    expect((await booksOf(shop)).ledger).toEqual({ TEA: [-2, 0], RICE: [-2, 0] });
  });

  test('a mover that dies half-way leaves the shop with the table, and the order that waited goes through', async () => {
    const shop = 'interrupted';
    const order = (id) => ({ id, shop, lines: [{ sku: 'TEA', quantity: 1 }] });
    await openShop(shop, [['TEA', 5]]);
    await service.place(order('interrupted-1'));
    let waiting: Promise<boolean>;
    vi.spyOn(mover.ledger, 'levels').mockImplementationOnce(async (_, { transaction }) => {
      waiting = service.place(order('interrupted-2'));
      const waits =
        "SELECT 1 FROM performance_schema.data_locks WHERE lock_status='WAITING' AND object_schema=DATABASE()";
      await eventually(async () => expect(await query(waits)).not.toEqual([]));
      await query('KILL ?', transaction.threadId);
      throw new Error('killed');
    });
    await expect(move(shop, 'ledger')).rejects.toThrow('killed');
    expect(await waiting).toBe(true);
    expect(await booksOf(shop)).toEqual({ table: { TEA: [5, 2] }, ledger: {} });
    await move(shop, 'ledger');
    expect((await booksOf(shop)).ledger).toEqual({ TEA: [5, 2] });
  });
});
