import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { chain, clientOf, NAMES, scripted } from '../../packages/core/test/sync/chain.ts';
import { jsonJunk, outcomeOf, replaced, runs, spoiled } from './spoil.ts';

const call = { shop: 's', items: ['A', 'B'].map((itemId) => ({ itemId, quantity: 1 })) };
const isZero = (value) => value === 0 || value === '0';

/**
 * `done` has its word of success at each of `marks`. `partial` says that B failed, for as long as it has a `sign`.
 * `asText` is where the platform nests JSON as text.
 */
const REPLIES = {
  meituan: {
    done: { data: 'ok' },
    marks: [['data']],
    isMark: (value) => value === 'ok',
    partial: { data: 'ok', result_code: 2, msg: '', error_list: [{ app_spu_code: 'B', sku_id: 'B', code: 1015 }] },
    sign: /"result_code":2|code\\?":1015/,
    asText: ['error_list'],
    page: { data: [{ app_spu_code: 'A', name: 'a', is_sold_out: 0, skus: [{ sku_id: 'A', stock: '1', price: '1' }] }] },
  },
  jd: {
    done: { code: '0', data: { retCode: '0' } },
    marks: [['code'], ['data'], ['data', 'retCode']],
    isMark: isZero,
    partial: { code: '0', data: { retCode: '0', data: [], result: { failed: [{ outSkuId: 'B', code: 14 }] } } },
    sign: /outSkuId.*code\\?":14/,
    asText: ['data', 'result'],
    page: { code: '0', data: { code: '0', result: [{ skuId: 1, outSkuId: 'A', usableQty: 1, lockQty: 0, price: 1 }] } },
  },
  eleme: {
    done: { body: { errno: 0 } },
    marks: [['body'], ['body', 'errno']],
    isMark: isZero,
    partial: { body: { errno: 0, error: 'success', data: { failed_list: [{ custom_sku_id: 'B', error_no: 77 }] } } },
    sign: /error_no\\?":77/,
    asText: ['body', 'data'],
    page: {
      body: { errno: 0, data: { pages: 1, list: [{ custom_sku_id: 'A', left_num: 1, sale_price: 1, status: 1 }] } },
    },
  },
};

describe.each(NAMES)('a reply from %s', (name) => {
  const { done, marks, isMark, partial, sign, asText, page } = REPLIES[name];

  async function open() {
    let body: unknown;
    const client = clientOf(name, await scripted((response) => response.end(body)), { tries: 1 });
    const answering = (reply) => {
      body = typeof reply === 'string' || reply instanceof Uint8Array ? reply : JSON.stringify(reply);
      return client;
    };
    async function delivered(reply) {
      const { items } = await answering(reply).setStock(call);
      for (const { state, cause } of items) if (state !== 'delivered') expect(cause.code).toMatch(/^(?!NOT_SENT)./s);
      return items.filter(({ state }) => state === 'delivered').map(({ itemId }) => itemId);
    }
    expect([await delivered(done), await delivered(partial)]).toEqual([['A', 'B'], ['A']]);
    return { answering, delivered };
  }

  test('delivers nothing if it is garbage, cut short, or lacks its word of success', async () => {
    const { delivered } = await open();
    const text = JSON.stringify(done);
    const replies = fc.oneof(
      fc.uint8Array(),
      jsonJunk,
      fc.nat(text.length - 1).map((length) => text.slice(0, length)),
      fc.constantFrom({ access_token: 't' }, { result_code: 7 }, { error: 'down' }, { code: 0 }, { errno: 0 }),
      {
        weight: 4,
        arbitrary: fc
          .tuple(
            fc.constantFrom(...marks),
            jsonJunk.filter((value) => !isMark(value)),
          )
          .map(([path, value]) => replaced(done, path, value)),
      },
    );
    await fc.assert(
      fc.asyncProperty(replies, async (reply) => (await delivered(reply)).length === 0),
      runs(120),
    );
  });

  test('that says an item failed never delivers it, whatever else is spoiled or cut short', async () => {
    const { delivered } = await open();
    const inner = JSON.stringify(asText.reduce((part, key) => part[key], partial));
    const cut = fc.nat(inner.length).map((length) => replaced(partial, asText, inner.slice(0, length)));
    const replies = fc.oneof(spoiled(partial, jsonJunk), cut).filter((reply) => sign.test(JSON.stringify(reply)));
    await fc.assert(
      fc.asyncProperty(replies, async (reply) => !(await delivered(reply)).includes('B')),
      runs(120),
    );
  });

  test('to a read gives well-formed items or PLATFORM_FAILED', async () => {
    const { answering } = await open();
    const read = (reply) => outcomeOf(() => answering(reply).catalogue({ shop: 's' }));
    expect((await read(page)).value).toMatchObject([{ itemId: 'A', stock: 1 }]);
    const property = fc.asyncProperty(spoiled(page, jsonJunk), async (reply) => {
      const { value = [], error } = await read(reply);
      if (error) expect(error.code, error.stack).toBe('PLATFORM_FAILED');
      for (const { itemId, stock = 0, priceFen = 0 } of value)
        expect([typeof itemId, Number.isNaN(stock + priceFen)]).toEqual(['string', false]);
    });
    await fc.assert(property, runs(80));
    const list = { meituan: ['data'], jd: ['data', 'result'], eleme: ['body', 'data', 'list'] }[name];
    expect((await read(replaced(page, list, '[{"cut'))).error).toMatchObject({ fault: { code: 'BAD_REPLY' } });
  });

  test('that breaks off is taken as a request that may have landed', async () => {
    const breakOff = (response) =>
      response.writeHead(200, { 'content-length': 999 }).write(JSON.stringify(done), () => response.destroy());
    const { items } = await clientOf(name, await scripted(breakOff), { tries: 1 }).setStock(call);
    expect(items).toMatchObject(Array(2).fill({ state: 'failed', cause: { kind: 'timeout' } }));
  });

  test('that cannot be read leaves a failure to retry, and no value taken as known', async () => {
    const c = await chain({ names: [], start: false });
    const platforms = { [name]: clientOf(name, await scripted(replaced(done, marks[0], null))) };
    const sync = c.open({ platforms });
    await c.count({ A: 5 });
    await sync.link({ platform: name, shop: 's', location: 'l', items: [{ sku: 'A' }] });
    await sync.start().then(() => sync.idle());
    expect(await sync.failures.list()).toMatchObject([{ cause: { code: 'BAD_REPLY' }, retryAt: expect.any(Number) }]);
    expect((await sync.links().next()).value.known).toBeUndefined();
  });
});

test('a catalogue whose pages never end is given up', async () => {
  const server = await scripted(REPLIES.meituan.page);
  const client = clientOf('meituan', server, { mappings: { catalogue: { batchSize: 1 } } });
  expect((await outcomeOf(() => client.catalogue({ shop: 's' }))).error.message).toContain('pages do not end');
});
