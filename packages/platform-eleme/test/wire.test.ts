import { sign } from '@kucun/platform-eleme';
import { expect, test } from 'vitest';
import { CREDENTIALS, chain, clientOf, scripted } from '../../core/test/sync/chain.ts';
import vectors from './signature-vectors.json' with { type: 'json' };

const call = {
  shop: 's',
  items: [
    { itemId: 'A', quantity: 5 },
    { itemId: 'B', quantity: 0 },
  ],
};
const OK = { body: { errno: 0 } };
const failed = { failed_list: [{ error_no: 1, error_msg: '商品不存在', custom_sku_id: 'B' }] };

test.each(vectors)('signs $id', ({ input, signature }) => expect(sign(input)).toBe(signature));

test('joins stock with semicolons and listings with commas, and never sends the secret', async () => {
  const server = await scripted(OK);
  await clientOf('eleme', server).setStock(call);
  await clientOf('eleme', server).delist(call);
  expect(server.requests.map(({ form }) => `${form.cmd} ${form.body}`)).toEqual([
    'sku.stock.update.batch {"shop_id":"s","custom_sku_id":"A:5;B:0"}',
    'sku.offline {"shop_id":"s","custom_sku_id":"A,B"}',
  ]);
  expect(JSON.stringify(server.requests)).not.toContain('secret');
});

test.each([
  [
    'failures in the text of error',
    [{ body: { errno: 500001, error: JSON.stringify(failed) } }],
    'delivered failed',
    1,
  ],
  ['failures under data beside errno 0', [{ body: { errno: 0, data: failed } }], 'delivered failed', 1],
  ['an errno that is no number', [{ body: { errno: 'gw.ISPConnectError' } }, OK], 'delivered delivered', 2],
  ['an unknown shop', [{ body: { errno: 20253 } }], 'failed failed', 1],
])('reads %s', async (_, replies, states, requests) => {
  const server = await scripted(...replies);
  const result = await clientOf('eleme', server).setStock(call);
  expect([result.items.map(({ state }) => state).join(' '), server.requests.length]).toEqual([states, requests]);
});

test('verifies a push as it was received, and signs its answer', async () => {
  const events = [];
  const c = await chain({ names: ['eleme'], onOrder: (event) => events.push(event) });
  const { wire } = vectors.find(({ wire }) => wire);
  await c.sync.orderHandler('eleme')(new Request('http://127.0.0.1/in', { method: 'POST', body: wire }));
  await c.sync.idle();
  expect(events).toMatchObject([
    { kind: 'cancelled', orderId: '5000000000000000001', payload: { reason: '缺货+改期 1/2' } },
  ]);
  const id = c.eleme.order('s', [{ itemId: 'A', quantity: 1 }]);
  const answer = await (await c.eleme.push(id, 'paid')).json();
  expect(answer).toMatchObject({ cmd: 'resp.order.create', body: { errno: 0, data: { source_order_id: id } } });
  expect(answer.sign).toBe(sign({ ...CREDENTIALS.eleme, params: { ...answer, body: JSON.stringify(answer.body) } }));
});
