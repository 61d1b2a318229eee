import type { Answer } from '@kucun/core';
import { accepts, refuses, replays } from './answers.ts';
import { type Basket, type Cases, linesOf, type Shop } from './shop.ts';

/** Every command that has an id, all under the same one. */
function everyCommand(shop: Shop): ((basket: Basket) => Promise<Answer>)[] {
  const { ledger } = shop;
  const damage = (basket: Basket): Promise<Answer> =>
    ledger.move({
      ...shop.command('same', {}),
      lines: linesOf(basket).map((line) => ({ ...line, to: { status: 'damaged' } })),
    });
  return [
    (basket) => ledger.count(shop.command('same', basket)),
    (basket) => ledger.receive(shop.command('same', basket)),
    (basket) => ledger.adjust({ ...shop.command('same', basket), reason: 'found' }),
    (basket) => ledger.reserve(shop.command('same', basket)),
    (basket) => ledger.commit(shop.part('same', 'same', basket)),
    (basket) => ledger.refund(shop.part('same', 'same', basket)),
    (basket) => ledger.reserve(shop.command('second', basket)),
    (basket) => ledger.amend(shop.part('second', 'same', basket)),
    (basket) => ledger.release(shop.part('second', 'same', basket)),
    (basket) => ledger.deduct(shop.command('same', basket)),
    damage,
  ];
}

export const idCases: Cases = {
  async 'each kind of command has its own ids, replays once and spots other content'(shop: Shop): Promise<void> {
    for (const send of everyCommand(shop)) {
      await accepts(send({ A: 2, B: 1 }));
      await replays(send({ B: 1, A: 2 }));
      await refuses(send({ A: 1, B: 2 }), 'conflict');
      await refuses(send({ A: 2 }), 'conflict');
    }
    await shop.expectLevel('A', 2, 0);
    await shop.entries(11);
  },

  async 'ttlMs, actor, meta and the split of lines are not content'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    await accepts(shop.reserve('order', { A: 2 }, { ttlMs: 60_000, actor: 'web', meta: { attempt: 1 } }));
    const one = { sku: 'A', quantity: 1 };
    await replays(shop.reserve('order', {}, { lines: [one, one], ttlMs: null, actor: 'job', meta: { attempt: 2 } }));
    await refuses(shop.reserve('order', {}, { lines: [{ sku: 'A', quantity: 2, grade: 'b' }] }), 'conflict');
    await shop.expectLevel('A', 10, 2);
  },

  async 'force, channel and reason are content'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    await accepts(shop.reserve('order', { A: 2 }));
    const parcel = shop.part('order', 'parcel', { A: 1 });
    await accepts(shop.ledger.commit(parcel));
    for (const other of [{ force: true }, { channel: 'web' }, { reason: 'gift' }]) {
      await refuses(shop.reserve('order', { A: 2 }, other), 'conflict');
      await refuses(shop.ledger.commit({ ...parcel, ...other }), 'conflict');
    }
  },

  async 'a step is bound to its hold and to whether it was final'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    await accepts(shop.reserve('first', { A: 2 }));
    await accepts(shop.reserve('second', { A: 2 }));
    await accepts(shop.ledger.commit(shop.part('first', 'parcel', { A: 1 })));
    await refuses(shop.ledger.commit(shop.part('second', 'parcel', { A: 1 })), 'conflict');
    await refuses(shop.ledger.commit({ ...shop.part('first', 'parcel', { A: 1 }), final: true }), 'conflict');
    await shop.expectLevel('A', 9, 3);
  },

  async 'an id is free at another location and for another owner'(shop: Shop): Promise<void> {
    for (const where of [{}, { location: shop.name('depot') }, { owner: 'acme' }]) {
      await accepts(shop.ledger.receive({ ...shop.command('po', { A: 5 }), ...where }));
      await accepts(shop.reserve('order', { A: 2 }, where));
      await shop.expectLevel('A', 5, 2, where);
    }
  },

  async 'a refusal does not use up its id'(shop: Shop): Promise<void> {
    await refuses(shop.reserve('order', { A: 9 }), 'insufficient');
    await refuses(shop.ledger.deduct(shop.command('till', { A: 9 })), 'insufficient');
    await shop.stock({ A: 2 });
    await accepts(shop.reserve('order', { A: 1 }));
    await accepts(shop.ledger.deduct(shop.command('till', { A: 1 })));
  },

  async 'a won order is still told ok after the sell-out, by any ledger'(shop: Shop): Promise<void> {
    await shop.stock({ A: 2 });
    await accepts(shop.reserve('order', { A: 1 }));
    await accepts(shop.ledger.deduct(shop.command('till', { A: 1 })));
    for (const ledger of [shop.ledger, shop.openLedger()]) {
      await replays(ledger.reserve(shop.command('order', { A: 1 })));
      await replays(ledger.deduct(shop.command('till', { A: 1 })));
      await refuses(ledger.deduct(shop.command('till', { A: 7 })), 'conflict');
    }
  },

  async 'a payment or a cancel that comes twice moves stock once'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    for (const step of ['commit', 'release'] as const) {
      await accepts(shop.reserve(step, { A: 2 }));
      await accepts(shop.ledger[step](shop.order(step)));
      await replays(shop.ledger[step](shop.order(step)));
      await replays(shop.ledger[step]({ reservation: shop.name(step) }));
    }
    await shop.expectLevel('A', 8, 0);
  },

  async 'a replayed reserve tells what became of its hold'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    await accepts(shop.reserve('sold', { A: 1 }));
    await accepts(shop.ledger.commit(shop.order('sold')));
    await replays(shop.reserve('sold', { A: 1 }));
    await accepts(shop.reserve('cancelled', { A: 1 }));
    await accepts(shop.ledger.release(shop.order('cancelled')));
    await refuses(shop.reserve('cancelled', { A: 1 }), 'released');
    await shop.reserveAndLapse('forgotten', { A: 1 });
    await refuses(shop.reserve('forgotten', { A: 1 }), 'expired');
  },
};
