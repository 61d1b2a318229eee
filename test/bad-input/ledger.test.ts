import { createLedger, memoryStore, type StockLedger } from '@kucun/core';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { openWorld } from '../../packages/adapter-redis/test/ledger/fixture.ts';
import { describeWith } from '../servers/index.ts';
import { outcomeOf, runs, spoiled } from './spoil.ts';

const PAST = '2020-01-01T00:00+08:00';
const item = { sku: 'A', grade: 'standard', type: 'standard', status: 'saleable' };
const lines = [
  { ...item, quantity: 1 },
  { sku: 'B', quantity: 1 },
];
const options = { transaction: undefined };

/** Good arguments for every call, with every field that it takes. */
function callsOf(owner) {
  const notes = { owner, actor: 'me', channel: 'web', reason: 'why', meta: { a: [1] } };
  const stock = { id: 'new', location: 'l', lines, ...notes };
  const step = { ...stock, reservation: 'held' };
  const level = { owner, location: 'l', ...item };
  const transfer = (id) => ({ id, from: 'l', to: 'm', ...notes });
  const purchase = { id: 'due', location: 'l', ...notes };
  const commands = {
    receive: stock,
    reserve: { ...stock, lines: [...lines, { sku: 'KIT', quantity: 1 }], ttlMs: null, force: false },
    amend: step,
    extend: { ...step, lines: undefined, ttlMs: null },
    commit: { ...step, final: true, force: false, late: 'if-available' },
    release: { ...step, final: false },
    refund: { ...stock, deduct: 'sold', reservation: undefined },
    deduct: { ...stock, force: true, occurredAt: PAST },
    adjust: stock,
    count: {
      ...stock,
      lines: lines.map((line) => ({ ...line, version: undefined })),
      countedAt: undefined,
      opening: false,
    },
    move: { ...stock, lines: lines.map((line) => ({ ...line, to: { grade: 'b', type: 't', status: 'damaged' } })) },
    setPolicy: { ...stock, lines: [{ ...item, safety: 1, allowance: 2 }] },
    'transfers.prepare': { ...transfer('new'), lines, expectedAt: PAST },
    'transfers.ship': { ...transfer('prepared'), lines },
    'transfers.cancel': transfer('prepared'),
    'transfers.receive': { ...transfer('shipped'), receipt: 'r', lines },
    'transfers.close': transfer('shipped'),
    'purchases.expect': { ...stock, expectedAt: PAST },
    'purchases.receive': { ...purchase, receipt: 'r', lines },
    'purchases.close': purchase,
    'sourcing.reserve': { id: 'new', locations: ['m', 'l'], lines, strategy: 'fewest-splits', ttlMs: null, ...notes },
    level,
    levels: [level, level],
    reservation: { owner, reservation: 'held', location: 'l' },
  };
  const others = {
    'kits.define': { sku: 'BOX', parts: lines, ...notes },
    'kits.remove': { sku: 'KIT', ...notes },
    'kits.get': { owner, sku: 'KIT' },
    'kits.list': { owner },
    'transfers.get': transfer('shipped'),
    'transfers.list': { owner, from: 'l', to: 'm', overdue: false },
    'purchases.get': purchase,
    'purchases.list': { owner, location: 'l', overdue: false },
    'sourcing.reservations': { owner, reservation: 'held' },
    'sourcing.availability': { owner, locations: ['l', 'm'], items: [item] },
    scan: level,
    holds: level,
    history: level,
    movements: { ...level, from: PAST, to: '2100-01-01T00:00Z', by: 'location' },
    'journal.follow': { after: undefined, signal: AbortSignal.abort() },
    'journal.read': { after: undefined, limit: 10 },
  };
  return Object.fromEntries([
    ...Object.entries(commands).map(([name, command]) => [name, [command, options]]),
    ...Object.entries(others).map(([name, query]) => [name, [query]]),
  ]);
}

async function stockUp(ledger, owner) {
  const at = (id, quantity) => ({ id, owner, location: 'l', lines: lines.map((line) => ({ ...line, quantity })) });
  await ledger.receive(at('po', 100));
  await Promise.all([
    ledger.kits.define({ owner, sku: 'KIT', parts: lines }),
    ledger.reserve({ ...at('held', 2), ttlMs: null }),
    ledger.deduct(at('sold', 2)),
    ledger.purchases.expect(at('due', 2)),
    ...['prepared', 'shipped'].map((id) => ledger.transfers.prepare({ ...at(id, 2), from: 'l', to: 'm' })),
  ]);
  await ledger.transfers.ship({ id: 'shipped', owner, from: 'l' });
}

function invoke(ledger, name, args) {
  const [part, method] = name.includes('.') ? name.split('.') : [undefined, name];
  return outcomeOf(() => (ledger[part] ?? ledger)[method](...args));
}

/** True if the call has changed the books. */
async function check(ledger, name, args) {
  const before = await ledger.journal.head();
  const { value, error } = await invoke(ledger, name, args);
  if (error) expect(error, error.stack).toMatchObject({ name: 'KucunError', code: 'INVALID_INPUT' });
  if (error) expect(error.message).toMatch(/^.{10,400}$/s);
  const { entries } = await ledger.journal.read({ after: before });
  const moved = entries.filter(({ changes, kind }) => kind !== 'expire' && (changes.length > 0 || kind === 'kit'));
  if (value?.ok !== true) expect(moved).toEqual([]);
  return entries.length > 0;
}

const NAMES = Object.keys(callsOf('o'));

describe('a call with one part spoiled is answered, or refused whole as INVALID_INPUT', () => {
  test.each(NAMES)('%s', async (name) => {
    let ledger: StockLedger;
    const renew = async () => {
      if (ledger) expect((await ledger.verify()).differences).toEqual([]);
      await ledger?.close();
      ledger = createLedger({ store: memoryStore() });
      await stockUp(ledger, 'o');
    };
    await renew();
    const good = callsOf('o')[name];
    const { value, error } = await invoke(ledger, name, good);
    expect([error, value?.ok ?? true]).toEqual([undefined, true]);
    await renew();
    // With no signal, it would follow for ever.
    const cases = spoiled(good).filter((args) => name !== 'journal.follow' || args[0]?.signal !== undefined);
    const property = fc.asyncProperty(cases, async (args) => {
      if (await check(ledger, name, args)) await renew();
    });
    await fc.assert(property, runs(60));
    await ledger.close();
  });

  test('a sourcing strategy that gives junk holds nothing', async () => {
    const ledger = createLedger({ store: memoryStore() });
    await stockUp(ledger, 'default');
    let ids = 0;
    const property = fc.asyncProperty(spoiled([[{ location: 'l', lines }]]), async ([plan]) => {
      await check(ledger, 'sourcing.reserve', [{ id: `${ids++}`, locations: ['l'], lines, strategy: () => plan }]);
    });
    await fc.assert(property, runs(120));
    await ledger.close();
  });

  test('a spoiled cursor is refused, or read', async () => {
    const ledger = createLedger({ store: memoryStore() });
    await stockUp(ledger, 'o');
    await checkCursors(ledger, 200);
    await ledger.close();
  });
});

async function checkCursors(ledger, count) {
  const cursor = await ledger.journal.head();
  const edit = fc.tuple(fc.nat(cursor.length), fc.nat(2), fc.string({ maxLength: 3 }));
  const property = fc.asyncProperty(edit, async ([at, cut, text]) => {
    const after = cursor.slice(0, at) + text + cursor.slice(at + cut);
    const { error } = await outcomeOf(() => ledger.journal.read({ after }));
    if (error) expect(['INVALID_INPUT', 'JOURNAL_REWOUND'], error.stack).toContain(error.code);
  });
  await fc.assert(property, runs(count));
}

describeWith(['mysql', 'redis'], 'spoiled calls on real servers', () => {
  test.each(['record', 'redis'])('fail no good call beside them, with acknowledge: %s', async (mode) => {
    const world = await openWorld();
    const { ledger } = await world.open(mode);
    await stockUp(ledger, 'o');
    const calls = Object.entries(callsOf('o'))
      .filter(([name]) => name !== 'journal.follow')
      .map(([name, good]) => fc.tuple(fc.constant(name), spoiled(good)));
    const batch = fc.array(fc.oneof(...calls), { minLength: 20, maxLength: 20 });
    let received = 0;
    for (const spoiledCalls of fc.sample(batch, runs(8))) {
      const good = { id: `good ${received++}`, location: 'l', lines: [{ sku: 'GOOD', quantity: 1 }] };
      const outcomes = await Promise.all([...spoiledCalls, ['receive', [good]]].map((call) => invoke(ledger, ...call)));
      expect(outcomes.filter(({ error }) => error && error.code !== 'INVALID_INPUT')).toEqual([]);
    }
    expect((await ledger.level({ location: 'l', sku: 'GOOD' })).onHand).toBe(received);
    expect((await ledger.verify()).differences).toEqual([]);
    await checkCursors(ledger, 40);
  });
});
