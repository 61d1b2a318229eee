// The steps of "Adding a database" in docs/growing.md.
import {
  createLedger,
  createReplicator,
  createSyncClient,
  ledgerLevels,
  memorySink,
  memoryStore,
  memorySyncStore,
  memoryTasks,
  routedStore,
} from '@kucun/core';
import { meituan } from '@kucun/platform-meituan';
import { meituanSimulator } from '@kucun/platform-meituan/simulator';
import { expect, onTestFinished, test, vi } from 'vitest';

const locate = (location) => (location.startsWith('cd-') ? 'second' : 'first');
const receipt = (id, location) => ({ id, location, lines: [{ sku: 'TEA', quantity: 5 }] });

test('shelves and the index of levels go on following when a router is put over the database', async () => {
  const app = { appId: '1000', secret: 'example-secret' };
  const simulator = await meituanSimulator(app);
  onTestFinished(() => simulator.close());
  const [first, tasks, syncStore, sink] = [memoryStore(), memoryTasks(), memorySyncStore(), memorySink()];

  async function deploy(store, locations, shelves) {
    const ledger = createLedger({ store });
    const platforms = { meituan: meituan({ ...app, baseUrl: simulator.baseUrl }) };
    const sync = createSyncClient({ ledger, tasks, store: syncStore, platforms });
    const index = createReplicator({ name: 'levels', tasks, source: ledgerLevels({ ledger }), sink });
    index.on('alert', () => {});
    const stop = () => Promise.all([sync.stop(), index.stop()]).then(() => ledger.close());
    onTestFinished(stop);
    await Promise.all([sync.start(), index.start()]);
    for (const location of locations) {
      await sync.link({ platform: 'meituan', location, shop: location, items: [{ sku: 'TEA' }] });
      await ledger.receive(receipt(`po-${locations.length}`, location));
    }
    await vi.waitFor(() => {
      expect(Object.fromEntries(locations.map((shop) => [shop, simulator.stock(shop, 'TEA')]))).toEqual(shelves);
      expect(Object.fromEntries([...sink.rows().values()].map((row) => [row.location, row.onHand]))).toEqual(shelves);
    }, 15_000);
    await sync.idle();
    await stop();
  }

  await deploy(first, ['sh-01'], { 'sh-01': 5 });
  const routed = routedStore({ stores: { first, second: memoryStore() }, locate });
  await deploy(routed, ['sh-01', 'cd-01'], { 'sh-01': 10, 'cd-01': 5 });
});

test.each(['a', 'z'])('a cursor from before the router is found in the store named %s', async (name) => {
  const [old, added] = [memoryStore(), memoryStore()];
  const store = routedStore({ stores: { [name]: old, added }, locate: (at) => (at === 'cd-01' ? 'added' : name) });
  const [alone, routed, stranger] = [old, store, memoryStore()].map((store) => createLedger({ store }));
  await Promise.all([alone, stranger].map((ledger) => ledger.receive(receipt('before', 'sh-01'))));
  const after = await alone.journal.head();
  for (const location of ['sh-01', 'cd-01']) await routed.receive(receipt('after', location));

  expect((await routed.journal.read({ after })).entries.map(({ id }) => id)).toEqual(['after', 'after']);
  routed.on('store:lost', () => {});
  const refusal = (after) => routed.journal.read({ after }).catch(({ code }) => code);
  expect(await refusal(await stranger.journal.head())).toBe('JOURNAL_REWOUND');
  expect(await refusal('nonsense')).toBe('INVALID_INPUT');
  await Promise.all([alone, routed, stranger].map((ledger) => ledger.close()));
});
