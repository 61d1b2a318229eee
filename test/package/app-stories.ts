import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { expect, onTestFinished } from 'vitest';
import { startProxy } from '../servers/index.ts';
import { type App, type Env, NO_SERVERS, PATIENTLY, startApp } from './app-process.ts';
import { run } from './checkout.ts';

const PAYMENT_SECRET = 'test-secret';
const linesOf = (sku: string, quantity: number) => ({ lines: [{ sku, quantity }] });
const times = <T>(count: number, send: (index: number) => Promise<T>) =>
  Promise.all(Array.from({ length: count }, (_, index) => send(index)));
const statuses = (replies: { status: number }[]) => replies.map(({ status }) => status).sort();
const bodyOf = async (app: App, route: string) => (await app.call(route)).body;

/** Puts MySQL behind a proxy. `losingCommit` loses the reply to the next COMMIT; in memory it only makes the call. */
async function withFaults(env: Env) {
  const proxy = env.MYSQL_URL ? await startProxy(env.MYSQL_URL) : undefined;
  onTestFinished(() => proxy?.stop());
  return {
    env: proxy ? { ...env, MYSQL_URL: proxy.url } : env,
    losingCommit: async <T>(send: () => Promise<T>) => (await Promise.all([proxy?.dropReply(/COMMIT\b/), send()]))[1],
  };
}

function pay(app: App, id: string, orderId: string, amountFen: number, secret = PAYMENT_SECRET) {
  const body = { id, orderId, amountFen };
  const signature = createHmac('sha256', secret).update(JSON.stringify(body)).digest('hex');
  return app.call('POST /payments', body, { 'X-Signature': signature });
}

const refundDue = async (...payment: Parameters<typeof pay>) => (await pay(...payment)).body.refundDue;

/** Sends the body only after the app has begun to stop. */
async function statusWhileStopping(app: App, path: string, body: unknown) {
  const call = request(app.origin + path, { method: 'PUT', headers: { Expect: '100-continue' } });
  call.flushHeaders();
  await once(call, 'continue');
  const stopped = app.stop();
  await expect.poll(app.output, PATIENTLY).toContain('Stopping');
  const [response] = await once(call.end(JSON.stringify(body)), 'response');
  response.resume();
  await stopped;
  return response.statusCode;
}

async function checkout(folder: string, servers: Env) {
  const { env, losingCommit } = await withFaults({ ...servers, PAYMENT_SECRET });
  const app = await startApp(folder, env);
  const order = (id: string, quantity: number) => app.call(`PUT /orders/${id}`, linesOf('TEA', quantity));

  expect(statuses(await times(3, () => order('a', 2)))).toEqual([200, 200, 201]);
  expect((await order('a', 3)).body.reason).toBe('conflict');
  expect(statuses([await order('b', -1), await order('b', 0.5), await order('b', 9)])).toEqual([400, 400, 409]);
  expect((await pay(app, 'p1', 'a', 3998, 'wrong')).status).toBe(401);
  expect(await refundDue(app, 'p0', 'a', 1)).toBe('wrong-amount');
  expect(await times(3, () => refundDue(app, 'p1', 'a', 3998))).toEqual([null, null, null]);
  expect(await refundDue(app, 'p2', 'a', 3998)).toBe('already-paid');
  expect(await order('a', 2)).toMatchObject({ status: 200, body: { state: 'paid' } });
  expect((await app.call('DELETE /orders/a')).status).toBe(409);

  expect((await losingCommit(() => order('c', 1))).body).toEqual({ id: 'c', totalFen: 1999, state: 'unpaid' });
  expect(await losingCommit(() => refundDue(app, 'p3', 'c', 1999))).toBe(null);
  await order('d', 1);
  expect(statuses(await times(2, () => app.call('DELETE /orders/d')))).toEqual([200, 200]);
  expect(await refundDue(app, 'p4', 'd', 1999)).toBe('already-cancelled');
  expect(await bodyOf(app, 'GET /stock/TEA')).toMatchObject({ onHand: 7, reserved: 0 });
  expect(await bodyOf(app, 'GET /refunds-due')).toHaveLength(3);

  // More buyers than the pool has connections.
  const crowd = await times(15, (index) => order(`crowd-${index}`, 1));
  expect(statuses(crowd)).toEqual([...Array(7).fill(201), ...Array(8).fill(409)]);
  await app.stop();

  const hasty = await startApp(folder, { ...env, HOLD_TTL_MS: '1' });
  for (const id of ['late', 'too-late']) {
    expect((await hasty.call(`PUT /orders/${id}`, linesOf('CUP', 6))).status).toBe(201);
    await expect.poll(() => bodyOf(hasty, 'GET /stock/CUP'), PATIENTLY).toMatchObject({ available: 10 });
  }
  expect(await refundDue(hasty, 'p5', 'late', 21_000)).toBe(null);
  expect(await times(2, () => refundDue(hasty, 'p6', 'too-late', 21_000))).toEqual(['insufficient', 'insufficient']);
  expect(await bodyOf(hasty, 'GET /stock/CUP')).toMatchObject({ onHand: 4, reserved: 0 });
  expect(await statusWhileStopping(hasty, '/orders/last', linesOf('CUP', 1))).toBe(201);
}

async function flashSale(folder: string, servers: Env) {
  const { env, losingCommit } = await withFaults({ ...servers, UNITS: '20' });
  const hasty = await startApp(folder, { ...env, HOLD_TTL_MS: '1' });
  expect((await hasty.call('PUT /claims/slow')).status).toBe(200);
  await expect.poll(() => bodyOf(hasty, 'PUT /claims/slow'), PATIENTLY).toMatchObject({ reason: 'expired' });
  expect(await bodyOf(hasty, 'PUT /claims/slow/payments/p0')).toEqual({ verdict: 'refund', reason: 'expired' });
  await hasty.stop();

  const app = await startApp(folder, env);
  expect((await losingCommit(() => app.call('PUT /claims/first'))).status).toBe(200);
  expect((await bodyOf(app, 'PUT /claims/early/payments/p1')).verdict).toBe('refund');
  expect((await app.call('PUT /claims/early')).status).toBe(409);
  const clicks = await times(100, (index) => app.call(`PUT /claims/buyer-${index >> 1}`));
  expect(clicks.filter(({ body }) => body.replayed === false)).toHaveLength(19);
  expect(statuses(clicks)).toEqual([...Array(38).fill(200), ...Array(62).fill(409)]);
  expect(await bodyOf(app, 'PUT /claims/first')).toEqual({ ok: true, replayed: true });
  expect(await times(2, () => bodyOf(app, 'PUT /claims/first/payments/p2'))).toEqual(
    Array(2).fill({ verdict: 'ship' }),
  );
  expect(await bodyOf(app, 'PUT /claims/first/payments/p3')).toEqual({ verdict: 'refund', reason: 'committed' });
  await expect.poll(() => bodyOf(app, 'GET /stock'), PATIENTLY).toEqual({ left: 0 });
  await app.stop();
}

async function chain(folder: string, env: Env) {
  const order = async (app: App, platform: string, steps: string[]) => {
    const { body } = await app.call(`POST /demo/${platform}/orders`, { shop: 'sh-01', sku: 'TEA', quantity: 2, steps });
    expect(body.replies).toEqual(steps.map(() => 200));
  };
  const expectShelves = (app: App, shop: string, onHand: number, left: number) =>
    expect
      .poll(() => bodyOf(app, `GET /demo/shelves/${shop}/TEA`), PATIENTLY)
      .toEqual({ onHand, sellable: left, meituan: left, jd: left, eleme: left });

  const app = await startApp(folder, env);
  await order(app, 'meituan', ['paid', 'paid', 'completed']);
  await order(app, 'jd', ['paid']);
  await order(app, 'eleme', ['cancelled', 'paid']);
  await order(app, 'eleme', ['completed', 'paid']);
  await times(2, () => app.call('PUT /shops/sh-01/receipts/r-1', linesOf('TEA', 1)));
  await expectShelves(app, 'sh-01', 15, 13);
  await expectShelves(app, 'sh-02', 20, 20);
  await app.stop();
  if (!env.MYSQL_URL) return;

  const again = await startApp(folder, env);
  await order(again, 'meituan', ['paid', 'completed']);
  await expect
    .poll(() => bodyOf(again, 'GET /demo/shelves/sh-01/TEA'), PATIENTLY)
    .toMatchObject({ onHand: 13, sellable: 11, meituan: 11, eleme: 11 });
  await again.stop();
}

async function snapshots(folder: string, env: Env) {
  const app = await startApp(folder, { ...env, DEADLINE_MS: '1000' });
  const order = () => app.call('PUT /shops/sh-01/orders/o-1', linesOf('TEA', 2));
  const expectWaiting = (count: number) =>
    expect.poll(() => bodyOf(app, 'GET /shops/sh-01/reminder'), PATIENTLY).toMatchObject({ count });

  expect(statuses(await times(2, order))).toEqual([200, 200]);
  const { body: task } = await app.call('POST /snapshots');
  expect(task).toMatchObject({ state: 'done', rows: 2 });
  expect(await bodyOf(app, `GET /snapshots/${task.date}`)).toMatchObject([
    { location: 'sh-01', onHand: 18 },
    { location: 'sh-02', onHand: 20 },
  ]);
  await expectWaiting(1);
  await expect.poll(app.output, PATIENTLY).toContain('Call the manager of sh-01');
  await app.call('PUT /shops/sh-01/orders/o-1/confirmation');
  await order();
  await expectWaiting(0);
  await app.stop();
}

async function unitTesting(folder: string, env: Env) {
  expect(await run(folder, ['npm', 'start'], { ...NO_SERVERS, ...env })).toMatch(/pass 5\b[\s\S]+fail 0\b/);
}

async function movingOver(folder: string, env: Env) {
  const running = run(folder, ['npm', 'start'], { ...NO_SERVERS, ...env });
  if (env.MYSQL_URL) expect((await running).match(/with equal books/g)).toHaveLength(4);
  else await expect(running).rejects.toThrow('Set MYSQL_URL');
}

/** What a user does with each folder of examples/. */
export const stories = {
  checkout,
  'flash-sale': flashSale,
  chain,
  snapshots,
  'unit-testing': unitTesting,
  'moving-over': movingOver,
};
