import { createLedger, createReconciler, KucunError, memoryStore, memorySyncStore, routedStore } from '@kucun/core';
import { syncStoreConformance } from '@kucun/testing';
import { describe, expect, test, vi } from 'vitest';
import { all, chain, eventually, pushes, skus } from './chain.ts';

const names = ['meituan'];

describe('memorySyncStore', () => {
  for (const { name, run } of syncStoreConformance({ store: () => memorySyncStore() })) test(name, run);
});

describe('following the ledger', () => {
  test('a full sync throws what its async onProgress throws', async () => {
    const c = await chain({ names });
    await c.link(['A']);
    await expect(c.sync.fullSync({ onProgress: () => Promise.reject(new Error('gone')) })).rejects.toThrow('gone');
  });

  test('pushes nothing for a shop that is linked before its stock is imported', async () => {
    const c = await chain();
    for (const sim of Object.values(c.sims)) sim.put('s', { itemId: 'A', stock: 8 });
    await c.link(['A']);
    await c.sync.fullSync();
    expect(await c.shelves('A')).toEqual([8, 8, 8]);
    await c.count({ A: 3 });
    expect(await c.shelves('A')).toEqual([3, 3, 3]);
  });

  test('pushes nothing for an item that is linked before its import, though the host has sent its stock', async () => {
    const c = await chain({ names });
    const stock = (sku) => c.sync.setStock({ platform: 'meituan', shop: 's', items: [{ sku, quantity: 8 }] });
    await stock('A');
    await c.link(['A']);
    await c.sync.idle().then(() => c.sync.stop());
    // The second link comes while the host's request is on its way.
    const write = c.store.write.bind(c.store);
    vi.spyOn(c.store, 'write')
      .mockImplementationOnce(write)
      .mockImplementationOnce((rows) => c.link(['B']).then(() => write(rows)));
    await stock('B');
    await c.sync.start();
    await c.sync.fullSync();
    expect([await c.shelves('A'), await c.shelves('B')]).toEqual([[8], [8]]);
  });

  test.each([
    ['one database', () => memoryStore()],
    ['several', () => routedStore({ stores: { a: memoryStore(), b: memoryStore() }, locate: () => 'b' })],
  ])('is waited for only up to the call, under changes that never pause: %s', async (_, storeOf) => {
    const c = await chain({ names, ledger: createLedger({ store: storeOf() }) });
    await c.link(['A']);
    const read = c.ledger.journal.read.bind(c.ledger.journal);
    vi.spyOn(c.ledger.journal, 'read').mockImplementation((query) =>
      c.ledger.receive(c.command({ B: 1 })).then(() => read(query)),
    );
    await c.count({ A: 5 });
    await c.sync.idle({ signal: AbortSignal.timeout(10_000) });
    expect(c.meituan.stock('s', 'A')).toBe(5);
  });

  test('takes a backlog of recipes a page at a time, whatever the number of shops', async () => {
    const c = await chain({ names });
    for (const shop of skus(30)) await c.link(['K0', 'K99'], { shop, location: shop });
    await c.count({ A: 6 }, { location: 'S29' });
    await c.sync.idle().then(() => c.sync.stop());
    for (const sku of skus(100, 'K')) await c.ledger.kits.define({ sku, parts: [{ sku: 'A', quantity: 2 }] });
    await c.sync.start().then(() => c.sync.idle());
    expect([c.meituan.stock('S29', 'K0'), c.meituan.stock('S29', 'K99')]).toEqual([3, 3]);
  });

  test('sends the newest value, and never one that the platform has', async () => {
    const c = await chain({ names, start: false });
    for (const quantity of [1, 2, 10]) await c.count({ A: quantity });
    await c.link(['A']);
    await c.sync.start();
    await c.sync.idle();
    await c.ledger.reserve(c.command({ A: 2 }, { id: 'web' }));
    await c.sync.idle();
    await c.ledger.commit({ reservation: 'web' });
    await c.link(['A']);
    await c.sync.idle();
    expect(pushes(c.meituan)).toEqual(['A=10', 'A=8']);
  });

  test('N changed items cost ceil(N / batch size) requests, whatever changes came to nothing between them', async () => {
    const c = await chain();
    await c.count(Object.fromEntries(skus(900).map((sku) => [sku, 5])));
    await c.link(skus(900));
    await c.sync.idle();
    expect(Object.values(c.sims).map((sim) => sim.requests.splice(0).length)).toEqual([5, 18, 9]);
    await c.count(Object.fromEntries(skus(900).map((sku, n) => [sku, n % 2 ? 5.5 : 4])));
    await c.sync.idle();
    expect(Object.values(c.sims).map((sim) => sim.requests.length)).toEqual([3, 9, 5]);
  });

  test('applies packs, shares, buffers and the selling policy', async () => {
    const c = await chain({ names });
    await c.count({ A: 100, B: 0.3 });
    await c.ledger.setPolicy({ id: 'p', location: 'l', lines: [{ sku: 'A', safety: 10 }] });
    await c.link(['A', { sku: 'A', itemId: 'six', unitsPerPack: 6, buffer: 0 }], { share: 0.5, buffer: 4 });
    await c.link([{ sku: 'B', unitsPerPack: 0.1 }]);
    expect([await c.shelves('A'), await c.shelves('six'), await c.shelves('B')].flat()).toEqual([41, 7, 3]);
  });

  test("follows a kit's parts and its recipe", async () => {
    const c = await chain();
    const define = (quantity) =>
      c.ledger.kits.define({
        sku: 'KIT',
        parts: [
          { sku: 'A', quantity },
          { sku: 'B', quantity: 1 },
        ],
      });
    await c.link(['KIT']);
    await define(2);
    expect(await c.shelves('KIT')).toEqual([undefined, undefined, undefined]);
    await c.count({ A: 10, B: 9 });
    expect(await c.shelves('KIT')).toEqual([5, 5, 5]);
    await c.jd.push(c.jd.order('s', [{ itemId: 'KIT', quantity: 2 }]), 'paid');
    expect(await c.shelves('KIT')).toEqual([3, 3, 3]);
    await define(1);
    expect(await c.shelves('KIT')).toEqual([6, 6, 6]);
  });

  test('pushes 10 again after the platform sells one and we restock one', async () => {
    const c = await chain({ names });
    await c.count({ A: 10 });
    await c.link(['A']);
    await c.sync.idle();
    await c.sync.stop();
    c.meituan.order('s', [{ itemId: 'A', quantity: 1 }]);
    await c.ledger.deduct(c.command({ A: 1 }, { channel: 'meituan' }));
    await c.ledger.receive(c.command({ A: 1 }));
    await c.sync.start();
    expect(await c.shelves('A')).toEqual([10]);
  });

  test("knows a release for the platform's own, although it names no channel", async () => {
    const c = await chain({ names });
    await c.count({ A: 10 });
    await c.ledger.reserve(c.command({ A: 1 }, { id: 'o', channel: 'meituan' }));
    await c.link(['A']);
    await c.sync.idle();
    await c.sync.stop();
    c.meituan.put('s', { itemId: 'A', stock: 10 });
    await c.ledger.release({ reservation: 'o' });
    await c.ledger.deduct(c.command({ A: 1 }));
    await c.sync.start();
    expect(await c.shelves('A')).toEqual([9]);
  });

  test("adds JD's own holds back, from before the link and after it, and no others", async () => {
    const c = await chain({ names: ['jd'] });
    await c.count({ A: 10 });
    await c.ledger.reserve(c.command({ A: 2 }, { id: 'j1', channel: 'jd' }));
    await c.ledger.reserve(c.command({ A: 1 }));
    await c.link(['A']);
    expect(await c.shelves('A')).toEqual([9]);
    await c.ledger.amend({ id: 'e', reservation: 'j1', lines: [{ sku: 'A', quantity: 4 }] });
    expect(await c.shelves('A')).toEqual([9]);
    await c.ledger.commit({ id: 'part', reservation: 'j1', lines: [{ sku: 'A', quantity: 3 }] });
    expect(await c.shelves('A')).toEqual([6]);
  });

  test('loses no change that comes while a value is being read or sent', async () => {
    const c = await chain({ names, start: false });
    await c.count({ A: 5 });
    await c.link(['A']);
    await c.sync.start();
    await c.sync.idle();
    const levels = c.ledger.store.levels.bind(c.ledger.store);
    for (const [first, second] of [
      [6, 7],
      [7.5, 2],
    ]) {
      vi.spyOn(c.ledger.store, 'levels').mockImplementationOnce(async (keys) => {
        const stale = await levels(keys);
        await c.count({ A: second });
        await eventually(async () =>
          expect((await c.store.read(['["journal"]']))[0].value).toContain(await c.ledger.journal.head()),
        );
        return stale;
      });
      await c.count({ A: first });
      await eventually(() => expect(c.meituan.stock('s', 'A')).toBe(second));
      await c.sync.idle();
    }
  });

  test('ends at the newest value when a push times out and lands after a newer one', async () => {
    const c = await chain({ names, client: { timeoutMs: 300 }, recheckAfterMs: [100, 600, 3000, 10_000] });
    await c.link(['A']);
    c.meituan.inject({ kind: 'late' });
    await c.count({ A: 5 });
    await c.sync.idle();
    await c.count({ A: 3 });
    await eventually(() => expect(c.meituan.stock('s', 'A')).toBe(3));
    c.meituan.landLate();
    expect(c.meituan.stock('s', 'A')).toBe(5);
    await eventually(() => expect(c.meituan.stock('s', 'A')).toBe(3));
  });

  test('is not delayed by a platform that hangs or is barred', async () => {
    const c = await chain({ client: { barMs: 60_000 } });
    c.meituan.inject({ kind: 'late', share: 1 });
    c.jd.inject({ kind: 'rate', share: 1 });
    await c.link(['A']);
    for (const quantity of [1, 2]) {
      await c.count({ A: quantity });
      await eventually(() => expect(c.eleme.stock('s', 'A')).toBe(quantity));
    }
    expect([c.meituan.requestCount, c.jd.requestCount]).toEqual([1, 1]);
    await c.meituan.close();
  });

  test('lets shops take turns, and a fresh change pass a full sync', async () => {
    const rateLimit = { requests: 2, perMs: 100 };
    const c = await chain({ names, start: false, client: { batchSize: 1, rateLimit } });
    await c.count(Object.fromEntries(skus(300).map((sku) => [sku, 5])));
    await c.link(skus(300));
    await c.link(skus(3), { shop: 'small' });
    await c.sync.start();
    await eventually(() => expect(c.meituan.shelf('small').size).toBe(3));
    expect(c.meituan.requests.slice(0, 6).filter(({ shop }) => shop === 'small')).toHaveLength(3);
    await c.count({ S99: 1 });
    await eventually(() => expect(c.meituan.stock('s', 'S99')).toBe(1));
    expect(c.meituan.shelf('s').size).toBeLessThan(250);
  });

  test('shows in a dry run what would be sent, and changes nothing', async () => {
    const c = await chain({ names, start: false });
    await c.count({ A: 4 });
    const link = {
      platform: 'meituan',
      shop: 's',
      location: 'l',
      items: [{ sku: 'A', unitsPerPack: 2 }, { sku: 'NEW' }],
    };
    const planned = [{ platform: 'meituan', shop: 's', itemId: 'A', sku: 'A', stock: 2 }];
    expect(await all(c.sync.dryRun(link))).toEqual(planned);
    expect(await c.sync.shops()).toEqual([]);
    await c.sync.link(link);
    expect(await all(c.sync.dryRun())).toEqual(planned);
    expect([c.meituan.requestCount, (await c.sync.status()).platforms[0].pending]).toEqual([0, 2]);
    await c.sync.start();
    await c.sync.idle();
    expect(await all(c.sync.dryRun())).toEqual([]);
  });

  test('checks a whole link first, and stops following what is unlinked', async () => {
    const c = await chain({ names });
    await expect(c.link(['A', { sku: 'B', share: 2 }])).rejects.toThrow('items[1].share');
    await expect(c.link(['A'], { platform: 'nobody' })).rejects.toThrow('one of meituan');
    expect(await all(c.sync.links())).toEqual([]);
    await c.link(['A', 'B']);
    await expect(c.link(['A'], { location: 'other' })).rejects.toThrow('Unlink it first');
    await c.sync.unlink({ platform: 'meituan', shop: 's', itemIds: ['A'] });
    await expect(c.sync.unlink({ platform: 'meituan', shop: 's', itemId: 'A' })).rejects.toThrow('no "itemId"');
    await c.count({ A: 1, B: 2 });
    expect([await c.shelves('A'), await c.shelves('B')].flat()).toEqual([undefined, 2]);
    await c.sync.unlink({ platform: 'meituan', shop: 's' });
    await c.count({ B: 9 }, { location: 'other' });
    await c.link(['B'], { location: 'other' });
    expect(await c.shelves('B')).toEqual([9]);
  });

  test('runs a full sync with progress', async () => {
    const c = await chain({ names });
    await c.count(Object.fromEntries(skus(450).map((sku) => [sku, 5])));
    await c.link(skus(450));
    await c.sync.idle();
    c.meituan.shelf('s').clear();
    c.meituan.reject('S3');
    const told = [];
    expect(await c.sync.fullSync({ onProgress: (progress) => told.push(progress) })).toEqual({ total: 450, failed: 1 });
    expect([c.meituan.shelf('s').size, told.at(-1)]).toEqual([449, { total: 450, done: 450 }]);
  });

  test('reads shelves back and repairs drift, but not a sale whose push is on its way', async () => {
    const c = await chain();
    await c.count({ A: 5, B: 5 });
    await c.link(['A', 'B']);
    await c.jd.push(c.jd.order('s', [{ itemId: 'B', quantity: 1 }]), 'paid');
    await c.sync.idle();
    for (const sim of Object.values(c.sims)) sim.put('s', { itemId: 'A', stock: 99 });
    const reconciler = createReconciler({ ledger: c.ledger, copies: [c.sync.copy] });
    expect((await reconciler.run({ dryRun: true })).drift).toMatchObject(
      Array(3).fill({ expected: 5, actual: 99, repaired: false }),
    );
    expect(await reconciler.run()).toMatchObject({ repaired: 3 });
    expect(await c.shelves('A')).toEqual([5, 5, 5]);

    const order = c.meituan.order('s', [{ itemId: 'A', quantity: 1 }]);
    const holder = c.tasks.holder.bind(c.tasks);
    vi.spyOn(c.tasks, 'holder').mockImplementationOnce((name) =>
      c.meituan.push(order, 'paid').then(() => holder(name)),
    );
    const copies = [c.sync.copyOf({ platform: 'meituan' })];
    expect((await createReconciler({ ledger: c.ledger, copies }).run()).drift).toEqual([]);
  });

  test('looks at every link again when the journal has gone back in time', async () => {
    const store = memoryStore();
    const c = await chain({ names, ledger: createLedger({ store }) });
    await c.count({ A: 5, B: 5 });
    await c.link(['A', 'B']);
    await c.sync.idle();
    await c.sync.stop();
    await c.count({ A: 7 });
    vi.spyOn(store.journal, 'read').mockRejectedValueOnce(new KucunError('JOURNAL_REWOUND', 'gone'));
    await c.sync.start();
    await eventually(() => expect(c.alerts).toMatchObject([{ kind: 'journal-rewound' }]));
    await c.sync.idle();
    expect(pushes(c.meituan)).toEqual(['A=5 B=5', 'A=7']);
  });

  test('reads the record, and not a cache that lags behind the journal', async () => {
    const record = memoryStore();
    const bound = (name) => (typeof record[name] === 'function' ? record[name].bind(record) : record[name]);
    const stale = { uncached: record, levels: async (keys) => record.levels(keys.map((key) => `${key} before`)) };
    const c = await chain({
      names,
      ledger: createLedger({ store: new Proxy({}, { get: (_, name) => stale[name] ?? bound(name) }) }),
    });
    await c.link(['A']);
    await c.count({ A: 5 });
    expect(await c.shelves('A')).toEqual([5]);
  });

  test('recovers when the store fails between a request and its record', async () => {
    const c = await chain({ names });
    await c.link(['A']);
    await c.sync.idle();
    const write = c.store.write.bind(c.store);
    const spy = vi.spyOn(c.store, 'write').mockImplementation(async (rows) => {
      const refused = await write(rows);
      if (!rows[0].queue?.line.includes('flying')) return refused;
      spy.mockRestore();
      throw new Error('the reply was lost');
    });
    await c.count({ A: 5 });
    expect([await c.shelves('A'), c.errors.length]).toEqual([[5], 1]);
  });

  test('takes a shelf as unknown before its request leaves, so that a worker which dies misleads no other', async () => {
    const c = await chain({ names });
    await c.count({ A: 1 });
    await c.link(['A']);
    await c.sync.idle();
    // The store as a crash would leave it: the platform has 2, and its reply is not recorded.
    const left = memorySyncStore();
    c.meituan.onChange = async () => {
      c.meituan.onChange = undefined;
      await left.write((await c.store.scan({ prefix: '', limit: 99 })).map((row) => ({ ...row, expected: 0 })));
    };
    await c.count({ A: 2 });
    await c.sync.idle();
    await c.sync.stop();
    await c.count({ A: 1 });
    // No second look, which would mend it later.
    const heir = c.open({ store: left, recheckAfterMs: [] });
    await heir.start().then(() => heir.idle());
    expect(c.meituan.stock('s', 'A')).toBe(1);
  });

  test('keeps its place in the journal from being archived, before any change has come', async () => {
    const c = await chain({ names, store: Object.assign(memorySyncStore(), { volatile: false }) });
    await eventually(async () => expect(await c.ledger.journal.reader('sync sync').cursor()).toBeDefined());
  });

  test('says so when no worker is there to wait for', async () => {
    const c = await chain({ names, start: false });
    await c.link(['A']);
    await expect(c.sync.idle()).rejects.toThrow('start()');
  });
});
