import assert from 'node:assert/strict';
import type { Answer, PolicyLine } from '@kucun/core';
import { accepts, fallsShort, refuses, replays } from './answers.ts';
import type { Cases, Shop } from './shop.ts';

function setPolicy(shop: Shop, id: string, policy: Omit<PolicyLine, 'sku'>): Promise<Answer> {
  return shop.ledger.setPolicy({ id, location: shop.location, lines: [{ sku: 'A', ...policy }] });
}

export const policyCases: Cases = {
  async 'safety stock is kept from holds, sales and amendments'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    await accepts(setPolicy(shop, 'keep', { safety: 3 }));
    await fallsShort(shop.reserve('order', { A: 8 }), [{ sku: 'A', requested: 8, available: 7 }]);
    await accepts(shop.reserve('order', { A: 7 }));
    await refuses(shop.ledger.deduct(shop.command('till', { A: 1 })), 'insufficient');
    await refuses(shop.ledger.amend(shop.part('order', 'edit', { A: 8 })), 'insufficient');
    const { available, sellable, safety } = await shop.ledger.level({ location: shop.location, sku: 'A' });
    assert.deepEqual({ available, sellable, safety }, { available: 3, sellable: 0, safety: 3 });
  },

  async 'an allowance is held ahead of receipt, and committed once the goods are in'(shop: Shop): Promise<void> {
    await accepts(setPolicy(shop, 'presale', { allowance: 5 }));
    await accepts(shop.reserve('order', { A: 5 }));
    await refuses(shop.reserve('more', { A: 1 }), 'insufficient');
    await refuses(shop.ledger.commit(shop.order('order')), 'insufficient');
    await shop.stock({ A: 5 });
    await accepts(shop.ledger.commit(shop.order('order')));
  },

  async 'a policy is journalled, counts once, and leaves alone what it does not name'(shop: Shop): Promise<void> {
    await accepts(setPolicy(shop, 'first', { safety: 2, allowance: 5 }));
    await accepts(setPolicy(shop, 'second', { allowance: 0 }));
    await replays(setPolicy(shop, 'first', { allowance: 5, safety: 2 }));
    await refuses(setPolicy(shop, 'first', { safety: 5, allowance: 2 }), 'conflict');
    for (const bad of [{}, { safety: -1 }])
      await assert.rejects(setPolicy(shop, 'bad', bad), { code: 'INVALID_INPUT' });
    const [, { kind, changes: [change] = [] } = {}] = await shop.entries(2);
    assert.deepEqual(
      [kind, change?.delta, change?.level.sellable],
      ['policy', { onHand: 0, reserved: 0, incoming: 0, allowance: -5 }, -2],
    );
  },
};
