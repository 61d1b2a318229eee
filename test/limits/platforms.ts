import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import { createLedger, createSyncClient, memoryStore, memorySyncStore, memoryTasks } from '@kucun/core';
import { meituan, sign } from '@kucun/platform-meituan';
import { meituanSimulator } from '@kucun/platform-meituan/simulator';
import { nested } from '../bad-input/nested.ts';
import { limit, times } from './limit.ts';

const MIB = 2 ** 20;
const app = { appId: '1000', secret: 'example-secret', rateLimit: { requests: 100_000, perMs: 1000 } };
const stockOf = (count) => ({ shop: 's', items: times(count, (n) => ({ itemId: `S${n}`, quantity: 1 })) });

async function answering(answer, options = {}) {
  const server = createServer((request, response) => request.resume().on('end', () => answer(response)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return meituan({
    ...app,
    baseUrl: `http://127.0.0.1:${server.address().port}/`,
    tries: 1,
    timeoutMs: 120_000,
    ...options,
  });
}

function ofReply(at, bodyOf, { expected = 'delivered', headers, ...more } = {}) {
  const prepare = async (size) => {
    const body = bodyOf(size);
    const client = await answering((response) => response.writeHead(200, headers).end(body));
    return async () => {
      const [{ state, cause }] = (await client.setStock(stockOf(1))).items;
      if ((cause?.code ?? state) !== expected) throw cause;
    };
  };
  return limit(at, /^BAD_REPLY/, prepare, more);
}

/** A success, padded with a text that is all escapes and has a long integer beside it: the parser's hardest case. */
function padded(bytes) {
  const [start, end] = ['{"data":"ok","id":5000000000000000001,"pad":"', '"}'];
  const room = bytes - start.length - end.length;
  return start + '\\"'.repeat(room >> 1) + 'x'.repeat(room % 2) + end;
}

async function shop() {
  const simulator = await meituanSimulator(app);
  const ledger = createLedger({ store: memoryStore() });
  const platforms = { meituan: meituan({ ...app, baseUrl: simulator.baseUrl }) };
  const sync = createSyncClient({ ledger, platforms, tasks: memoryTasks(), store: memorySyncStore() });
  return { simulator, ledger, sync };
}

function ofPush(at, status, fieldsOf) {
  return limit(at, new RegExp(`status ${status}`), async (size) => {
    const { sync } = await shop();
    const url = 'http://127.0.0.1/in';
    const formOf = (params) => new URLSearchParams({ ...params, sig: sign({ ...app, url, params }) }).toString();
    const body = formOf(fieldsOf(size, formOf));
    return async () => {
      const { status } = await sync.orderHandler('meituan')(new Request(url, { method: 'POST', body }));
      assert.equal((await sync.status()).platforms[0].pendingOrders, 1, `status ${status}`);
    };
  });
}

export const PLATFORM_LIMITS = {
  'items in a write': limit(10_000, /^INVALID_INPUT: items/, async (size) => {
    const simulator = await meituanSimulator(app);
    return async () => {
      await meituan({ ...app, baseUrl: simulator.baseUrl, timeoutMs: 120_000 }).setStock(stockOf(size));
      assert.equal(simulator.shelf('s').size, size);
    };
  }),
  priceFenMax: limit(3_000_000, /^INVALID_ITEM/, async (priceFen) => {
    const client = await answering((response) => response.end('{"data":"ok"}'));
    return async () => {
      const [{ cause }] = (await client.setPrice({ shop: 's', items: [{ itemId: 'A', priceFen }] })).items;
      if (cause) throw cause;
    };
  }),
  'a reply': ofReply(8 * MIB, (size) => `{"data":"ok"${' '.repeat(size - 13)}}`),
  'a reply that unpacks': ofReply(
    1,
    (size) => Buffer.concat([gzipSync('{"data":"ok"}'), ...Array(size).fill(gzipSync(' '.repeat(MIB)))]),
    { past: 4000, headers: { 'content-encoding': 'gzip' } },
  ),
  'a reply of escapes': ofReply(8 * MIB, padded, { heapMb: 256 }),
  'a reply of empty objects': ofReply(
    8 * MIB,
    (size) => `{"data":"ok","a":[${'{},'.repeat(2_796_000)}0]}`.padEnd(size),
    { heapMb: 256 },
  ),
  'a reply, in depth': ofReply(64, (size) => JSON.stringify({ data: 'ok', a: nested(size - 1) })),
  'failures in a reply': ofReply(
    10_000,
    (size) => JSON.stringify({ data: 'ok', error_list: Array(size).fill({ sku_id: 'S0', code: 1015 }) }),
    { expected: '1015' },
  ),
  "a catalogue's pages": limit(
    20_000,
    /^PLATFORM_FAILED: .*do not end/,
    async (size) => {
      let pages = 0;
      const pageOf = (n) => JSON.stringify({ data: n < size ? [{ app_spu_code: `P${n}`, skus: [{}] }] : [] });
      const client = await answering((response) => response.end(pageOf(++pages)), {
        mappings: { catalogue: { batchSize: 1 } },
      });
      return async () => {
        let items = 0;
        for await (const _ of client.catalogue({ shop: 's' })) items++;
        assert.equal(items, size - 1);
      };
    },
    { heapMb: 256 },
  ),
  'a push': ofPush(MIB, 413, (size, formOf) => ({
    order_id: '1',
    pad: 'x'.repeat(size - formOf({ order_id: '1', pad: '' }).length),
  })),
  "a push's fields": ofPush(1000, 413, (size) => Object.fromEntries(times(size - 1, (n) => [`f${n}`, '1']))),
  "an order's id": ofPush(128, 400, (size) => ({ order_id: '9'.repeat(size), status: '2' })),
  'items in a link': limit(
    200_000,
    /^INVALID_INPUT: items/,
    async (size) => {
      const { simulator, ledger, sync } = await shop();
      const items = times(size, (n) => ({ sku: `S${n}`, quantity: 1 }));
      for (let at = 0; at < size; at += 10_000)
        await ledger.receive({ id: `${at}`, location: 'l', lines: items.slice(at, at + 10_000) });
      return async () => {
        await sync.link({ platform: 'meituan', shop: 's', location: 'l', items });
        await sync.start().then(() => sync.idle());
        assert.equal(simulator.shelf('s').size, size);
      };
    },
    { heapMb: 768 },
  ),
};
