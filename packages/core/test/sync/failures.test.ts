import { memorySyncStore, memoryTasks } from '@kucun/core';
import { describe, expect, test } from 'vitest';
import { all, CREDENTIALS, chain, clientOf, eventually, KEY, pushes, scripted, skippingClock, skus } from './chain.ts';

const names = ['meituan'];
const price = (priceFen) => ({ location: 'l', items: [{ sku: 'A', priceFen }] });

describe('failures', () => {
  test('are recorded after the third try, and retried with the current value', async () => {
    const c = await chain({ names, retryAfterMs: 60_000 });
    await c.link([{ sku: 'A', itemId: 'a' }]);
    c.meituan.inject({ kind: 'system', times: 3 });
    await c.count({ A: 5 });
    await c.sync.idle();
    const cause = { kind: 'passing', code: '700', message: '系统异常' };
    const [failure] = await c.sync.failures.list();
    expect(failure).toMatchObject({
      platform: 'meituan',
      shop: 's',
      operation: 'stock',
      itemId: 'a',
      sku: 'A',
      value: 5,
    });
    expect(failure).toMatchObject({ cause, log: [cause, cause, cause], retryAt: failure.at + 60_000 });
    await c.sync.stop();
    await c.count({ A: 3 });
    expect(await c.sync.failures.retry({ ids: [failure.id] })).toBe(1);
    await c.sync.start();
    expect([await c.shelves('a'), await c.sync.failures.count()]).toEqual([[3], 0]);
  });

  test('are retried on a schedule until they clear', async () => {
    const c = await chain({ retryAfterMs: 20 });
    for (const sim of Object.values(c.sims)) sim.inject({ kind: 'http', times: 7 });
    await c.link(['A']);
    await c.count({ A: 5 });
    await eventually(async () => expect(await c.shelves('A')).toEqual([5, 5, 5]));
    await eventually(async () => expect(await c.sync.failures.count()).toBe(0));
  });

  test('of one bad item cost its neighbours nothing the next time', async () => {
    const c = await chain({ names });
    c.meituan.reject('S5', 'batch');
    await c.link(skus(20));
    for (const quantity of [1, 2]) {
      c.meituan.requests.length = 0;
      await c.count(Object.fromEntries(skus(20).map((sku) => [sku, quantity])));
      expect(await c.shelves('S6')).toEqual([quantity]);
    }
    expect(c.meituan.requests).toHaveLength(2);
    expect(await c.sync.failures.list()).toMatchObject([{ itemId: 'S5', rounds: 2 }]);
  });

  test("refuse a code with Ele.me's delimiters, and change no other item", async () => {
    const c = await chain({ names: ['eleme'] });
    await c.count({ 'A:9;B': 1, 'C,D': 2, E: 3 });
    await c.link(['A:9;B', 'C,D', 'E']);
    await c.sync.idle();
    expect(pushes(c.eleme)).toEqual(['E=3']);
    expect(await c.sync.failures.list()).toMatchObject(
      Array(2).fill({ cause: { code: 'INVALID_ITEM' }, retryAt: undefined }),
    );
  });

  test('are paged, filtered, dismissed, and purged once nobody retries them', async () => {
    const c = await chain({ keepMs: 0, upkeepCron: '* * * * * *', start: false, retryAfterMs: 60_000 });
    for (const sim of Object.values(c.sims)) sim.inject({ kind: 'system', share: 1 });
    await c.link(skus(4));
    const items = skus(4).map((sku) => ({ sku, priceFen: 1 }));
    await c.sync.setPrice({ location: 'l', items }, { tries: 1, retryLater: false });
    await c.sync.delist({ platform: 'jd', items: items.slice(0, 2) });
    const first = await c.sync.failures.list({ limit: 5 });
    const rest = await c.sync.failures.list({ after: first.at(-1) });
    expect([...first, ...rest]).toEqual(await c.sync.failures.list());
    expect([first.length + rest.length, await c.sync.failures.count('jd')]).toEqual([14, 6]);
    await expect(c.sync.failures.dismiss({ item: 'S0' })).rejects.toThrow('has no "item"');
    expect(await c.sync.failures.dismiss({ operation: 'listing', itemId: 'S0' })).toBe(1);
    await c.sync.start();
    await eventually(async () =>
      expect(await c.sync.failures.list()).toMatchObject([{ operation: 'listing', itemId: 'S1' }]),
    );
    expect(c.eleme.requestCount).toBe(1);
  });
});

describe("the host's own values", () => {
  test('are retried under the product that their link has been corrected to', async () => {
    const c = await chain({ names: ['meituan'] });
    await c.link([{ sku: 'A', productId: 'wrong' }]);
    c.meituan.reject('A');
    await c.sync.setPrice({ items: [{ sku: 'A', priceFen: 5 }] });
    c.meituan.heal();
    await c.link([{ sku: 'A', productId: 'right' }]);
    await c.sync.failures.retry();
    await c.sync.idle();
    expect(c.meituan.requests.at(-1).changes).toMatchObject([{ productId: 'right', priceFen: 5 }]);
  });

  test('go to every shop that is linked, under its own codes', async () => {
    const c = await chain({ start: false });
    await c.link([{ sku: 'A', itemId: 'a', productId: 'P' }]);
    expect(await c.sync.setPrice(price(1999))).toMatchObject({ ok: true, items: Array(3).fill({ itemId: 'a' }) });
    await c.sync.delist({ items: [{ sku: 'A' }] });
    for (const sim of Object.values(c.sims))
      expect(sim.shelf('s').get('a')).toMatchObject({ priceFen: 1999, listed: false });
    expect(c.meituan.shelf('s').get('a').productId).toBe('P');
    await c.sync.setStock({ platform: 'jd', shop: 'unlinked', items: [{ itemId: 'x', quantity: 4 }] });
    expect(c.jd.stock('unlinked', 'x')).toBe(4);
  });

  test('are refused whole where they could go wrong', async () => {
    const c = await chain({ names, start: false });
    await c.link(['A', { sku: 'A', itemId: 'six', unitsPerPack: 6 }, 'B']);
    await expect(c.sync.setPrice(price(100))).rejects.toThrow('several listings');
    await expect(c.sync.setStock({ items: [{ sku: 'B', quantity: 1 }] })).rejects.toThrow('follows the ledger');
    await expect(c.sync.list({ items: [{ sku: 'B' }, { sku: 'Z' }] })).rejects.toThrow('"Z" is linked to no shop');
    await expect(c.sync.list({ loaction: 'x', items: [{ sku: 'B' }] })).rejects.toThrow('loaction');
    expect(c.meituan.requestCount).toBe(0);
  });

  test('are retried with what the host says now', async () => {
    const answers = [() => Promise.reject(new Error('down')), () => 300];
    const c = await chain({ names, retryAfterMs: 10, currentValue: () => answers.shift()() });
    await c.link(['A']);
    c.meituan.inject({ kind: 'system' });
    expect((await c.sync.setPrice(price(500), { tries: 1 })).ok).toBe(false);
    await eventually(() => expect(pushes(c.meituan)).toEqual(['A=500', 'A=300']));
  });

  test('end at the newest when an older call is retried in another process', async () => {
    const c = await chain({ names, start: false, client: { backoffMs: 100 } });
    await c.link(['A']);
    c.meituan.inject({ kind: 'system' });
    const older = c.sync.setPrice(price(500));
    await eventually(() => expect(c.meituan.requestCount).toBeGreaterThan(0));
    await Promise.all([c.open().setPrice(price(300)), older]);
    expect(c.meituan.shelf('s').get('A').priceFen).toBe(300);
  });

  test('and the stock are sent again behind a creation that overwrites them', async () => {
    const c = await chain({ names, retryAfterMs: 60_000 });
    await c.count({ A: 5 });
    await c.link(['A']);
    await c.sync.idle();
    c.meituan.inject({ kind: 'lose-reply', operation: 'create' });
    await c.sync.createProducts({ items: [{ sku: 'A', product: { name: 'Tea', priceFen: 100 } }] }, { tries: 1 });
    expect(await c.shelves('A')).toEqual([5]);
    await c.sync.setPrice(price(200));
    await c.sync.failures.retry();
    await eventually(async () => expect(await c.sync.failures.count()).toBe(0));
    expect([await c.shelves('A'), c.meituan.shelf('s').get('A').priceFen]).toEqual([[5], 200]);
  });

  test('that came later are sent again behind a creation that is retried', async () => {
    const c = await chain({ names, retryAfterMs: 60_000 });
    const call = (product) => ({ platform: 'meituan', shop: 's', items: [{ sku: 'A', product }] });
    c.meituan.inject({ kind: 'lose-reply', operation: 'create' });
    await c.sync.createProducts(call({ name: 'Old', priceFen: 100 }), { tries: 1 });
    await c.sync.updateProducts(call({ name: 'New' }));
    await c.sync.updateProducts(call({ barcode: '069' }));
    await c.sync.delist(call());
    await c.sync.failures.retry();
    await eventually(async () => expect(await c.sync.failures.count()).toBe(0));
    await c.sync.idle();
    expect(c.meituan.shelf('s').get('A')).toMatchObject({ name: 'New', listed: false });
    expect(c.meituan.requests.filter(({ operation }) => operation === 'listing')).toHaveLength(2);
  });

  test('of a long call are recorded as they arrive, and the rest are not taken from it', async () => {
    const clock = skippingClock();
    const c = await chain({ names, tasks: memoryTasks({ clock }), ttlMs: 3_600_000 });
    const waiting = [];
    const platform = await scripted({ data: 'ok' }, (response) => waiting.push(response));
    const caller = c.open({ platforms: { meituan: clientOf('meituan', platform, { batchSize: 1 }) } });
    const items = ['A', 'B'].map((sku) => ({ sku, priceFen: 100 }));
    const calling = caller.setPrice({ platform: 'meituan', shop: 's', items });
    await eventually(async () => expect([waiting.length, await c.store.count('queue', '["send"')]).toEqual([1, 1]));
    for (const skipMs of [100_000, 100_000]) {
      clock.skip(skipMs);
      const dueInMs = async () => (await c.store.lines('queue', '["send"'))[0].at - clock.now();
      await eventually(async () => expect(await dueInMs()).toBeGreaterThan(100_000));
    }
    waiting[0].end('{"data":"ok"}');
    expect((await calling).items.map(({ state }) => state)).toEqual(['delivered', 'delivered']);
    await c.sync.idle();
    expect([platform.requests.length, c.meituan.requestCount, c.errors]).toEqual([2, 0, []]);
  });

  test('keep the fields of an update that is still owed, and stock a new product', async () => {
    const c = await chain({ names: ['eleme'], simulator: { unknownItems: 'refuse' }, retryAfterMs: 60_000 });
    await c.count({ A: 5 });
    await c.link(['A']);
    await c.sync.idle();
    const call = (product) => ({ items: [{ sku: 'A', product }] });
    expect((await c.sync.updateProducts(call({ name: 'New' }))).ok).toBe(false);
    await c.sync.createProducts(call({ name: 'Old', priceFen: 1 }));
    await c.sync.updateProducts(call({ barcode: '069' }));
    expect([await c.shelves('A'), c.eleme.shelf('s').get('A').name, await c.sync.failures.count()]).toEqual([
      [5],
      'New',
      0,
    ]);
  });
});

describe('accounts', () => {
  const durable = () => Object.assign(memorySyncStore(), { volatile: false });

  test('are added and updated without a deploy, and stored only encrypted', async () => {
    const c = await chain({ names, store: durable(), encryptionKey: KEY });
    const { secret, appId } = CREDENTIALS.meituan;
    await expect(c.sync.accounts.set({ name: 'east', like: 'meituan', credentials: { appId } })).rejects.toThrow(
      'appId and secret',
    );
    await c.open().accounts.set({ name: 'east', like: 'meituan', credentials: { appId, secret: 'old' } });
    await c.count({ A: 5 });
    await c.link(['A'], { platform: 'east' });
    await c.sync.idle();
    expect(c.alerts).toMatchObject([{ kind: 'account', platform: 'east' }]);
    await c.sync.accounts.set({ name: 'east', credentials: { secret } });
    await c.sync.accounts.setToken({ platform: 'east', shop: 's', accessToken: 'a-secret-token', expiresAt: 4e12 });
    await c.sync.failures.retry({ platform: 'east' });
    expect(await c.shelves('A')).toEqual([5]);
    const accounts = await c.open({ encryptionKey: [`new ${KEY}`, KEY] }).accounts.list();
    expect(accounts[1]).toEqual({
      name: 'east',
      kind: 'meituan',
      identity: appId,
      tokens: [{ shop: 's', expiresAt: 4e12, renewable: false }],
    });
    expect(JSON.stringify([accounts, await c.store.scan({ prefix: '', limit: 99 })])).not.toMatch(/secret/);
    const afterLoss = c.open({ encryptionKey: `other ${KEY}` }).accounts;
    await expect(afterLoss.get('east')).rejects.toThrow('No encryptionKey opens');
    await afterLoss.set({ name: 'east', credentials: { appId, secret } });
    await afterLoss.setToken({ platform: 'east', shop: 's', accessToken: 'a-new-token', expiresAt: 4e12 });
    expect(await afterLoss.get('east')).toEqual(accounts[1]);
  });

  test('store no secret without a key', async () => {
    const c = await chain({ names, store: durable(), start: false });
    await expect(c.sync.accounts.setToken({ platform: 'meituan', accessToken: 't' })).rejects.toThrow('encryptionKey');
    const platforms = { meituan: clientOf('meituan', c.meituan, { token: { accessToken: 'a', refreshToken: 'r' } }) };
    expect(() => c.open({ platforms })).toThrow('encryptionKey');
  });

  test('refresh a token once across processes', async () => {
    const token = { accessToken: 'first-access', refreshToken: 'first-refresh' };
    const c = await chain({ names, start: false, encryptionKey: KEY, simulator: { token }, client: { token } });
    c.meituan.expireToken();
    const syncs = [c.sync, c.open(), c.open()];
    const send = (itemId, n) =>
      syncs[n % 3].setPrice({ platform: 'meituan', shop: 's', items: [{ itemId, priceFen: 1 }] });
    expect((await Promise.all(skus(50).map(send))).filter(({ ok }) => ok)).toHaveLength(50);
    expect(c.meituan.requests.filter(({ operation }) => operation === 'token')).toHaveLength(1);
  });

  test('refresh ahead of expiry with nothing to send, and warn where they cannot', async () => {
    const token = { accessToken: 'first-access', refreshToken: 'first-refresh' };
    const c = await chain({ names, upkeepCron: '* * * * * *', simulator: { token } });
    await c.sync.accounts.setToken({ platform: 'meituan', shop: 'a', ...token, expiresAt: Date.now() + 100 });
    await c.sync.accounts.setToken({ platform: 'meituan', shop: 'b', accessToken: 'x', expiresAt: Date.now() + 1e6 });
    await eventually(() => expect(c.alerts[0]).toMatchObject({ kind: 'token-expiring', shop: 'b' }));
    await eventually(async () =>
      expect((await c.sync.accounts.get('meituan')).tokens[0].expiresAt).toBeGreaterThan(Date.now() + 1e9),
    );
  });

  test('take new mapping rules from another process, and refuse bad ones', async () => {
    const c = await chain({ names: ['jd'] });
    const { accounts } = c.open();
    await expect(accounts.setMappings('jd', { stock: { fields: { vlaue: 'x' } } })).rejects.toThrow(
      'mappings.stock.fields has no "vlaue"',
    );
    await expect(accounts.setMappings('jd', { stock: { endpoint: '../x' } })).rejects.toThrow('endpoint');
    await expect(accounts.setMappings('jd', { create: { batchSize: 2 } })).rejects.toThrow('batchSize');
    await accounts.setMappings('jd', { stock: { batchSize: 2, fields: { shop: 'stationNo' } } });
    await eventually(async () => expect((await c.sync.accounts.mappings('jd')).stock.fields.shop).toBe('stationNo'));
    await c.count({ A: 1, B: 1, C: 1 });
    await c.link(['A', 'B', 'C']);
    await c.sync.idle();
    expect(pushes(c.jd).sort()).toEqual(['A=1 B=1', 'C=1']);
    expect(await all((await c.sync.platform('jd')).catalogue({ shop: 's' }))).toHaveLength(3);
  });
});
