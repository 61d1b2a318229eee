import assert from 'node:assert/strict';
import { mysqlStore } from '@kucun/adapter-mysql';
import { redisStore } from '@kucun/adapter-redis';
import { createBuilt } from '../../harness/built.ts';
import { number, ratio } from '../../harness/report.ts';
import type { Bench, Contestant, Turn } from '../../harness/suite.ts';
import { ledger } from '../ledger/kucun.ts';
import { createOrdersAndStock } from '../ledger/recipes/tables.ts';
import type Checker from './checker.ts';
import { fillLevels, location, openClient, openPool } from './sellers.ts';

const memoryBytesMax: number = 256e6;

function checking(name: string, check: () => Promise<number>, skuCount: number): Contestant {
  const counts: number[] = [];
  return {
    name,
    async turn(): Promise<Turn> {
      const startMs = performance.now();
      counts.push(await check());
      return { count: skuCount, elapsedMs: performance.now() - startMs, latenciesMs: [] };
    },
    check: async () => assert.deepEqual(new Set(counts), new Set([skuCount])),
  };
}

export async function reconciling(bench: Bench): Promise<void> {
  const skuCount = Math.round(1_000_000 * bench.scale);
  const [url, space] = [await bench.mysqlDatabase(), await bench.redisSpace()];
  const [pool, client] = [openPool(bench, url), openClient(bench, space)];
  await Promise.all([createOrdersAndStock({ pool, skuCount }), fillLevels(client, space, skuCount)]);
  const opener = ledger({ pool, skuCount });
  await opener.setUp().finally(() => opener.close?.());
  await redisStore({ client, record: mysqlStore({ pool }), prefix: space.prefix }).warm({ location });

  const open = async (): Promise<Checker> => {
    const checker = await createBuilt<Checker>(bench, new URL('./checker.ts', import.meta.url), url, space);
    bench.defer(() => checker.close());
    return checker;
  };
  const [ours, theirs] = [await open(), await open()];
  const idleBytes = await ours.peakRssBytes();
  const contestants = [
    checking('run()', () => ours.run(), skuCount),
    checking('cache alone', () => ours.cache(), skuCount),
    checking('paged', () => theirs.paged(), skuCount),
  ];
  // A turn is a whole pass, so two rounds are enough.
  const [whole, cache, paged] = await bench.race(contestants, { share: 0 });
  const label = `Reconcile ${number(skuCount)} levels`;
  bench.record(ratio('perSecond', whole, paged, { label: `${label}, the whole \`run()\`: rate`, atLeast: 2 }));
  bench.record(ratio('perSecond', cache, paged, { label: `${label}, the cache alone: rate`, atLeast: 2 }));
  const peakBytes = await ours.peakRssBytes();
  const detail = `peak RSS ${number(peakBytes / 1e6)} MB of 256 MB; ${number(idleBytes / 1e6)} MB before the first run`;
  bench.record({ label: `${label}: memory`, measured: peakBytes / memoryBytesMax, atMost: 1, detail });
}
