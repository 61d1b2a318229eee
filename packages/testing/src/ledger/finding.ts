import assert from 'node:assert/strict';
import { accepts, refuses, replays } from './answers.ts';
import { type Cases, linesOf, type Shop } from './shop.ts';

export const findingCases: Cases = {
  async 'every step finds its hold without a location'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    await accepts(shop.reserve('order', { A: 2 }));
    const ledger = shop.openLedger();
    const reservation = shop.name('order');
    await accepts(ledger.amend({ reservation, id: 'edit', lines: linesOf({ A: 4 }) }));
    await accepts(ledger.extend({ reservation, ttlMs: null }));
    await accepts(ledger.release({ reservation, id: 'cancel', lines: linesOf({ A: 1 }) }));
    await accepts(ledger.commit({ reservation }));
    await accepts(ledger.refund({ reservation, id: 'rma', lines: linesOf({ A: 1 }) }));
    assert.equal((await ledger.reservation({ reservation }))?.location, shop.location);
    await shop.expectLevel('A', 8, 0);
  },

  async 'an id held at two locations is ambiguous, and neither moves'(shop: Shop): Promise<void> {
    const depot = { location: shop.name('depot') };
    const reservation = shop.name('order');
    await shop.stock({ A: 5 });
    await shop.stock({ A: 5 }, depot);
    await accepts(shop.reserve('order', { A: 1 }));
    await accepts(shop.openLedger().reserve({ ...shop.command('order', { A: 2 }), ...depot }));
    await refuses(shop.ledger.commit({ reservation }), 'ambiguous');
    await refuses(shop.ledger.release({ reservation }), 'ambiguous');
    await refuses(shop.ledger.extend({ reservation, ttlMs: null }), 'ambiguous');
    await assert.rejects(shop.ledger.reservation({ reservation }), { code: 'INVALID_INPUT' });
    await accepts(shop.ledger.commit({ reservation, ...depot }));
    // A second payment callback for the depot must not sell the shop's hold.
    await refuses(shop.ledger.commit({ reservation }), 'ambiguous');
    await shop.expectLevel('A', 5, 1);
    await shop.expectLevel('A', 3, 0, depot);
  },

  async "one owner cannot reach another's hold"(shop: Shop): Promise<void> {
    const acme = { owner: 'acme' };
    await shop.stock({ A: 5 }, acme);
    await accepts(shop.reserve('order', { A: 1 }, acme));
    await refuses(shop.ledger.commit(shop.order('order')), 'unknown');
    await refuses(shop.ledger.commit({ reservation: shop.name('order') }), 'unknown');
    await accepts(shop.ledger.commit({ reservation: shop.name('order'), ...acme }));
    await shop.expectLevel('A', 4, 0, acme);
  },

  async 'a step on an id never seen is unknown, and bars nothing'(shop: Shop): Promise<void> {
    const { ledger } = shop;
    await shop.stock({ A: 5 });
    await refuses(ledger.commit(shop.order('order')), 'unknown');
    await refuses(ledger.amend(shop.part('order', 'edit', { A: 1 })), 'unknown');
    await refuses(ledger.refund(shop.part('order', 'rma', { A: 1 })), 'unknown');
    await refuses(ledger.extend({ ...shop.order('order'), ttlMs: null }), 'unknown');
    await refuses(ledger.release({ reservation: shop.name('order') }), 'unknown');
    await accepts(shop.reserve('order', { A: 1 }));
  },

  async 'a release that overtakes its reserve bars the id at that location'(shop: Shop): Promise<void> {
    const depot = { location: shop.name('depot') };
    await shop.stock({ A: 5 });
    await shop.stock({ A: 5 }, depot);
    await accepts(shop.ledger.release(shop.order('order')));
    await replays(shop.ledger.release(shop.order('order')));
    await refuses(shop.reserve('order', { A: 1 }), 'released');
    await refuses(shop.reserve('order', { A: 1 }, { force: true }), 'released');
    await refuses(shop.ledger.commit(shop.order('order')), 'released');
    await shop.expectLevel('A', 5, 0);
    await accepts(shop.reserve('order', { A: 1 }, depot));
  },
};
