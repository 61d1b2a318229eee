import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { mysqlStore } from '@kucun/adapter-mysql';
import { createLedger } from '@kucun/core';
import { createPool } from 'mysql2/promise';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createDatabase, describeWith } from '../servers/index.ts';

const run = (command, ...args) => promisify(execFile)(command, args, { cwd: import.meta.dirname });
const location = 'shop';
// Each of these is a placeholder or an escape to some ORM.
const sku = "茶?:name$1\\'";
const order = (id, ...skus) => ({ id, location, lines: skus.map((sku) => ({ sku, quantity: 1 })) });

async function open(name, options) {
  const database = await createDatabase();
  const pool = createPool(database.url);
  const store = mysqlStore({ pool });
  await store.migrate();
  await pool.query('CREATE TABLE orders (id VARCHAR(64) PRIMARY KEY)');
  const ledger = createLedger({ store });
  const orm = await (await import('./orms.ts')).orms[name](database.url, options);
  onTestFinished(async () => {
    await Promise.all([ledger.close(), orm.close()]);
    await pool.end();
    await database.drop();
  });
  await ledger.receive({ id: 'po', location, lines: [sku, 'B'].map((sku) => ({ sku, quantity: 5 })) });
  const orders = async () => (await pool.query('SELECT id FROM orders ORDER BY id'))[0].map(({ id }) => id);
  return { ledger, orm, orders };
}

describeWith('mysql', 'bridges to ORMs', () => {
  beforeAll(async () => {
    await run('npm', 'install', '--ignore-scripts', '--no-audit', '--no-fund', '--prefer-offline');
    await run('npx', 'prisma', 'generate');
  }, 300_000);

  test('Prisma on prepared statements is told which option it needs', async () => {
    const { ledger, orm } = await open('prisma', {});
    const reserving = orm.transact((transaction) => ledger.reserve(order('early', sku), { transaction }));
    await expect(reserving).rejects.toMatchObject({
      code: 'INVALID_INPUT',
      message: expect.stringContaining('useTextProtocol'),
    });
  });

  describe.each(['knex', 'drizzle', 'typeorm', 'prisma'])('%s', (name) => {
    test('the hold commits and rolls back with the order', async () => {
      const { ledger, orm, orders } = await open(name);
      await orm.transact(async (transaction, insertOrder) => {
        await insertOrder('kept');
        expect(await ledger.reserve(order('kept', sku), { transaction })).toEqual({ ok: true, replayed: false });
        expect(await ledger.reserve(order('short', 'none'), { transaction })).toMatchObject({ reason: 'insufficient' });
      });
      const failing = orm.transact(async (transaction, insertOrder) => {
        await insertOrder('undone');
        await ledger.reserve(order('undone', sku), { transaction });
        await ledger.commit({ reservation: 'kept' }, { transaction });
        expect(await ledger.level({ location, sku }, { transaction })).toMatchObject({ onHand: 4, reserved: 1 });
        throw new Error('payment declined');
      });
      await expect(failing).rejects.toThrow('payment declined');
      expect(await orders()).toEqual(['kept']);
      expect(await ledger.holds({ location, sku })).toEqual([{ reservation: 'kept', quantity: 1 }]);
      expect(await ledger.verify()).toMatchObject({ ok: true, entries: 2 });
    });

    test("a deadlock's victim is told that its transaction is lost", async () => {
      const { ledger, orm, orders } = await open(name);
      const arrived = [];
      const bothHold = () => new Promise((resolve) => arrived.push(resolve) === 2 && arrived.map((go) => go()));
      const buy = (id, first, second) =>
        orm.transact(async (transaction, insertOrder) => {
          await insertOrder(id);
          await ledger.reserve(order(`${id}-1`, first), { transaction });
          await bothHold();
          await ledger.reserve(order(`${id}-2`, second), { transaction });
        });
      const outcomes = await Promise.allSettled([buy('x', sku, 'B'), buy('y', 'B', sku)]);
      expect(outcomes.map(({ reason }) => reason?.code).sort()).toEqual(['TRANSACTION_ABORTED', undefined]);
      expect(await orders()).toHaveLength(1);
      expect(await ledger.verify()).toMatchObject({ ok: true, holds: 2 });
    });

    test('the ORM itself, outside a transaction, is refused', async () => {
      const { ledger, orm } = await open(name);
      const reserving = ledger.reserve(order('loose', sku), { transaction: orm.outside });
      await expect(reserving).rejects.toMatchObject({ code: 'INVALID_INPUT' });
      expect(await ledger.verify()).toMatchObject({ ok: true, entries: 1 });
    });
  });
});
