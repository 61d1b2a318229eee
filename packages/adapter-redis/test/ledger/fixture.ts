import { fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { mysqlStore } from '@kucun/adapter-mysql';
import { redisStore } from '@kucun/adapter-redis';
import { createLedger } from '@kucun/core';
import { Redis } from 'ioredis';
import { createPool } from 'mysql2/promise';
import { expect, onTestFinished, vi } from 'vitest';
import { createDatabase, serverUrl, startProxy } from '../../../../test/servers/index.ts';

export const OK = { ok: true, replayed: false };
export const REPLAYED = { ok: true, replayed: true };
export const MODES = ['record', 'redis'] as const;
export const location = 'shop';

export const eventually = (check) => vi.waitFor(check, { timeout: 90_000, interval: 10 });
export const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));
export const idsOf = (losses) => [...new Set(losses.flatMap(({ missing }) => missing.map(({ id }) => id)))].sort();

export function order(id, basket, more = {}) {
  return { id, location, lines: Object.entries(basket).map(([sku, quantity]) => ({ sku, quantity })), ...more };
}

/** An answer's reason, `ok`, `replayed`, or an error's code. */
export function outcome(call) {
  const told = (answer) => (answer.ok ? (answer.replayed ? 'replayed' : 'ok') : answer.reason);
  return call.then(told, (error) => error.code ?? error);
}

export function tally(outcomes) {
  const counts = {};
  for (const told of outcomes) counts[told] = (counts[told] ?? 0) + 1;
  return counts;
}

/** Closes the client after the test. */
export function kept(client) {
  client.on('error', () => {});
  onTestFinished(() => client.disconnect());
  return client;
}

export async function proxyTo(url) {
  const proxy = await startProxy(url);
  onTestFinished(() => proxy.stop());
  return proxy;
}

/** Holds back the next call of a method, before it starts or before it returns, until `go()`. */
export function holdNext(object, method, when: 'before' | 'after' = 'before', matches = (..._) => true) {
  const original = object[method];
  const gate = {};
  const opened = new Promise((resolve) => Object.assign(gate, { go: resolve }));
  gate.reached = new Promise((reached) => {
    object[method] = async (...args) => {
      if (!matches(...args)) return original.apply(object, args);
      object[method] = original;
      const result = when === 'after' && (await original.apply(object, args));
      reached(result);
      await opened;
      return when === 'after' ? result : original.apply(object, args);
    };
  });
  onTestFinished(() => gate.go());
  return gate;
}

/** Callers that each reserve one unit of A after another, and send an id again until it has an answer. */
export function crowd(ledgers, callers = 16, more = (_) => ({})) {
  const sale = { won: [], errors: [], going: true };
  const name = randomBytes(3).toString('hex');
  const buy = async (ledger, caller) => {
    for (let n = 0; sale.going; ) {
      const id = `${name}-${caller}-${n}`;
      const told = await outcome(ledger.reserve(order(id, { A: 1 }, more(caller))));
      if (told === 'ok' || told === 'replayed') sale.won.push(id);
      else if (told === 'insufficient') return;
      else sale.errors.push(told);
      if (told === 'ok' || told === 'replayed') n++;
      else await new Promise((resolve) => setTimeout(resolve, 20));
    }
  };
  sale.soldOut = Promise.all(times(callers, (caller) => buy(ledgers[caller % ledgers.length], caller)));
  sale.sells = (count) => {
    const target = sale.won.length + count;
    return eventually(() => expect(sale.won.length).toBeGreaterThanOrEqual(target));
  };
  sale.stop = () => {
    sale.going = false;
    return sale.soldOut;
  };
  onTestFinished(() => void sale.stop());
  return sale;
}

/** A database and a key prefix of the test's own. All that is opened through it is closed after the test. */
export async function openWorld({ stock, redisUrl, mysqlServerUrl } = {}) {
  const database = await createDatabase(mysqlServerUrl);
  if (!mysqlServerUrl) onTestFinished(() => database.drop());
  const prefix = `test-${randomBytes(4).toString('hex')}:`;
  const url = redisUrl ?? (await serverUrl('redis'));
  const redis = kept(new Redis(url));
  const keys = async (end = '') => {
    const found = [];
    for await (const page of redis.scanStream({ match: `*${prefix}*${end}`, count: 10_000 })) found.push(...page);
    return found;
  };
  const flush = async (end = '') => {
    const found = await keys(end);
    if (found.length > 0) await redis.del(found);
  };
  if (!redisUrl) onTestFinished(() => flush());

  function newPool(options = {}) {
    const pool = createPool({ uri: database.url, ...options });
    onTestFinished(() => pool.end().catch(() => {}));
    return pool;
  }

  function ledgerOn(store) {
    const ledger = createLedger({ store });
    onTestFinished(() => ledger.close().catch(() => {}));
    const heard = { lost: [], reads: [], duplicates: [], decider: [], errors: [] };
    for (const name of ['lost', 'duplicates', 'decider'])
      ledger.on(`store:${name}`, (event) => heard[name].push(event));
    ledger.on('store:reads', ({ from }) => heard.reads.push(from));
    ledger.on('error', (fault) => heard.errors.push(fault));
    const level = async (sku = 'A', at = location) => {
      const { onHand, reserved } = await ledger.level({ location: at, sku });
      return [onHand, reserved];
    };
    return { store, ledger, heard, level };
  }

  /** What one more process would have. */
  async function open(acknowledge, { client = kept(new Redis(url)), pool = newPool(), ...options } = {}) {
    await eventually(() => expect(client.status).toBe('ready'));
    const record = mysqlStore({ pool, timeoutMs: options.timeoutMs });
    return { ...ledgerOn(redisStore({ client, record, acknowledge, prefix, ...options })), record, client, pool };
  }

  async function start(script, options = {}) {
    const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
    const parameters = JSON.stringify({ mysqlUrl: database.url, redisUrl: url, prefix, ...options });
    const execArgv = ['--import', path('../../../../scripts/source.mjs')];
    const child = fork(path(`./scripts/${script}.ts`), [parameters], { execArgv, silent: true });
    onTestFinished(() => void child.kill('SIGKILL'));
    const seen = { stdout: '', stderr: '' };
    for (const stream in seen)
      child[stream].on('data', (chunk) => Object.assign(seen, { [stream]: seen[stream] + chunk }));
    const ended = once(child, 'close').then(([code]) => ({ code, ...seen }));
    const lines = () => seen.stdout.split('\n').slice(0, -1);
    return { lines, ended, kill: () => child.kill('SIGKILL') && ended };
  }

  const pool = newPool();
  const record = mysqlStore({ pool });
  await record.migrate();
  const direct = ledgerOn(record);
  if (stock) expect(await direct.ledger.receive(order('stock', stock))).toEqual(OK);
  const query = async (sql) => (await pool.query(sql))[0];
  /** Waits until MySQL has this of A, and checks its books. */
  const recorded = async (onHand, reserved) => {
    await eventually(async () => expect(await direct.level()).toEqual([onHand, reserved]));
    expect(await direct.ledger.verify()).toMatchObject({ ok: true });
  };
  const urls = { mysqlUrl: database.url, redisUrl: url };
  return { ...urls, prefix, redis, keys, flush, newPool, ledgerOn, open, start, direct, query, recorded };
}
