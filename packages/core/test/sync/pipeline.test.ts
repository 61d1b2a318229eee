import { memoryTasks } from '@kucun/core';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { nextRequestAt } from '../../src/platform/rate-limiter.ts';
import { parseJson } from '../../src/platform/wire.ts';
import { all, CREDENTIALS, clientOf, eventually, NAMES, pushes, scripted, simulate, skus } from './chain.ts';

const stock = (itemIds, quantity = 5) => ({ shop: 's', items: itemIds.map((itemId) => ({ itemId, quantity })) });
const failedOf = ({ items }) => items.filter(({ state }) => state === 'failed').map(({ itemId }) => itemId);

describe.each(NAMES)('the client of %s, alone', (name) => {
  async function open(simulator, options) {
    const sim = await simulate(name, simulator);
    return { sim, client: clientOf(name, sim, options) };
  }

  test('writes stock, price, listing and products, and reads them back', async () => {
    const { client } = await open();
    const item = { itemId: 'A&B=1+1 %41 茶🍵', productId: name === 'meituan' ? 'P' : undefined };
    const call = (fields) => ({ shop: 's', items: [{ ...item, ...fields }] });
    const product = { name: 'Tea', priceFen: 100, barcode: '069', weightGrams: 500, images: ['https://img.example/a'] };
    expect(await client.createProducts(call({ product }))).toMatchObject({ ok: true });
    await client.setStock(call({ quantity: 7 }));
    await client.setPrice(call({ priceFen: 1999 }));
    await client.delist(call());
    expect(await all(client.catalogue({ shop: 's' }))).toMatchObject([
      { itemId: item.itemId, name: 'Tea', stock: 7, listed: false },
    ]);
    await client.list(call());
    await client.updateProducts(call({ product: { name: '龙井', barcode: '070' } }));
    expect(await all(client.catalogue({ shop: 's' }))).toMatchObject([
      { name: '龙井', stock: 7, priceFen: 1999, listed: true },
    ]);
  });

  test('sends full batches, and reads every page', async () => {
    const { sim, client } = await open();
    expect((await client.setStock(stock(skus(401)))).ok).toBe(true);
    expect(sim.requestCount).toBe({ meituan: 3, jd: 9, eleme: 5 }[name]);
    expect(await all(client.catalogue({ shop: 's' }))).toHaveLength(401);
  });

  test("sends -2, 2.5 and 1,000,000 as 0, 2 and the platform's maximum", async () => {
    const { sim, client } = await open();
    await client.setStock({ shop: 's', items: [-2, 2.5, 1e6].map((quantity, n) => ({ itemId: `S${n}`, quantity })) });
    expect(pushes(sim)).toEqual(['S0=0 S1=2 S2=99999']);
  });

  test('refuses bad input before any request', async () => {
    const { sim, client } = await open();
    const price = (...items) => client.setPrice({ shop: 's', items });
    await expect(price({ itemId: 'A', priceFen: 1 }, { itemId: 'B', priceFen: 19.99 })).rejects.toThrow(
      /items\[1\].priceFen.*1999/,
    );
    await expect(client.setStock(stock(['A', 'A']))).rejects.toThrow('twice');
    await expect(client.setStock(stock(['A'], '5'))).rejects.toThrow('quantity');
    await expect(
      client.updateProducts({ shop: 's', items: [{ itemId: 'A', product: { priceFen: 1 } }] }),
    ).rejects.toThrow('priceFen');
    for (const endpoint of ['../x', '/x', 'a?b']) await expect(client.call({ endpoint })).rejects.toThrow('endpoint');
    expect((await price({ itemId: 'A', priceFen: 1e10 })).items[0].cause.code).toBe('INVALID_ITEM');
    expect(sim.requestCount).toBe(0);
  });

  test('tries three times what can pass, and once what cannot', async () => {
    const { sim, client } = await open();
    sim.inject({ kind: 'system' });
    sim.inject({ kind: 'http' });
    expect((await client.setStock(stock(['A']))).items).toMatchObject([
      { state: 'delivered', log: [{}, { code: 'HTTP_503' }] },
    ]);
    sim.inject({ kind: 'drop', share: 1 });
    expect((await client.setStock(stock(['A']))).items[0].log).toHaveLength(3);
    expect((await client.setStock(stock(['A']), { tries: 5 })).items[0].log).toHaveLength(5);
    const before = sim.requestCount;
    const { items } = await clientOf(name, sim, { secret: 'wrong' }).setStock(stock(['A', 'B']));
    expect([items[0].cause.kind, sim.requestCount - before]).toEqual(['account', 1]);
  });

  test('does not send again the items that an "ok" with two failures has taken', async () => {
    const { sim, client } = await open();
    sim.reject('S1');
    sim.reject('S3');
    expect(failedOf(await client.setStock(stock(skus(5))))).toEqual(['S1', 'S3']);
    expect(sim.requestCount).toBe(1);
  });

  test('isolates an item that fails every batch it is in', async () => {
    const { sim, client } = await open();
    sim.reject('S17', 'batch');
    expect(failedOf(await client.setStock(stock(skus(50))))).toEqual(['S17']);
    expect(sim.shelf('s').size).toBe(49);
    expect(sim.requestCount).toBeLessThanOrEqual(13);
  });

  test('never lets the retry of 5 follow 3', async () => {
    const { sim, client } = await open({}, { backoffMs: 100 });
    sim.inject({ kind: 'system' });
    const older = client.setStock(stock(['A'], 5));
    await eventually(() => expect(sim.requestCount).toBeGreaterThan(0));
    await Promise.all([client.setStock(stock(['A'], 3)), older]);
    expect(sim.stock('s', 'A')).toBe(3);
  });
});

describe('the pipeline', () => {
  test("an operation's own limit holds up no other, and a lower one stays within the account's", async () => {
    const rateLimit = { requests: 4, perMs: 200 };
    const sim = await simulate('eleme', { rateLimit });
    const mappings = {
      price: { rateLimit: { requests: 1, perMs: 60_000 } },
      list: { rateLimit: { requests: 4, perMs: 201 } },
    };
    const client = clientOf('eleme', sim, { rateLimit, mappings, batchSize: 1 });
    await client.setPrice({ shop: 's', items: [{ itemId: 'A', priceFen: 1 }] });
    const results = await Promise.all([client.setStock(stock(skus(4))), client.list(stock(skus(4)))]);
    expect([results.map(failedOf), sim.overLimit]).toEqual([[[], []], 0]);
  }, 5000);

  test('keeps two clients with the same tasks within one quota', async () => {
    const rateLimit = { requests: 10, perMs: 250 };
    const sim = await simulate('eleme', { rateLimit });
    const tasks = memoryTasks();
    const send = (prefix) =>
      clientOf('eleme', sim, { tasks, rateLimit, batchSize: 1 }).setStock(stock(skus(16, prefix)));
    await Promise.all([send('A'), send('B')]);
    expect([sim.shelf('s').size, sim.overLimit]).toEqual([32, 0]);
  });

  test('lets stock pass an upload of products that waits for the same quota', async () => {
    const sim = await simulate('eleme');
    const client = clientOf('eleme', sim, { rateLimit: { requests: 10, perMs: 100 } });
    const items = skus(40).map((itemId) => ({ itemId, product: { name: 'Tea', priceFen: 1 } }));
    await Promise.all([client.createProducts({ shop: 's', items }), client.setStock(stock(['A']))]);
    expect(sim.requests.findIndex(({ operation }) => operation === 'stock')).toBeLessThan(20);
  });

  test("leaves the host's console alone while many batches wait to be tried again", async () => {
    const warn = vi.spyOn(process, 'emitWarning');
    const client = clientOf('eleme', await scripted('down'), { batchSize: 1, tries: 2, backoffMs: 100 });
    await client.setStock(stock(skus(30)));
    expect(warn).not.toHaveBeenCalled();
  });

  test('paces any demand within the quota, near it, and with no long stall', () => {
    const demand = fc.array(fc.nat(3000), { maxLength: 200 });
    const property = fc.property(fc.integer({ min: 20, max: 120 }), demand, (requests, idleMs) => {
      const times = [];
      let now = 0;
      for (const idle of [...idleMs, ...Array(requests * 4).fill(0)]) {
        now += idle;
        const buckets = times.filter((at) => at + 60_000 > now).map((at) => [at + 60_000, 1]);
        now = Math.max(now, nextRequestAt({ buckets, lastAt: times.at(-1) ?? 0, barredUntil: 0 }, requests));
        times.push(now);
      }
      for (let n = requests; n < times.length; n++) expect(times[n] - times[n - requests]).toBeGreaterThan(59_999.99);
      expect(now - times.at(-1 - requests)).toBeLessThan(60_000 / 0.95);
      const gaps = times.slice(idleMs.length).map((at, n, rest) => at - (rest[n - 1] ?? at));
      expect(Math.max(...gaps)).toBeLessThan((2.1 * 60_000) / requests);
    });
    fc.assert(property, { seed: 5, numRuns: 25 });
  });

  test('waits after being told that the quota is spent', async () => {
    const sim = await simulate('jd');
    sim.inject({ kind: 'rate' });
    await clientOf('jd', sim, { barMs: 300 }).setStock(stock(['A']));
    expect(sim.requests[1].at - sim.requests[0].at).toBeGreaterThanOrEqual(295);
  });

  test('refreshes once when the token expires with 50 calls in flight', async () => {
    const token = { accessToken: 'first-access', refreshToken: 'first-refresh' };
    const sim = await simulate('meituan', { token });
    const client = clientOf('meituan', sim, { token });
    sim.expireToken();
    const results = await Promise.all(skus(50).map((itemId) => client.setStock({ ...stock([itemId]), shop: itemId })));
    expect(results.filter(({ ok }) => ok)).toHaveLength(50);
    expect(sim.requests.filter(({ operation }) => operation === 'token')).toHaveLength(1);
  });

  test("asks the host's function for a token, and again when it is refused", async () => {
    const sim = await simulate('jd', { token: 't1' });
    let asked = 0;
    const client = clientOf('jd', sim, { token: () => `t${++asked}` });
    await client.setStock(stock(skus(200)));
    sim.token = 't2';
    expect([(await client.setStock(stock(skus(200)))).ok, asked]).toEqual([true, 2]);
  });

  test('shows no secret that a platform quotes, and follows no redirect', async () => {
    const { secret, token } = CREDENTIALS.jd;
    const elsewhere = await scripted({});
    const redirect = (response) => response.writeHead(307, { location: elsewhere.baseUrl }).end();
    const client = clientOf('jd', await scripted({ code: '10014', msg: `${secret} ${token}` }, redirect));
    await expect(client.call({ endpoint: 'x' })).rejects.toMatchObject({
      code: 'PLATFORM_FAILED',
      fault: { message: '[secret] [secret]' },
    });
    await expect(client.call({ endpoint: 'x' })).rejects.toThrow('HTTP_307');
    expect(elsewhere.requests).toEqual([]);
  });

  test('isolates an item behind a code that it does not know, and gives up on an outage', async () => {
    const server = await scripted((response) => {
      const isBad = server.requests.at(-1).form.body.includes('S7:');
      response.end(JSON.stringify({ body: { errno: isBad ? 77 : 0 } }));
    });
    expect(failedOf(await clientOf('eleme', server).setStock(stock(skus(100))))).toEqual(['S7']);
    const down = await scripted({ body: { errno: 77 } });
    expect(failedOf(await clientOf('eleme', down).setStock(stock(skus(100))))).toHaveLength(100);
    expect(down.requests.length).toBeLessThanOrEqual(23);
  });

  test('reads JSON as JSON.parse does, but for long integers', () => {
    expect(parseJson('{"a":5000000000000000001,"b":"x 5000000000000000001\\"","c":0.12345678901234567}')).toEqual({
      a: '5000000000000000001',
      b: 'x 5000000000000000001"',
      c: 0.12345678901234566,
    });
    const property = fc.property(fc.string(), fc.bigInt({ min: 10n ** 15n, max: 10n ** 30n }), (text, id) => {
      expect(parseJson(`[${JSON.stringify(text)},${id}]`)).toEqual([text, String(id)]);
    });
    fc.assert(property, { seed: 5 });
  });
});
