import { sign } from '@kucun/platform-meituan';
import { expect, test } from 'vitest';
import { CREDENTIALS, chain, clientOf, scripted } from '../../core/test/sync/chain.ts';
import vectors from './signature-vectors.json' with { type: 'json' };

const items = [
  { itemId: 'A', productId: 'P', priceFen: 1990 },
  { itemId: 'B', productId: 'P', priceFen: 5 },
];
const OK = { data: 'ok' };

test.each(vectors)('signs $id', ({ input, signature }) => expect(sign(input)).toBe(signature));

test('sends yuan as text, with the variants of a product together', async () => {
  const server = await scripted(OK);
  await clientOf('meituan', server).setPrice({ shop: '门店', items });
  const food = '[{"app_spu_code":"P","skus":[{"sku_id":"A","price":"19.90"},{"sku_id":"B","price":"0.05"}]}]';
  expect(server.requests).toMatchObject([
    { path: '/api/retail/sku/price', form: { app_poi_code: '门店', food_data: food } },
  ]);
  expect(Object.keys(server.requests[0].query)).toEqual(['app_id', 'timestamp', 'sig']);
});

test.each([
  [
    'a list as text',
    [{ data: 'ok', result_code: 2, error_list: '[{"sku_id":"B","code":1015}]' }],
    'delivered failed',
    1,
  ],
  ['a product, under its older name', [{ data: 'ok', msg: '[{"app_food_code":"P","code":805}]' }], 'failed failed', 1],
  [
    'a msg that names no item',
    [{ data: 'ok', msg: '部分失败' }, OK, { data: 'ok', msg: '失败' }],
    'delivered failed',
    5,
  ],
  [
    'a refusal that names one item',
    [{ data: 'ng', error_list: [{ sku_id: 'B', code: 1015 }] }, OK],
    'delivered failed',
    2,
  ],
  ['an empty list', [{ data: 'ok', result_code: 1, msg: '', error_list: '[]' }], 'delivered delivered', 1],
  ['a page of HTML', ['<html>'], 'failed failed', 3],
])('reads %s', async (_, replies, states, requests) => {
  const server = await scripted(...replies);
  const result = await clientOf('meituan', server).setPrice({ shop: 's', items });
  expect([result.items.map(({ state }) => state).join(' '), server.requests.length]).toEqual([states, requests]);
});

test('takes a push encoded twice or once, behind a proxy, and answers the empty probe', async () => {
  const { input, wire, signature } = vectors.find(({ wire }) => wire);
  const events = [];
  const c = await chain({ names: ['meituan'], onOrder: (event) => events.push(event) });
  const handler = c.sync.orderHandler('meituan', { url: input.url });
  const query = new URLSearchParams({ ...input.params, sig: signature });
  for (const request of [['', { method: 'POST', body: wire }], [`?${query}`], ['']]) {
    expect(await (await handler(new Request(`http://127.0.0.1/in${request[0]}`, request[1]))).json()).toEqual(OK);
  }
  await c.sync.idle();
  const payload = { caution: input.params.caution };
  expect(events).toMatchObject([
    { kind: 'paid', orderId: '27061900338318741', lines: [{ itemId: 'SKU-1', quantity: 2 }], payload },
  ]);
});

test('takes a refund whose food is encoded once and the rest twice, and reads an empty field as absent', async () => {
  const events = [];
  const c = await chain({ names: ['meituan'], onOrder: (event) => events.push(event) });
  const url = 'http://127.0.0.1/in';
  const push = async (fields) => {
    const params = { order_id: '1', reason: '缺货', ...fields };
    const sig = sign({ url, secret: CREDENTIALS.meituan.secret, params });
    const body = new URLSearchParams({ ...params, reason: encodeURIComponent(params.reason), sig });
    await c.sync.orderHandler('meituan')(new Request(url, { method: 'POST', body }));
    await c.sync.idle();
  };
  const empty = { refund_id: '', notify_type: '', reason_code: '' };
  await push({ ...empty, status: '2', app_poi_code: 's', detail: '[{"sku_id":"A","quantity":2}]' });
  await push({ refund_id: '7', res_type: '2', food: '[{"sku_id":"A","count":1,"food_name":"茶+杯"}]' });
  expect(events).toMatchObject([{ kind: 'paid' }, { kind: 'refunded', lines: [{ itemId: 'A', quantity: 1 }] }]);
});
