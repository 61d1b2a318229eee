import { type Memory, OtherProcess } from '../../harness/processes.ts';
import { number, printTable, ratio } from '../../harness/report.ts';
import type { Bench, Contestant } from '../../harness/suite.ts';
import type { Load } from './orders.ts';
import { contestant, openTeam, type Team, usualSkuCount } from './team.ts';

const loads: Load[] = ['hot', 'spread'];
const loadingSteps: number = 4;

/** Each ledger has a process of its own, so that its memory can be told from the other's. */
export async function large(bench: Bench): Promise<void> {
  const size = Math.max(usualSkuCount, Math.round(1_000_000 * bench.scale));
  const [small, big] = await Promise.all([
    openTeam(bench, 'kucun', { processes: [new OtherProcess(bench)] }),
    openTeam(bench, 'kucun', { processes: [new OtherProcess(bench)], skuCount: size }),
  ]);
  const samples = await loadPast(big, size);
  const memory = new Map<Team, Memory>();
  const entrants = loads.flatMap((load) => [
    entrant('small', small, load, memory),
    entrant('large', big, load, memory),
  ]);
  const figures = await bench.race(entrants);
  const label = `${number(size)} levels and past orders`;
  for (const load of loads) {
    const [before, after] = ['small', 'large'].map((name) => figures.find((row) => row.name === `${name} ${load}`));
    bench.record(ratio('perSecond', after, before, { label: `${label}, ${load}: rate`, atLeast: 0.8 }));
  }
  reportMemory(bench, label, samples, memory.get(small) as Memory, memory.get(big) as Memory);
}

/** Reserves and commits through the ledger that is timed afterwards, so anything it keeps for each order shows. */
async function loadPast([desk]: Team, orders: number): Promise<[string, Memory][]> {
  const samples: [string, Memory][] = [['large, levels loaded', await desk.memory()]];
  const perStep = Math.ceil(orders / loadingSteps);
  for (let step = 1; step <= loadingSteps; step++) {
    await desk.placeMany({ load: 'spread', callers: 2048, commit: true, lineCount: 1 }, perStep);
    samples.push([`large, ${number(step * perStep)} past orders`, await desk.memory()]);
    console.error(`${number(step * perStep)} past orders loaded at ${Math.round(process.uptime())} s`);
  }
  return samples;
}

/** A team enters once for each load but is checked once, and its memory is read first: the check reads everything. */
function entrant(name: string, team: Team, load: Load, memory: Map<Team, Memory>): Contestant {
  const { turn, check } = contestant(name, team, { load, callers: 256 });
  return {
    name: `${name} ${load}`,
    turn,
    async check(): Promise<void> {
      if (memory.has(team)) return;
      memory.set(team, await team[0].memory());
      await check();
    },
  };
}

function reportMemory(bench: Bench, label: string, samples: [string, Memory][], small: Memory, big: Memory): void {
  const mebibytes = (bytes: number): string => number(bytes / 2 ** 20, 1);
  const rows: [string, Memory][] = [...samples, ['large, after its turns', big], ['small, after its turns', small]];
  printTable(
    ['Process', 'Heap, MiB', 'RSS, MiB'],
    rows.map(([name, { heapBytes, rssBytes }]) => [name, mebibytes(heapBytes), mebibytes(rssBytes)]),
  );
  const record = (name: string, field: keyof Memory, target: { atMost?: number }): void =>
    bench.record({
      label: `${label}: ${name}`,
      measured: big[field] / small[field],
      detail: `large ${mebibytes(big[field])} MiB, small ${mebibytes(small[field])} MiB`,
      ...target,
    });
  record('heap', 'heapBytes', { atMost: 1.25 });
  record('RSS', 'rssBytes', {});
}
