import { expect, test } from 'vitest';
import { describeWith } from '../../../test/servers/index.ts';
import { OK, outcome, useDatabase } from './fixture.ts';

describeWith('mysql', "a batch's guesses at its records", () => {
  const db = useDatabase();

  test('a refusal has its own record read, and not those of its neighbours', async () => {
    const proxy = await db.proxy();
    const { ledger, command } = await db.shop({ pool: db.pool({ uri: proxy.url }), stock: { A: 2 } });
    const reads = [];
    proxy.dropRequest((chunk) => {
      if (chunk.includes("'r',")) reads.push(String(chunk).match(/order-\d/g));
      return false;
    });
    const told = await Promise.all([1, 2, 3].map((n) => outcome(ledger.reserve(command(`order-${n}`, { A: 1 })))));
    expect([told, reads]).toEqual([['ok', 'ok', 'insufficient'], [['order-3']]]);
  });

  test('a replay that finds the shelf empty is told ok, as is each one behind it', async () => {
    const first = await db.shop({ stock: { A: 3 } });
    const order = (n) => first.command(`order-${n}`, { A: 1 });
    for (const n of [1, 2]) expect(await first.ledger.reserve(order(n))).toEqual(OK);
    const { ledger } = await db.shop();
    const told = await Promise.all([3, 1, 2, 4].map((n) => outcome(ledger.reserve(order(n)))));
    expect(told).toEqual(['ok', 'replayed', 'replayed', 'insufficient']);
  });

  test('a whole receipt after a part takes only the rest', async () => {
    const { ledger, location, command, level } = await db.shop();
    const move = { id: 'move', from: `${location}depot` };
    const { lines } = command('', { A: 5 });
    await ledger.receive({ id: 'po', location: move.from, lines });
    await ledger.transfers.prepare({ ...move, to: location, lines });
    await ledger.transfers.ship(move);
    await ledger.transfers.receive({ ...move, receipt: 'first', lines: [{ sku: 'A', quantity: 2 }] });
    expect(await ledger.transfers.receive(move)).toEqual(OK);
    expect(await level('A')).toEqual([5, 0]);
  });
});
