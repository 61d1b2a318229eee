import assert from 'node:assert/strict';
import type { Answer } from '@kucun/core';
import { accepts, outcomeOf, refuses } from './answers.ts';
import type { Cases, Shop } from './shop.ts';

async function overdraws(call: Promise<Answer>, requested: number, available: number): Promise<void> {
  assert.deepEqual(await call, { ok: true, replayed: false, shortages: [{ sku: 'A', requested, available }] });
}

export const factCases: Cases = {
  async 'a forced sale goes below zero once, and the answer and journal say so'(shop: Shop): Promise<void> {
    await shop.stock({ A: 1, B: 5 });
    const receipt = { ...shop.command('till', { A: 3, B: 1 }), force: true };
    await overdraws(shop.ledger.deduct(receipt), 3, 1);
    assert.equal(outcomeOf(await shop.ledger.deduct(receipt)), 'replayed');
    await shop.expectLevel('A', -2, 0);
    assert.deepEqual(
      (await shop.entries(2)).map((entry) => entry.forced),
      [undefined, true],
    );
  },

  async 'goods can come in while on hand is below zero, and pay the debt first'(shop: Shop): Promise<void> {
    await overdraws(shop.ledger.deduct({ ...shop.command('till', { A: 3 }), force: true }), 3, 0);
    await shop.stock({ A: 1 });
    await accepts(shop.ledger.adjust({ ...shop.command('found', { A: 1 }), reason: 'found' }));
    await refuses(shop.reserve('order', { A: 1 }), 'insufficient');
    await shop.expectLevel('A', -1, 0);
  },

  async 'a forced hold is made whatever the stock'(shop: Shop): Promise<void> {
    await shop.stock({ A: 2 });
    await accepts(shop.reserve('covered', { A: 1 }, { force: true }));
    await overdraws(shop.reserve('paid', { A: 4 }, { force: true }), 4, 1);
    await shop.expectLevel('A', 2, 5);
  },

  async 'a forced commit sells what a count did not find'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    await accepts(shop.reserve('order', { A: 5 }));
    await accepts(shop.ledger.count(shop.command('count', { A: 2 })));
    await overdraws(shop.ledger.commit({ ...shop.order('order'), force: true }), 5, 2);
    await shop.expectLevel('A', -3, 0);
  },

  async 'a forced commit sells an expired hold, but no more than a hold had'(shop: Shop): Promise<void> {
    await shop.stock({ A: 2 });
    await shop.reserveAndLapse('order', { A: 2 });
    await accepts(shop.reserve('rival', { A: 1 }));
    await refuses(shop.ledger.commit({ ...shop.part('rival', 'parcel', { A: 2 }), force: true }), 'exceeds');
    await overdraws(shop.ledger.commit({ ...shop.order('order'), force: true }), 2, 1);
    await shop.expectLevel('A', 0, 1);
  },
};
