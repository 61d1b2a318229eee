import assert from 'node:assert/strict';
import { accepts, fallsShort, refuses, replays } from './answers.ts';
import type { Cases, Shop } from './shop.ts';

export const holdCases: Cases = {
  async 'a hold takes from available, a commit from on hand'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10, B: 4 });
    await accepts(shop.reserve('order', { A: 3, B: 4 }));
    await shop.expectLevel('A', 10, 3);
    await shop.expectLevel('B', 4, 4);
    await accepts(shop.ledger.commit(shop.order('order')));
    await shop.expectLevel('A', 7, 0);
    await shop.expectLevel('B', 0, 0);
  },

  async 'held stock can be neither held again nor sold until it is released'(shop: Shop): Promise<void> {
    await shop.stock({ A: 5 });
    await accepts(shop.reserve('first', { A: 4 }));
    const shortage = { sku: 'A', requested: 2, available: 1 };
    await fallsShort(shop.reserve('second', { A: 2 }), [shortage]);
    await fallsShort(shop.ledger.deduct(shop.command('till', { A: 2 })), [shortage]);
    await accepts(shop.ledger.release(shop.order('first')));
    await accepts(shop.ledger.deduct(shop.command('till', { A: 5 })));
    await shop.expectLevel('A', 0, 0);
  },

  async 'all lines are held or none, and every short line is named'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10, B: 1 });
    await fallsShort(shop.reserve('order', { A: 1, B: 2, NEW: 3 }), [
      { sku: 'B', requested: 2, available: 1 },
      { sku: 'NEW', requested: 3, available: 0 },
    ]);
    await shop.expectLevel('A', 10, 0);
    assert.equal(await shop.ledger.reservation(shop.order('order')), undefined);
    await shop.entries(1);
  },

  async 'a SKU on two lines is summed'(shop: Shop): Promise<void> {
    await shop.stock({ A: 5 });
    const three = { sku: 'A', quantity: 3 };
    await fallsShort(shop.reserve('order', {}, { lines: [three, three] }), [{ sku: 'A', requested: 6, available: 5 }]);
    await accepts(shop.reserve('order', {}, { lines: [three, { sku: 'A', quantity: 2, status: 'saleable' }] }));
    await shop.expectLevel('A', 5, 5);
  },

  async 'a hold is settled in parts, up to what it holds'(shop: Shop): Promise<void> {
    const { ledger } = shop;
    await shop.stock({ A: 10, B: 10 });
    await accepts(shop.reserve('other', { A: 3, B: 3 }));
    await accepts(shop.reserve('order', { A: 5 }));
    await accepts(ledger.commit(shop.part('order', 'parcel-1', { A: 2 })));
    await accepts(ledger.release(shop.part('order', 'cancel-1', { A: 1 })));
    await refuses(ledger.commit(shop.part('order', 'parcel-2', { A: 3 })), 'exceeds');
    await refuses(ledger.release(shop.part('order', 'cancel-2', { A: 3 })), 'exceeds');
    await refuses(ledger.commit(shop.part('order', 'parcel-2', { A: 1, B: 1 })), 'exceeds');
    await shop.expectLevel('A', 8, 5);
    await accepts(ledger.commit(shop.order('order')));
    await shop.expectLevel('A', 6, 3);
  },

  async 'a final part frees the rest'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10, B: 10 });
    await accepts(shop.reserve('order', { A: 5, B: 2 }));
    await accepts(shop.ledger.commit({ ...shop.part('order', 'parcel', { A: 2 }), final: true }));
    await shop.expectLevel('A', 8, 0);
    await shop.expectLevel('B', 10, 0);
    assert.equal((await shop.reservation('order')).state, 'committed');
  },

  async 'the step that empties a hold names its state, and later steps are told it'(shop: Shop): Promise<void> {
    const { ledger } = shop;
    await shop.stock({ A: 10 });
    const endings = [
      ['release', 'commit', 'committed'],
      ['commit', 'release', 'released'],
    ] as const;
    for (const [first, last, state] of endings) {
      await accepts(shop.reserve(state, { A: 3 }));
      await accepts(ledger[first](shop.part(state, `${state}-1`, { A: 1 })));
      await accepts(ledger[last](shop.part(state, `${state}-2`, { A: 2 })));
      assert.equal((await shop.reservation(state)).state, state);
      await refuses(ledger[first](shop.order(state)), state);
      await refuses(ledger[last](shop.part(state, `${state}-3`, { A: 1 })), state);
      await refuses(ledger.amend(shop.part(state, `${state}-4`, { A: 1 })), state);
      await refuses(ledger.extend({ ...shop.order(state), ttlMs: null }), state);
    }
    await shop.expectLevel('A', 7, 0);
  },

  async 'a refund gives back at most what was committed'(shop: Shop): Promise<void> {
    const { ledger } = shop;
    await shop.stock({ A: 10, B: 1 });
    await accepts(shop.reserve('order', { A: 5 }));
    await refuses(ledger.refund(shop.part('order', 'rma-1', { A: 1 })), 'exceeds');
    await accepts(ledger.commit(shop.part('order', 'parcel', { A: 2 })));
    await accepts(ledger.release(shop.order('order')));
    await refuses(ledger.refund(shop.part('order', 'rma-1', { A: 3 })), 'exceeds');
    await refuses(ledger.refund(shop.part('order', 'rma-1', { B: 1 })), 'exceeds');
    await shop.expectLevel('A', 8, 0);
    await accepts(ledger.refund(shop.part('order', 'rma-1', { A: 1 })));
    await refuses(ledger.refund(shop.part('order', 'rma-2', { A: 2 })), 'exceeds');
    await accepts(ledger.refund(shop.part('order', 'rma-2', { A: 1 })));
    await shop.expectLevel('A', 10, 0);
  },

  async 'a refund may land in another status, and without lines takes all that is left'(shop: Shop): Promise<void> {
    const { ledger } = shop;
    await shop.stock({ A: 10 });
    await accepts(shop.reserve('order', { A: 3 }));
    await accepts(ledger.commit(shop.order('order')));
    const broken = { sku: 'A', quantity: 2, status: 'damaged' };
    const refund = shop.part('order', 'rma-1', {});
    await refuses(ledger.refund({ ...refund, lines: [broken, { sku: 'A', quantity: 2 }] }), 'exceeds');
    await accepts(ledger.refund({ ...refund, lines: [broken] }));
    const rest = { ...shop.order('order'), id: shop.name('rma-2') };
    await accepts(ledger.refund(rest));
    await replays(ledger.refund(rest));
    await shop.expectLevel('A', 2, 0, { status: 'damaged' });
    await shop.expectLevel('A', 8, 0);
  },

  async 'an amendment becomes its lines, or leaves the hold as it was'(shop: Shop): Promise<void> {
    await shop.stock({ A: 3, B: 5, C: 5 });
    await accepts(shop.reserve('order', { A: 2, B: 2 }));
    await refuses(shop.ledger.amend(shop.part('order', 'edit', { A: 5, C: 1 })), 'insufficient');
    await shop.expectLevel('A', 3, 2);
    await shop.expectLevel('B', 5, 2);
    await accepts(shop.ledger.amend(shop.part('order', 'edit', { A: 3, C: 1 })));
    await shop.expectLevel('A', 3, 3);
    await shop.expectLevel('B', 5, 0);
    await shop.expectLevel('C', 5, 1);
  },

  async 'an amendment replaces only what is still held, and keeps the expiry'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    await accepts(shop.reserve('order', { A: 5 }));
    const { expiresAt } = await shop.reservation('order');
    await shop.elapse(2);
    await accepts(shop.ledger.commit(shop.part('order', 'parcel', { A: 2 })));
    await accepts(shop.ledger.amend(shop.part('order', 'edit', { A: 1 })));
    await shop.expectLevel('A', 8, 1);
    assert.equal((await shop.reservation('order')).expiresAt, expiresAt);
    await replays(shop.reserve('order', { A: 5 }));
    await refuses(shop.reserve('order', { A: 1 }), 'conflict');
    await accepts(shop.ledger.refund(shop.part('order', 'rma', { A: 2 })));
  },
};
