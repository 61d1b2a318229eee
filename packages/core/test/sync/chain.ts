import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { createLedger, createSyncClient, memoryStore, memorySyncStore, memoryTasks } from '@kucun/core';
import { eleme } from '@kucun/platform-eleme';
import { elemeSimulator } from '@kucun/platform-eleme/simulator';
import { jd } from '@kucun/platform-jd';
import { jdSimulator } from '@kucun/platform-jd/simulator';
import { meituan } from '@kucun/platform-meituan';
import { meituanSimulator } from '@kucun/platform-meituan/simulator';
import { onTestFinished, vi } from 'vitest';

export const NAMES = ['meituan', 'jd', 'eleme'];
export const CREDENTIALS = {
  meituan: { appId: '1000', secret: 'example-meituan-secret' },
  jd: { appKey: 'example-app-key', secret: 'EXAMPLEexample00SECRETsecret1111', token: 'example-token' },
  eleme: { source: '10001', secret: 'example-eleme-secret' },
};
export const ROOMY = { requests: 100_000, perMs: 1000 };
export const KEY = 'a key of at least thirty-two characters';
const SIMULATORS = { meituan: meituanSimulator, jd: jdSimulator, eleme: elemeSimulator };
const CLIENTS = { meituan, jd, eleme };

export const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 10 });
export const skus = (count, prefix = 'S') => Array.from({ length: count }, (_, n) => prefix + n);

/** Gives a clock for `memoryTasks`. Its `skip` moves it and `performance.now()` ahead, and fires no timer. */
export function skippingClock() {
  const now = performance.now.bind(performance);
  let aheadMs = 0;
  const spy = vi.spyOn(performance, 'now').mockImplementation(() => now() + aheadMs);
  onTestFinished(() => spy.mockRestore());
  return {
    now: () => Date.now() + aheadMs,
    skip(ms) {
      aheadMs += ms;
    },
  };
}

export async function all(values) {
  const found = [];
  for await (const value of values) found.push(value);
  return found;
}

export async function simulate(name, options = {}) {
  const simulator = await SIMULATORS[name]({ ...CREDENTIALS[name], rateLimit: ROOMY, ...options });
  onTestFinished(() => simulator.close());
  return simulator;
}

export function clientOf(name, { baseUrl }, options = {}) {
  if (!baseUrl.startsWith('http://127.0.0.1:')) throw new Error('Tests stay on loopback.');
  return CLIENTS[name]({
    ...CREDENTIALS[name],
    rateLimit: ROOMY,
    backoffMs: 1,
    barMs: 20,
    timeoutMs: 20_000,
    ...options,
    baseUrl,
  });
}

/** Answers with each reply in turn, and then with the last. */
export async function scripted(...replies) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://127.0.0.1');
    const [query, form] = [searchParams, new URLSearchParams(await text(request))].map(Object.fromEntries);
    const reply = replies[Math.min(requests.push({ path: pathname, query, form }), replies.length) - 1];
    if (typeof reply === 'function') reply(response);
    else response.end(typeof reply === 'string' ? reply : JSON.stringify(reply));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { baseUrl: `http://127.0.0.1:${server.address().port}/api/`, requests };
}

/** A ledger, a sync client and a simulator for each name. Every shop is `s` at the location `l`. */
export async function chain({ names = NAMES, simulator = {}, client = {}, start = true, ...options } = {}) {
  const sims = Object.fromEntries(
    await Promise.all(names.map(async (name) => [name, await simulate(name, simulator)])),
  );
  const { ledger = createLedger({ store: memoryStore() }), tasks = memoryTasks(), store = memorySyncStore() } = options;
  const [alerts, errors] = [[], []];
  const open = (more = {}) => {
    const platforms = Object.fromEntries(names.map((name) => [name, clientOf(name, sims[name], client)]));
    const sync = createSyncClient({ ledger, tasks, store, platforms, settleMs: 0, ...options, ...more });
    sync.on('alert', (alert) => alerts.push(alert)).on('error', (fault) => errors.push(fault));
    onTestFinished(() => sync.stop());
    return sync;
  };
  onTestFinished(() => ledger.close());
  const sync = open();
  for (const name of names) sims[name].pushTo({ url: `http://127.0.0.1/${name}`, handler: sync.orderHandler(name) });
  if (start) await sync.start();
  let ids = 0;
  const command = (quantities, more) => ({
    id: `c${ids++}`,
    location: 'l',
    lines: Object.entries(quantities).map(([sku, quantity]) => ({ sku, quantity })),
    ...more,
  });
  return {
    ...sims,
    ...{ sims, ledger, tasks, store, sync, open, alerts, errors, command },
    count: (quantities, more) => ledger.count(command(quantities, more)),
    level: (sku) => ledger.level({ location: 'l', sku }),
    async link(items, more) {
      const list = items.map((item) => (typeof item === 'string' ? { sku: item } : item));
      for (const platform of names) await sync.link({ platform, shop: 's', location: 'l', items: list, ...more });
    },
    async shelves(itemId) {
      await sync.idle();
      return names.map((name) => sims[name].stock('s', itemId));
    },
  };
}

/** Each request, as `A=5 B=0`. */
export function pushes(simulator) {
  const shown = ({ itemId, stock, priceFen, listed }) => `${itemId}=${stock ?? priceFen ?? listed}`;
  return simulator.requests
    .filter(({ changes }) => changes.length > 0)
    .map(({ changes }) => changes.map(shown).join(' '));
}
