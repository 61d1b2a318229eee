import assert from 'node:assert/strict';
import { ratio } from '../../harness/report.ts';
import type { Bench, Contestant, Figures, Turn } from '../../harness/suite.ts';
import { timedTurn } from '../../harness/turns.ts';
import { compareBooks, emptyBooks, enter } from '../ledger/books.ts';
import { type Load, OrderStream } from '../ledger/orders.ts';
import { usualSkuCount } from '../ledger/team.ts';
import { ledgerSeller, luaSeller, luaThenMysql, type RedisSeller } from './sellers.ts';

export const callers: number = 256;

export function named(figures: Figures[], name: string): Figures | undefined {
  return figures.find((row) => row.name === name);
}

/** With `settles`, a turn's clock runs until MySQL has all of it. */
function selling(name: string, seller: RedisSeller, load: Load, settles: boolean): Contestant {
  const orders = new OrderStream(0, usualSkuCount);
  const acknowledged = emptyBooks(usualSkuCount);
  const place = async (): Promise<void> => {
    const order = orders.next(load);
    assert.equal(await seller.reserve(order), 'done');
    enter(acknowledged, order, 'held');
  };
  return {
    name,
    async turn(durationMs: number): Promise<Turn> {
      const startMs = performance.now();
      const turn = await timedTurn(callers, durationMs, place);
      if (settles) await seller.settle?.();
      return { ...turn, elapsedMs: performance.now() - startMs };
    },
    async check(): Promise<void> {
      assert.equal(await seller.reserve(new OrderStream(0, usualSkuCount).next(load)), 'replayed');
      compareBooks(await seller.books(), [acknowledged]);
    },
  };
}

export async function deciding(bench: Bench): Promise<void> {
  for (const load of ['hot', 'spread'] as const) {
    const open = {
      kucun: () => ledgerSeller(bench, { acknowledge: 'redis', drain: false, backlogMax: 10_000_000 }),
      lua: () => luaSeller(bench),
    };
    const contestants = [];
    for (const name of bench.chosen(['kucun', 'lua'])) contestants.push(selling(name, await open[name](), load, false));
    const figures = await bench.race(contestants, { title: load, share: 0.4 });
    const label = `\`acknowledge: 'redis'\`, \`drain: false\`, ${load}: rate`;
    bench.record(ratio('perSecond', named(figures, 'kucun'), named(figures, 'lua'), { label, atLeast: 2 }));
  }
}

export async function sustained(bench: Bench): Promise<void> {
  const open = {
    'kucun-record': () => ledgerSeller(bench, {}),
    'kucun-redis': () => ledgerSeller(bench, { acknowledge: 'redis' }),
    'lua-mysql': () => luaThenMysql(bench),
  };
  const contestants = [];
  for (const name of bench.chosen(['kucun-record', 'kucun-redis', 'lua-mysql']))
    contestants.push(selling(name, await open[name](), 'hot', true));
  const figures = await bench.race(contestants, { share: 0.75 });
  for (const mode of ['record', 'redis']) {
    const label = `Counted when MySQL has it, hot, \`acknowledge: '${mode}'\`: rate`;
    const pair = [named(figures, `kucun-${mode}`), named(figures, 'lua-mysql')] as const;
    bench.record(ratio('perSecond', ...pair, { label, atLeast: 10 }));
  }
}

async function refusing(name: string, seller: RedisSeller): Promise<Contestant> {
  const orders = new OrderStream(0, usualSkuCount);
  const won = orders.next('hot');
  assert.equal(await seller.reserve(won), 'done');
  await seller.sellOut();
  const refuse = async (): Promise<void> => assert.equal(await seller.reserve(orders.next('hot')), 'refused');
  await refuse();
  return {
    name,
    turn: (durationMs) => timedTurn(callers, durationMs, refuse),
    check: async () => assert.equal(await seller.reserve(won), 'replayed'),
  };
}

export async function soldOut(bench: Bench): Promise<void> {
  const seller = await ledgerSeller(bench, {});
  const contestants = [await refusing('kucun', seller), await refusing('lua', await luaSeller(bench))];
  // Any refusal that took a row lock would wait for this transaction, and fail.
  const locker = await seller.pool.getConnection();
  bench.defer(() => locker.destroy());
  await locker.beginTransaction();
  await locker.query('SELECT COUNT(*) FROM kucun_levels FOR UPDATE');
  const [ours, theirs] = await bench.race(contestants, { share: 0.4 });
  bench.record(
    ratio('perSecond', ours, theirs, { label: 'Refusals of a sold-out SKU, default mode: rate', atLeast: 1 }),
  );
}
