import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { createLedger, memoryStore, routedStore } from '@kucun/core';
import { nested } from '../bad-input/nested.ts';
import { limit, repeated, times } from './limit.ts';

const open = () => createLedger({ store: memoryStore() });
const linesOf = (count, quantity = 1) => times(count, (n) => ({ sku: `S${n}`, quantity }));
const command = (fields) => ({ id: 'c', location: 'l', lines: linesOf(1), ...fields });
const accepted = (answering) => answering.then(({ ok, reason }) => assert(ok, reason));
const invalid = (words) => new RegExp(`^INVALID_INPUT: .*${words}`);

/** `fields` are those of a forced `reserve`, which is then read back from the journal. */
function ofCommand(at, words, fields, more) {
  const prepare = (size) => async () => {
    const ledger = open();
    await accepted(ledger.reserve(command({ force: true, ...fields(size) })));
    assert.equal(structuredClone((await ledger.journal.read()).entries).length, 1);
  };
  return limit(at, invalid(words), prepare, more);
}

async function sourcing(locationCount, lineCount, strategy, stockOf = () => lineCount) {
  const ledger = open();
  const locations = times(locationCount, (n) => `l${n}`);
  for (const [n, location] of locations.entries()) {
    const lines = linesOf(lineCount).filter((_, line) => stockOf(n, line));
    if (lines.length > 0) await ledger.receive(command({ location, lines }));
  }
  return () => accepted(ledger.sourcing.reserve({ id: 'o', locations, lines: linesOf(lineCount), strategy }));
}

/** 10,000 lines whose keys have about this many bytes each. Control characters take the most room. */
function longKeys(storeOf, refusal, past) {
  const prepare = async (size) => {
    const { createPool } = await import('mysql2/promise');
    const { mysqlStore } = await import('@kucun/adapter-mysql');
    const record = mysqlStore({ pool: createPool(process.env.MYSQL_URL), timeoutMs: 300_000 });
    await record.migrate();
    const [store, cleanUp] = await storeOf(record);
    const ledger = createLedger({ store });
    const sku = (n) => '\x01'.repeat(Math.min(250, Math.floor((size - 10) / 6))) + n;
    const linesAt = (quantity) => times(10_000, (n) => ({ sku: sku(n), quantity }));
    const fields = { id: repeated(255), location: 'l' };
    return async () => {
      try {
        await accepted(ledger.reserve({ ...fields, lines: linesAt(2), force: true }));
        await accepted(ledger.amend({ ...fields, reservation: fields.id, lines: linesAt(1) }));
        await accepted(ledger.commit({ reservation: fields.id, force: true }));
        const { ok, levels } = await ledger.verify();
        assert.deepEqual([ok, levels], [true, 10_000]);
      } finally {
        await ledger.close().finally(cleanUp);
      }
    };
  };
  return limit(780, invalid(refusal), prepare, { heapMb: 1024, past });
}

async function overRedis(record) {
  const { Redis } = await import('ioredis');
  const { redisStore } = await import('@kucun/adapter-redis');
  const [client, prefix] = [new Redis(process.env.REDIS_URL, { lazyConnect: true }), `limits-${randomUUID()}:`];
  await client.connect();
  const cleanUp = async () => {
    for await (const keys of client.scanStream({ match: `*${prefix}*` })) if (keys.length > 0) await client.del(keys);
  };
  return [redisStore({ client, record, prefix, acknowledge: 'redis', timeoutMs: 300_000 }), cleanUp];
}

const texts = (fields, at, place) =>
  fields.map((field) => [
    field,
    ofCommand(at, `${field} must be at most`, (size) => place({ [field]: repeated(size) })),
  ]);
const onLine = (fields) => ({ lines: [{ sku: 'A', quantity: 1, ...fields }] });

export const LEDGER_LIMITS = {
  ...Object.fromEntries([
    ...texts(['id', 'actor', 'reason'], 255, (fields) => fields),
    ...texts(['owner', 'location', 'channel'], 64, (fields) => fields),
    ...texts(['sku'], 255, onLine),
    ...texts(['grade', 'type'], 64, onLine),
  ]),
  status: limit(
    64,
    invalid('status'),
    (size) => () => accepted(open().receive(command(onLine({ status: repeated(size) })))),
  ),
  'a quantity': ofCommand(1e12, '10\\^12', (quantity) => onLine({ quantity })),
  decimals: ofCommand(3, '3 decimals', (size) => onLine({ quantity: 10 ** -size })),
  'lines in a command': ofCommand(10_000, '1 to 10000', (size) => ({ lines: linesOf(size) })),
  'meta, in characters': ofCommand(4096, '4096 characters', (size) => ({ meta: { a: 'x'.repeat(size - 8) } })),
  'meta, in depth': ofCommand(64, '64 levels', (size) => ({ meta: nested(size) })),
  'meta, far too deep': ofCommand(64, 'meta', (size) => ({ meta: nested(size) }), { past: 100_000 }),
  ttlMs: ofCommand(100 * 365 * 86_400_000, '100 years', (ttlMs) => ({ ttlMs })),
  'a level': limit(1e12, invalid('10\\^12'), async (size) => {
    const ledger = open();
    await ledger.receive(command({ id: 'first' }));
    return () => accepted(ledger.receive(command({ lines: linesOf(1, size - 1) })));
  }),
  'levels in a read': limit(10_000, invalid('1 to 10000'), (size) => async () => {
    assert.equal((await open().levels(times(size, (n) => ({ location: 'l', sku: `S${n}` })))).length, size);
  }),
  'a page of the journal': limit(10_000, invalid('limit'), (size) => () => open().journal.read({ limit: size })),
  'countedAt, in seconds ahead': limit(300, invalid('countedAt'), (size) => {
    const ledger = createLedger({ store: memoryStore({ clock: { now: () => 2e12 } }) });
    return () => accepted(ledger.count(command({ countedAt: 2e12 + size * 1000 })));
  }),
  'parts of a kit': limit(1000, invalid('1 to 1000'), async (size) => {
    const ledger = open();
    await ledger.receive(command({ lines: linesOf(size) }));
    return async () => {
      await ledger.kits.define({ sku: 'KIT', parts: linesOf(size) });
      await accepted(ledger.reserve(command(onLine({ sku: 'KIT' }))));
    };
  }),
  'stores of a router': limit(100, invalid('100'), (size) => async () => {
    const stores = Object.fromEntries(times(size, (n) => [`s${n}`, memoryStore()]));
    const ledger = createLedger({ store: routedStore({ stores, locate: () => 's99' }) });
    await accepted(ledger.receive(command()));
    assert.equal((await ledger.journal.read({ after: await ledger.journal.head() })).entries.length, 0);
    await ledger.close();
  }),
  'locations to source from': limit(1000, invalid('1 to 1000'), (size) => sourcing(size, 1, 'priority')),
  'lines to source from 1,000 locations, with no small cover': limit(
    100,
    invalid('at most 100000'),
    (size) => sourcing(1000, size, 'fewest-splits', (n, line) => (n * 31 + line * (line + n)) % 17 === 0 || n === line),
    { heapMb: 256 },
  ),
  // Receipts have no limit of their own, so their memory must grow no faster than their number.
  'receipts of a purchase of 10,000': limit(10_000, /exceeds/, (size) => async () => {
    const ledger = open();
    await ledger.purchases.expect(command({ lines: linesOf(1, 10_000) }));
    for (let n = 0; n < size; n++) await accepted(ledger.purchases.receive(command({ receipt: `r${n}` })));
  }),
  'long keys, on MySQL': longKeys((record) => [record], 'max_allowed_packet', 1500),
  'long keys, where Redis decides': longKeys(overRedis, '7.8 MB', 790),
};
