import assert from 'node:assert/strict';
import { eventually } from '../waiting.ts';
import { accepts, fallsShort, refuses, replays, tally } from './answers.ts';
import type { Cases, Shop } from './shop.ts';

async function lifetimeMs(shop: Shop, order: string): Promise<number | null> {
  const { createdAt, expiresAt } = await shop.reservation(order);
  return expiresAt === null ? null : expiresAt - createdAt;
}

export const expiryCases: Cases = {
  async 'a hold lasts 15 minutes, or as long as the ledger or the command says'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    await accepts(shop.reserve('usual', { A: 1 }));
    await accepts(shop.reserve('year', { A: 1 }, { ttlMs: 365 * 86_400_000 }));
    await accepts(shop.reserve('never', { A: 1 }, { ttlMs: null }));
    await accepts(shop.openLedger({ holdTtlMs: 120_000 }).reserve(shop.command('custom', { A: 1 })));
    const lifetimes = await Promise.all(['usual', 'year', 'never', 'custom'].map((order) => lifetimeMs(shop, order)));
    assert.deepEqual(lifetimes, [900_000, 365 * 86_400_000, null, 120_000]);
  },

  async 'expired stock shows as available with no command sent, and is freed once'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    await accepts(shop.reserve('stays', { A: 1 }, { ttlMs: null }));
    await accepts(shop.reserve('order', { A: 5 }));
    await accepts(shop.ledger.commit(shop.part('order', 'parcel', { A: 2 })));
    await accepts(shop.ledger.extend({ ...shop.order('order'), ttlMs: 20 }));
    await shop.elapse(20);
    await eventually(() => shop.expectLevel('A', 8, 1));
    assert.equal((await shop.reservation('order')).state, 'expired');
    const expiry = (await shop.entries(6)).at(-1);
    assert.deepEqual([expiry?.kind, expiry?.changes[0]?.delta.reserved], ['expire', -3]);
    await accepts(shop.ledger.refund(shop.part('order', 'rma', { A: 2 })));
  },

  async 'no command is refused because of a hold that is due'(shop: Shop): Promise<void> {
    const { ledger } = shop;
    await shop.stock({ A: 1, B: 1, C: 2, D: 1, E: 3 });
    await accepts(shop.reserve('growing', { C: 1 }));
    await shop.reserveAndLapse('a', { A: 1 });
    await accepts(shop.reserve('next', { A: 1 }));
    await shop.reserveAndLapse('b', { B: 1 });
    await accepts(ledger.deduct(shop.command('till', { B: 1 })));
    await shop.reserveAndLapse('c', { C: 1 });
    await accepts(ledger.amend(shop.part('growing', 'edit', { C: 2 })));
    await shop.reserveAndLapse('d', { D: 1 });
    await accepts(ledger.move({ ...shop.command('move', {}), lines: [{ sku: 'D', quantity: 1, to: { grade: 'b' } }] }));
    await shop.reserveAndLapse('e', { E: 2 });
    await fallsShort(shop.reserve('greedy', { E: 4 }), [{ sku: 'E', requested: 4, available: 3 }]);
  },

  async 'a forced sale reports no shortage because of a hold that is due'(shop: Shop): Promise<void> {
    await shop.stock({ A: 1 });
    await shop.reserveAndLapse('lapsed', { A: 1 });
    assert.deepEqual(await shop.reserve('paid', { A: 1 }, { force: true }), { ok: true, replayed: false });
  },

  async 'a ledger just started sells what a dead one left held, however many holds'(shop: Shop): Promise<void> {
    const count = 1200;
    await shop.stock({ A: count });
    const first = shop.openLedger();
    const orders = Array.from({ length: count }, (_, n) => ({ ...shop.command(`order-${n}`, { A: 1 }), ttlMs: 100 }));
    assert.deepEqual(await tally(orders.map((order) => first.reserve(order))), { ok: count });
    await Promise.all([first.close(), shop.ledger.close()]);
    await shop.elapse(100);
    await accepts(shop.openLedger().reserve(shop.command('all', { A: count })));
  },

  async 'every step on a hold that is due is told it expired'(shop: Shop): Promise<void> {
    const { ledger } = shop;
    await shop.stock({ A: 10 });
    const steps = [
      (order: string) => ledger.commit(shop.order(order)),
      (order: string) => ledger.release(shop.order(order)),
      (order: string) => ledger.commit(shop.part(order, 'parcel', { A: 1 })),
      (order: string) => ledger.amend(shop.part(order, 'edit', { A: 1 })),
      (order: string) => ledger.extend({ ...shop.order(order), ttlMs: null }),
    ];
    for (const [n, step] of steps.entries()) {
      await shop.reserveAndLapse(`order-${n}`, { A: 2 });
      await refuses(step(`order-${n}`), 'expired');
    }
    await eventually(() => shop.expectLevel('A', 10, 0));
  },

  async "a late commit takes free stock if asked to, never another buyer's"(shop: Shop): Promise<void> {
    const { ledger } = shop;
    const late = { ...shop.order('order'), late: 'if-available' } as const;
    await shop.stock({ A: 1 });
    await shop.reserveAndLapse('order', { A: 1 });
    await accepts(shop.reserve('rival', { A: 1 }));
    await refuses(ledger.commit(shop.order('order')), 'expired');
    await fallsShort(ledger.commit(late), [{ sku: 'A', requested: 1, available: 0 }]);
    await accepts(ledger.release(shop.order('rival')));
    await accepts(ledger.commit(late));
    await replays(ledger.commit(late));
    await shop.expectLevel('A', 0, 0);
    assert.equal((await shop.reservation('order')).state, 'committed');
  },

  async 'a late commit sells only what was still held, and never a released hold'(shop: Shop): Promise<void> {
    const { ledger } = shop;
    await shop.stock({ A: 10 });
    await accepts(shop.reserve('order', { A: 6 }));
    await accepts(ledger.commit(shop.part('order', 'parcel', { A: 1 })));
    await accepts(ledger.release(shop.part('order', 'cancel', { A: 2 })));
    await accepts(ledger.extend({ ...shop.order('order'), ttlMs: 10 }));
    await shop.elapse(10);
    await accepts(ledger.commit({ ...shop.order('order'), late: 'if-available' }));
    await shop.expectLevel('A', 6, 0);
    await accepts(ledger.release(shop.order('cancelled')));
    await refuses(ledger.commit({ ...shop.order('cancelled'), late: 'if-available' }), 'released');
  },

  async 'extend counts from now, and can be sent again with another time'(shop: Shop): Promise<void> {
    await shop.stock({ A: 1 });
    await accepts(shop.reserve('order', { A: 1 }, { ttlMs: 60_000 }));
    await shop.elapse(10);
    await accepts(shop.ledger.extend({ ...shop.order('order'), ttlMs: 3_600_000 }));
    const extendedMs = (await lifetimeMs(shop, 'order')) ?? 0;
    assert.ok(extendedMs >= 3_600_010 && extendedMs < 3_660_000, `it lasts ${extendedMs} ms`);
    await accepts(shop.ledger.extend({ ...shop.order('order'), ttlMs: null }));
    assert.equal(await lifetimeMs(shop, 'order'), null);
  },
};
