import assert from 'node:assert/strict';
import type { Answer, StockLedger } from '@kucun/core';
import { eventually } from '../waiting.ts';
import { accepts, outcomeOf, tally } from './answers.ts';
import type { Cases, Shop } from './shop.ts';

/** Sends all calls at once, through two ledgers in turn. */
function atOnce(
  shop: Shop,
  count: number,
  send: (ledger: StockLedger, n: number) => Promise<Answer>,
): Promise<Answer>[] {
  const other = shop.openLedger();
  return Array.from({ length: count }, (_, n) => send(n % 2 ? other : shop.ledger, n));
}

export const raceCases: Cases = {
  async 'of 100 buyers of 10 units, exactly 10 win'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    const calls = atOnce(shop, 100, (ledger, n) => ledger.reserve(shop.command(`order-${n}`, { A: 1 })));
    assert.deepEqual(await tally(calls), { ok: 10, insufficient: 90 });
    await shop.expectLevel('A', 10, 10);
  },

  async 'of two buyers of the last unit one wins, time after time'(shop: Shop): Promise<void> {
    const ledgers = [shop.ledger, shop.openLedger()];
    const skus = Array.from({ length: 20 }, (_, n) => `S${n}`);
    await shop.stock(Object.fromEntries(skus.map((sku) => [sku, 1])));
    for (const sku of skus) {
      const calls = ledgers.map((ledger, n) => ledger.reserve(shop.command(`${sku}-${n}`, { [sku]: 1 })));
      assert.deepEqual(await tally(calls), { ok: 1, insufficient: 1 });
    }
  },

  async 'calls sent together are decided in arrival order, also after a refusal'(shop: Shop): Promise<void> {
    const { ledger } = shop;
    await shop.stock({ A: 1 });
    assert.deepEqual(await tally([ledger.deduct(shop.command('large', { A: 2 }))]), { insufficient: 1 });
    const calls = [ledger.receive(shop.command('po', { B: 1 })), ledger.deduct(shop.command('till', { A: 1, B: 1 }))];
    assert.deepEqual(await tally(calls), { ok: 2 });
  },

  async 'orders for A+B and B+A all succeed'(shop: Shop): Promise<void> {
    await shop.stock({ A: 2000, B: 2000 });
    const calls = atOnce(shop, 2000, (ledger, n) =>
      ledger.deduct(shop.command(`order-${n}`, n % 2 ? { A: 1, B: 1 } : { B: 1, A: 1 })),
    );
    assert.deepEqual(await tally(calls), { ok: 2000 });
    await shop.expectLevel('A', 0, 0);
  },

  async 'a crowd of orders on many SKUs sells each unit once'(shop: Shop): Promise<void> {
    const skus = Array.from({ length: 100 }, (_, n) => `S${n}`);
    await shop.stock(Object.fromEntries(skus.map((sku) => [sku, 2])));
    const calls = atOnce(shop, 300, (ledger, n) => ledger.deduct(shop.command(`till-${n}`, { [`S${n % 100}`]: 1 })));
    assert.deepEqual(await tally(calls), { ok: 200, insufficient: 100 });
  },

  async 'one id sent many times at once takes effect once'(shop: Shop): Promise<void> {
    const sends = [
      (ledger: StockLedger) => ledger.receive(shop.command('po', { A: 50 })),
      (ledger: StockLedger) => ledger.reserve(shop.command('order', { A: 5 })),
      (ledger: StockLedger) => ledger.commit(shop.part('order', 'parcel', { A: 1 })),
      (ledger: StockLedger) => ledger.commit({ reservation: shop.name('order') }),
    ];
    for (const send of sends) assert.deepEqual(await tally(atOnce(shop, 10, send)), { ok: 1, replayed: 9 });
    await shop.expectLevel('A', 45, 0);
  },

  async 'one id sent at once for different SKUs has one winner'(shop: Shop): Promise<void> {
    const receipts = atOnce(shop, 8, (ledger, n) => ledger.receive(shop.command('po', { [`S${n}`]: 1 })));
    assert.deepEqual(await tally(receipts), { ok: 1, conflict: 7 });
    await shop.entries(1);
  },

  async 'refunds sent at once never pass what was committed'(shop: Shop): Promise<void> {
    await shop.stock({ A: 3 });
    await accepts(shop.reserve('order', { A: 3 }));
    await accepts(shop.ledger.commit(shop.order('order')));
    const refunds = atOnce(shop, 10, (ledger, n) => ledger.refund(shop.part('order', `rma-${n}`, { A: 1 })));
    assert.deepEqual(await tally(refunds), { ok: 3, exceeds: 7 });
  },

  async 'of commit, release and expiry one wins, and the others are told which'(shop: Shop): Promise<void> {
    await shop.stock({ A: 60 });
    const other = shop.openLedger();
    const race = async (n: number): Promise<string> => {
      const order = shop.order(`order-${n}`);
      await accepts(shop.reserve(`order-${n}`, { A: 1 }, { ttlMs: n % 3 === 0 ? 60_000 : 1 + n }));
      await shop.elapse(n % 20);
      const [commit, release] = n % 2 ? [shop.ledger, other] : [other, shop.ledger];
      const told = (await Promise.all([commit.commit(order), release.release(order)])).map(outcomeOf).join();
      const { state } = await shop.reservation(`order-${n}`);
      const right = { committed: 'ok,committed', released: 'released,ok', expired: 'expired,expired', held: '' };
      assert.equal(told, right[state]);
      return state;
    };
    const states = await Promise.all(Array.from({ length: 60 }, (_, n) => race(n)));
    await eventually(() => shop.expectLevel('A', 60 - states.filter((state) => state === 'committed').length, 0));
  },

  async 'a release racing its own reserve never leaves stock held'(shop: Shop): Promise<void> {
    await shop.stock({ A: 50 });
    const calls = atOnce(shop, 100, (ledger, n) => {
      const order = `order-${n >> 1}`;
      return n % 4 === 0 || n % 4 === 3
        ? ledger.reserve(shop.command(order, { A: 1 }))
        : ledger.release(shop.order(order));
    });
    const { ok = 0, released = 0 } = await tally(calls);
    assert.equal(ok + released, 100);
    await shop.expectLevel('A', 50, 0);
  },

  async 'a refused or invalid command never fails its neighbours'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    const results = await Promise.allSettled([
      shop.reserve('first', { A: 1 }),
      shop.reserve('short', { A: 1, B: 1 }),
      shop.reserve('invalid', { A: Number.NaN }),
      shop.reserve('first', { A: 2 }),
      shop.reserve('last', { A: 8 }),
    ]);
    const told = results.map((result) =>
      result.status === 'fulfilled' ? outcomeOf(result.value) : result.reason.code,
    );
    assert.deepEqual(told, ['ok', 'insufficient', 'INVALID_INPUT', 'conflict', 'ok']);
  },

  async 'close answers the calls under way, then refuses new ones'(shop: Shop): Promise<void> {
    const ledger = shop.openLedger();
    let answered = 0;
    const calls = Array.from({ length: 20 }, async (_, n) => {
      await accepts(ledger.receive(shop.command(`po-${n}`, { A: 1 })));
      answered++;
    });
    await Promise.all([ledger.close(), ledger.close(), ...calls]);
    assert.equal(answered, 20);
    await assert.rejects(ledger.receive(shop.command('late', { A: 1 })), { code: 'CLOSED' });
    await assert.rejects(ledger.level({ location: shop.location, sku: 'A' }), { code: 'CLOSED' });
    await shop.expectLevel('A', 20, 0);
  },
};
