import { expect, onTestFinished, test, vi } from 'vitest';
import { CREDENTIALS, chain, clientOf, eventually, KEY, scripted, skus } from './chain.ts';

const key = 'an-unguessable-part-of-the-path';
const url = `http://127.0.0.1/jd/token/${key}`;

async function merchant(options = {}) {
  const c = await chain({ names: ['jd'], encryptionKey: KEY, ...options });
  const handler = c.sync.tokenHandler('jd', { key, merchantId: '30298' });
  const post = (token, to = url) =>
    handler(new Request(to, { method: 'POST', body: new URLSearchParams({ token: JSON.stringify(token) }) }));
  await c.link(['A']);
  return { ...c, handler, post };
}

test("JD's pushed token is proved, stored and confirmed, and every process goes on with it", async () => {
  const c = await merchant();
  const other = await c.open().platform('jd');
  const stock = { shop: 'x', items: [{ itemId: 'A', quantity: 1 }] };
  await other.setStock(stock);
  const response = await c.jd.pushToken({ url, handler: c.handler }, '30298');
  expect(await response.json()).toEqual({ code: '0', msg: 'success', data: '' });
  expect(c.jd.token).not.toBe(CREDENTIALS.jd.token);
  await c.count({ A: 5 });
  expect([await c.shelves('A'), (await other.setStock(stock)).ok, c.alerts]).toEqual([[5], true, []]);
  expect((await c.sync.accounts.get('jd')).tokens[0].expiresAt).toBeGreaterThan(Date.now() + 359 * 86_400_000);
  expect(JSON.stringify(await c.store.scan({ prefix: '', limit: 99 }))).not.toContain(c.jd.token);

  const older = { token: 'older', venderId: 30298, expires_in: 31_104_000, time: Date.now() - 60_000 };
  expect([(await c.post(older)).status, c.alerts]).toEqual([200, []]);
});

test("JD's token stays if the push has no key, is another merchant's, is garbage or does not work", async () => {
  const logger = { info() {}, warn() {}, error: vi.fn() };
  const c = await merchant({ logger });
  const responses = [
    await c.jd.pushToken({ url: `${url}x`, handler: c.handler }, '30298'),
    await c.jd.pushToken({ url, handler: c.handler }, '7'),
    await c.post({ token: 5, venderId: '30298' }),
    await c.post({ token: 'made-up', venderId: '30298' }),
  ];
  expect(responses.map(({ status }) => status)).toEqual([404, 401, 401, 503]);
  expect([await c.store.scan({ prefix: '["token"', limit: 9 }), c.alerts.length]).toEqual([[], 3]);
  expect(logger.error).toHaveBeenCalledTimes(3);
  expect(() => c.sync.tokenHandler('jd', { key: 'short', merchantId: '1' })).toThrow('key must be');
});

const token = { accessToken: 'first-access', refreshToken: 'first-refresh' };
const price = { platform: 'meituan', shop: 's', items: [{ itemId: 'A', priceFen: 1 }] };
const EXPIRED = { data: 'ng', error: { code: 4001 } };

test('a refreshed token is not lost when the store fails to take it', async () => {
  const c = await chain({
    names: ['meituan'],
    start: false,
    encryptionKey: KEY,
    simulator: { token },
    client: { token },
  });
  const client = await c.sync.platform('meituan');
  c.meituan.expireToken();
  vi.spyOn(c.store, 'write').mockRejectedValueOnce(new Error('down'));
  expect((await client.setPrice(price)).ok).toBe(false);
  const now = performance.now.bind(performance);
  const later = vi.spyOn(performance, 'now').mockImplementation(() => now() + 6000);
  const { ok } = await client.setPrice(price).finally(() => later.mockRestore());
  expect([ok, c.meituan.requests.filter(({ operation }) => operation === 'token').length]).toEqual([true, 1]);
});

test('a refreshed token is kept though its life is garbage, and a refresh token is never shown', async () => {
  const renewing = await scripted(EXPIRED, { access_token: 'next', expires_in: 1e30 }, { data: 'ok' });
  expect((await clientOf('meituan', renewing, { token }).setPrice(price)).ok).toBe(true);
  const refusing = await scripted(EXPIRED, { status: 1, message: `bad ${token.refreshToken}` });
  expect((await clientOf('meituan', refusing, { token }).setPrice(price)).items[0].cause.message).toBe('bad [secret]');
});

test('shops whose token cannot be got keep no other waiting through their tries', async () => {
  const token = (shop) => (shop === 's' ? 'good' : Promise.reject(new Error('not authorised')));
  const c = await chain({ names: ['meituan'], client: { token, backoffMs: 60_000 } });
  for (const shop of [...skus(8), 's']) await c.link(['A'], { shop });
  await c.count({ A: 5 });
  await eventually(() => expect(c.meituan.stock('s', 'A')).toBe(5));
});

test("a function of the host's that never answers fails its item, and holds up nothing for good", async () => {
  const later = setTimeout;
  const spy = vi
    .spyOn(globalThis, 'setTimeout')
    .mockImplementation((run, ms, ...rest) => later(run, ms === 30_000 ? 1 : ms, ...rest));
  onTestFinished(() => spy.mockRestore());
  const never = () => new Promise(() => {});
  const c = await chain({ names: ['meituan'], client: { token: never }, currentValue: never });
  expect((await c.sync.setPrice(price)).items[0].cause.message).toMatch(/token .* 30000 ms/);
  await c.sync.failures.retry();
  await c.sync.idle();
  expect(await c.sync.failures.list()).toMatchObject([{ rounds: 2, cause: { code: 'HOST_FAILED' } }]);
});

test('a token that still works is used while its function is slow to give the next', async () => {
  let give = (_) => {};
  const next = new Promise((resolve) => (give = resolve));
  onTestFinished(() => give('next'));
  const token = vi.fn(() => next).mockReturnValueOnce({ accessToken: 'old', expiresAt: Date.now() + 100_000 });
  const server = await scripted({ data: 'ok' });
  const client = clientOf('meituan', server, { token });
  await client.setPrice(price);
  const now = Date.now;
  const later = vi.spyOn(Date, 'now').mockImplementation(() => now() + 90_000);
  onTestFinished(() => later.mockRestore());
  for (const _ of skus(20)) await client.setPrice(price);
  give('next');
  await client.setPrice(price);
  await client.setPrice(price);
  const used = server.requests.map(({ query }) => query.access_token);
  expect([used[20], used[22], token.mock.calls.length]).toEqual(['old', 'next', 2]);
}, 5000);
