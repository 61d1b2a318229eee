import assert from 'node:assert/strict';
import { ratio } from '../../harness/report.ts';
import type { Bench, Contestant } from '../../harness/suite.ts';
import { timedTurn } from '../../harness/turns.ts';
import { openingUnits, skuName } from '../ledger/orders.ts';
import { usualSkuCount } from '../ledger/team.ts';
import { levelKeyOf } from './keys.ts';
import { fillLevels, ledgerSeller, location, openClient } from './sellers.ts';
import { callers as manyCallers, named } from './selling.ts';

type Read = (sku: string) => Promise<number>;

const skus: string[] = Array.from({ length: usualSkuCount }, (_, index) => skuName(index));

function reading(name: string, read: Read, callers: number): Contestant {
  let [count, wrong] = [0, 0];
  const call = async (): Promise<void> => {
    if ((await read(skus[(count++ * 7919) % skus.length] as string)) !== openingUnits) wrong++;
  };
  return {
    name,
    turn: (durationMs) => timedTurn(callers, durationMs, call),
    check: async () => assert.equal(wrong, 0),
  };
}

export async function levels(bench: Bench): Promise<void> {
  const space = await bench.redisSpace();
  const reads = new Map<string, Read>();
  for (const acknowledge of ['record', 'redis'] as const) {
    const { ledger } = await ledgerSeller(bench, { acknowledge });
    reads.set(`kucun-${acknowledge}`, async (sku) => (await ledger.level({ location, sku })).onHand);
  }
  for (const callers of [manyCallers, 1]) {
    // Automatic pipelining is quicker for a crowd and slower for a lone caller.
    const client = openClient(bench, space, callers > 1);
    await fillLevels(client, space, usualSkuCount);
    reads.set('hmget', async (sku) => Number((await client.hmget(levelKeyOf(space, sku), 'onHand', 'reserved'))[0]));
    const title = callers > 1 ? `${callers} callers` : 'one caller';
    const contestants = [...reads].map(([name, read]) => reading(name, read, callers));
    const figures = await bench.race(contestants, { title, share: 0.35 });
    for (const mode of ['record', 'redis']) {
      const label = `\`level()\`, \`acknowledge: '${mode}'\`, ${title}: median`;
      bench.record(ratio('p50Ms', named(figures, `kucun-${mode}`), named(figures, 'hmget'), { label, atMost: 1.3 }));
    }
  }
}
