import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Simulator } from '@kucun/core/simulator';
import { number, printTable } from '../harness/report.ts';
import type { Bench, Suite } from '../harness/suite.ts';
import type Host from './sync/chain.ts';
import { BATCH_SIZES, type Name, OPENING, openChain, type Quotas, shopName, skuName } from './sync/chain.ts';

const free = { requests: 100_000, perMs: 1000 };
const range = (length: number): number[] => Array.from({ length }, (_, index) => index);

/** Sells one unit at a time, each of another level, and gives each platform's sorted times from the call to the shelf. */
async function timeSales(
  host: Host,
  simulators: [Name, Simulator][],
  sales: [shop: number, item: number][],
  gapMs: number,
): Promise<number[][]> {
  const soldAt = new Map<string, number>();
  const times = simulators.map(([, simulator]) => {
    const timesMs: number[] = [];
    simulator.onChange = (shop, { itemId, stock }): void => {
      if (stock === OPENING - 1) timesMs.push(performance.now() - (soldAt.get(`${shop} ${itemId}`) as number));
    };
    return timesMs;
  });
  const calls: Promise<void>[] = [];
  for (const [shop, item] of sales) {
    soldAt.set(`${shopName(shop)} ${skuName(item)}`, performance.now());
    calls.push(host.sell(shopName(shop), [item]));
    await sleep(gapMs);
  }
  await Promise.all(calls);
  for (let waits = 0; times.some(({ length }) => length < sales.length); await sleep(100))
    assert(waits++ < 300, 'A change was lost.');
  for (const [, simulator] of simulators) simulator.onChange = undefined;
  return times.map((timesMs) => timesMs.sort((left, right) => left - right));
}

function recordSeconds(bench: Bench, label: string, sortedMs: number[], share: number): void {
  const at = (part: number): number => sortedMs[Math.ceil(sortedMs.length * part) - 1] as number;
  const detail = `${number(at(share))} ms; median ${number(at(0.5))} ms of ${sortedMs.length}`;
  bench.record({ label: `${label}, beside 1 s`, measured: at(share) / 1000, atMost: 1, detail });
}

async function latency(bench: Bench): Promise<void> {
  const { host, simulators } = await openChain(bench, { meituan: free, jd: free, eleme: free });
  await host.load(20, 500);
  await host.start();
  await host.idle();
  const times = await timeSales(
    host,
    simulators,
    range(400).map((index) => [index % 20, index]),
    25,
  );
  await host.idle();
  const before = simulators.map(([, { requestCount }]) => requestCount);
  await host.sell(shopName(0), range(450));
  await host.idle();
  for (const [index, [name, simulator]] of simulators.entries()) {
    recordSeconds(bench, `Change to shelf, ${name}: p99`, times[index] as number[], 0.99);
    const [sent, least] = [simulator.requestCount - (before[index] as number), Math.ceil(450 / BATCH_SIZES[name])];
    const label = `450 changes in a shop, ${name}: requests beside ceil(N / batch size)`;
    bench.record({ label, measured: sent / least, atMost: 1, detail: `${sent}, ${least}` });
  }
}

async function backlog(bench: Bench): Promise<void> {
  const quotas = {
    meituan: { requests: 20, perMs: 1000 },
    jd: { requests: 50, perMs: 10_000 },
    eleme: { requests: 10, perMs: 1000 },
  } satisfies Quotas;
  const { host, simulators } = await openChain(bench, quotas);
  await host.load(20, 5000);
  await host.start();
  await sleep(2000);
  const times = await timeSales(
    host,
    simulators,
    range(12).map((index) => [index, 4999]),
    1530,
  );
  await sleep(1000);
  for (const [index, [name, { requests, overLimit }]] of simulators.entries()) {
    assert.equal(overLimit, 0, `The quota of ${name} was tripped.`);
    const counted = requests.filter(({ at }) => at < (requests[0]?.at ?? 0) + 20_000);
    const allowed = (20_000 / quotas[name].perMs) * quotas[name].requests;
    const detail = `${counted.length} of ${allowed} requests in 20 s, none refused`;
    bench.record({
      label: `Backlog, ${name}: share of the quota`,
      measured: counted.length / allowed,
      atLeast: 0.9,
      detail,
    });
    const turns = range(20).map((shop) => counted.filter((request) => request.shop === shopName(shop)).length);
    const [fewest, most] = [Math.min(...turns), Math.max(...turns)];
    const label = `Backlog, ${name}: requests of the least served shop, beside the most`;
    bench.record({ label, measured: fewest / most, detail: `${fewest}, ${most}` });
    recordSeconds(bench, `A fresh change during the backlog, ${name}: slowest`, times[index] as number[], 1);
  }
}

async function large(bench: Bench): Promise<void> {
  const [shops, items] = [Math.max(2, Math.round(1000 * bench.scale)), 5000];
  const { host, simulators } = await openChain(bench, { meituan: free });
  const [, simulator] = simulators[0] as [Name, Simulator];
  let units = 0;
  // The sum is checked instead of the shelves, which would take more memory than the host.
  simulator.onChange = (shop, { stock }): void => {
    units += stock;
    simulator.shelf(shop).clear();
  };
  const rows: string[][] = [];
  async function measure(
    title: string,
    expectedUnits: number,
    work: () => Promise<void>,
  ): Promise<[ms: number, requests: number]> {
    const [startedAt, before] = [performance.now(), simulator.requestCount];
    units = 0;
    await work();
    const [ms, requests] = [performance.now() - startedAt, simulator.requestCount - before];
    assert.equal(units, expectedUnits, title);
    rows.push([title, number(ms / 1000, 1), number(requests), number((await host.peakRssBytes()) / 1e6)]);
    return [ms, requests];
  }
  const changed = range(items / 100).map((index) => index * 100);
  await measure('Importing and linking', 0, () => host.load(shops, items));
  await measure('The first sync of every link', shops * items * OPENING, () => host.start().then(() => host.idle()));
  const sell = (): Promise<void> => host.sellEverywhere(shops, changed).then(() => host.idle());
  const ours = await measure('1% sold, and synced', shops * changed.length * (OPENING - 1), sell);
  const peakMb = (await host.peakRssBytes()) / 1e6;
  const full = await measure('A full push with no state', shops * (items * OPENING - changed.length), () =>
    host.pushEverything(shops),
  );
  printTable([`${number(shops)} shops of ${number(items)} items`, 'Seconds', 'Requests', 'Peak RSS so far, MB'], rows);
  for (const [index, what] of ['time in ms', 'requests'].entries()) {
    const [mine, theirs] = [ours[index] as number, full[index] as number];
    bench.record({
      label: `1% changed, beside a full push: ${what}`,
      measured: mine / theirs,
      detail: `${number(mine)}, ${number(theirs)}`,
    });
  }
  bench.record({ label: 'Peak RSS, beside 512 MB', measured: peakMb / 512, atMost: 1, detail: `${number(peakMb)} MB` });
}

const suite: Suite = {
  latency: { about: '40 sales a second over 20 shops, each on three platforms whose quota is free.', run: latency },
  backlog: { about: '20 shops of 5,000 items wait to be sent, within quotas; a sale comes every 1.5 s.', run: backlog },
  large: { about: '1,000 shops of 5,000 items on Meituan; 1% of each shop is sold.', run: large },
};

export default suite;
