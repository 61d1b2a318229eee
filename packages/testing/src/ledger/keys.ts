import assert from 'node:assert/strict';
import { collect, eventually } from '../waiting.ts';
import { accepts, fallsShort, replays, tally } from './answers.ts';
import type { Cases, Shop } from './shop.ts';

const LOOKALIKES = ['a1', 'A1', 'A1 ', ' A1', '01', '1', '1.0', 'e', '\u00e9', 'e\u0301', '🍵', '🍺', 'ß', 'ss'];
const WORDS = ['__proto__', 'constructor', 'null', 'NULL', 'default', 'standard', '茶🍵', '縗'];
const PUNCTUATED = [
  'a:b',
  '{x}',
  "it's",
  '"',
  '\\',
  "\\'",
  '?',
  ':sku',
  '%',
  '|',
  '%7C',
  '%25',
  '_',
  '$&',
  'a\nb',
  'a\tb',
  '\0',
  'a\0',
  '\x1f',
  '\x01',
];
const AWKWARD = [...LOOKALIKES, ...WORDS, ...PUNCTUATED];

export const keyCases: Cases = {
  async 'any text is an ordinary SKU, different from every other'(shop: Shop): Promise<void> {
    const { ledger, location } = shop;
    const lines = AWKWARD.map((sku, n) => ({ sku, quantity: n + 1 }));
    await accepts(ledger.receive({ id: 'po', location, lines }));
    await accepts(shop.reserve('order', {}, { lines }));
    const expected = new Map(lines.map(({ sku, quantity }) => [sku, quantity]));
    await eventually(async () => {
      const rows = await collect(ledger.scan({ location }));
      assert.deepEqual(new Map(rows.map((row) => [row.sku, row.reserved])), expected);
    });
    for (const sku of ['A1', '%', '_', '\\', '\0']) {
      const rows = await collect(ledger.scan({ location, sku }));
      assert.deepEqual(
        rows.map((row) => row.sku),
        [sku],
      );
    }
    assert.deepEqual(new Map((await shop.reservation('order')).lines.map((line) => [line.sku, line.held])), expected);
    await accepts(ledger.commit(shop.order('order')));
  },

  async 'any text is an ordinary id, location or owner'(shop: Shop): Promise<void> {
    const { ledger } = shop;
    await shop.stock({ A: AWKWARD.length });
    const all = { ok: AWKWARD.length };
    assert.deepEqual(await tally(AWKWARD.map((id) => shop.reserve(id, { A: 1 }))), all);
    assert.deepEqual(await tally(AWKWARD.map((id) => ledger.commit({ reservation: shop.name(id) }))), all);
    const receipt = shop.command('po', { B: 1 });
    assert.deepEqual(await tally(AWKWARD.map((owner) => ledger.receive({ ...receipt, owner }))), all);
    assert.deepEqual(
      await tally(AWKWARD.map((text) => ledger.receive({ ...receipt, location: shop.name(text) }))),
      all,
    );
    await shop.expectLevel('B', 1, 0, { owner: '\\' });
  },

  async "text cannot spill from one of a key's parts into the next"(shop: Shop): Promise<void> {
    const { ledger, location } = shop;
    const lines = ['', ':', '|', '-', ',', '\0', '\x1f', '","'].flatMap((mark) => [
      { sku: `a${mark}b`, grade: 'c', quantity: 1 },
      { sku: 'a', grade: `b${mark}c`, quantity: 1 },
    ]);
    await accepts(ledger.receive({ id: 'po', location, lines }));
    const levels = await ledger.levels(lines.map(({ sku, grade }) => ({ location, sku, grade })));
    assert.deepEqual(new Set(levels.map((level) => level.onHand)), new Set([1]));
    await fallsShort(shop.reserve('order', {}, { lines: [{ sku: 'a', grade: 'bc', quantity: 2 }] }), [
      { sku: 'a', grade: 'bc', requested: 2, available: 1 },
    ]);
  },

  async 'keys of the greatest length differ by their last character, in any script'(shop: Shop): Promise<void> {
    const { ledger } = shop;
    for (const letter of ['x', '茶', '🍵', '\0']) {
      const longest = (length: number, start: string, end: string): string =>
        start + letter.repeat(length - start.length - 1) + end;
      for (const end of ['1', '2']) {
        const part = longest(64, '', '.');
        const where = { owner: part, location: longest(64, shop.name(''), '.') };
        const item = { sku: longest(255, '', end), grade: part, type: part };
        const command = { ...where, id: longest(255, shop.name(''), end), lines: [{ ...item, quantity: 2 }] };
        await accepts(
          ledger.receive({ ...command, lines: [...command.lines, { ...item, status: part, quantity: 1 }] }),
        );
        await accepts(ledger.reserve(command));
        await shop.expectLevel(item.sku, 2, 2, { ...where, ...item });
        await accepts(ledger.commit({ reservation: command.id, owner: part }));
      }
    }
  },

  async 'a command has up to 10,000 lines, and a scan gives each level once'(shop: Shop): Promise<void> {
    const { ledger, location } = shop;
    const lines = Array.from({ length: 10_000 }, (_, n) => ({ sku: `SKU-${n}`, quantity: 1 }));
    await accepts(ledger.receive({ id: 'po', location, lines }));
    await accepts(shop.reserve('order', {}, { lines }));
    await replays(shop.reserve('order', {}, { lines: lines.toReversed() }));
    await eventually(async () => {
      const held = (await collect(ledger.scan({ location }))).filter((row) => row.reserved === 1);
      assert.deepEqual([held.length, new Set(held.map((row) => row.sku)).size], [10_000, 10_000]);
    });
    await accepts(ledger.commit(shop.order('order')));
    await shop.expectLevel('SKU-9999', 0, 0);
  },
};
