import assert from 'node:assert/strict';
import type { Answer, MoveLine } from '@kucun/core';
import { accepts, fallsShort, refuses, replays } from './answers.ts';
import type { Basket, Cases, Shop } from './shop.ts';

function adjust(shop: Shop, id: string, basket: Basket): Promise<Answer> {
  return shop.ledger.adjust({ ...shop.command(id, basket), reason: 'stocktake' });
}

function move(shop: Shop, id: string, ...lines: MoveLine[]): Promise<Answer> {
  return shop.ledger.move({ ...shop.command(id, {}), lines });
}

async function versionOf(shop: Shop, sku: string): Promise<number> {
  return (await shop.ledger.level({ location: shop.location, sku })).version;
}

export const countCases: Cases = {
  async 'a count sets on hand, even to zero or below what is held'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10, B: 3 });
    await accepts(shop.reserve('order', { A: 5 }));
    await accepts(shop.ledger.count(shop.command('count', { A: 2, B: 0, NEW: 4 })));
    await shop.expectLevel('A', 2, 5);
    await shop.expectLevel('B', 0, 0);
    await shop.expectLevel('NEW', 4, 0);
    await refuses(shop.reserve('another', { A: 1 }), 'insufficient');
  },

  async 'a count of a level that has moved since is stale, as a whole'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    const count = (version: number): Promise<Answer> =>
      shop.ledger.count({
        ...shop.command('count', {}),
        lines: [
          { sku: 'A', quantity: 10, version },
          { sku: 'NEW', quantity: 1, version: 0 },
        ],
      });
    const read = await versionOf(shop, 'A');
    await accepts(shop.ledger.deduct(shop.command('till', { A: 3 })));
    await refuses(count(read), 'stale');
    await refuses(count(0), 'stale');
    await shop.expectLevel('A', 7, 0);
    await shop.expectLevel('NEW', 0, 0);
    const fresh = await versionOf(shop, 'A');
    await accepts(count(fresh));
    await replays(count(fresh));
    await shop.expectLevel('A', 10, 0);
  },

  async 'an adjustment may take available below zero, never on hand'(shop: Shop): Promise<void> {
    await shop.stock({ A: 5 });
    await accepts(shop.reserve('order', { A: 4 }));
    await accepts(adjust(shop, 'loss-1', { A: -3 }));
    await fallsShort(adjust(shop, 'loss-2', { A: -3, B: 1 }), [{ sku: 'A', requested: 3, available: 2 }]);
    await shop.expectLevel('A', 2, 4);
    await shop.expectLevel('B', 0, 0);
  },

  async 'committing more than is on hand is insufficient, and the hold stays'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    await accepts(shop.reserve('order', { A: 5 }));
    await accepts(shop.ledger.count(shop.command('count', { A: 2 })));
    await fallsShort(shop.ledger.commit(shop.order('order')), [{ sku: 'A', requested: 5, available: 2 }]);
    await shop.expectLevel('A', 2, 5);
    await accepts(shop.ledger.amend(shop.part('order', 'edit', { A: 4 })));
    await accepts(shop.ledger.commit(shop.part('order', 'parcel', { A: 2 })));
    await accepts(shop.ledger.release(shop.order('order')));
    await shop.expectLevel('A', 0, 0);
  },

  async 'every posting raises the version; refusals and replays do not'(shop: Shop): Promise<void> {
    const postings = [
      () => shop.ledger.receive(shop.command('po', { A: 5 })),
      () => shop.reserve('order', { A: 2 }),
      () => shop.ledger.commit(shop.order('order')),
      () => shop.ledger.count(shop.command('unchanged', { A: 3 })),
    ];
    for (const post of postings) {
      const before = await versionOf(shop, 'A');
      await accepts(post());
      const after = await versionOf(shop, 'A');
      assert.ok(after > before, `version ${before} became ${after}`);
      await replays(post());
      await refuses(shop.reserve('greedy', { A: 99 }), 'insufficient');
      assert.equal(await versionOf(shop, 'A'), after);
    }
  },

  async 'a move takes free stock to another grade or status, all lines or none'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    const damage = { sku: 'A', quantity: 6, to: { status: 'damaged' } };
    await refuses(move(shop, 'm1', damage, { sku: 'A', quantity: 6, to: { grade: 'b' } }), 'insufficient');
    await accepts(move(shop, 'm1', damage));
    await refuses(move(shop, 'm1', { ...damage, to: { status: 'lost' } }), 'conflict');
    await refuses(shop.reserve('order', { A: 5 }), 'insufficient');
    await accepts(shop.reserve('order', { A: 3 }));
    await refuses(move(shop, 'held', { ...damage, quantity: 2 }), 'insufficient');
    await accepts(
      move(shop, 'm2', { sku: 'A', status: 'damaged', quantity: 2, to: { status: 'saleable', grade: 'b' } }),
    );
    await shop.expectLevel('A', 4, 3);
    await shop.expectLevel('A', 4, 0, { status: 'damaged' });
    await shop.expectLevel('A', 2, 0, { grade: 'b' });
  },
};
