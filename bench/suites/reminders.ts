import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Transport } from '@elastic/elasticsearch';
import { esWaitingOrders, openSearchTransport } from '@kucun/adapter-es';
import { createReminders } from '@kucun/core';
import { number } from '../harness/report.ts';
import { serverUrl } from '../harness/servers.ts';
import type { Bench, Suite } from '../harness/suite.ts';

const SHOPS = 5000;
const ORDERS_PER_SHOP = 20;
const POLL_EVERY_MS = 2000;
const TICK_MS = 10;

/** Between one and three of each shop's orders are unconfirmed. */
const unconfirmedOf = (shop: number): number => (shop % 3) + 1;

async function fill(client: Client, index: string): Promise<void> {
  const properties = { shop: { type: 'keyword' }, status: { type: 'keyword' }, placed: { type: 'date' } } as const;
  // In a live index each refresh empties this cache.
  await client.indices.create({ index, mappings: { properties }, settings: { 'index.requests.cache.enable': false } });
  for (let order = 0; order < ORDERS_PER_SHOP; order++) {
    const operations = Array.from({ length: SHOPS }, (_, shop) => [
      { index: {} },
      { shop: `shop-${shop}`, status: order < unconfirmedOf(shop) ? 'new' : 'done', placed: Date.now() - order * 1000 },
    ]);
    assert(!(await client.bulk({ index, operations: operations.flat() })).errors);
  }
  await client.indices.refresh({ index });
}

/** The shops' polls are spread evenly, and none waits for another's answer. */
async function pollAll(durationMs: number, poll: (shop: number) => Promise<void>): Promise<number[]> {
  const startMs = performance.now();
  const polls: Promise<number>[] = [];
  const timed = async (shop: number, sentMs: number): Promise<number> =>
    poll(shop).then(() => performance.now() - sentMs);
  for (let elapsedMs = 0; elapsedMs < durationMs; await sleep(TICK_MS)) {
    elapsedMs = Math.min(performance.now() - startMs, durationMs);
    while (polls.length < (elapsedMs / POLL_EVERY_MS) * SHOPS)
      polls.push(timed(polls.length % SHOPS, performance.now()));
  }
  return (await Promise.all(polls)).sort((left, right) => left - right);
}

async function polls(bench: Bench): Promise<void> {
  const client = new Client({ node: await serverUrl('search'), Transport: openSearchTransport(Transport) });
  const index = `kucun_bench_${randomBytes(6).toString('hex')}`;
  bench.defer(() => client.indices.delete({ index }).finally(() => client.close()));
  await fill(client, index);
  const waiting = esWaitingOrders({
    client,
    index,
    shopField: 'shop',
    timeField: 'placed',
    unconfirmed: { status: ['new'] },
  });
  const reminders = createReminders({ waiting });
  bench.defer(() => reminders.stop());
  const told = new Set<string>();
  for (let shop = 0; shop < SHOPS; shop++)
    reminders.subscribe({ shop: `shop-${shop}` }, (reminder) => told.add(reminder.shop));
  const poll = async (shop: number): Promise<void> =>
    assert.equal((await reminders.poll(`shop-${shop}`)).count, unconfirmedOf(shop));
  const searches = async (): Promise<number> =>
    Number((await client.indices.stats({ index }))._all.total?.search?.query_total);

  await pollAll(POLL_EVERY_MS, poll);
  const [before, startMs] = [await searches(), performance.now()];
  const waitsMs = await pollAll(bench.scale < 1 ? 2 * POLL_EVERY_MS : 6 * POLL_EVERY_MS, poll);
  const [queries, seconds] = [(await searches()) - before, (performance.now() - startMs) / 1000];
  assert.equal(told.size, SHOPS);
  const at = (share: number): string => number(waitsMs[Math.ceil(waitsMs.length * share) - 1] as number, 2);
  const detail = `${queries} searches for ${number(waitsMs.length)} polls in ${number(seconds, 1)} s; p50 ${at(0.5)} ms, p99 ${at(0.99)} ms`;
  bench.record({
    label: 'Searches a second, as the server counts them',
    measured: queries / seconds,
    atMost: 2,
    detail,
  });
}

const suite: Suite = {
  polls: {
    about: '5,000 shops that each poll every 2 s and are subscribed too, on an index of 100,000 orders.',
    run: polls,
  },
};

export default suite;
