import assert from 'node:assert/strict';
import type { Answer, Variance } from '@kucun/core';
import { collect, eventually } from '../waiting.ts';
import { accepts, fallsShort, refuses, replays } from './answers.ts';
import type { Basket, Cases, Shop } from './shop.ts';

function sell(shop: Shop, id: string, basket: Basket, occurredAt?: number): Promise<Answer> {
  return shop.ledger.deduct({ ...shop.command(id, basket), occurredAt });
}

function count(shop: Shop, id: string, basket: Basket, countedAt: number): Promise<Answer> {
  return shop.ledger.count({ ...shop.command(id, basket), countedAt });
}

async function finds(call: Promise<Answer>, variances: Variance[], replayed = false): Promise<void> {
  assert.deepEqual(await call, { ok: true, replayed, variances });
}

/** An instant by the location's own clock, after all that has been posted and before all that will be. */
async function instant(shop: Shop): Promise<number> {
  const clock = { location: shop.location, owner: 'clock', sku: 'tick' };
  await shop.elapse(2);
  await shop.stock({ tick: 1 }, { owner: clock.owner });
  const [level] = await shop.ledger.levels([clock]);
  await shop.elapse(2);
  return level?.updatedAt ?? 0;
}

export const shopFloorCases: Cases = {
  async 'a dated count has later movements applied on top, and returns its variances'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10, B: 4, C: 1 });
    await accepts(sell(shop, 'before', { A: 1 }));
    const countedAt = await instant(shop);
    await accepts(sell(shop, 'after', { A: 3, B: 1 }));
    await shop.stock({ A: 20 });
    const variances = [{ sku: 'A', expected: 9, counted: 7, variance: -2 }];
    await finds(count(shop, 'count', { A: 7, B: 4, C: 1 }, countedAt), variances);
    await finds(count(shop, 'count', { A: 7, B: 4, C: 1 }, countedAt), variances, true);
    await refuses(count(shop, 'count', { A: 7, B: 4, C: 1 }, countedAt - 1), 'conflict');
    await shop.expectLevel('A', 24, 0);
    await shop.expectLevel('B', 3, 0);
  },

  async 'a sale from before a count is taken once, whenever it is uploaded'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10, B: 10 });
    const soldAt = await instant(shop);
    const countedAt = await instant(shop);
    await accepts(sell(shop, 'before the count is saved', { A: 3 }, soldAt));
    await finds(count(shop, 'count', { A: 2 }, countedAt), [{ sku: 'A', expected: 7, counted: 2, variance: -5 }]);
    await accepts(sell(shop, 'after it is saved', { A: 5, B: 1 }, soldAt));
    await replays(sell(shop, 'after it is saved', { A: 5, B: 1 }, soldAt));
    await shop.expectLevel('A', 2, 0);
    await shop.expectLevel('B', 9, 0);
    await accepts(sell(shop, 'later', { A: 1 }, await instant(shop)));
    await shop.expectLevel('A', 1, 0);
  },

  async 'an undated count also covers earlier sales, and makes an older count stale'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    const earlier = await instant(shop);
    await accepts(shop.ledger.count(shop.command('count', { A: 8 })));
    await accepts(sell(shop, 'till', { A: 2 }, earlier));
    await refuses(count(shop, 'older', { A: 10 }, earlier), 'stale');
    await shop.expectLevel('A', 8, 0);
  },

  async "an earlier count's correction is no later movement, and no count leaves on hand below zero"(
    shop: Shop,
  ): Promise<void> {
    await shop.stock({ A: 10, B: 10 });
    const [first, second] = [await instant(shop), await instant(shop)];
    await accepts(sell(shop, 'till', { B: 4 }));
    await count(shop, 'first', { A: 8 }, first);
    await count(shop, 'second', { A: 8, B: 1 }, second);
    await shop.expectLevel('A', 8, 0);
    await shop.expectLevel('B', 0, 0);
  },

  async 'a count is saved while old and new sales pour in, and none is taken twice'(shop: Shop): Promise<void> {
    await shop.stock({ A: 1000 });
    const soldAt = await instant(shop);
    const countedAt = await instant(shop);
    const rival = shop.openLedger();
    await accepts(sell(shop, 'first', { A: 1 }));
    const till = async (name: string, occurredAt?: number): Promise<void> => {
      for (let n = 0; n < 15; n++)
        await accepts(rival.deduct({ ...shop.command(`${name}-${n}`, { A: 1 }), occurredAt }));
    };
    await Promise.all([count(shop, 'count', { A: 500 }, countedAt), till('old', soldAt), till('new')]);
    await eventually(() => shop.expectLevel('A', 484, 0));
  },

  async 'a time must name one instant, and a count cannot be from the future'(shop: Shop): Promise<void> {
    const now = await instant(shop);
    for (const countedAt of [
      now + 3_600_000,
      now / 1000,
      '2026-02-30T10:00:00Z',
      '2026-02-03T10:00',
      new Date(Number.NaN),
    ]) {
      await assert.rejects(shop.ledger.count({ ...shop.command('count', { A: 1 }), countedAt }), {
        code: 'INVALID_INPUT',
      });
    }
  },

  async 'a final commit may weigh a tenth more than its hold, from free stock'(shop: Shop): Promise<void> {
    const weigh = (quantity: number, final = true): Promise<Answer> =>
      shop.ledger.commit({ ...shop.part('order', 'scale', { A: quantity }), final });
    await shop.stock({ A: 3.05 });
    await accepts(shop.reserve('order', { A: 2 }));
    await accepts(shop.reserve('other', { A: 1 }));
    await refuses(weigh(2.201), 'exceeds');
    await refuses(weigh(2.01, false), 'exceeds');
    await refuses(
      shop.openLedger({ commitTolerance: 0 }).commit({ ...shop.part('order', 'scale', { A: 2.01 }), final: true }),
      'exceeds',
    );
    await fallsShort(weigh(2.2), [{ sku: 'A', requested: 2.2, available: 2.05 }]);
    await shop.stock({ A: 0.15 });
    await accepts(weigh(2.2));
    await shop.expectLevel('A', 1, 1);
    await accepts(shop.ledger.refund(shop.part('order', 'rma', { A: 2.2 })));
  },

  async 'a refund may name a deduct, up to what it sold'(shop: Shop): Promise<void> {
    const { ledger } = shop;
    const deduct = shop.name('till');
    await shop.stock({ A: 10 });
    await refuses(ledger.refund({ id: 'rma', deduct }), 'unknown');
    await accepts(sell(shop, 'till', { A: 3 }));
    const broken = { id: 'rma', deduct, lines: [{ sku: 'A', quantity: 2, status: 'damaged' }] };
    await accepts(ledger.refund(broken));
    await replays(ledger.refund({ ...broken, location: shop.location }));
    await refuses(ledger.refund({ ...broken, id: 'again' }), 'exceeds');
    await accepts(ledger.refund({ id: 'rest', reservation: deduct }));
    await shop.expectLevel('A', 8, 0);
    await shop.expectLevel('A', 2, 0, { status: 'damaged' });
  },

  async "a period's movements lead from its opening to its closing"(shop: Shop): Promise<void> {
    const { ledger, location } = shop;
    await shop.stock({ A: 10, B: 1 });
    const from = await instant(shop);
    await accepts(sell(shop, 'first', { A: 0.1 }));
    await accepts(sell(shop, 'second', { A: 0.2 }));
    await accepts(shop.reserve('order', { A: 2 }));
    for (const reason of ['broken', 'stolen'])
      await accepts(ledger.adjust({ ...shop.command(reason, { A: -1 }), reason }));
    const to = await instant(shop);
    await shop.stock({ A: 100, C: 1 });
    const balance = (onHand: number, reserved = 0): object => ({ onHand, reserved, incoming: 0 });
    const totals = [
      { kind: 'adjust', reason: 'broken', ...balance(-1) },
      { kind: 'adjust', reason: 'stolen', ...balance(-1) },
      { kind: 'deduct', ...balance(-0.3) },
      { kind: 'reserve', ...balance(0, 2) },
    ];
    assert.deepEqual(
      (await ledger.movements({ owner: 'default', location, from, to })).map((row) => [
        row.sku,
        row.opening,
        row.totals,
        row.closing,
      ]),
      [
        ['A', balance(10), totals, balance(7.7, 2)],
        ['B', balance(1), [], balance(1)],
      ],
    );
    const everywhere = await ledger.movements({ owner: 'default', from: new Date(from), to, by: 'location' });
    const row = { owner: 'default', location, opening: balance(11), totals, closing: balance(8.7, 2) };
    assert.deepEqual(
      everywhere.find((one) => one.location === location),
      row,
    );
    const [untilNow] = await ledger.movements({ location, sku: 'A', from });
    assert.equal(untilNow?.closing.onHand, (await collect(ledger.scan({ location, sku: 'A' })))[0]?.onHand);
  },
};
