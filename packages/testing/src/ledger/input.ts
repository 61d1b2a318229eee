import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import { accepts, fallsShort } from './answers.ts';
import type { Cases, Shop } from './shop.ts';

type Command =
  'receive' | 'reserve' | 'deduct' | 'adjust' | 'count' | 'move' | 'amend' | 'commit' | 'release' | 'refund' | 'extend';

const GOOD_LINE = { sku: 'A', quantity: 1 };

/** Spoils a good command with `fields`. The error must match `names`. */
async function rejects(shop: Shop, kind: Command, fields: object, names: RegExp): Promise<void> {
  const command = { ...shop.part('order', 'bad', { A: 1 }), reason: 'test', ...fields };
  await assert.rejects(
    shop.ledger[kind](command as never),
    { code: 'INVALID_INPUT', message: names },
    `${kind} with ${inspect(fields, { maxArrayLength: 3, maxStringLength: 20 })}`,
  );
}

export const inputCases: Cases = {
  async 'a bad quantity is named by line and field, and nothing is written'(shop: Shop): Promise<void> {
    const neverRight = [Number.NaN, Infinity, '2', 2n, null, undefined, 1e21, 1e12 + 1, 0.0001, 1.0005, 1e-7];
    const wrong: [Command, unknown[]][] = [
      ['count', [-1]],
      ['adjust', [0, -1e21]],
      ...(['receive', 'reserve', 'deduct', 'amend', 'commit', 'release', 'refund'] as const).map(
        (kind): [Command, unknown[]] => [kind, [0, -1]],
      ),
    ];
    for (const [kind, quantities] of wrong) {
      for (const quantity of [...quantities, ...neverRight]) {
        await rejects(shop, kind, { lines: [GOOD_LINE, { sku: 'B', quantity }] }, /lines\[1\]\.quantity/);
      }
    }
    await shop.expectLevel('A', 0, 0);
  },

  async 'bad text is named by its field'(shop: Shop): Promise<void> {
    const badText = (lengthMax: number): unknown[] => [
      '',
      'a\ud800',
      '\udc00',
      7,
      {},
      ['a'],
      'x'.repeat(lengthMax + 1),
    ];
    for (const [field, lengthMax] of Object.entries({ sku: 255, grade: 64, type: 64, status: 64 })) {
      for (const text of badText(lengthMax)) {
        const lines = [GOOD_LINE, { ...GOOD_LINE, [field]: text }];
        await rejects(shop, 'receive', { lines }, new RegExp(`lines\\[1\\]\\.${field}`));
      }
    }
    for (const [field, lengthMax] of Object.entries({ id: 255, location: 64, owner: 64 })) {
      for (const text of badText(lengthMax)) await rejects(shop, 'receive', { [field]: text }, new RegExp(field));
    }
    for (const reservation of badText(255)) await rejects(shop, 'commit', { reservation }, /reservation/);
    await assert.rejects(shop.ledger.level({ location: shop.location, sku: '' }), { code: 'INVALID_INPUT' });
  },

  async 'a malformed command is named by its field'(shop: Shop): Promise<void> {
    for (const lines of [[], undefined, 'A', [null], Array(10_001).fill(GOOD_LINE)]) {
      await rejects(shop, 'reserve', { lines }, /lines/);
    }
    for (const ttlMs of [0, -1, Number.NaN, Infinity, '60']) await rejects(shop, 'reserve', { ttlMs }, /ttlMs/);
    for (const meta of ['text', { big: 'x'.repeat(5000) }, { id: 1n }])
      await rejects(shop, 'receive', { meta }, /meta/);
    await rejects(shop, 'extend', {}, /ttlMs/);
    await rejects(shop, 'commit', { id: undefined }, /id/);
    await rejects(shop, 'release', { id: undefined }, /id/);
    await rejects(shop, 'commit', { lines: [] }, /lines/);
    await rejects(shop, 'commit', { late: 'yes' }, /late/);
    await rejects(shop, 'deduct', { force: 'false' }, /force/);
    await rejects(shop, 'adjust', { reason: undefined }, /reason/);
    await rejects(shop, 'move', {}, /to/);
    await assert.rejects(shop.ledger.reserve(undefined as never), { code: 'INVALID_INPUT' });
  },

  async 'only saleable stock can be held or sold'(shop: Shop): Promise<void> {
    const lines = [{ sku: 'A', quantity: 1, status: 'damaged' }];
    await accepts(shop.ledger.receive({ id: 'po', location: shop.location, lines }));
    for (const kind of ['reserve', 'deduct', 'amend'] as const) await rejects(shop, kind, { lines }, /status/);
    await fallsShort(shop.reserve('order', { A: 1 }), [{ sku: 'A', requested: 1, available: 0 }]);
  },

  async 'quantities are exact to three decimals, up to 10^12'(shop: Shop): Promise<void> {
    await shop.stock({ A: 0.1 + 0.2, B: 1.005, HUGE: 1e12 });
    for (const n of [1, 2, 3]) await accepts(shop.ledger.deduct(shop.command(`till-${n}`, { A: 0.1, HUGE: 0.001 })));
    await accepts(shop.reserve('order', { B: 1.004, HUGE: 999_999_999_999.996 }));
    await shop.expectLevel('A', 0, 0);
    await shop.expectLevel('B', 1.005, 1.004);
    await shop.expectLevel('HUGE', 999_999_999_999.997, 999_999_999_999.996);
    await fallsShort(shop.reserve('more', { HUGE: 0.002 }), [{ sku: 'HUGE', requested: 0.002, available: 0.001 }]);
  },

  async 'a level too large to stay exact is an error for that command alone'(shop: Shop): Promise<void> {
    const results = await Promise.allSettled([
      ...Array.from({ length: 12 }, (_, n) => shop.ledger.receive(shop.command(`po-${n}`, { HUGE: 1e12 }))),
      shop.ledger.receive(shop.command('small', { A: 1 })),
    ]);
    const codes = results.flatMap((result) => (result.status === 'rejected' ? [result.reason.code] : []));
    assert.deepEqual([...new Set(codes)], ['INVALID_INPUT']);
    await shop.expectLevel('HUGE', (12 - codes.length) * 1e12, 0);
    await shop.expectLevel('A', 1, 0);
  },
};
