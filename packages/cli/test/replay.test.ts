import { createLedger, memoryStore, type StockLedger } from '@kucun/core';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { readOrders } from '../src/replay/orders.ts';
import { replay } from '../src/replay/replay.ts';
import { kucun } from './cli.ts';
import { fileOf } from './files.ts';

const silent = { progress: () => ({ advance() {}, end() {} }), note() {} };
const newLedger = () => createLedger({ store: memoryStore() });

async function run(ledger: StockLedger, rows: string[], opening: number) {
  return replay(ledger, await readOrders(fileOf(['order,sku,quantity', ...rows].join('\n'))), opening, silent);
}

it('keeps locations that look alike apart, and says so', async () => {
  const file = fileOf('order,sku,quantity,store\n1,A,1,SHANGHAI\n2,B,1,SHANGHAI\n3,A,1,shanghai');
  const { status, json, stderr } = await kucun('replay', file, '--json');
  expect([status, json.levels]).toEqual([0, 3]);
  expect(stderr).toContain('"SHANGHAI" and "shanghai"');
});

it('keeps an order refused on a rerun, though a later return brought its stock', async () => {
  const ledger = newLedger();
  const rows = ['1,A,7', '2,A,-3'];
  const first = await run(ledger, rows, 5);
  expect(first).toMatchObject({ accepted: 0, refused: 1, returns: 1, unitsLeft: 8, balanced: true });
  expect(first.refusals).toEqual([
    { order: '1', location: 'main', shortages: [{ sku: 'A', requested: 7, available: 5 }] },
  ]);
  expect(await run(ledger, rows, 5)).toEqual(first);
});

it('lists the same shortages on a rerun, though a later sale has made another line short', async () => {
  const ledger = newLedger();
  const rows = ['1,A,3', '1,B,2', '2,B,1'];
  const first = await run(ledger, rows, 2);
  expect(first.refusals[0]?.shortages).toEqual([{ sku: 'A', requested: 3, available: 2 }]);
  expect(await run(ledger, rows, 2)).toEqual(first);
});

it('applies an order that was added to the middle of the file, and no other', async () => {
  const ledger = newLedger();
  await run(ledger, ['1,A,7', '2,A,-4'], 5);
  const edited = ['1,A,7', 'new,A,1', '2,A,-4'];
  const second = await run(ledger, edited, 5);
  expect(second).toMatchObject({ accepted: 1, refused: 1, unitsLeft: 8 });
  expect(await run(ledger, edited, 5)).toEqual(second);
});

it.each([
  ['another opening', 5, ['0,NEW,1', '1,A,2'], 6, 'Run with --opening 5'],
  ['an opening where there was none', 0, ['0,NEW,1', 'R,B,-1'], 6, 'Run with --opening 0'],
  ['another quantity', 5, ['0,NEW,1', '1,A,3'], 5, 'already has "1"'],
  ['another SKU', 5, ['0,NEW,1', '1,B,2'], 5, 'already has "1"'],
])('writes nothing on a rerun with %s', async (_, firstOpening, rows, opening, message) => {
  const ledger = newLedger();
  await run(ledger, ['1,A,2', 'R,B,-1'], firstOpening);
  const head = await ledger.journal.head();
  await expect(run(ledger, rows, opening)).rejects.toThrow(message);
  expect(await ledger.journal.head()).toBe(head);
});

it('agrees with a plain loop, also when run again or after a run that stopped anywhere', async () => {
  const lines = fc.dictionary(fc.constantFrom('A', 'a', 'B'), fc.integer({ min: 1, max: 6 }), { minKeys: 1 });
  const orders = fc.array(fc.record({ lines, sign: fc.constantFrom(1, 1, -1) }), { minLength: 1, maxLength: 25 });
  const property = fc.asyncProperty(orders, fc.nat(8), fc.nat(), async (orders, opening, stop) => {
    const stock = new Map(orders.flatMap(({ lines }) => Object.keys(lines).map((sku) => [sku, opening])));
    const refused: string[] = [];
    for (const [id, { lines, sign }] of orders.entries()) {
      const after = Object.entries(lines).map(
        ([sku, quantity]) => [sku, (stock.get(sku) ?? 0) - sign * quantity] as const,
      );
      if (after.some(([, left]) => left < 0)) refused.push(String(id));
      else for (const [sku, left] of after) stock.set(sku, left);
    }
    const rows = orders.map(({ lines, sign }, id) =>
      Object.entries(lines).map(([sku, n]) => `${id},${sku},${sign * n}`),
    );
    const clean = await run(newLedger(), rows.flat(), opening);
    expect(clean.refusals.map(({ order }) => order)).toEqual(refused);
    expect(clean.unitsLeft).toBe([...stock.values()].reduce((sum, left) => sum + left));

    const ledger = newLedger();
    await run(ledger, rows.slice(0, 1 + (stop % rows.length)).flat(), opening);
    expect(await run(ledger, rows.flat(), opening)).toEqual(clean);
    const head = await ledger.journal.head();
    expect(await run(ledger, rows.flat(), opening)).toEqual(clean);
    expect(await ledger.journal.head()).toBe(head);
  });
  await fc.assert(property, { seed: 20270102, numRuns: 60 });
});
