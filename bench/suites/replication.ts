import { setTimeout as sleep } from 'node:timers/promises';
import { esSink } from '@kucun/adapter-es';
import { mysqlBinlog } from '@kucun/adapter-mysql';
import { type Change, chunks, type Fields } from '@kucun/core/adapter';
import { number, printTable } from '../harness/report.ts';
import type { Bench, Suite } from '../harness/suite.ts';
import { closedLoop, sum } from '../harness/turns.ts';
import { Shop } from './replication/shop.ts';
import { clockMs } from './replication/worker.ts';

const ROWS_PER_SECOND = 5000;
const ROUNDS = 2;
const MB = 1_000_000;

function recordLimit(bench: Bench, label: string, measured: number, limit: number, unit: string): void {
  const detail = `${number(measured, 1)} ${unit}`;
  bench.record({ label: `${label}, as a share of ${limit} ${unit}`, measured: measured / limit, atMost: 1, detail });
}

/** An open loop: transactions are sent on time whether or not earlier ones have been answered. */
async function insertSteadily(shop: Shop, seconds: number): Promise<number> {
  const [startedAt, inserts] = [clockMs(), [] as Promise<void>[]];
  while (inserts.length * 10 < seconds * ROWS_PER_SECOND) {
    while (inserts.length * 10 < ((clockMs() - startedAt) * ROWS_PER_SECOND) / 1000) inserts.push(shop.insert(10));
    await sleep(1);
  }
  await Promise.all(inserts);
  return (inserts.length * 10_000) / (clockMs() - startedAt);
}

async function latency(bench: Bench): Promise<void> {
  const table: string[][] = [];
  for (const way of bench.chosen(['direct', 'redis'])) {
    const shop = await Shop.open(bench);
    const index = shop.newIndex();
    const worker = await shop.worker(way === 'redis' ? await bench.redisSpace() : undefined);
    await worker.catchUp(index, true);
    await insertSteadily(shop, Math.max(1, 4 * bench.scale)).then(() => worker.latenciesMs());
    const rate = await insertSteadily(shop, Math.max(2, 12 * bench.scale));
    const sorted = Float64Array.from(await worker.latenciesMs()).sort();
    await worker.stop();
    await shop.check(index);
    const [p50 = 0, p99 = 0, worst = 0] = [0.5, 0.99, 1].map((share) => sorted[Math.ceil(sorted.length * share) - 1]);
    table.push([way, ...[rate, p50, p99, worst].map((figure) => number(figure))]);
    recordLimit(bench, `Commit to bulk acknowledged, ${way}, p99`, p99, 200, 'ms');
  }
  printTable(['Delivery', 'Rows per second', 'p50, ms', 'p99, ms', 'Worst, ms'], table);
}

async function readAll(shop: Shop): Promise<{ fields: Fields; rows: Change[] }> {
  const tables = [`${new URL(shop.url).pathname.slice(1)}.orders`];
  const session = await mysqlBinlog({ connection: shop.url, tables }).connect();
  const rows: Change[] = [];
  for (let page = await session.scan(undefined); ; page = await session.scan(page.cursor)) {
    rows.push(...page.rows);
    if (page.cursor === undefined) return session.close().then(() => ({ fields: session.fields, rows }));
  }
}

/** The same documents and mappings, with no versions and with the shortest reply. */
async function indexBare(
  shop: Shop,
  index: string,
  { fields, rows }: { fields: Fields; rows: Change[] },
): Promise<number> {
  await esSink({ client: shop.client, index }).prepare(fields);
  const startedAt = clockMs();
  for (const some of chunks(rows, 1000)) {
    const operations = some.flatMap(({ id, row }) => [{ index: { _id: id } }, row]);
    const { errors } = await shop.client.bulk({ index, operations, filter_path: 'errors' });
    if (errors) throw new Error('Bare indexing had errors.');
  }
  return clockMs() - startedAt;
}

/** With `rowsPerTransaction`, the rows wait in the binlog. Without, they are the first copy's. */
async function catchUp(bench: Bench, label: string, rows: number, rowsPerTransaction?: number): Promise<void> {
  const shop = await Shop.open(bench);
  const worker = await shop.worker();
  const loadedBytes = (await worker.about()).peakBytes;
  const indexes = Array.from({ length: ROUNDS + 1 }, () => shop.newIndex());
  if (rowsPerTransaction) for (const index of indexes) await worker.catchUp(index).then(() => worker.stop());
  await closedLoop(
    32,
    () => shop.rows < rows * bench.scale,
    () => shop.insert(rowsPerTransaction ?? 1000),
  );
  const documents = await readAll(shop);
  const times = { bare: [] as number[], kucun: [] as number[] };
  for (const [round, index] of indexes.entries()) {
    for (const name of round % 2 === 0 ? (['bare', 'kucun'] as const) : (['kucun', 'bare'] as const)) {
      const own = name === 'bare' ? shop.newIndex() : index;
      const elapsedMs = await (name === 'bare' ? indexBare(shop, own, documents) : worker.catchUp(own));
      await worker.stop();
      await shop.check(own).then(() => shop.drop(own));
      // The first round warms both up.
      if (round > 0) times[name].push(elapsedMs);
    }
  }
  const [bare = 0, kucun = 0] = [times.bare, times.kucun].map((all) => (ROUNDS * shop.rows * 1000) / sum(all));
  console.log(`Before any work, the process took ${number(loadedBytes / MB)} MB.\n`);
  const detail = `kucun ${number(kucun)}/s, bare ${number(bare)}/s`;
  bench.record({ label, measured: kucun / bare, atLeast: rowsPerTransaction ? 0.8 : undefined, detail });
  recordLimit(bench, `${label}, peak memory`, (await worker.about()).peakBytes / MB, 256, 'MB');
}

async function takeover(bench: Bench): Promise<void> {
  const shop = await Shop.open(bench);
  const index = shop.newIndex();
  const [active, standby] = await Promise.all([shop.worker(), shop.worker()]);
  // Killed just after it took its lease, which is when that lasts longest.
  await active.catchUp(index).then(() => standby.catchUp(index));
  process.kill((await active.about()).pid, 'SIGKILL');
  const killedAt = clockMs();
  await shop.insert(1);
  while (!(await shop.client.exists({ index, id: '1' }))) await sleep(20);
  recordLimit(bench, 'From kill -9 to a new row in the index', (clockMs() - killedAt) / 1000, 10, 's');
  await standby.stop();
}

export default {
  latency: {
    about: '5,000 rows a second in transactions of 10, from before the commit to the answer of the bulk',
    run: latency,
  },
  backlog: {
    about: 'Catching up on 200,000 rows in transactions of 10, beside bare bulks of 1,000',
    run: (bench: Bench): Promise<void> => catchUp(bench, 'Catch-up, 10 rows a transaction', 200_000, 10),
  },
  singles: {
    about: 'The same with 100,000 transactions of one row',
    run: (bench: Bench): Promise<void> => catchUp(bench, 'Catch-up, 1 row a transaction', 100_000, 1),
  },
  copy: {
    about: 'The first copy of 200,000 rows, beside the same',
    run: (bench: Bench): Promise<void> => catchUp(bench, 'First copy', 200_000),
  },
  takeover: { about: 'A standby takes over from a killed process, with default settings', run: takeover },
} satisfies Suite;
