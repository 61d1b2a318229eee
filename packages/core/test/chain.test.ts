import { createLedger, createReconciler, KucunError, memoryStore, routedStore } from '@kucun/core';
import { fakeClock } from '@kucun/testing';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { interrupted } from '../../testing/src/ledger/interruptions.ts';
import { Random } from '../../testing/src/random.ts';
import { collect } from '../../testing/src/waiting.ts';

const OK = { ok: true, replayed: false };
const eventually = (check) => vi.waitFor(check, { timeout: 15_000, interval: 10 });
const tea = (quantity) => [{ sku: 'TEA', quantity }];

/** A memory store whose every call first passes `gate`, which may throw or wait. */
function gated(clock) {
  const inner = memoryStore({ clock });
  const control = { inner, gate: (_name, _argument) => {}, store: undefined };
  const guard = (target, names) =>
    Object.fromEntries(
      names.map((name) => [
        name,
        async (...args) => {
          await control.gate(name, args[0]);
          return target[name](...args);
        },
      ]),
    );
  control.store = {
    ...guard(inner, ['apply', 'levels', 'scanLevels', 'findRecords', 'scanRecords', 'dueRecords', 'audit']),
    journal: {
      ...guard(inner.journal, ['read', 'head', 'loadCursor', 'saveCursor']),
      history: (key) => inner.journal.history(key),
    },
    attach: () => inner.attach(),
  };
  return control;
}

function down() {
  throw new KucunError('UNAVAILABLE', 'down');
}

/** The location `west` is on a store of its own. */
async function chain(stock = {}) {
  const clock = fakeClock();
  const [east, west] = [gated(clock), gated(clock)];
  const store = routedStore({
    stores: { east: east.store, west: west.store },
    locate: (at) => (at === 'west' ? 'west' : 'east'),
  });
  const open = (wrap = (same) => same) => {
    const opened = createLedger({ store: wrap(store) });
    onTestFinished(() => opened.close());
    return opened;
  };
  const ledger = open();
  for (const [location, quantity] of Object.entries(stock))
    await ledger.receive({ id: 'po', location, lines: tea(quantity) });
  const level = (location) => ledger.level({ location, sku: 'TEA' });
  const reserved = () => Promise.all(Object.keys(stock).map(async (location) => (await level(location)).reserved));
  return { clock, east, west, ledger, open, level, reserved };
}

async function ship(ledger, id, quantity, to = 'west') {
  expect(await ledger.transfers.prepare({ id, from: 'east', to, lines: tea(quantity) })).toEqual(OK);
  expect(await ledger.transfers.ship({ id, from: 'east' })).toEqual(OK);
}

describe('a target that is down', () => {
  test('gets its goods from another process, and is reported once', async () => {
    const { west, open, level } = await chain({ east: 10 });
    const shipper = open();
    const faults = [];
    shipper.on('error', ({ during }) => faults.push(during));
    west.gate = down;
    for (const id of ['first', 'second']) await ship(shipper, id, 2);
    await shipper.close();
    expect(faults.filter((during) => during.includes('another location'))).toHaveLength(1);
    west.gate = () => {};
    await eventually(async () => expect((await level('west')).incoming).toBe(4));
  });

  test('makes nothing due at the source, and delays no other transfer, expiry or kit', async () => {
    const { clock, east, west, ledger, level } = await chain({ east: 10 });
    await ledger.kits.define({ sku: 'BOX', parts: tea(2) });
    west.gate = down;
    await ship(ledger, 'stuck', 1);
    const hanging = new Promise((resolve) => onTestFinished(resolve));
    west.gate = () => hanging;
    clock.advance(3_600_000);
    expect(east.inner.hasDue()).toBe(false);
    await ship(ledger, 'free', 1, 'north');
    expect(
      await ledger.reserve({ id: 'order', location: 'east', lines: [{ sku: 'BOX', quantity: 4 }], ttlMs: 5 }),
    ).toEqual(OK);
    clock.advance(5);
    await eventually(async () => expect((await level('east')).reserved).toBe(0));
    expect((await level('north')).incoming).toBe(1);
    expect(await collect(ledger.scan({ location: 'east' }))).toHaveLength(1);
  });

  test('holds back only its own journal entries, and none is lost', async () => {
    const { west, ledger } = await chain({ west: 1, east: 1 });
    west.gate = down;
    const page = await ledger.journal.read();
    expect(page.entries.map(({ location }) => location)).toEqual(['east']);
    await expect(ledger.journal.read({ after: page.cursor })).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    west.gate = () => {};
    expect((await ledger.journal.read({ after: page.cursor })).entries.map(({ location }) => location)).toEqual([
      'west',
    ]);
  });

  test('gets a recipe when it is defined again', async () => {
    const { west, ledger } = await chain({ west: 4 });
    west.gate = down;
    await expect(ledger.kits.define({ sku: 'BOX', parts: tea(2) })).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    west.gate = () => {};
    await ledger.kits.define({ sku: 'BOX', parts: tea(2) });
    expect((await ledger.level({ location: 'west', sku: 'BOX' })).sellable).toBe(2);
  });
});

test('goods are received while their source is down, if the target is named', async () => {
  const { east, ledger } = await chain({ east: 10 });
  await ship(ledger, 'move', 2);
  east.gate = down;
  expect(await ledger.transfers.receive({ id: 'move', from: 'east', to: 'west' })).toEqual(OK);
});

test('goods that are quicker than the relay are received', async () => {
  const { west, ledger, level } = await chain({ east: 10 });
  west.gate = down;
  await ship(ledger, 'move', 2);
  west.gate = () => {};
  expect(await ledger.transfers.receive({ id: 'move', from: 'east' })).toEqual(OK);
  expect(await level('west')).toMatchObject({ onHand: 2, incoming: 0 });
});

test.each([false, true])(
  'a receipt stays a replay when its source has lost the shipment (cancelled: %s)',
  async (ends) => {
    const { west, ledger } = await chain({ east: 10 });
    const move = { id: 'move', from: 'east' };
    await ship(ledger, 'move', 4);
    expect(await ledger.transfers.receive(move)).toEqual(OK);
    const stores = { east: memoryStore(), west: west.inner };
    const restored = createLedger({ store: routedStore({ stores, locate: (location) => location }) });
    onTestFinished(() => restored.close());
    await restored.receive({ id: 'po', location: 'east', lines: tea(10) });
    await restored.transfers.prepare({ ...move, to: 'west', lines: tea(4) });
    if (ends) await restored.transfers.cancel(move);
    expect(await restored.transfers.receive(move)).toEqual({ ok: true, replayed: true });
  },
);

test.each([
  ['west', { actual: 0, expected: 4 }],
  ['east', { actual: 4, expected: 0 }],
])('the reconciler finds a transfer that the %s store has lost', async (lost, quantities) => {
  const { east, west, ledger } = await chain({ east: 10 });
  await ship(ledger, 'move', 4);
  expect((await createReconciler({ ledger }).run()).drift).toEqual([]);
  await ledger.close();
  const stores = { east: east.inner, west: west.inner, [lost]: memoryStore() };
  const restored = createLedger({ store: routedStore({ stores, locate: (location) => location }) });
  const subject = { against: 'shipment', transfer: 'move', from: 'east', location: 'west', sku: 'TEA' };
  expect((await createReconciler({ ledger: restored }).run()).drift).toMatchObject([{ subject, ...quantities }]);
  await restored.close();
});

test('verify finds incoming stock that no transfer or purchase explains', async () => {
  const { west, ledger } = await chain({ east: 10 });
  await ledger.purchases.expect({ id: 'po', location: 'west', lines: tea(3) });
  const [record] = await west.inner.scanRecords({ prefix: 'purchase|', limit: 1 });
  const records = [{ ...record, body: record.body.with(0, []) }];
  await west.inner.apply({ decide: () => ({ posting: { changes: [], records } }) });
  expect((await ledger.verify()).differences).toMatchObject([{ against: 'inbound', actual: 3, expected: 0 }]);
});

describe('sourcing that is cut short', () => {
  const order = { id: 'order', locations: ['east', 'west'], lines: tea(3), ttlMs: null };

  async function halfHeld() {
    const made = await chain({ east: 2, west: 2 });
    const caller = made.open();
    made.west.gate = (name) => name === 'apply' && down();
    await expect(caller.sourcing.reserve(order)).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
    await caller.close();
    made.west.gate = () => {};
    expect(await made.reserved()).toEqual([2, 0]);
    return made;
  }

  test('is undone by another process, cannot be committed, and leaves its id free', async () => {
    const { clock, ledger, reserved } = await halfHeld();
    expect(await ledger.commit({ reservation: 'order' })).toEqual({ ok: false, reason: 'unknown' });
    clock.advance(5000);
    await eventually(async () => expect(await reserved()).toEqual([0, 0]));
    expect(await ledger.sourcing.reserve({ ...order, lines: tea(4) })).toMatchObject(OK);
  });

  test('is finished by a retry, with the same plan', async () => {
    const { ledger, reserved } = await halfHeld();
    await ledger.receive({ id: 'more', location: 'east', lines: tea(9) });
    expect(await ledger.sourcing.reserve(order)).toMatchObject(OK);
    expect(await reserved()).toEqual([2, 1]);
  });

  test('stays cancelled if it is released meanwhile', async () => {
    const { ledger, reserved } = await halfHeld();
    expect(await ledger.release({ reservation: 'order' })).toMatchObject(OK);
    expect(await ledger.sourcing.reserve(order)).toEqual({ ok: false, reason: 'released' });
    expect(await reserved()).toEqual([0, 0]);
  });

  test('holds nothing through a part that lands after it was undone', async () => {
    const { clock, west, ledger, reserved } = await chain({ east: 2, west: 2 });
    let late: unknown;
    west.gate = (name, operation) => {
      if (name !== 'apply' || late) return;
      late = operation;
      down();
    };
    await expect(ledger.sourcing.reserve(order)).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
    clock.advance(5000);
    await eventually(async () =>
      expect(await west.inner.scanRecords({ prefix: 'reserve|', limit: 1 })).toHaveLength(1),
    );
    await west.inner.apply(late);
    await eventually(async () => expect(await reserved()).toEqual([0, 0]));
  });

  test.each([1, 2, 3])('at any step, with repeats, ends with each order whole or absent (seed %i)', async (seed) => {
    const { clock, ledger, open, reserved } = await chain({ east: 11, west: 20, north: 20 });
    const random = new Random(seed);
    const callers = [1, 2].map(() => open((store) => interrupted(store, random, 12)));
    const acknowledged = new Map();
    const send = async (id) => {
      const answer = await random
        .pick(callers)
        .sourcing.reserve({ ...order, id, locations: ['east', 'west', 'north'], lines: tea(7) });
      if (answer.ok) expect(answer.holds).toEqual(acknowledged.get(id) ?? answer.holds);
      if (answer.ok) acknowledged.set(id, answer.holds);
    };
    for (let round = 0; round < 25; round++) {
      const sent = await Promise.allSettled([1, 2, 3].map(() => send(`order-${random.between(1, 9)}`)));
      for (const { reason } of sent) if (reason) expect(reason).toBeInstanceOf(KucunError);
      if (random.chance(20)) clock.advance(5000);
    }
    await Promise.all(callers.map((caller) => caller.close()));
    clock.advance(5000);
    await eventually(async () => {
      let total = 0;
      for (let n = 1; n <= 9; n++) {
        const parts = await ledger.sourcing.reservations({ reservation: `order-${n}` });
        const held = parts.reduce((sum, { lines }) => sum + lines[0].held, 0);
        expect(acknowledged.has(`order-${n}`) ? [7] : [0, 7]).toContain(held);
        total += held;
      }
      expect((await reserved()).reduce((sum, one) => sum + one)).toBe(total);
    });
    expect(acknowledged.size).toBeGreaterThan(0);
    expect((await ledger.verify()).differences).toEqual([]);
  });
});

test("a catalogue's import does not read every recipe for each kit", async () => {
  const store = memoryStore();
  const ledger = createLedger({ store });
  onTestFinished(() => ledger.close());
  const scans = vi.spyOn(store, 'scanRecords');
  for (let kit = 0; kit < 200; kit++) await ledger.kits.define({ sku: `BOX-${kit}`, parts: tea(1) });
  expect(scans.mock.calls.length).toBeLessThan(10);
});

test('fewest-splits uses as few locations as trying every set does', async () => {
  const basket = (min, max) => fc.array(fc.integer({ min, max }), { minLength: 3, maxLength: 3 });
  const linesOf = (quantities) => quantities.map((quantity, n) => ({ sku: `S${n}`, quantity }));
  const property = fc.asyncProperty(
    fc.array(basket(0, 5), { minLength: 1, maxLength: 7 }),
    basket(1, 9),
    async (shelves, needs) => {
      const ledger = createLedger({ store: memoryStore() });
      const locations = shelves.map((_, n) => `shop-${n}`);
      for (const [n, location] of locations.entries())
        await ledger.count({ id: 'count', location, lines: linesOf(shelves[n]) });
      const answer = await ledger.sourcing.reserve({
        id: 'order',
        locations,
        lines: linesOf(needs),
        strategy: 'fewest-splits',
      });
      await ledger.close();
      const sets = Array.from({ length: 2 ** shelves.length }, (_, bits) => shelves.filter((_, n) => bits & (1 << n)));
      const covers = (set) => needs.every((need, sku) => set.reduce((sum, shelf) => sum + shelf[sku], 0) >= need);
      expect(answer.ok ? answer.holds.length : Infinity).toBe(
        Math.min(...sets.filter(covers).map((set) => set.length)),
      );
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 200 });
});

test('a sale from before a count, uploaded while the count reads the history, is taken once', async () => {
  const { clock, east, ledger, level } = await chain({ east: 10 });
  const [soldAt, countedAt] = [clock.now() + 1, clock.now() + 2];
  clock.advance(5);
  await ledger.deduct({ id: 'after', location: 'east', lines: tea(1) });
  let applies = 0;
  east.gate = (name) =>
    name === 'apply' &&
    ++applies === 2 &&
    ledger.deduct({ id: 'before', location: 'east', lines: tea(3), occurredAt: soldAt });
  expect(await ledger.count({ id: 'count', location: 'east', lines: tea(7), countedAt })).toEqual({
    ...OK,
    variances: [],
  });
  expect((await level('east')).onHand).toBe(6);
});

test('a count is saved although a new dated sale gets in before each of its tries', async () => {
  const { clock, east, ledger, level } = await chain({ east: 100 });
  const countedAt = clock.now() + 1;
  let sales = 0;
  east.gate = (name, operation) => {
    if (name !== 'apply' || !operation.records[0].startsWith('count|')) return;
    clock.advance(5);
    return ledger.deduct({ id: `till-${sales++}`, location: 'east', lines: tea(1), occurredAt: clock.now() });
  };
  expect(await ledger.count({ id: 'count', location: 'east', lines: tea(90), countedAt })).toMatchObject(OK);
  expect((await level('east')).onHand).toBe(90 - sales);
});

describe('routedStore', () => {
  test('scans give each row once, in pages that cross stores, and a recipe once', async () => {
    const { ledger } = await chain({ west: 1, east: 1, north: 1 });
    for (const sku of ['BOX', 'CRATE']) await ledger.kits.define({ sku, parts: tea(2) });
    for (const [scan, count] of [
      ['scanLevels', 3],
      ['scanRecords', 5],
    ]) {
      const keys = [];
      for (let page = []; page.length > 0 || keys.length === 0; keys.push(...page.map(({ key }) => key))) {
        page = await ledger.store[scan]({ prefix: '', after: keys.at(-1), limit: 1 });
      }
      expect([keys.length, new Set(keys).size]).toEqual([count, count]);
    }
  });

  test('names what is wrong with its options, and ships nothing to a location that it cannot place', async () => {
    const east = memoryStore();
    const locate = (location) => location;
    expect(() => routedStore({ stores: {}, locate })).toThrow(/1 to 100 stores/);
    expect(() => routedStore({ stores: { east, west: east }, locate })).toThrow(/twice/);
    expect(() => routedStore({ stores: { east } })).toThrow(/locate must be a function/);
    const ledger = createLedger({ store: routedStore({ stores: { east }, locate }) });
    await ledger.receive({ id: 'po', location: 'east', lines: tea(1) });
    const preparing = ledger.transfers.prepare({ id: 'move', from: 'east', to: 'mars', lines: tea(1) });
    await expect(preparing).rejects.toThrow('locate("mars") must be one of east, not "mars".');
    await ledger.close();
  });
});
