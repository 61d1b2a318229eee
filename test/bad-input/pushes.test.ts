import { sign as signEleme } from '@kucun/platform-eleme';
import { sign as signJd } from '@kucun/platform-jd';
import { sign as signMeituan } from '@kucun/platform-meituan';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { CREDENTIALS, chain, eventually, NAMES } from '../../packages/core/test/sync/chain.ts';
import { jsonJunk, runs, spoiled } from './spoil.ts';

const url = 'http://127.0.0.1/in';
const two = [{ itemId: 'A', quantity: 2 }];
const textOf = (value) => (typeof value === 'string' ? value : (JSON.stringify(value) ?? '')).toWellFormed();

/** A paid order's fields, and the form that carries any fields under a true signature. */
const PUSHES = {
  meituan: {
    paid: (id) => ({ order_id: id, app_poi_code: 's', status: 2, detail: [{ sku_id: 'A', quantity: 2 }] }),
    form: (params) => ({ ...params, sig: signMeituan({ ...CREDENTIALS.meituan, url, params }) }),
  },
  jd: {
    paid: (id) => ({ jd_param_json: { billId: id, statusId: '32000' } }),
    form: (params) => ({ ...params, sign: signJd({ ...CREDENTIALS.jd, params }) }),
  },
  eleme: {
    paid: (id) => ({ cmd: 'order.create', body: { order_id: id } }),
    form: (params) => ({ ...params, sign: signEleme({ ...CREDENTIALS.eleme, params }) }),
  },
};

async function shop(name, options = {}) {
  const events = [];
  const c = await chain({ names: [name], onOrder: (event) => events.push(event), ...options });
  await c.count({ A: 1000 });
  await c.link(['A']);
  const post = (body) => c.sync.orderHandler(name)(new Request(url, { method: 'POST', body }));
  const bodyOf = (fields) => {
    const params = Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, textOf(value)]));
    return new URLSearchParams(PUSHES[name].form(params)).toString();
  };
  return { ...c, sim: c.sims[name], events, post, bodyOf, push: (fields) => post(bodyOf(fields)) };
}

describe.each(NAMES)('a push from %s', (name) => {
  const { paid } = PUSHES[name];

  test('that is garbage, cut short or altered is refused, and nothing is stored', async () => {
    const c = await shop(name, { start: false });
    const good = c.bodyOf(paid('1'));
    const at = fc.nat(good.length - 1);
    const altered = fc
      .tuple(at, fc.constantFrom(...'~!*'))
      .map(([n, text]) => good.slice(0, n) + text + good.slice(n + 1));
    const cut = at.map((length) => good.slice(0, length || 1));
    const bodies = fc.oneof(fc.uint8Array({ minLength: 2 }), cut, altered);
    await fc.assert(
      fc.asyncProperty(bodies, async (body) => (await c.post(body)).status === 401),
      runs(150),
    );
    expect([(await c.sync.status()).platforms[0].pendingOrders, c.errors]).toEqual([0, []]);
    expect((await c.post(good)).status).toBe(200);
  });

  test('that is signed but spoiled is refused, handed over or kept, and stops no other order', async () => {
    const c = await shop(name);
    const statuses = [];
    for (let n = 0; n < runs(60).numRuns; n++) {
      const [fields] = fc.sample(spoiled(paid(c.sim.order('s', two)), jsonJunk), {
        seed: runs(1).seed + n,
        numRuns: 1,
      });
      statuses.push((await c.push(fields)).status);
    }
    const id = c.sim.order('s', two);
    await c.push(paid(id));
    expect(statuses.filter((status) => status !== 200 && status !== 400)).toEqual([]);
    await eventually(async () => {
      const letters = (await c.store.scan({ prefix: '["letter"', limit: 1e6 })).map(({ value }) => JSON.parse(value));
      expect(letters.filter(({ message, tries }) => message && tries === 0)).toEqual([]);
      expect(letters.filter(({ message }) => !message).length).toBe(c.events.length);
    });
    expect(c.errors.filter(({ error }) => error.code !== 'PLATFORM_FAILED')).toEqual([]);
    for (const { lines } of c.events) for (const { quantity } of lines) expect(quantity).toBeGreaterThanOrEqual(0);
    const ordered = c.events.filter(({ kind }) => kind === 'paid').flatMap(({ lines }) => lines);
    expect((await c.level('A')).reserved).toBeCloseTo(ordered.reduce((sum, { units = 0 }) => sum + units, 0));
    expect(c.events.map(({ orderId }) => orderId)).toContain(id);
  });

  test('whose order is fetched with no readable quantity is kept until that can be read', async () => {
    const c = await shop(name);
    const line = { itemId: 'A', quantity: null };
    const id = c.sim.order('s', [line]);
    await c.sim.push(id, 'paid');
    await eventually(() => expect(c.errors[0].error).toMatchObject({ code: 'PLATFORM_FAILED' }));
    line.quantity = 2;
    await eventually(async () => expect((await c.level('A')).reserved).toBe(2));
  });
});

test.each([[{ food: '[{"sku_id":"A","cou' }], [{ food: [{ sku_id: 'A', count: -1 }] }], [{ notify_type: 'part' }]])(
  "Meituan's part refund with %j frees nothing, and raises an alert",
  async (fields) => {
    const c = await shop('meituan', { restock: true });
    await c.push(PUSHES.meituan.paid('1')).then(() => c.sync.idle());
    await c.push({ order_id: '1', refund_id: '2', res_type: 2, ...fields }).then(() => c.sync.idle());
    expect([(await c.level('A')).reserved, c.alerts.map(({ kind }) => kind)]).toEqual([2, ['order-unmatched']]);
  },
);
