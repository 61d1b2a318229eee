import assert from 'node:assert/strict';
import type { LevelFilter } from '@kucun/core';
import { collect, eventually } from '../waiting.ts';
import { accepts, refuses, tally } from './answers.ts';
import type { Cases, Shop } from './shop.ts';

export const readCases: Cases = {
  async 'a level never seen is all zeros and in no scan, even after a refusal'(shop: Shop): Promise<void> {
    const { ledger, location } = shop;
    await refuses(shop.reserve('order', { A: 1 }), 'insufficient');
    const level = await ledger.level({ location, sku: 'A' });
    assert.deepEqual(new Set([level.onHand, level.version, ...Object.values(level)]), new Set([0]));
    assert.deepEqual(await collect(ledger.scan({ location })), []);
    assert.deepEqual(await collect(ledger.history({ location, sku: 'A' })), []);
    assert.deepEqual(await ledger.holds({ location, sku: 'A' }), []);
  },

  async 'many levels come back in the order asked'(shop: Shop): Promise<void> {
    const { location } = shop;
    const depot = shop.name('depot');
    await shop.stock({ A: 1, B: 2 });
    await shop.stock({ A: 3 }, { location: depot });
    const here = (sku: string): { location: string; sku: string } => ({ location, sku });
    const levels = await shop.ledger.levels([
      here('B'),
      { location: depot, sku: 'A' },
      here('NEW'),
      here('A'),
      here('B'),
    ]);
    assert.deepEqual(
      levels.map((level) => level.onHand),
      [2, 3, 0, 1, 2],
    );
    assert.deepEqual(await shop.ledger.levels([]), []);
  },

  async 'a scan for one SKU finds it once at each location, small or large'(shop: Shop): Promise<void> {
    const sku = shop.name('M');
    const locations = [1, 250, 98, 99, 3].map((others, index) => ({ others, location: shop.name(`at|${index}`) }));
    for (const { others, location } of locations) {
      const skus = Array.from(
        { length: others },
        (_, index) => [`!${index}`, `${sku}${index}`, `~${index}`][index % 3],
      );
      const lines = [sku, ...skus].map((name) => ({ sku: name as string, quantity: 1 }));
      await accepts(shop.ledger.receive({ id: 'po', location, lines: [...lines, { sku, grade: 'b', quantity: 1 }] }));
    }
    const expected = locations.flatMap(({ location }) => [location, location]);
    const found = async (): Promise<string[]> => (await collect(shop.ledger.scan({ sku }))).map((row) => row.location);
    await eventually(async () => assert.deepEqual((await found()).sort(), expected));
  },

  async 'each field of a filter narrows a scan'(shop: Shop): Promise<void> {
    const { location } = shop;
    const sku = shop.name('A');
    const lines = [
      { sku, quantity: 1 },
      { sku, quantity: 2, grade: 'b' },
      { sku, quantity: 3, type: 'gift' },
      { sku, quantity: 4, status: 'damaged' },
      { sku: 'B', quantity: 5 },
    ];
    await accepts(shop.ledger.receive({ id: 'po', location, lines }));
    await shop.stock({ [sku]: 6 }, { owner: 'acme' });
    await shop.stock({ [sku]: 7 }, { location: shop.name('depot') });
    const found = async (filter?: LevelFilter): Promise<string> => {
      const rows = (await collect(shop.ledger.scan(filter))).filter((row) => shop.owns(row));
      return rows
        .map((row) => row.onHand)
        .sort()
        .join('');
    };
    await eventually(async () => assert.equal(await found(), '1234567'));
    assert.equal(await found({ location }), '123456');
    assert.equal(await found({ sku }), '123467');
    assert.equal(await found({ owner: 'acme' }), '6');
    assert.equal(await found({ location, grade: 'b' }), '2');
    assert.equal(await found({ type: 'gift' }), '3');
    assert.equal(await found({ location, owner: 'default', status: 'saleable' }), '1235');
    assert.equal(await found({ location: location.slice(0, -1) }), '');
  },

  async 'a reservation tells what was asked, held, sold and returned'(shop: Shop): Promise<void> {
    await shop.stock({ A: 10 });
    await accepts(shop.reserve('order', { A: 6 }, { channel: 'web', ttlMs: null }));
    await accepts(shop.ledger.commit(shop.part('order', 'parcel', { A: 2 })));
    await accepts(shop.ledger.refund(shop.part('order', 'rma', { A: 1 })));
    const { createdAt, ...reservation } = await shop.reservation('order');
    assert.deepEqual(reservation, {
      id: shop.name('order'),
      owner: 'default',
      location: shop.location,
      state: 'held',
      channel: 'web',
      expiresAt: null,
      lines: [{ sku: 'A', requested: 6, held: 4, committed: 2, refunded: 1 }],
    });
    assert.equal(createdAt, (await shop.entries(4))[1]?.at);
  },

  async "a level's holds are its open ones, with what each still holds"(shop: Shop): Promise<void> {
    await shop.stock({ A: 20, B: 5 });
    for (const order of ['part', 'whole', 'gone', 'moved']) await accepts(shop.reserve(order, { A: 3, B: 1 }));
    await accepts(shop.ledger.commit(shop.part('part', 'parcel', { A: 1 })));
    await accepts(shop.ledger.release(shop.order('gone')));
    await accepts(shop.ledger.amend(shop.part('moved', 'edit', { B: 1 })));
    await eventually(async () => {
      const holds = await shop.ledger.holds({ location: shop.location, sku: 'A' });
      assert.deepEqual(
        holds.toSorted((a, b) => a.quantity - b.quantity),
        [
          { reservation: shop.name('part'), quantity: 2 },
          { reservation: shop.name('whole'), quantity: 3 },
        ],
      );
    });
  },

  async "a level's history is whole and newest first"(shop: Shop): Promise<void> {
    await shop.stock({ A: 100, B: 100 });
    for (const round of [1, 2, 3]) {
      const sales = Array.from({ length: 20 }, (_, n) =>
        shop.command(`${round}-${n}`, n % 2 ? { A: 1, B: 1 } : { B: 1 }),
      );
      assert.deepEqual(await tally(sales.map((sale) => shop.ledger.deduct(sale))), { ok: 20 });
    }
    await eventually(async () => {
      const history = await collect(shop.ledger.history({ location: shop.location, sku: 'A' }));
      assert.deepEqual(
        history.map(({ kind, sku, delta, level }) => [kind, sku, delta.onHand, level.onHand]),
        [...Array.from({ length: 30 }, (_, n) => ['deduct', 'A', -1, 70 + n]), ['receive', 'A', 100, 100]],
      );
    });
  },

  async 'changing a command after the call, or a reading, changes nothing stored'(shop: Shop): Promise<void> {
    const line = { sku: 'A', quantity: 5 };
    const meta = { tags: ['first'] };
    const call = shop.ledger.receive({ id: 'po', location: shop.location, lines: [line], meta });
    line.quantity = 99;
    meta.tags.push('second');
    await accepts(call);
    Object.assign(await shop.ledger.level({ location: shop.location, sku: 'A' }), { onHand: 99 });
    const [entry] = await shop.entries(1);
    Object.assign(entry?.meta ?? {}, { tags: [] });
    Object.assign(entry?.changes[0]?.delta ?? {}, { onHand: 99 });
    await shop.expectLevel('A', 5, 0);
    assert.deepEqual((await shop.entries(1))[0]?.meta, { tags: ['first'] });
  },
};
