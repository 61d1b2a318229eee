import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { after, type TestContext, test } from 'node:test';
import { createLedger, KucunError, type Line, memoryStore, type ReserveCommand } from 'kucun';
import { mysqlStore } from 'kucun/mysql';
import { fakeClock } from 'kucun/testing';
import { createPool } from 'mysql2/promise';
import { Shop } from './shop.ts';

const pool = process.env.MYSQL_URL ? createPool(process.env.MYSQL_URL) : undefined;
if (pool) await mysqlStore({ pool }).migrate();
after(() => pool?.end());

const tea = (quantity: number): Line[] => [{ sku: 'TEA', quantity }];

/** A shop with 5 TEA, at a location of its own. */
async function openShop(t: TestContext, store = pool ? mysqlStore({ pool }) : memoryStore()) {
  const ledger = createLedger({ store });
  t.after(() => ledger.close());
  const location = randomUUID();
  await ledger.receive({ id: 'opening', location, lines: tea(5) });
  const available = async () => (await ledger.level({ location, sku: 'TEA' })).available;
  return { shop: new Shop(ledger, location), ledger, location, available };
}

test('buyers who race get no more than there is', async (t) => {
  const { shop, available } = await openShop(t);
  const answers = await Promise.all(['a', 'b', 'c', 'd'].map((id) => shop.order(id, tea(2))));
  assert.equal(answers.filter(({ ok }) => ok).length, 2);
  assert.equal(await available(), 1);
});

test('a resent payment ships, and a second payment is refunded', async (t) => {
  const { shop, available } = await openShop(t);
  await shop.order('a', tea(2));
  assert.equal(await shop.pay('a', 'pay-1'), 'ship');
  assert.equal(await shop.pay('a', 'pay-1'), 'ship');
  assert.equal(await shop.pay('a', 'pay-2'), 'refund');
  assert.equal(await available(), 3);
});

test('an order whose answer is lost holds its stock once', async (t) => {
  const { shop, ledger, available } = await openShop(t);
  const reserve = ledger.reserve.bind(ledger);
  t.mock.method(ledger, 'reserve').mock.mockImplementationOnce(async (command: ReserveCommand) => {
    await reserve(command);
    throw new KucunError('OUTCOME_UNKNOWN', 'The connection broke after the commit.');
  });
  assert.deepEqual(await shop.order('a', tea(2)), { ok: true, replayed: true });
  assert.equal(await available(), 3);
});

test('a payment refunded for lack of goods stays refunded after a delivery', async (t) => {
  const { shop, ledger, location } = await openShop(t);
  await shop.order('a', tea(2));
  await ledger.adjust({ id: 'flood', location, reason: 'damaged', lines: tea(-5) });
  assert.equal(await shop.pay('a', 'pay-1'), 'refund');
  await ledger.receive({ id: 'po-2', location, lines: tea(5) });
  assert.equal(await shop.pay('a', 'pay-1'), 'refund');
});

// Always in memory: MySQL goes by its own clock.
test('an unpaid order frees its stock after 15 minutes, and a late payment is refunded', async (t) => {
  const clock = fakeClock();
  const { shop, available } = await openShop(t, memoryStore({ clock }));
  await shop.order('a', tea(2));
  clock.advance(14 * 60_000);
  assert.equal(await available(), 3);
  clock.advance(60_000);
  assert.equal(await available(), 5);
  assert.equal(await shop.pay('a', 'pay-1'), 'refund');
});
