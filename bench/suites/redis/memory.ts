import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { number, printTable } from '../../harness/report.ts';
import type { Bench } from '../../harness/suite.ts';
import { sum } from '../../harness/turns.ts';
import { OrderStream } from '../ledger/orders.ts';
import { usualSkuCount } from '../ledger/team.ts';
import { ledgerSeller, location, openClient } from './sellers.ts';

const replayWindowMs: number = 1500;
const stepMs: number = 100;
const ordersPerStep: number = 300;
/** Two windows, so that each period holds a peak. */
const stepsPerPeriod: number = 30;
const periods: number = 5;

async function bytesUnder(client: Redis, prefix: string): Promise<number> {
  const keys = await client.keys(`${prefix}*`);
  return sum(await Promise.all(keys.map(async (key) => Number(await client.memory('USAGE', key, 'SAMPLES', 100)))));
}

export async function memory(bench: Bench): Promise<void> {
  const sellers = [await ledgerSeller(bench, {}), await ledgerSeller(bench, { acknowledge: 'redis', replayWindowMs })];
  for (const [index, { ledger, reserve, space }] of sellers.entries()) {
    const client = openClient(bench, space);
    const orders = new OrderStream(0, usualSkuCount);
    const sell = async (): Promise<void> => {
      const order = orders.next('hot');
      assert.equal(await reserve(order), 'done');
      assert((await ledger.commit({ reservation: order.id, location })).ok);
    };
    const peaks: number[] = new Array(periods).fill(0);
    for (let step = 0; step < periods * stepsPerPeriod; step++) {
      await Promise.all([sleep(stepMs), ...Array.from({ length: ordersPerStep }, sell)]);
      const period = Math.floor(step / stepsPerPeriod);
      peaks[period] = Math.max(peaks[period] ?? 0, await bytesUnder(client, space.prefix));
    }
    report(bench, index === 0 ? 'record' : 'redis', peaks);
  }
}

function report(bench: Bench, mode: string, peaks: number[]): void {
  const megabytes = (bytes: number): string => number(bytes / 1e6, 2);
  const ordersBy = (period: number): string => number((period + 1) * stepsPerPeriod * ordersPerStep);
  printTable(
    [`Orders settled, \`${mode}\``, 'Peak in Redis, MB'],
    peaks.map((bytes, period) => [ordersBy(period), megabytes(bytes)]),
  );
  const [early = 0, last = 0] = [peaks[1], peaks.at(-1)];
  bench.record({
    label: `Redis memory under a steady flow, \`acknowledge: '${mode}'\``,
    measured: last / early,
    atMost: 1.2,
    detail: `${megabytes(last)} MB by ${ordersBy(periods - 1)} orders, ${megabytes(early)} MB by ${ordersBy(1)}`,
  });
}
