import { randomInt, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { esSnapshots } from '@kucun/adapter-es';
import { createSnapshotJob } from '@kucun/core';
import { number, ratio } from '../harness/report.ts';
import type { Bench, Contestant, Suite, Turn } from '../harness/suite.ts';
import { closedLoop, timedTurn } from '../harness/turns.ts';
import { isDamaged, LOCATIONS, locationOf, openWarehouse, skuOf, type Warehouse } from './snapshot/warehouse.ts';

const MEMORY_BYTES_MAX = 256e6;
const SELLERS = 64;

/** A turn is a whole copy. The warm-up copies the small warehouse, and each index goes before the next turn. */
async function copyRace(bench: Bench, small: Warehouse, large: Warehouse): Promise<void> {
  const peaks = new Map<Warehouse, number>();
  const entrant = async (name: 'kucun' | 'plain'): Promise<Contestant> => {
    const copiers = new Map([
      [small, await small.newCopier()],
      [large, await large.newCopier()],
    ]);
    let turns = 0;
    const copy = async (warehouse: Warehouse): Promise<Turn> => {
      const [date, copier] = [warehouse.newDate(), copiers.get(warehouse)];
      const turn = (await copier?.[name](date)) as Turn;
      if (name === 'kucun') peaks.set(warehouse, (await copier?.peakRssBytes()) as number);
      await warehouse.check(date);
      return turn;
    };
    return { name, turn: () => copy(turns++ === 0 ? small : large), check: async (): Promise<void> => {} };
  };
  const figures = await bench.race(await Promise.all(bench.chosen(['kucun', 'plain'] as const).map(entrant)), {
    share: 0,
  });
  const [ours, theirs] = ['kucun', 'plain'].map((name) => figures.find((row) => row.name === name));
  const label = `Snapshot of ${number(large.levels)} levels`;
  bench.record(ratio('perSecond', ours, theirs, { label: `${label}: rows/s`, atLeast: 2 }));
  const [low, high] = [peaks.get(small), peaks.get(large)];
  if (!low || !high) return;
  const detail = `${number(high / 1e6)} MB, and ${number(low / 1e6)} MB for ${number(small.levels)} levels`;
  bench.record({ label: `${label}: peak RSS over 256 MB`, measured: high / MEMORY_BYTES_MAX, atMost: 1, detail });
  bench.record({ label: `${label}: peak RSS over the small one's`, measured: high / low, detail });
}

/** Orders a second, until the work is done. */
async function sellDuring({ ledger, levels }: Warehouse, work: Promise<unknown>): Promise<number> {
  let [orders, over] = [0, false];
  const line = (): { sku: string; quantity: number } => {
    const index = randomInt(levels / LOCATIONS);
    return { sku: skuOf(isDamaged(index) ? index - 1 : index), quantity: 1 };
  };
  const startMs = performance.now();
  const selling = closedLoop(
    SELLERS,
    () => !over,
    async () => {
      const answer = await ledger.reserve({
        id: randomUUID(),
        location: locationOf(randomInt(LOCATIONS)),
        lines: [line(), line(), line()],
      });
      if (!answer.ok) throw new Error(`An order was refused: ${answer.reason}.`);
      orders++;
    },
  );
  await Promise.all([
    selling,
    work.finally(() => {
      over = true;
    }),
  ]);
  return (orders * 1000) / (performance.now() - startMs);
}

/** Resolves to the snapshot's date. */
async function copyWhileSelling(bench: Bench, warehouse: Warehouse): Promise<string> {
  const [copier, date] = [await warehouse.newCopier(), warehouse.newDate()];
  await sellDuring(warehouse, sleep(1000));
  const idle = await sellDuring(warehouse, sleep(2000));
  const copying = copier.kucun(date);
  const busy = await sellDuring(warehouse, copying);
  const [{ count, elapsedMs }, peak] = [await copying, await copier.peakRssBytes()];
  await warehouse.check(date, { keep: true });
  const copied = `${number((count * 1000) / elapsedMs)} rows/s in ${number(peak / 1e6)} MB`;
  bench.record({
    label: '`reserve` during a snapshot',
    measured: busy / idle,
    detail: `${number(busy)}/s, ${number(idle)}/s before; the snapshot ${copied}`,
  });
  return date;
}

async function lookupRace(bench: Bench, { ledger, client, prefix, levels }: Warehouse, date: string): Promise<void> {
  const job = createSnapshotJob({ ledger, snapshots: esSnapshots({ client, prefix }) });
  const index = `${prefix}_${date.replaceAll('-', '')}`;
  const lookups = {
    async kucun(sku: string): Promise<number> {
      let count = 0;
      for await (const _ of job.rows({ date, sku })) count++;
      return count;
    },
    plain: async (sku: string): Promise<number> =>
      (await client.search({ index, size: 1000, query: { term: { sku } } })).hits.hits.length,
  };
  const entrant = (name: keyof typeof lookups): Contestant => ({
    name,
    turn: (durationMs) =>
      timedTurn(1, durationMs, async () => {
        if ((await lookups[name](skuOf(randomInt(levels / LOCATIONS)))) !== LOCATIONS)
          throw new Error('Rows are missing.');
      }),
    check: async (): Promise<void> => {},
  });
  const [ours, theirs] = await bench.race(bench.chosen(['kucun', 'plain'] as const).map(entrant), {
    title: 'Lookup',
    share: 0.5,
  });
  bench.record(ratio('p50Ms', ours, theirs, { label: "One SKU's lookup: median", atMost: 1.3 }));
}

const suite: Suite = {
  large: {
    about: "1,000,000 levels to a searchable index, beside a plain loop and while selling; then one SKU's lookup",
    async run(bench: Bench): Promise<void> {
      const small = await openWarehouse(bench, 100_000 * bench.scale);
      const large = await openWarehouse(bench, 1_000_000 * bench.scale);
      await copyRace(bench, small, large);
      await lookupRace(bench, large, await copyWhileSelling(bench, large));
    },
  },
};

export default suite;
