import { OtherProcess } from '../harness/processes.ts';
import { fastest, ratio } from '../harness/report.ts';
import type { Bench, Figures, RaceOptions, Suite } from '../harness/suite.ts';
import type { SellerName, Work } from './ledger/desk.ts';
import { large } from './ledger/large.ts';
import { contestant, openTeam, type TeamOptions } from './ledger/team.ts';

const everyone: SellerName[] = ['kucun', 'redlock', 'guarded', 'procedure', 'units'];
const hot: Work = { load: 'hot', callers: 256 };
const spread: Work = { load: 'spread', callers: 256 };
const alone: Work = { load: 'spread', callers: 1 };

/** Gives the figures of the first seller, and of the fastest among the rest. */
async function race(
  bench: Bench,
  sellers: SellerName[],
  work: Work,
  options: TeamOptions & RaceOptions = {},
): Promise<[ours: Figures | undefined, best: Figures | undefined]> {
  const contestants = [];
  for (const name of bench.chosen(sellers))
    contestants.push(contestant(name, await openTeam(bench, name, options), work));
  const figures = await bench.race(contestants, options);
  return [figures.find(({ name }) => name === sellers[0]), fastest(figures.filter(({ name }) => name !== sellers[0]))];
}

const suite: Suite = {
  hot: {
    about: '`reserve`, 256 callers; every order holds one same SKU.',
    async run(bench: Bench): Promise<void> {
      const pair = await race(bench, everyone, hot);
      bench.record(ratio('perSecond', ...pair, { label: '`reserve`, hot SKU, 256 callers: rate', atLeast: 8 }));
      bench.record(ratio('p99Ms', ...pair, { label: '`reserve`, hot SKU, 256 callers: p99', atMost: 0.25 }));
    },
  },
  spread: {
    about: '`reserve`, 256 callers; SKUs drawn evenly from 10,000.',
    async run(bench: Bench): Promise<void> {
      const pair = await race(bench, everyone, spread);
      bench.record(ratio('perSecond', ...pair, { label: '`reserve`, spread SKUs, 256 callers: rate', atLeast: 2.5 }));
    },
  },
  commit: {
    about: '`reserve` then `commit`, hot SKU, 256 callers; both steps count as one order.',
    async run(bench: Bench): Promise<void> {
      const pair = await race(bench, ['kucun', 'guarded'], { ...hot, commit: true }, { share: 0.6 });
      bench.record(ratio('perSecond', ...pair, { label: '`reserve` then `commit`, hot SKU: rate', atLeast: 12 }));
    },
  },
  processes: {
    about: '`reserve`, hot SKU, 4 processes of 64 callers and 8 connections.',
    async run(bench: Bench): Promise<void> {
      const processes = Array.from({ length: 4 }, () => new OtherProcess(bench));
      const pair = await race(bench, everyone, { ...hot, callers: 64 }, { processes });
      bench.record(ratio('perSecond', ...pair, { label: 'Hot SKU, 4 processes of 64 callers: rate', atLeast: 5 }));
    },
  },
  single: {
    about: '`reserve`, one caller, with the ledger set up as for 256.',
    async run(bench: Bench): Promise<void> {
      const pair = await race(bench, ['kucun', 'guarded'], alone, { share: 0.5 });
      bench.record(ratio('p50Ms', ...pair, { label: 'One caller: median', atMost: 1.5 }));
    },
  },
  transaction: {
    about: "`reserve` between the host's own `BEGIN` and `COMMIT`.",
    async run(bench: Bench): Promise<void> {
      for (const [title, work, figure] of [
        ['hot SKU, 256 callers', hot, 'perSecond'],
        ['spread SKUs, 256 callers', spread, 'perSecond'],
        ['one caller', alone, 'p50Ms'],
      ] as const) {
        const pair = await race(bench, ['kucun-joined', 'guarded'], work, { title, share: 0.2 });
        const label = `In the host's transaction, ${title}: ${figure === 'p50Ms' ? 'median' : 'rate'}`;
        bench.record(ratio(figure, ...pair, { label }));
      }
    },
  },
  metrics: {
    about: '`reserve` with Prometheus metrics on beside off, hot SKU, 256 callers.',
    async run(bench: Bench): Promise<void> {
      const pair = await race(bench, ['kucun-metrics', 'kucun'], hot);
      bench.record(ratio('perSecond', ...pair, { label: '`reserve` with metrics on: rate', atLeast: 0.95 }));
    },
  },
  large: {
    about: '`reserve`, 256 callers, on 1,000,000 levels and 1,000,000 past orders, beside 10,000 levels and no past.',
    run: large,
  },
};

export default suite;
