import { ratio } from '../harness/report.ts';
import type { Bench, Contestant, Figures, Suite } from '../harness/suite.ts';
import { guardedTransfers } from './chain/guarded.ts';
import { ledgerTransfers, plainOrders, sourcedOrders, splitOrders } from './chain/kucun.ts';
import type { Work } from './chain/work.ts';

type Entrants = Record<string, (bench: Bench, work: Work) => Promise<Contestant>>;

/** Gives each entrant's figures in order, or `undefined` for one that `--only` leaves out. */
async function race(
  bench: Bench,
  entrants: Entrants,
  work: Work,
  title: string,
  share: number,
): Promise<(Figures | undefined)[]> {
  const contestants: Contestant[] = [];
  for (const [name, open] of Object.entries(entrants)) {
    if (bench.chosen([name]).length > 0) contestants.push({ ...(await open(bench, work)), name });
  }
  const figures = await bench.race(contestants, { title, share });
  return Object.keys(entrants).map((name) => figures.find((row) => row.name === name));
}

const suite: Suite = {
  transfer: {
    about: '`prepare`, `ship` and `receive`, 256 callers; the three steps count as one transfer.',
    async run(bench: Bench): Promise<void> {
      for (const load of ['hot', 'spread'] as const) {
        const entrants = { kucun: ledgerTransfers, guarded: guardedTransfers };
        const [ours, theirs] = await race(bench, entrants, { load, callers: 256 }, load, 0.75);
        bench.record(ratio('perSecond', ours, theirs, { label: `A whole transfer, ${load}: rate`, atLeast: 3 }));
      }
    },
  },
  sourcing: {
    about: '`sourcing.reserve` over three locations beside a plain `reserve`.',
    async run(bench: Bench): Promise<void> {
      const entrants = { plain: plainOrders, sourced: sourcedOrders, split: splitOrders };
      for (const [title, work] of [
        ['hot, 256 callers', { load: 'hot', callers: 256 }],
        ['spread, 256 callers', { load: 'spread', callers: 256 }],
        ['one caller', { load: 'spread', callers: 1 }],
      ] as const) {
        const [plain, sourced, split] = await race(bench, entrants, work, title, 0.6);
        bench.record(
          ratio('perSecond', plain, sourced, {
            label: `An order that fits the first location, ${title}: cost`,
            atMost: 2,
          }),
        );
        bench.record(ratio('perSecond', plain, split, { label: `An order split in two, ${title}: cost` }));
      }
    },
  },
};

export default suite;
