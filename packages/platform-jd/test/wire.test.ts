import { sign } from '@kucun/platform-jd';
import { expect, test } from 'vitest';
import { chain, clientOf, scripted } from '../../core/test/sync/chain.ts';
import vectors from './signature-vectors.json' with { type: 'json' };

const items = [
  { itemId: 'A', quantity: 5 },
  { itemId: 'B', quantity: 0 },
];
const inner = (data) => ({ code: '0', data: JSON.stringify(data) });
const OK = inner({ retCode: '0' });

test.each(vectors)('signs $id', ({ input, signature }) => expect(sign(input)).toBe(signature));

test('sends its fields as one JSON text, and never the secret', async () => {
  const server = await scripted(OK);
  await clientOf('jd', server).setStock({ shop: 's', items });
  const [{ path, form }] = server.requests;
  expect([path, ...Object.keys(form).sort()].join(' ')).toBe(
    '/api/stock/batchUpdateCurrentQtys app_key format jd_param_json sign timestamp token v',
  );
  expect(JSON.parse(form.jd_param_json)).toEqual({
    userPin: 'kucun',
    outStationNo: 's',
    skuStockList: [
      { outSkuId: 'A', stockQty: 5 },
      { outSkuId: 'B', stockQty: 0 },
    ],
  });
});

test('never sends one signed request twice', async () => {
  const server = await scripted({ code: '-10000' });
  await clientOf('jd', server).setStock({ shop: 's', items });
  expect(new Set(server.requests.map(({ form }) => form.sign)).size).toBe(3);
});

test.each([
  ['an inner failure under an outer 0', [inner({ retCode: 403 })], 'failed failed', 1],
  ['a list as text in result', [inner({ code: 0, result: '[{"outSkuId":"B","code":14}]' })], 'delivered failed', 1],
  ['a third layer that names no item', [inner({ retCode: '0', data: { code: 1 } }), OK], 'delivered delivered', 3],
  [
    'a failure that names one item',
    [inner({ retCode: 1, data: [{ outSkuId: 'B', code: 14 }] }), OK],
    'delivered failed',
    2,
  ],
  ['no inner code', [{ code: '0', data: '' }], 'failed failed', 3],
])('reads %s', async (_, replies, states, requests) => {
  const server = await scripted(...replies);
  const result = await clientOf('jd', server).setStock({ shop: 's', items });
  expect([result.items.map(({ state }) => state).join(' '), server.requests.length]).toEqual([states, requests]);
});

test('takes plain and encrypted pushes, and finds a shop by the id that JD has for it', async () => {
  const events = [];
  const c = await chain({ names: ['jd'], onOrder: (event) => events.push(event) });
  await c.link(['A'], { platformShopId: '1007' });
  c.jd.orders.set('2500000000000001', { shop: '1007', lines: [{ itemId: 'A', quantity: 1 }] });
  for (const { wire } of vectors.filter(({ wire }) => wire)) {
    const response = await c.sync.orderHandler('jd')(
      new Request('http://127.0.0.1/djsw/x', { method: 'POST', body: wire }),
    );
    expect(await response.json()).toEqual({ code: '0', msg: 'success', data: '' });
    await c.sync.idle();
  }
  expect(events).toMatchObject([
    { kind: 'paid', shop: 's' },
    { kind: 'cancelled', payload: { remark: '用户取消' } },
  ]);
  expect(JSON.stringify(events)).not.toContain('example-token');
});
