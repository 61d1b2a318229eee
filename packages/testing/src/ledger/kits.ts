import assert from 'node:assert/strict';
import type { Level } from '@kucun/core';
import { collect, eventually } from '../waiting.ts';
import { accepts, fallsShort, refuses, replays } from './answers.ts';
import { type Basket, type Cases, linesOf, type Shop } from './shop.ts';

/** Recipes hold at every location, so each case names its own. */
async function define(shop: Shop, name: string, parts: Basket): Promise<string> {
  await accepts(shop.ledger.kits.define({ sku: shop.name(name), parts: linesOf(parts) }));
  return shop.name(name);
}

function levelOf(shop: Shop, sku: string): Promise<Level> {
  return shop.ledger.level({ location: shop.location, sku });
}

export const kitCases: Cases = {
  async "a kit's level is derived from its parts, and its hold takes them"(shop: Shop): Promise<void> {
    const box = await define(shop, 'box', { A: 2, B: 0.5 });
    assert.equal((await levelOf(shop, box)).version, 0);
    await shop.stock({ A: 7, B: 5 });
    await accepts(shop.reserve('order', { [box]: 2 }));
    await replays(shop.reserve('order', { [box]: 2 }));
    await refuses(shop.reserve('order', { A: 4, B: 1 }), 'conflict');
    await shop.expectLevel('A', 7, 4);
    await shop.expectLevel('B', 5, 1);
    await shop.expectLevel(box, 3, 2);
    await fallsShort(shop.reserve('more', { [box]: 2 }), [{ sku: 'A', requested: 4, available: 3 }]);
    await accepts(shop.ledger.deduct({ ...shop.command('till', { [box]: 1 }), force: true }));
    await shop.expectLevel('A', 5, 4);
  },

  async 'two kits share a part, and one order holds both and the part itself'(shop: Shop): Promise<void> {
    const order = {
      [await define(shop, 'small', { A: 1, B: 1 })]: 2,
      [await define(shop, 'large', { A: 3 })]: 1,
      A: 1,
    };
    await shop.stock({ A: 5, B: 2 });
    await fallsShort(shop.reserve('order', order), [{ sku: 'A', requested: 6, available: 5 }]);
    await shop.stock({ A: 1 });
    await accepts(shop.reserve('order', order));
    await shop.expectLevel('A', 6, 6);
    await shop.expectLevel('B', 2, 2);
  },

  async 'a new recipe changes no hold that is made, nor its later steps'(shop: Shop): Promise<void> {
    const { ledger } = shop;
    const box = await define(shop, 'box', { A: 2 });
    await shop.stock({ A: 20, B: 20 });
    await accepts(shop.reserve('old', { [box]: 2 }));
    const { version } = await levelOf(shop, box);
    await accepts(shop.openLedger().kits.define({ sku: box, parts: linesOf({ B: 3 }) }));
    assert.ok((await levelOf(shop, box)).version > version);
    await replays(shop.reserve('old', { [box]: 2 }));
    await accepts(ledger.amend(shop.part('old', 'edit', { [box]: 4 })));
    await accepts(ledger.commit(shop.part('old', 'parcel', { [box]: 2 })));
    await accepts(ledger.release(shop.part('old', 'cancel', { [box]: 1 })));
    await accepts(
      ledger.refund({ ...shop.part('old', 'rma', {}), lines: [{ sku: box, quantity: 1, status: 'damaged' }] }),
    );
    await shop.expectLevel('A', 16, 2);
    await shop.expectLevel('A', 2, 0, { status: 'damaged' });
    await accepts(shop.reserve('new', { [box]: 1 }));
    await shop.expectLevel('B', 20, 3);
  },

  async 'an amendment may add a kit'(shop: Shop): Promise<void> {
    const box = await define(shop, 'box', { A: 2, B: 1 });
    await shop.stock({ A: 3, B: 1 });
    await accepts(shop.reserve('order', { A: 3 }));
    await accepts(shop.ledger.amend(shop.part('order', 'edit', { A: 1, [box]: 1 })));
    await accepts(shop.ledger.commit(shop.part('order', 'parcel', { [box]: 1 })));
    await shop.expectLevel('A', 1, 1);
    await shop.expectLevel('B', 0, 0);
  },

  async 'ready-made kits are sold first, and a count of none leaves the kit for sale'(shop: Shop): Promise<void> {
    await shop.stock({ A: 4, [shop.name('box')]: 1 });
    const box = await define(shop, 'box', { A: 2 });
    await accepts(shop.ledger.deduct(shop.command('first', { [box]: 1 })));
    await shop.expectLevel('A', 4, 0);
    await accepts(shop.ledger.count(shop.command('count', { [box]: 0 })));
    await accepts(shop.ledger.deduct(shop.command('second', { [box]: 1 })));
    await shop.expectLevel(box, 1, 0);
    await accepts(shop.ledger.kits.remove({ sku: box }));
    await shop.expectLevel('A', 2, 0);
  },

  async 'a sourced kit comes whole from one location'(shop: Shop): Promise<void> {
    const box = await define(shop, 'box', { A: 2, B: 1 });
    await shop.stock({ A: 4, B: 9 });
    await shop.stock({ A: 9, B: 1 }, { location: shop.depot });
    const order = {
      id: shop.name('order'),
      locations: [shop.location, shop.depot],
      lines: linesOf({ A: 1, [box]: 2 }),
    };
    const holds = [
      { location: shop.location, lines: linesOf({ A: 1, [box]: 1 }) },
      { location: shop.depot, lines: linesOf({ [box]: 1 }) },
    ];
    assert.deepEqual(await shop.ledger.sourcing.reserve(order), { ok: true, replayed: false, holds });
    await shop.expectLevel('A', 4, 3);
    await shop.expectLevel('A', 9, 2, { location: shop.depot });
  },

  async 'a sourced line leaves a kit the parts that only it needs in one place'(shop: Shop): Promise<void> {
    const box = await define(shop, 'box', { A: 2, B: 1 });
    const lines = linesOf({ A: 1, [box]: 1 });
    const holds = [
      { location: shop.location, lines: linesOf({ [box]: 1 }) },
      { location: shop.depot, lines: linesOf({ A: 1 }) },
    ];
    for (const [index, strategy] of (['priority', 'fewest-splits', () => holds] as const).entries()) {
      await shop.stock({ A: 2, B: 1 });
      await shop.stock({ A: 1 }, { location: shop.depot });
      const order = { id: shop.name(`order-${index}`), locations: [shop.location, shop.depot], lines, strategy };
      assert.deepEqual(await shop.ledger.sourcing.reserve(order), { ok: true, replayed: false, holds });
    }
  },

  async 'a part cannot become a kit while a recipe names it'(shop: Shop): Promise<void> {
    const { kits } = shop.ledger;
    const tin = { sku: shop.name('tin'), parts: linesOf({ A: 1 }) };
    const box = await define(shop, 'box', { [tin.sku]: 2 });
    for (const ledger of [shop.ledger, shop.openLedger()])
      await assert.rejects(ledger.kits.define(tin), { code: 'INVALID_INPUT' });
    await accepts(kits.define({ ...tin, owner: shop.name('other') }));
    await accepts(kits.define({ sku: box, parts: linesOf({ A: 2 }) }));
    await accepts(kits.define(tin));
  },

  async 'recipes are read, listed and removed, and have no kit as a part'(shop: Shop): Promise<void> {
    const { kits } = shop.ledger;
    const sku = await define(shop, 'box', { B: 1, A: 0.001 });
    const kit = { owner: 'default', sku, parts: linesOf({ A: 0.001, B: 1 }) };
    await replays(kits.define(kit));
    assert.deepEqual(await kits.get({ sku }), kit);
    await eventually(async () =>
      assert.deepEqual(
        (await collect(kits.list())).filter((one) => one.sku === sku),
        [kit],
      ),
    );
    await assert.rejects(kits.define({ sku: shop.name('crate'), parts: linesOf({ [sku]: 2 }) }), {
      code: 'INVALID_INPUT',
    });
    await shop.stock({ A: 1, B: 1 });
    await assert.rejects(shop.reserve('half', { [sku]: 0.5 }), { code: 'INVALID_INPUT' });
    await accepts(kits.remove({ sku }));
    assert.equal(await kits.get({ sku }), undefined);
    await fallsShort(shop.reserve('order', { [sku]: 1 }), [{ sku, requested: 1, available: 0 }]);
  },
};
