import assert from 'node:assert/strict';
import type { LedgerEvents, StockLedger } from '@kucun/core';
import { eventually } from '../waiting.ts';
import { accepts, refuses, replays } from './answers.ts';
import type { Cases, Shop } from './shop.ts';

function record<Name extends keyof LedgerEvents>(ledger: StockLedger, name: Name): LedgerEvents[Name][] {
  const heard: LedgerEvents[Name][] = [];
  ledger.on(name, (event) => heard.push(event));
  return heard;
}

function hears(heard: () => unknown, expected: unknown): Promise<void> {
  return eventually(() => assert.deepEqual(heard(), expected));
}

export const eventCases: Cases = {
  async 'each command that takes effect is announced once, as it is journalled'(shop: Shop): Promise<void> {
    const changes = record(shop.ledger, 'stock:changed');
    await shop.stock({ A: 2 });
    await accepts(shop.reserve('order', { A: 1 }, { actor: 'web', meta: { cart: 7 } }));
    await replays(shop.reserve('order', { A: 1 }));
    await refuses(shop.reserve('greedy', { A: 9 }), 'insufficient');
    await accepts(shop.ledger.commit(shop.order('order')));
    const journalled = (await shop.entries(3)).map(({ position: _position, cursor: _cursor, ...entry }) => entry);
    await hears(() => changes.filter((entry) => shop.owns(entry)), journalled);
  },

  async 'low, sold-out and available are raised on crossing, for saleable stock only'(shop: Shop): Promise<void> {
    const ledger = shop.openLedger({ lowStock: ({ sku }) => (sku === 'A' ? 3 : undefined) });
    const heard: string[] = [];
    for (const name of ['stock:low', 'stock:sold-out', 'stock:available'] as const) {
      ledger.on(name, (level) => shop.owns(level) && heard.push(`${name} ${level.sku} ${level.available}`));
    }
    await shop.stock({ A: 5, B: 5 });
    for (const n of [1, 2, 3, 4]) await accepts(ledger.reserve(shop.command(`order-${n}`, { A: 1, B: 1 })));
    await accepts(ledger.reserve(shop.command('last', { A: 1 })));
    for (const quantity of [1, 0]) {
      await accepts(
        ledger.count({ ...shop.command(`count-${quantity}`, {}), lines: [{ sku: 'A', status: 'lost', quantity }] }),
      );
    }
    await accepts(ledger.release(shop.order('last')));
    await hears(() => heard, ['stock:low A 3', 'stock:sold-out A 0', 'stock:available A 1']);
  },

  async 'a count below what is held names the holds at risk'(shop: Shop): Promise<void> {
    const risks = record(shop.ledger, 'hold:at-risk');
    await shop.stock({ A: 10, B: 10 });
    await accepts(shop.reserve('older', { A: 2, B: 2 }));
    await shop.elapse(2);
    await accepts(shop.reserve('newer', { A: 3 }));
    await accepts(shop.ledger.count(shop.command('count', { A: 4, B: 2 })));
    const holds = [
      { reservation: shop.name('newer'), quantity: 3 },
      { reservation: shop.name('older'), quantity: 2 },
    ];
    await hears(() => risks.map((risk) => [risk.sku, risk.available, risk.holds]), [['A', -1, holds]]);
  },

  async 'a pre-sale is no risk until it passes its allowance, or goods go'(shop: Shop): Promise<void> {
    const risks = record(shop.ledger, 'hold:at-risk');
    await shop.stock({ A: 1 });
    await accepts(shop.ledger.setPolicy({ ...shop.command('presale', {}), lines: [{ sku: 'A', allowance: 5 }] }));
    await accepts(shop.reserve('early', { A: 3 }));
    await accepts(shop.ledger.count(shop.command('count', { A: 0 })));
    await accepts(shop.reserve('last', { A: 2 }));
    assert.ok((await shop.reserve('paid', { A: 1 }, { force: true })).ok);
    await hears(() => risks.map(({ available }) => available), [-3, -6]);
  },

  async 'an expiry is announced without anyone asking'(shop: Shop): Promise<void> {
    const expiries = record(shop.ledger, 'hold:expired');
    await shop.stock({ A: 1 });
    await shop.reserveAndLapse('order', { A: 1 });
    await hears(() => expiries.filter((hold) => shop.owns(hold)), [{ ...shop.order('order'), owner: 'default' }]);
  },

  async 'when a listener throws, the write stands and the fault is reported'(shop: Shop): Promise<void> {
    const logged: string[] = [];
    const log = (message: string): void => void logged.push(message);
    const ledger = shop.openLedger({ logger: { info: (): void => {}, warn: (): void => {}, error: log } });
    const fault = new Error('listener broke');
    ledger.on('stock:changed', () => assert.fail(fault));
    ledger.on('stock:changed', () => Promise.reject(fault));
    const changes = record(ledger, 'stock:changed');
    const faults = record(ledger, 'error');
    await accepts(ledger.receive(shop.command('po', { A: 1 })));
    await hears(() => [changes.length, faults.map(({ error }) => error)], [1, [fault, fault]]);
    assert.match(logged.join(), /listener broke/);
    await shop.expectLevel('A', 1, 0);
  },

  async 'a listener that was taken off hears no more'(shop: Shop): Promise<void> {
    const heard: unknown[] = [];
    const listener = (entry: unknown): number => heard.push(entry);
    shop.ledger.on('stock:changed', listener).off('stock:changed', listener);
    const changes = record(shop.ledger, 'stock:changed');
    await shop.stock({ A: 1 });
    await hears(() => [changes.length, heard.length], [1, 0]);
  },
};
