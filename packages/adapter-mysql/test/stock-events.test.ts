import { mysqlStore } from '@kucun/adapter-mysql';
import {
  createLedger,
  createStockPublisher,
  memoryQueue,
  memoryStore,
  memoryTasks,
  restoreLedger,
  routedStore,
} from '@kucun/core';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { describeWith } from '../../../test/servers/index.ts';
import { eventually, outcome, unique, useDatabase } from './fixture.ts';

const lines = (quantity, sku = 'TEA') => [{ sku, quantity }];

function ledgerOn(store) {
  const ledger = createLedger({ store });
  onTestFinished(() => ledger.close());
  return ledger;
}

async function publishing(ledger, queue = memoryQueue(), tasks = memoryTasks()) {
  const publisher = createStockPublisher({ ledger, queue, tasks });
  onTestFinished(() => publisher.stop());
  await publisher.start();
  return { publisher, queue, published: () => eventually(async () => expect(await publisher.backlog()).toBe(0)) };
}

async function contentOf(store) {
  const range = { prefix: '', limit: 10_000 };
  const levels = (await store.scanLevels(range)).map(({ key, level }) => [key, { ...level, link: 0, updatedAt: 0 }]);
  return { levels, records: await store.scanRecords(range) };
}

const step = fc.record({
  kind: fc.nat(10),
  id: fc.nat(25),
  quantity: fc.integer({ min: 1, max: 4 }),
  east: fc.boolean(),
});

function act(ledger, { kind, id: number, quantity, east }) {
  const [location, to] = east ? ['east', 'west'] : ['west', 'east'];
  const [id, some] = [`o${number}`, lines(quantity)];
  const hold = { reservation: id, location };
  return [
    () => ledger.receive({ id, location, lines: lines(quantity * 5.125) }),
    () => ledger.reserve({ id, location, lines: some, ttlMs: null, meta: { note: '茶' } }),
    () => ledger.reserve({ id, location, lines: lines(1, 'BOX') }),
    () => ledger.commit(hold),
    () => ledger.release(hold),
    () => ledger.refund({ id, ...hold, lines: lines(1) }),
    () => ledger.amend({ id, ...hold, lines: some }),
    () => ledger.count({ id, location, lines: lines(quantity + 20) }),
    () => ledger.setPolicy({ id, location, lines: [{ sku: 'TEA', safety: quantity }] }),
    () =>
      ledger.transfers
        .prepare({ id, from: location, to, lines: some })
        .then(() => ledger.transfers.ship({ id, from: location })),
    () => ledger.kits.define({ sku: 'BOX', parts: some }),
  ][kind]();
}

describeWith('mysql', 'stock events', () => {
  const db = useDatabase();
  async function emptyStore() {
    const store = mysqlStore({ pool: db.pool(), tablePrefix: unique('e') });
    await store.migrate();
    return store;
  }
  const routed = async () =>
    routedStore({
      stores: { east: await emptyStore(), west: memoryStore() },
      locate: (location) => location as 'east',
    });

  test.each([
    ['one database', emptyStore, 1],
    ['two databases', routed, 2],
  ])('rebuild the levels, holds and used ids of %s, though each is published twice', async (_, open, seed) => {
    const [source, store, queue] = [await open(), await open(), memoryQueue()];
    const publish = queue.publish.bind(queue);
    queue.publish = (topic, messages) => publish(topic, [...messages, ...messages]);
    const ledger = createLedger({ store: source });
    const { publisher, published } = await publishing(ledger, queue);
    const first = { id: 'first', location: 'east', lines: lines(50) };
    await ledger.receive(first);
    for (const steps of fc.sample(fc.array(step, { minLength: 25 }), { seed, numRuns: 8 })) {
      await Promise.all(steps.map((one) => act(ledger, one)));
    }
    await eventually(async () => expect(await source.dueRecords({ tray: 4e15 + 1, limit: 1 })).toEqual([]));
    await published();
    const verification = await ledger.verify();
    await publisher.stop().then(() => ledger.close());

    expect(await restoreLedger({ store, queue })).toEqual({ entries: verification.entries });
    expect(await contentOf(store)).toEqual(await contentOf(source));
    const restored = ledgerOn(store);
    expect([await restored.verify(), await outcome(restored.receive(first))]).toEqual([verification, 'replayed']);
    expect(verification).toMatchObject({ ok: true, holds: expect.toSatisfy((holds) => holds > 0) });
  });

  test('a restore notices lost events, also when run again, and a rewind mends it', async () => {
    const [source, store, queue] = [memoryStore(), await emptyStore(), memoryQueue()];
    const ledger = ledgerOn(source);
    for (const id of ['a', 'b', 'c', 'd']) await ledger.receive({ id, location: 'east', lines: lines(1, id) });
    const publish = queue.publish.bind(queue);
    vi.spyOn(queue, 'publish').mockImplementationOnce((topic, messages) => publish(topic, messages.toSpliced(2, 1)));
    const { publisher, published } = await publishing(ledger, queue);
    await published();
    await expect(restoreLedger({ store, queue })).rejects.toThrow('up to event 2 of at least 4');
    await expect(restoreLedger({ store, queue })).rejects.toThrow('not empty');
    await expect(restoreLedger({ store, queue, resume: true })).rejects.toThrow('up to event 2 of at least 4');
    await publisher.rewind();
    await eventually(async () => expect(await queue.backlog({ topic: 'stock-events', group: 'restore' })).toBe(4));
    expect(await restoreLedger({ store, queue, resume: true })).toEqual({ entries: 4 });
    expect(await contentOf(store)).toEqual(await contentOf(source));
    expect(await store.journal.loadCursor('unfinished restore')).toBeUndefined();
  });

  test('a restore that failed inside a batch goes on, and one into a store with other entries says so', async () => {
    const [source, store, other] = [memoryStore(), await emptyStore(), memoryStore()];
    const ledger = ledgerOn(source);
    for (const id of ['a', 'b', 'c']) await ledger.receive({ id, location: 'east', lines: lines(1, id) });
    const { queue, published } = await publishing(ledger);
    await published();
    await queue.addGroup({ topic: 'stock-events', group: 'other' });
    vi.spyOn(store, 'apply').mockRejectedValueOnce(new Error('cut off'));
    await expect(restoreLedger({ store, queue })).rejects.toThrow('cut off');
    await restoreLedger({ store, queue, resume: true });
    expect(await contentOf(store)).toEqual(await contentOf(source));

    await ledgerOn(other).receive({ id: 'own', location: 'east', lines: lines(1) });
    await expect(restoreLedger({ store: other, queue, group: 'other', resume: true })).rejects.toThrow(
      '4 entries after 3 events',
    );
    await expect(restoreLedger({ store: memoryStore(), queue })).rejects.toThrow('no events');
  });

  test("the publisher's place moves only once the queue has the events, and a standby goes on from it", async () => {
    const [ledger, queue, tasks] = [ledgerOn(await emptyStore()), memoryQueue(), memoryTasks()];
    const publish = vi.spyOn(queue, 'publish').mockRejectedValue(new Error('down'));
    const first = await publishing(ledger, queue, tasks);
    const faults = [];
    first.publisher.on('error', ({ error }) => faults.push(error));
    await ledger.receive({ id: 'a', location: 'east', lines: lines(2.5), actor: 'till' });
    await eventually(() => expect(faults).not.toEqual([]));
    const second = await publishing(ledger, queue, tasks);
    await first.publisher.stop();
    expect(await second.publisher.backlog()).toBe(1);
    publish.mockClear().mockResolvedValue();
    await second.published();
    expect(JSON.parse(publish.mock.lastCall[1][0].value)).toMatchObject({
      database: null,
      position: 1,
      kind: 'receive',
      actor: 'till',
      changes: [{ sku: 'TEA', delta: { onHand: 2.5 }, level: { available: 2.5 } }],
    });
  });
});
