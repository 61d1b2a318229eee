import assert from 'node:assert/strict';
import type { Answer, PrepareTransferCommand, TransferFilter, TransferQuery } from '@kucun/core';
import { collect, eventually } from '../waiting.ts';
import { accepts, fallsShort, outcomeOf, refuses, replays, tally } from './answers.ts';
import { type Basket, type Cases, linesOf, type Shop } from './shop.ts';

/** From the shop to its depot. */
function transfer(shop: Shop, id = 'move'): TransferQuery {
  return { id, from: shop.location };
}

function prepare(shop: Shop, basket: Basket, more: Partial<PrepareTransferCommand> = {}): Promise<Answer> {
  return shop.ledger.transfers.prepare({ ...transfer(shop), to: shop.depot, lines: linesOf(basket), ...more });
}

async function send(shop: Shop, basket: Basket): Promise<void> {
  await shop.stock(basket);
  await accepts(prepare(shop, basket));
  await accepts(shop.ledger.transfers.ship(transfer(shop)));
}

function arrive(shop: Shop, receipt: string, basket: Basket): Promise<Answer> {
  return shop.ledger.transfers.receive({ ...transfer(shop), receipt, lines: linesOf(basket) });
}

function expectAtDepot(shop: Shop, sku: string, onHand: number, incoming: number): Promise<void> {
  return eventually(async () => {
    const level = await shop.ledger.level({ location: shop.depot, sku });
    assert.deepEqual([level.onHand, level.incoming, level.sellable], [onHand, incoming, onHand]);
  });
}

export const transferCases: Cases = {
  async 'goods are held, then incoming, then on hand, and every step counts once'(shop: Shop): Promise<void> {
    const { transfers } = shop.ledger;
    await shop.stock({ A: 10 });
    await accepts(prepare(shop, { A: 4 }));
    await replays(prepare(shop, { A: 4 }));
    await refuses(prepare(shop, { A: 5 }), 'conflict');
    await refuses(prepare(shop, { A: 4 }, { to: shop.name('other') }), 'conflict');
    await shop.expectLevel('A', 10, 4);
    await expectAtDepot(shop, 'A', 0, 0);
    await accepts(transfers.ship(transfer(shop)));
    await replays(transfers.ship(transfer(shop)));
    await shop.expectLevel('A', 6, 0);
    await expectAtDepot(shop, 'A', 0, 4);
    await accepts(transfers.receive(transfer(shop)));
    await replays(transfers.receive({ ...transfer(shop), to: shop.depot }));
    await replays(prepare(shop, { A: 4 }));
    await expectAtDepot(shop, 'A', 4, 0);
    assert.equal((await transfers.get(transfer(shop)))?.state, 'received');
  },

  async 'cancel, then try, then try again: nothing is ever held'(shop: Shop): Promise<void> {
    const { transfers } = shop.ledger;
    await shop.stock({ A: 10 });
    await accepts(transfers.cancel(transfer(shop)));
    await refuses(prepare(shop, { A: 4 }), 'released');
    await refuses(prepare(shop, { A: 4 }), 'released');
    await replays(transfers.cancel(transfer(shop)));
    await refuses(transfers.ship(transfer(shop)), 'released');
    await refuses(transfers.receive(transfer(shop)), 'released');
    assert.equal((await shop.ledger.level({ location: shop.location, sku: 'A' })).version, 1);
  },

  async 'steps that come too early are refused, and bar nothing'(shop: Shop): Promise<void> {
    const { transfers } = shop.ledger;
    await shop.stock({ A: 10 });
    await refuses(transfers.ship(transfer(shop)), 'unknown');
    await refuses(transfers.receive(transfer(shop)), 'unknown');
    await accepts(prepare(shop, { A: 4 }));
    await refuses(arrive(shop, 'first', { A: 1 }), 'exceeds');
    await refuses(transfers.close({ ...transfer(shop), reason: 'lost' }), 'unshipped');
    await accepts(transfers.ship(transfer(shop)));
    await refuses(transfers.cancel(transfer(shop)), 'committed');
    await refuses(transfers.receive({ ...transfer(shop), to: shop.name('other') }), 'unknown');
    await accepts(arrive(shop, 'first', { A: 1 }));
  },

  async 'of a cancel and a ship at once, one wins'(shop: Shop): Promise<void> {
    const rival = shop.openLedger().transfers;
    await shop.stock({ A: 20 });
    const races = Array.from({ length: 20 }, async (_, n) => {
      const one = transfer(shop, `move-${n}`);
      await accepts(prepare(shop, { A: 1 }, one));
      const calls =
        n % 2
          ? [shop.ledger.transfers.ship(one), rival.cancel(one)]
          : [rival.cancel(one), shop.ledger.transfers.ship(one)];
      return (await Promise.all(calls)).map(outcomeOf).sort().join();
    });
    const outcomes = await Promise.all(races);
    const shipped = outcomes.filter((outcome) => outcome === 'committed,ok').length;
    assert.equal(outcomes.filter((outcome) => outcome === 'ok,released').length, 20 - shipped);
    await eventually(() => shop.expectLevel('A', 20 - shipped, 0));
    await expectAtDepot(shop, 'A', 0, shipped);
  },

  async '10 shipped, 7 arrive, the transfer is closed: 3 are written off with a reason'(shop: Shop): Promise<void> {
    const { transfers } = shop.ledger;
    await send(shop, { A: 10 });
    assert.deepEqual(await tally([arrive(shop, 'first', { A: 5 }), arrive(shop, 'first', { A: 5 })]), {
      ok: 1,
      replayed: 1,
    });
    await refuses(arrive(shop, 'first', { A: 4 }), 'conflict');
    await refuses(arrive(shop, 'second', { A: 6 }), 'exceeds');
    await refuses(arrive(shop, 'second', { A: 1, B: 1 }), 'exceeds');
    await accepts(arrive(shop, 'second', { A: 2 }));
    await expectAtDepot(shop, 'A', 7, 3);
    const closing = { ...transfer(shop), reason: 'lost on the road' };
    await accepts(transfers.close(closing));
    await replays(transfers.close(closing));
    await replays(arrive(shop, 'second', { A: 2 }));
    await refuses(arrive(shop, 'late', { A: 1 }), 'closed');
    await expectAtDepot(shop, 'A', 7, 0);
    const { state, lines, reason } = (await transfers.get(transfer(shop))) ?? {};
    const line = { sku: 'A', prepared: 10, shipped: 10, received: 7, incoming: 0, writtenOff: 3 };
    assert.deepEqual({ state, lines, reason }, { state: 'closed', lines: [line], reason: closing.reason });
    await eventually(async () => {
      const [last] = await collect(shop.ledger.history({ location: shop.depot, sku: 'A' }));
      assert.deepEqual(
        [last?.kind, last?.reason, last?.delta.incoming, last?.from],
        ['transfer-close', closing.reason, -3, shop.location],
      );
    });
  },

  async 'only stock that is there and free is prepared, and only what is on hand is shipped'(
    shop: Shop,
  ): Promise<void> {
    const { transfers } = shop.ledger;
    await shop.stock({ A: 10, B: 2 });
    await accepts(shop.reserve('order', { A: 2 }));
    await accepts(
      shop.ledger.setPolicy({ ...shop.command('policy', {}), lines: [{ sku: 'A', safety: 3, allowance: 50 }] }),
    );
    await fallsShort(prepare(shop, { A: 9 }), [{ sku: 'A', requested: 9, available: 8 }]);
    await accepts(prepare(shop, { A: 8, B: 2 }));
    await eventually(async () => {
      const holds = await shop.ledger.holds({ location: shop.location, sku: 'B' });
      assert.deepEqual(holds, [{ reservation: 'move', quantity: 2, transfer: true }]);
    });
    await accepts(shop.ledger.count(shop.command('count', { A: 7 })));
    await fallsShort(transfers.ship(transfer(shop)), [{ sku: 'A', requested: 8, available: 7 }]);
    await refuses(transfers.ship({ ...transfer(shop), lines: linesOf({ B: 3 }) }), 'exceeds');
    await accepts(transfers.ship({ ...transfer(shop), lines: linesOf({ A: 5 }) }));
    await refuses(transfers.ship(transfer(shop)), 'conflict');
    await shop.expectLevel('A', 2, 2);
    await shop.expectLevel('B', 2, 0);
    await expectAtDepot(shop, 'A', 0, 5);
  },

  async 'goods may arrive in another status'(shop: Shop): Promise<void> {
    await send(shop, { A: 3 });
    const lines = [{ sku: 'A', quantity: 1, status: 'damaged' }, ...linesOf({ A: 2 })];
    await accepts(shop.ledger.transfers.receive({ ...transfer(shop), receipt: 'dock', lines }));
    await expectAtDepot(shop, 'A', 2, 0);
    await shop.expectLevel('A', 1, 0, { location: shop.depot, status: 'damaged' });
  },

  async 'two sources may send one target transfers of the same id'(shop: Shop): Promise<void> {
    const other = { id: 'move', from: shop.name('1:|%') };
    await send(shop, { A: 3 });
    await shop.stock({ A: 4 }, { location: other.from });
    await accepts(prepare(shop, { A: 4 }, other));
    await accepts(shop.ledger.transfers.ship(other));
    await accepts(shop.ledger.transfers.receive(other));
    await expectAtDepot(shop, 'A', 4, 3);
    assert.deepEqual((await shop.ledger.verify()).differences, []);
  },

  async 'open and overdue transfers are listed'(shop: Shop): Promise<void> {
    const { transfers } = shop.ledger;
    await shop.stock({ A: 10 });
    const past = { expectedAt: '2020-01-01T00:00:00+08:00' };
    for (const id of ['waiting', 'shipped', 'done', 'cancelled']) await accepts(prepare(shop, { A: 1 }, { id }));
    await accepts(prepare(shop, { A: 1 }, { id: 'late', ...past }));
    for (const id of ['shipped', 'done', 'late']) await accepts(transfers.ship(transfer(shop, id)));
    await accepts(transfers.receive(transfer(shop, 'done')));
    await accepts(transfers.cancel(transfer(shop, 'cancelled')));
    const listed = async (filter: TransferFilter): Promise<string[]> =>
      (await collect(transfers.list(filter))).map(({ id, state }) => `${id} ${state}`).sort();
    const open = ['late shipped', 'shipped shipped', 'waiting prepared'];
    assert.deepEqual(await listed({ from: shop.location }), open);
    assert.deepEqual(await listed({ to: shop.depot }), open);
    assert.deepEqual(await listed({ to: shop.depot, overdue: true }), ['late shipped']);
    assert.deepEqual(await listed({ from: shop.location, owner: 'acme' }), []);
  },

  async 'a purchase is incoming until it is received or closed'(shop: Shop): Promise<void> {
    const { purchases } = shop.ledger;
    const order = { id: 'po', location: shop.depot };
    const expected = { ...order, lines: linesOf({ A: 10 }), expectedAt: new Date('2020-01-01') };
    const part = { ...order, receipt: 'first', lines: linesOf({ A: 6 }) };
    await refuses(purchases.receive(part), 'unknown');
    await accepts(purchases.expect(expected));
    await replays(purchases.expect(expected));
    await refuses(purchases.expect({ ...expected, lines: linesOf({ A: 9 }) }), 'conflict');
    await accepts(purchases.receive(part));
    await replays(purchases.receive(part));
    await refuses(purchases.receive({ ...part, receipt: 'second' }), 'exceeds');
    await expectAtDepot(shop, 'A', 6, 4);
    const overdue = async (): Promise<unknown> =>
      (await collect(purchases.list({ location: shop.depot, overdue: true }))).map(({ lines }) => lines);
    assert.deepEqual(await overdue(), [[{ sku: 'A', ordered: 10, received: 6, incoming: 4, writtenOff: 0 }]]);
    assert.deepEqual((await shop.ledger.verify()).differences, []);
    await accepts(purchases.close({ ...order, reason: 'short-shipped' }));
    await expectAtDepot(shop, 'A', 6, 0);
    assert.equal((await purchases.get(order))?.state, 'closed');
    await eventually(async () => assert.deepEqual(await overdue(), []));
  },

  async 'bad input is refused before anything is held'(shop: Shop): Promise<void> {
    const { transfers } = shop.ledger;
    const calls = [
      () => prepare(shop, { A: 1 }, { to: shop.location }),
      () => prepare(shop, { A: 0 }),
      () => prepare(shop, { A: 1 }, { expectedAt: '2030-01-01 10:00' }),
      () => transfers.receive({ ...transfer(shop), lines: linesOf({ A: 1 }) }),
      () => transfers.close({ ...transfer(shop), reason: '' }),
      () => transfers.ship({ id: 'move' } as TransferQuery),
    ];
    for (const call of calls) await assert.rejects(call(), { code: 'INVALID_INPUT' });
    await shop.entries(0);
  },
};
