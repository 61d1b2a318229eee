import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { chain } from '../../packages/core/test/sync/chain.ts';
import { outcomeOf, runs, spoiled } from './spoil.ts';

const shop = { platform: 'meituan', shop: 's', location: 'l', owner: 'default' };
const item = { sku: 'A', grade: 'standard', itemId: 'A', productId: 'P', unitsPerPack: 2, share: 0.5, buffer: 1 };
const link = { ...shop, platformShopId: '7', share: 1, buffer: 0, items: [{ sku: 'B' }, item] };
const product = { name: 'Tea', priceFen: 1, barcode: '1', weightGrams: 5, images: ['a'], extra: { unit: 'box' } };
const filter = { platform: 'meituan', shop: 's', operation: 'stock', itemId: 'A', ids: undefined };
const tries = { tries: 1, retryLater: false };
const items = (fields) => [{ itemId: 'X', productId: 'P', ...fields }];
const rules = {
  stock: { endpoint: 'a/b', batchSize: 5, rateLimit: { requests: 9, perMs: 99 }, fields: { shop: 'x' } },
};

const CALLS = {
  link: [link],
  unlink: [{ platform: 'meituan', shop: 's', itemIds: ['Z'] }],
  shops: [shop],
  links: [shop],
  dryRun: [link],
  fullSync: [{ ...shop, shop: 'none', onProgress: undefined, signal: undefined }],
  idle: [{ signal: undefined }],
  setPrice: [{ ...shop, items: [{ sku: 'A', priceFen: 1 }] }, tries],
  setStock: [{ ...shop, items: items({ quantity: 1 }) }, tries],
  createProducts: [{ ...shop, items: items({ product }) }, tries],
  orderHandler: ['meituan', { url: 'http://127.0.0.1/in' }],
  tokenHandler: ['meituan', { key: 'k'.repeat(24), merchantId: '1' }],
  'failures.list': [{ ...filter, limit: 5, after: { id: 'a', platform: 'meituan', at: 1 } }],
  'failures.retry': [{ ...filter, ids: ['a'] }],
  'failures.dismiss': [filter],
  'failures.count': ['meituan'],
  'accounts.set': [{ name: 'east', like: 'meituan', credentials: { appId: '1', secret: 's' } }],
  'accounts.setToken': [{ platform: 'meituan', shop: 's', accessToken: 'a', refreshToken: 'r', expiresAt: 4e12 }],
  'accounts.setMappings': ['meituan', rules],
  'accounts.get': ['meituan'],
  'client.setPrice': [{ shop: 's', items: items({ priceFen: 1 }) }, { tries: 1 }],
  'client.catalogue': [{ shop: 's', platformShopId: '7', stockOnly: true }, { tries: 1 }],
  'client.call': [{ endpoint: 'retail/list', method: 'GET', shop: 's', params: { limit: 1 } }, { tries: 1 }],
};

test.each(Object.keys(CALLS))('%s with one part spoiled is refused before anything is stored or sent', async (name) => {
  const c = await chain({ names: ['meituan'], start: false });
  await c.link(['A']);
  await c.sync.start().then(() => c.sync.idle());
  await c.sync.stop();
  const parts = { client: await c.sync.platform('meituan'), failures: c.sync.failures, accounts: c.sync.accounts };
  const [part, method = part] = name.split('.');
  const invoke = (args) => outcomeOf(() => (parts[part] ?? c.sync)[method](...args));
  expect((await invoke(CALLS[name])).error).toBeUndefined();
  const write = vi.spyOn(c.store, 'write');
  const effects = () => write.mock.calls.length + c.meituan.requestCount;
  // With no worker, a full sync of a real shop is only queued.
  const cases = spoiled(CALLS[name]).filter(([first]) => name !== 'fullSync' || first?.shop !== undefined);
  const property = fc.asyncProperty(cases, async (args) => {
    const before = effects();
    const { error } = await invoke(args);
    if (!error || error.code === 'PLATFORM_FAILED') return;
    expect(error, error.stack).toMatchObject({ name: 'KucunError', code: 'INVALID_INPUT' });
    expect(effects()).toBe(before);
  });
  await fc.assert(property, runs(80));
});
