import { createPool, type Pool } from 'mysql2/promise';
import type { Bench, Contestant, Turn } from '../../harness/suite.ts';
import { timedTurn } from '../../harness/turns.ts';
import { type Load, linesPerOrder, type Order, OrderStream } from '../ledger/orders.ts';
import { usualSkuCount } from '../ledger/team.ts';

export interface Work {
  load: Load;
  callers: number;
}

export const source: string = 'depot';
export const target: string = 'shop';

export async function openPool(bench: Bench): Promise<Pool> {
  const pool = createPool({ uri: await bench.mysqlDatabase(), connectionLimit: 32, trace: false });
  bench.defer(() => pool.end());
  return pool;
}

/** `totals` gives sums from the books, each of which must equal the units of all the orders sent. */
export function contestantOf(
  work: Work,
  send: (order: Order) => Promise<void>,
  totals: () => Promise<number[]>,
): Contestant {
  const orders = new OrderStream(0, usualSkuCount);
  let units = 0;
  return {
    name: '',
    async turn(durationMs: number): Promise<Turn> {
      const turn = await timedTurn(work.callers, durationMs, () => send(orders.next(work.load)));
      units += turn.count * linesPerOrder;
      return turn;
    },
    async check(): Promise<void> {
      const found = await totals();
      if (found.some((total) => total !== units)) throw new Error(`The books have ${found} units instead of ${units}.`);
    },
  };
}
