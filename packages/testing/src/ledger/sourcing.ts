import assert from 'node:assert/strict';
import type { SourceCommand, SourcingAnswer, StockLedger } from '@kucun/core';
import { eventually } from '../waiting.ts';
import { accepts, fallsShort, outcomeOf, refuses, replays, tally } from './answers.ts';
import { type Basket, type Cases, linesOf, type Shop } from './shop.ts';

function chainOf(shop: Shop): string[] {
  return [shop.location, shop.depot, shop.name('third')];
}

async function stockChain(shop: Shop, ...baskets: Basket[]): Promise<void> {
  for (const [index, basket] of baskets.entries()) await shop.stock(basket, { location: chainOf(shop)[index] });
}

function source(
  shop: Shop,
  basket: Basket,
  more: Partial<SourceCommand> = {},
  ledger: StockLedger = shop.ledger,
): Promise<SourcingAnswer> {
  return ledger.sourcing.reserve({ id: shop.name('order'), locations: chainOf(shop), lines: linesOf(basket), ...more });
}

/** What each location of the chain holds. */
async function expectPlan(
  shop: Shop,
  call: Promise<SourcingAnswer>,
  replayed: boolean,
  ...baskets: Basket[]
): Promise<void> {
  const holds = baskets.map((basket, index) => ({ location: chainOf(shop)[index], lines: linesOf(basket) }));
  assert.deepEqual(await call, { ok: true, replayed, holds: holds.filter(({ lines }) => lines.length > 0) });
}

function expectReserved(shop: Shop, sku: string, ...quantities: number[]): Promise<void> {
  return eventually(async () => {
    const levels = await shop.ledger.levels(chainOf(shop).map((location) => ({ location, sku })));
    assert.deepEqual(
      levels.map(({ reserved }) => reserved),
      quantities,
    );
  });
}

export const sourcingCases: Cases = {
  async 'an order that fits the first location is an ordinary hold there'(shop: Shop): Promise<void> {
    await stockChain(shop, { A: 5 }, { A: 5 });
    await expectPlan(shop, source(shop, { A: 5 }), false, { A: 5 });
    await expectPlan(shop, source(shop, { A: 5 }), true, { A: 5 });
    await accepts(shop.ledger.commit({ reservation: shop.name('order'), id: 'parcel', lines: linesOf({ A: 2 }) }));
    await accepts(shop.ledger.release({ reservation: shop.name('order') }));
    await refuses(source(shop, { A: 5 }), 'released');
    await expectReserved(shop, 'A', 0, 0, 0);
  },

  async 'priority fills from each location in turn, and a retry gets the same plan'(shop: Shop): Promise<void> {
    await stockChain(shop, { A: 2 }, { A: 1, B: 1 }, { A: 9, B: 9 });
    const plan: Basket[] = [{ A: 2 }, { A: 1, B: 1 }, { A: 2 }];
    await expectPlan(shop, source(shop, { A: 5, B: 1 }), false, ...plan);
    await shop.stock({ A: 50, B: 50 });
    await expectPlan(shop, source(shop, { B: 1, A: 5 }, {}, shop.openLedger()), true, ...plan);
    await expectPlan(shop, source(shop, { A: 5, B: 1 }, { locations: chainOf(shop).reverse() }), true, ...plan);
    await refuses(source(shop, { A: 4 }), 'conflict');
    await expectReserved(shop, 'A', 2, 1, 2);
  },

  async 'fewest splits finds the smallest set, where taking the largest first would not'(shop: Shop): Promise<void> {
    await stockChain(shop, { A: 1, B: 1, C: 1, D: 1 }, { A: 1, B: 1, E: 1 }, { C: 1, D: 1, F: 1 });
    const call = source(shop, { A: 1, B: 1, C: 1, D: 1, E: 1, F: 1 }, { strategy: 'fewest-splits' });
    await expectPlan(shop, call, false, {}, { A: 1, B: 1, E: 1 }, { C: 1, D: 1, F: 1 });
  },

  async "the host's function chooses from what is sellable, and is checked"(shop: Shop): Promise<void> {
    await stockChain(shop, { A: 5 }, { A: 3 });
    const at = (location: string, quantity: number): Partial<SourceCommand> => ({
      strategy: () => [{ location, lines: linesOf({ A: quantity }) }],
    });
    await assert.rejects(source(shop, { A: 3 }, at(shop.depot, 2)), { code: 'INVALID_INPUT' });
    await assert.rejects(source(shop, { A: 3 }, at(shop.name('elsewhere'), 3)), { code: 'INVALID_INPUT' });
    await refuses(source(shop, { A: 4 }, at(shop.depot, 4)), 'insufficient');
    await refuses(source(shop, { A: 3 }, { strategy: () => undefined }), 'insufficient');
    const exactFit = source(
      shop,
      { A: 3 },
      { strategy: async ({ stock }) => stock.filter(({ lines }) => lines[0]?.quantity === 3) },
    );
    await expectPlan(shop, exactFit, false, {}, { A: 3 });
    await accepts(shop.ledger.commit({ reservation: shop.name('order') }));
  },

  async 'an order that the locations cannot fill together holds nothing, and keeps its id'(shop: Shop): Promise<void> {
    await stockChain(shop, { A: 2, B: 1 }, { A: 2 });
    await fallsShort(source(shop, { A: 5, B: 1 }), [{ sku: 'A', requested: 5, available: 4 }]);
    await shop.entries(2);
    await expectPlan(shop, source(shop, { A: 3 }), false, { A: 2 }, { A: 1 });
  },

  async 'parts are taken back if the stock goes between the plan and its holds'(shop: Shop): Promise<void> {
    await stockChain(shop, { A: 2 }, { A: 2 });
    const strategy: SourceCommand['strategy'] = async ({ stock }) => {
      await accepts(shop.reserve('rival', { A: 1 }, { location: shop.depot }));
      return stock;
    };
    await fallsShort(source(shop, { A: 4 }, { strategy }), [{ sku: 'A', requested: 4, available: 3 }]);
    await expectReserved(shop, 'A', 0, 1, 0);
    assert.equal(await shop.ledger.reservation(shop.order('order')), undefined);
    await refuses(shop.ledger.commit({ reservation: shop.name('order') }), 'unknown');
    await expectPlan(shop, source(shop, { A: 3 }), false, { A: 2 }, { A: 1 });
  },

  async 'a step that names no location settles and answers each part'(shop: Shop): Promise<void> {
    const { ledger } = shop;
    const order = { reservation: shop.name('order') };
    await stockChain(shop, { A: 2 }, { A: 2 });
    await source(shop, { A: 3 });
    await refuses(ledger.commit({ ...order, id: 'parcel', lines: linesOf({ A: 1 }) }), 'ambiguous');
    assert.equal(outcomeOf(await ledger.extend({ ...order, ttlMs: null })), 'ok');
    await accepts(ledger.commit({ ...order, location: shop.depot }));
    const parts = [
      { location: shop.location, ok: true, replayed: false },
      { location: shop.depot, ok: true, replayed: true },
    ];
    assert.deepEqual(await ledger.commit(order), { ok: true, replayed: false, parts });
    await refuses(ledger.release(order), 'committed');
    assert.deepEqual(
      (await ledger.sourcing.reservations(order)).map(({ state }) => state),
      ['committed', 'committed'],
    );
    await shop.expectLevel('A', 0, 0);
    await shop.stock({ A: 1 }, { location: shop.name('third') });
    await accepts(shop.reserve('order', { A: 1 }, { location: shop.name('third') }));
    await refuses(ledger.commit(order), 'ambiguous');
  },

  async 'a replay after the parts have expired says so, and due holds are no obstacle'(shop: Shop): Promise<void> {
    await stockChain(shop, { A: 2 }, { A: 2 });
    await expectPlan(shop, source(shop, { A: 4 }, { ttlMs: 20 }), false, { A: 2 }, { A: 2 });
    await shop.elapse(20);
    await expectPlan(shop, source(shop, { A: 4 }, { id: shop.name('next') }), false, { A: 2 }, { A: 2 });
    await refuses(source(shop, { A: 4 }), 'expired');
  },

  async 'a cancel that overtook the order, or another hold of its id, leaves no part held'(shop: Shop): Promise<void> {
    await stockChain(shop, { A: 2 }, { A: 3 });
    await accepts(shop.ledger.release({ ...shop.order('order'), location: shop.depot }));
    await refuses(source(shop, { A: 3 }), 'released');
    await accepts(shop.reserve('taken', { A: 1 }, { location: shop.depot }));
    await refuses(source(shop, { A: 3 }, { id: shop.name('taken') }), 'conflict');
    await expectReserved(shop, 'A', 0, 1, 0);
    await replays(shop.reserve('taken', { A: 1 }, { location: shop.depot }));
  },

  async 'rival orders, each sent twice at once, hold what is there and no more'(shop: Shop): Promise<void> {
    const ledgers = [shop.ledger, shop.openLedger()];
    await stockChain(shop, { A: 3 }, { A: 5 }, { A: 5 });
    const send = (n: number, ledger?: StockLedger): Promise<SourcingAnswer> =>
      source(shop, { A: 2 }, { id: shop.name(`order-${n}`) }, ledger);
    const first = await tally(Array.from({ length: 20 }, (_, n) => send(n >> 1, ledgers[n % 2])));
    assert.ok((first.ok ?? 0) <= 6, `${first.ok} orders of 2 were held from 13`);
    let held = 0;
    for (let n = 0; n < 10; n++) if ((await send(n)).ok) held++;
    assert.equal(held, 6);
    await eventually(async () => {
      const [total] = await shop.ledger.sourcing.availability({ locations: chainOf(shop), items: [{ sku: 'A' }] });
      assert.deepEqual([total?.reserved, total?.sellable], [12, 1]);
    });
  },

  async 'availability is summed, and a location below zero takes nothing from the others'(shop: Shop): Promise<void> {
    await stockChain(shop, { A: 0.1 }, { A: 0.2 });
    await shop.ledger.deduct({ ...shop.command('till', { A: 2 }), location: shop.name('third'), force: true });
    const [a, b] = await shop.ledger.sourcing.availability({
      locations: chainOf(shop),
      items: [{ sku: 'A' }, { sku: 'B' }],
    });
    assert.deepEqual([a?.onHand, a?.sellable, b?.sellable], [-1.7, 0.3, 0]);
    assert.deepEqual(
      a?.locations.map(({ onHand }) => onHand),
      [0.1, 0.2, -2],
    );
  },
};
