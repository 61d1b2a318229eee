import assert from 'node:assert/strict';
import type { LedgerStore, StockLedger } from '@kucun/core';
import { number, printTable } from '../harness/report.ts';
import type { Bench, Suite } from '../harness/suite.ts';
import { commandLine } from './calls/command-line.ts';
import { realOrders } from './calls/real-orders.ts';
import { stockedLedger, stores } from './calls/stores.ts';
import { commands, type Step, surveys, type Visit } from './calls/story.ts';
import { OrderStream } from './ledger/orders.ts';

interface Load {
  readonly title: string;
  readonly steps: readonly Step[];
  readonly callers: number;
  readonly lineCount: number;
  /** The median of these is shown. */
  readonly rounds: number;
}

const loads: readonly Load[] = [
  { title: 'The whole ledger', steps: surveys, callers: 1, lineCount: 1, rounds: 1 },
  { title: 'One line', steps: commands, callers: 1, lineCount: 1, rounds: 15 },
  { title: '1,000 lines', steps: commands, callers: 1, lineCount: 1000, rounds: 3 },
  { title: '256 calls at once, of one line', steps: commands, callers: 256, lineCount: 1, rounds: 3 },
];

/** Each named step's median, until all of its callers are answered. */
async function timeSteps(ledger: StockLedger, orders: OrderStream, load: Load): Promise<string[]> {
  const timesMs: number[][] = load.steps.map(() => []);
  for (let round = 0; round < load.rounds; round++) {
    const visits = Array.from(
      { length: load.callers },
      (): Visit => ({ ledger, ...orders.next('spread', load.lineCount) }),
    );
    for (const [index, [name, call]] of load.steps.entries()) {
      const startMs = performance.now();
      const answers = await Promise.all(visits.map(call));
      timesMs[index]?.push(performance.now() - startMs);
      for (const answer of answers) assert.ok(((answer as { ok?: boolean }).ok ?? answer) !== false, name);
    }
  }
  return timesMs
    .map((times) => times.sort((a, b) => a - b)[load.rounds >> 1] as number)
    .map((ms) => number(ms, ms < 10 ? 2 : 0));
}

async function library(bench: Bench): Promise<void> {
  const skuCount = Math.max(2000, Math.round(10_000 * bench.scale));
  const names = bench.chosen(Object.keys(stores));
  const tables = loads.map(({ steps }) => steps.map(([name]) => [name]));
  for (const name of names) {
    const store = await (stores[name] as (bench: Bench) => Promise<LedgerStore>)(bench);
    const ledger = await stockedLedger(bench, store, skuCount);
    const orders = new OrderStream(0, skuCount);
    for (const [index, load] of loads.entries()) {
      for (const [row, time] of (await timeSteps(ledger, orders, load)).entries()) tables[index]?.[row]?.push(time);
    }
    assert.ok((await ledger.verify()).ok);
    await ledger.close();
  }
  for (const [index, { title }] of loads.entries()) {
    printTable([`${title}, ms`, ...names], tables[index]?.filter(([name]) => name !== '') ?? []);
  }
}

export default {
  library: { about: 'Every call of the ledger on every store, with 10,000 SKUs at two locations.', run: library },
  cli: { about: 'The command line, on 100 and on 100,000 levels.', run: commandLine },
  orders: { about: 'The baskets of a real shop, held by `reserve` and by a guarded transaction.', run: realOrders },
} satisfies Suite;
