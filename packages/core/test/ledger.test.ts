import { createLedger, isKucunError, memoryStore } from '@kucun/core';
import { fakeClock } from '@kucun/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';

const location = 'sh-01';
const tea = { location, sku: 'TEA' };
const order = (id, quantity, more = {}) => ({ id, location, lines: [{ sku: 'TEA', quantity }], ...more });
const OK = { ok: true, replayed: false };

async function stocked(options = {}) {
  const clock = fakeClock();
  const store = memoryStore({ clock });
  const ledger = createLedger({ store, ...options });
  onTestFinished(() => ledger.close());
  await ledger.receive(order('po', 10));
  return { clock, store, ledger };
}

describe('expiry by a fake clock', () => {
  test('a hold lasts to the millisecond, and reads show its end at once', async () => {
    const { clock, ledger } = await stocked();
    await ledger.reserve(order('o', 4));
    clock.advance(15 * 60_000 - 1);
    expect(await ledger.level(tea)).toMatchObject({ available: 6 });
    clock.advance(1);
    expect(await ledger.level(tea)).toMatchObject({ available: 10 });
    expect(await ledger.reservation({ reservation: 'o' })).toMatchObject({ state: 'expired', lines: [{ held: 0 }] });
  });

  test('an extended hold outlives its first time, and a replayed extend adds none', async () => {
    const { clock, ledger } = await stocked();
    await ledger.reserve(order('o', 4, { ttlMs: 1000 }));
    const extension = { id: 'more', reservation: 'o', ttlMs: 5000 };
    await ledger.extend(extension);
    clock.advance(4999);
    expect(await ledger.extend(extension)).toEqual({ ok: true, replayed: true });
    expect(await ledger.level(tea)).toMatchObject({ reserved: 4 });
    clock.advance(1);
    expect(await ledger.level(tea)).toMatchObject({ reserved: 0 });
  });

  test('an expiry decided on an old reading spares a hold that has changed since', async () => {
    const { clock, store, ledger } = await stocked();
    await ledger.reserve(order('o', 4, { ttlMs: 1000 }));
    clock.advance(1000);
    const oldReading = await store.dueRecords({ limit: 1 });
    await ledger.commit({ reservation: 'o', late: 'if-available' });
    vi.spyOn(store, 'dueRecords').mockResolvedValueOnce(oldReading);
    vi.spyOn(store, 'hasDue').mockReturnValueOnce(true);
    expect(await ledger.level(tea)).toMatchObject({ onHand: 6, reserved: 0 });
  });

  test('a failing sweep is reported once, not four times a second', async () => {
    const { store, ledger } = await stocked();
    const faults = [];
    ledger.on('error', (fault) => faults.push(fault.during));
    const dueRecords = vi.spyOn(store, 'dueRecords').mockRejectedValue(new Error('down'));
    await vi.waitFor(() => expect(dueRecords.mock.calls.length).toBeGreaterThan(2), 10_000);
    expect(faults).toEqual(['expiring holds']);
  });
});

describe('verify and rebuild', () => {
  /** Posts a change whose resulting level is off, as a hand edit of a row would leave it. */
  async function damaged(by) {
    const { store, ledger } = await stocked();
    const apply = store.apply.bind(store);
    vi.spyOn(store, 'apply').mockImplementationOnce((operation) =>
      apply({
        ...operation,
        decide(view) {
          const decision = operation.decide(view);
          for (const field in by) decision.posting.changes[0].after[field] += by[field] * 1000;
          return decision;
        },
      }),
    );
    await ledger.reserve(order('o', 4));
    return { store, ledger };
  }

  test('name the level, the field and both figures, and the rebuild is journalled', async () => {
    const { ledger } = await damaged({ onHand: 5, reserved: -1 });
    expect(await ledger.verify()).toMatchObject({
      ok: false,
      differences: [
        { ...tea, against: 'journal', field: 'onHand', actual: 15, expected: 10 },
        { ...tea, against: 'journal', field: 'reserved', actual: 3, expected: 4 },
        { ...tea, against: 'holds', field: 'reserved', actual: 3, expected: 4 },
      ],
    });
    expect(await ledger.rebuild()).toEqual({ corrected: 1 });
    expect(await ledger.level(tea)).toMatchObject({ onHand: 10, reserved: 4 });
    expect(await ledger.verify()).toMatchObject({ ok: true, levels: 1, entries: 3, holds: 1 });
    expect((await ledger.history(tea).next()).value.kind).toBe('rebuild');
  });

  test('two rebuilds at once correct a level once', async () => {
    const { store, ledger } = await damaged({ onHand: 5 });
    const other = createLedger({ store });
    const results = await Promise.all([ledger.rebuild(), other.rebuild(), ledger.deduct(order('till', 1))]);
    expect(results[0].corrected + results[1].corrected).toBe(1);
    expect(await ledger.level(tea)).toMatchObject({ onHand: 9 });
    await other.close();
  });
});

describe('the journal', () => {
  test("another store's cursor is JOURNAL_REWOUND, even where that position exists", async () => {
    const [first, second] = [await stocked(), await stocked()];
    const after = await first.ledger.journal.head();
    await expect(second.ledger.journal.read({ after })).rejects.toMatchObject({ code: 'JOURNAL_REWOUND' });
  });

  test('closing the ledger ends a follower', async () => {
    const { ledger } = await stocked();
    const ids = [];
    for await (const entry of ledger.journal.follow()) {
      ids.push(entry.id);
      await ledger.close();
    }
    expect(ids).toEqual(['po']);
  });
});

describe('misuse', () => {
  test.each([
    [undefined, /options/],
    [{}, /store/],
    [{ store: memoryStore }, /store/],
    [{ store: memoryStore(), holdTtlMs: 0 }, /holdTtlMs/],
    [{ store: memoryStore(), lowStock: '3' }, /lowStock/],
  ])('createLedger names its bad option %#', (options, names) => {
    expect(() => createLedger(options)).toThrow(names);
  });

  test.each([{ query() {} }, { transaction: {} }, { transaction: null }])(
    'a command never runs outside the transaction that was meant: %o',
    async (options) => {
      const { ledger } = await stocked();
      const error = await ledger.reserve(order('o', 1), options).catch((thrown) => thrown);
      expect(isKucunError(error, 'INVALID_INPUT')).toBe(true);
      expect(await ledger.level(tea)).toMatchObject({ reserved: 0 });
    },
  );

  test('a lowStock function and a logger that throw leave the write standing', async () => {
    const fail = () => {
      throw new Error('broken');
    };
    const { ledger } = await stocked({ lowStock: fail, logger: { info: fail, warn: fail, error: fail } });
    const faults = [];
    ledger.on('stock:low', fail).on('error', fail);
    ledger.on('error', (fault) => faults.push(fault.during));
    expect(await ledger.reserve(order('o', 9))).toEqual(OK);
    expect(faults).toEqual(['the lowStock function']);
  });
});

test('close resolves only after the calls under way', async () => {
  const { store, ledger } = await stocked();
  const apply = store.apply.bind(store);
  const steps = [];
  vi.spyOn(store, 'apply').mockImplementationOnce(async (operation) => {
    await new Promise((resolve) => setTimeout(resolve, 20));
    steps.push('applied');
    return apply(operation);
  });
  await Promise.all([ledger.reserve(order('o', 1)), ledger.close().then(() => steps.push('closed'))]);
  expect(steps).toEqual(['applied', 'closed']);
});
