import { esSink, esSnapshotSource } from '@kucun/adapter-es';
import {
  createLedger,
  createReconciler,
  createReplicator,
  createSnapshotJob,
  KucunError,
  ledgerLevels,
  memorySink,
  memorySnapshots,
  memoryStore,
  memoryTasks,
  routedStore,
} from '@kucun/core';
import { expect, onTestFinished, test, vi } from 'vitest';
import { describeWith } from '../../../test/servers/index.ts';
import { indexPrefix, searchClient } from './fixture.ts';

const receive = (ledger, id, location, skus) =>
  ledger.receive({ id, location, lines: skus.map((sku) => ({ sku, quantity: 2.5 })) });

async function replicating(ledger, sink) {
  const replicator = createReplicator({
    name: 'levels',
    tasks: memoryTasks(),
    source: ledgerLevels({ ledger }),
    sink,
    heartbeatMs: 50,
  });
  onTestFinished(() => replicator.stop().then(() => ledger.close()));
  await replicator.on('alert', () => {}).start();
  return replicator;
}

describeWith('search', 'the index of levels', () => {
  test('follows a ledger on two stores, can be searched and reconciled, and stands in for it in a snapshot', async () => {
    const [client, index] = [searchClient(), indexPrefix()];
    const stores = { east: memoryStore(), west: memoryStore() };
    const ledger = createLedger({ store: routedStore({ stores, locate: (location) => location as 'east' }) });
    await receive(
      ledger,
      'before',
      'east',
      Array.from({ length: 2100 }, (_, sku) => `S${sku}`),
    );
    await receive(ledger, 'before', 'west', ['a|b', '茶'.repeat(255)]);
    const replicator = await replicating(ledger, esSink({ client, index }));
    await ledger.reserve({ id: 'order', location: 'west', lines: [{ sku: 'a|b', quantity: 2.5 }] });
    await replicator.idle();
    await client.indices.refresh({ index });
    const { hits } = await client.search({ index, query: { range: { available: { lte: 0 } } } });
    expect(hits.hits.map(({ _source }) => _source)).toEqual(await ledger.levels([{ location: 'west', sku: 'a|b' }]));

    await client.index({ index, id: 'stray', document: { sku: 'stray' } });
    const report = await createReconciler({ ledger, copies: replicator.copies }).run();
    expect(report).toMatchObject({ repaired: 1 });

    await client.indices.refresh({ index });
    vi.spyOn(stores.east, 'scanLevels').mockRejectedValue(new KucunError('UNAVAILABLE', 'down'));
    const job = createSnapshotJob({
      ledger,
      fallback: esSnapshotSource({ client, index }),
      snapshots: memorySnapshots(),
      backoffMs: 0,
    });
    expect(await job.run({ date: '2027-01-02' })).toMatchObject({
      state: 'done',
      source: 'elasticsearch',
      exact: false,
      rows: 2102,
      onHand: 5255,
    });
  });
});

test("the index of levels follows the ledger's database back in time", async () => {
  const [lost, replica] = [memoryStore(), memoryStore()];
  let current = lost;
  const bound = (value) => (typeof value === 'function' ? value.bind(current) : value);
  const ledger = createLedger({ store: new Proxy(lost, { get: (_, name) => bound(current[name]) }) });
  const sink = memorySink();
  const replicator = await replicating(ledger, sink);
  await receive(ledger, 'lost', 'east', ['A', 'B']);
  await receive(ledger, 'lost too', 'east', ['A']);
  await replicator.idle();
  current = replica;
  await receive(ledger, 'new', 'east', ['A']);
  await vi.waitFor(
    () => expect([...sink.rows().values()]).toMatchObject([{ sku: 'A', onHand: 2.5, version: 1 }]),
    15_000,
  );
});
