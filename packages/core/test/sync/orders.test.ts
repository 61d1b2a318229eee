import { memoryTasks } from '@kucun/core';
import { REFUNDED_STATUS } from '@kucun/platform-jd/simulator';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { all, chain, eventually, NAMES, skippingClock } from './chain.ts';

async function shop(options = {}) {
  const events = [];
  const client = { orderStatuses: { [REFUNDED_STATUS]: 'refunded' } };
  const c = await chain({ client, onOrder: (event) => events.push(event), ...options });
  await c.count({ A: 10 });
  await c.link(['A']);
  if (options.start !== false) await c.sync.idle();
  return { ...c, events };
}

const two = [{ itemId: 'A', quantity: 2 }];

describe.each(NAMES)('orders from %s', (name) => {
  test('hold once, lower the other platforms, and commit', async () => {
    const c = await shop();
    const sim = c.sims[name];
    const id = sim.order('s', two);
    for (const { status } of await Promise.all([sim.push(id, 'paid'), sim.push(id, 'paid')])) expect(status).toBe(200);
    expect(await c.shelves('A')).toEqual([8, 8, 8]);
    expect(id).toMatch(/^\d{18}1$/);
    expect(c.events).toMatchObject([
      { kind: 'paid', orderId: id, shop: 's', location: 'l', lines: [{ sku: 'A', units: 2 }] },
    ]);
    expect(await c.ledger.reservation(c.events[0])).toMatchObject({ state: 'held', expiresAt: null, channel: name });
    await sim.push(id, 'completed');
    await sim.push(id, 'refunded');
    await sim.push(id, 'paid');
    expect(await c.shelves('A')).toEqual([8, 8, 8]);
    expect(await c.level('A')).toMatchObject({ onHand: 8, reserved: 0 });
    expect([c.events.map(({ kind }) => kind).sort(), c.alerts, c.errors]).toEqual([
      ['completed', 'paid', 'refunded'],
      [],
      [],
    ]);
  });

  test('hold nothing when cancelled, in either order', async () => {
    const c = await shop();
    const sim = c.sims[name];
    for (const steps of [
      ['paid', 'cancelled'],
      ['cancelled', 'paid'],
    ]) {
      const id = sim.order('s', two);
      for (const step of steps) await sim.push(id, step).then(() => c.sync.idle());
      expect([await c.shelves('A'), (await c.level('A')).reserved]).toEqual([[10, 10, 10], 0]);
    }
  });

  test('restock a part refund once, if the host says so', async () => {
    const c = await shop({ restock: ({ refundId }) => refundId === '71' });
    const sim = c.sims[name];
    const id = sim.order('s', two);
    await sim.push(id, 'completed');
    await c.sync.idle();
    for (const refundId of ['71', '71', '72'])
      await sim.push(id, 'refunded', { id: refundId, lines: [{ itemId: 'A', quantity: 1 }] });
    expect([await c.shelves('A'), c.alerts]).toEqual([[9, 9, 9], []]);
  });

  test('restock a part refund that comes before its sale, and hold nothing for one whose sale never comes', async () => {
    const c = await shop({ restock: true });
    const sim = c.sims[name];
    const id = sim.order('s', two);
    await sim.push(id, 'refunded', { id: '71', lines: [{ itemId: 'A', quantity: 1 }] }).then(() => c.sync.idle());
    expect([(await c.level('A')).version, c.alerts.length]).toEqual([1, 1]);
    for (const step of ['paid', 'completed']) await sim.push(id, step).then(() => c.sync.idle());
    expect([await c.level('A'), c.alerts.length]).toMatchObject([{ onHand: 9, reserved: 0 }, 1]);
  });

  test('are rejected with a bad signature, and not acknowledged unless stored', async () => {
    const c = await shop();
    const sim = c.sims[name];
    const id = sim.order('s', two);
    vi.spyOn(c.store, 'write').mockRejectedValueOnce(new Error('down'));
    expect((await sim.push(id, 'paid')).status).toBe(503);
    const handler = async (request) =>
      c.sync.orderHandler(name)(
        new Request(request.url, { method: 'POST', body: (await request.text()).replace(id, '42') }),
      );
    sim.pushTo({ url: 'http://127.0.0.1/hook', handler });
    expect((await sim.push(id, 'paid')).status).toBe(401);
    await c.sync.idle();
    expect([c.events, (await c.level('A')).reserved]).toEqual([[], 0]);
  });
});

describe('orders', () => {
  test.each([false, true])(
    'that are delivered and undone end the same in any order, with restock: %s',
    async (restock) => {
      const c = await shop({ names: ['meituan'], restock });
      await c.count({ A: 100 });
      const orders = ['paid completed', 'completed paid'].flatMap((sale) =>
        ['cancelled', 'refunded'].flatMap((end) => [0, 1, 2].map((at) => sale.split(' ').toSpliced(at, 0, end))),
      );
      const ids = orders.map(() => c.meituan.order('s', two));
      for (const turn of [0, 1, 2]) {
        for (const [n, steps] of orders.entries()) await c.meituan.push(ids[n], steps[turn]);
        await c.sync.idle();
      }
      expect([await c.level('A'), c.alerts, c.errors]).toMatchObject([
        { onHand: restock ? 100 : 76, reserved: 0 },
        [],
        [],
      ]);
    },
  );

  test('that are refunded in part and cancelled end the same in any order, if only refunds are restocked', async () => {
    const c = await shop({ names: ['meituan'], restock: ({ kind }) => kind === 'refunded' });
    await c.count({ A: 100 });
    const orders = [0, 1, 2].flatMap((refundAt) =>
      [0, 1, 2, 3].map((at) => ['paid', 'completed'].toSpliced(refundAt, 0, 'refunded').toSpliced(at, 0, 'cancelled')),
    );
    const ids = orders.map(() => c.meituan.order('s', two));
    for (const turn of [0, 1, 2, 3]) {
      for (const [n, steps] of orders.entries())
        await c.meituan.push(ids[n], steps[turn], { lines: [{ itemId: 'A', quantity: 1 }] });
      await c.sync.idle();
    }
    const alerts = c.alerts.filter(({ message }) => !message.includes('only if its sale is pushed'));
    expect([await c.level('A'), alerts, c.errors]).toMatchObject([{ onHand: 88, reserved: 0 }, [], []]);
  });

  test.each(['paid', 'completed'])('that are %s and cancelled raise no alert for the refund of it', async (sale) => {
    const c = await shop({ names: ['eleme'], restock: true });
    const id = c.eleme.order('s', two);
    for (const step of [sale, 'cancelled', 'refunded']) await c.eleme.push(id, step).then(() => c.sync.idle());
    expect([await c.level('A'), c.alerts]).toMatchObject([{ onHand: 10, reserved: 0 }, []]);
  });

  describe('past keepMs', () => {
    async function aged() {
      const c = await shop({ names: ['meituan'], restock: true, keepMs: 0, upkeepCron: '* * * * * *' });
      const isPurged = async () => expect(await c.store.count('list', 'spent')).toBe(0);
      return { ...c, purged: () => c.sync.idle().then(() => eventually(isPurged)) };
    }

    test('raise an alert for a whole refund or a cancel that is not restocked', async () => {
      const c = await aged();
      await c.link(['A'], { shop: 'theirs', owner: 'other' });
      await c.count({ A: 10 }, { owner: 'other' });
      const ids = ['s', 'theirs'].map((shop) => c.meituan.order(shop, two));
      for (const id of ids) await c.meituan.push(id, 'completed');
      await c.purged();
      await c.meituan.push(ids[0], 'refunded').then(() => c.sync.idle());
      await c.meituan.push(ids[1], 'cancelled').then(() => c.sync.idle());
      expect(c.alerts).toMatchObject(ids.map((orderId) => ({ kind: 'order-unmatched', orderId })));
    });

    test('are remembered while they are held, though a part refund came first', async () => {
      const c = await aged();
      await c.sync.stop();
      const worker = c.open({ keepMs: 60_000 });
      await worker.start();
      const id = c.meituan.order('s', two);
      await c.meituan.push(id, 'refunded', { lines: [{ itemId: 'A', quantity: 1 }] }).then(() => worker.idle());
      await c.meituan.push(id, 'paid').then(() => worker.idle());
      await worker.stop().then(() => c.sync.start());
      await c.purged();
      await c.meituan.push(id, 'cancelled').then(() => c.sync.idle());
      expect((await c.level('A')).reserved).toBe(0);
    });
  });

  test('of a kit that a shop has ready packed are not taken off twice on JD', async () => {
    const c = await shop();
    await c.ledger.kits.define({ sku: 'KIT', parts: [{ sku: 'A', quantity: 2 }] });
    await c.link(['KIT']);
    await c.sync.idle();
    await c.jd.push(c.jd.order('s', [{ itemId: 'KIT', quantity: 1 }]), 'paid').then(() => c.sync.idle());
    await c.count({ KIT: 8 });
    await c.jd.push(c.jd.order('s', [{ itemId: 'KIT', quantity: 3 }, ...two]), 'paid');
    expect(await c.shelves('KIT')).toEqual([5, 5, 5]);
  });

  test('of two packs of 0.5 hold 1 of 2.5', async () => {
    const c = await shop();
    await c.count({ RICE: 2.5 });
    await c.link([{ sku: 'RICE', unitsPerPack: 0.5 }]);
    expect(await c.shelves('RICE')).toEqual([5, 5, 5]);
    await c.jd.push(c.jd.order('s', [{ itemId: 'RICE', quantity: 2 }]), 'paid');
    expect([await c.shelves('RICE'), (await c.level('RICE')).reserved]).toEqual([[3, 3, 3], 1]);
  });

  test('on JD are added back only to the listing and shop that took them', async () => {
    const c = await shop({ names: ['jd'] });
    await c.link([{ sku: 'A', itemId: 'three', unitsPerPack: 3 }]);
    await c.link(['A'], { shop: 'other' });
    await c.sync.idle();
    await c.jd.push(c.jd.order('s', [{ itemId: 'three', quantity: 2 }]), 'paid');
    expect([await c.shelves('A'), await c.shelves('three'), c.jd.stock('other', 'A')].flat()).toEqual([4, 1, 4]);
  });

  test('raise alerts for what is not covered or not linked', async () => {
    const c = await shop();
    await c.meituan.push(
      c.meituan.order('s', [
        { itemId: 'A', quantity: 12 },
        { itemId: 'Z', quantity: 1 },
      ]),
      'paid',
    );
    expect(await c.shelves('A')).toEqual([0, 0, 0]);
    await c.eleme.push(c.eleme.order('nowhere', two), 'paid');
    await c.sync.idle();
    expect(c.alerts).toMatchObject([
      { kind: 'order-unmatched', message: expect.stringContaining('"Z"') },
      { kind: 'order-uncovered', shortages: [{ sku: 'A', requested: 12, available: 10 }] },
      { kind: 'order-unmatched', shop: 'nowhere' },
    ]);
    expect([c.events.length, (await c.level('A')).reserved]).toEqual([2, 12]);
  });

  test('wait in the store for a worker, and reach a failing host at least once', async () => {
    const onOrder = vi.fn().mockRejectedValue(new Error('host down'));
    const c = await shop({ start: false, onOrder });
    await c.meituan.push(c.meituan.order('s', two), 'paid');
    await c.open().start();
    await eventually(async () =>
      expect(await all(c.sync.stuckOrders())).toMatchObject([{ kind: 'paid', error: 'host down' }]),
    );
    onOrder.mockResolvedValue();
    await eventually(async () => expect((await c.sync.status()).platforms[0].pendingOrders).toBe(0));
    expect([c.alerts.map(({ kind }) => kind), (await c.level('A')).reserved]).toEqual([['order-stuck'], 2]);
  });

  test('are still held when the host never answers for earlier ones, which raise alerts', async () => {
    const [clock, answers] = [skippingClock(), []];
    const onOrder = () => new Promise((resolve) => answers.push(resolve));
    const c = await shop({ names: ['meituan'], tasks: memoryTasks({ clock }), ttlMs: 3_600_000, onOrder });
    await c.count({ A: 1000 });
    for (let n = 0; n < 170; n++) await c.meituan.push(c.meituan.order('s', two), 'paid');
    for (const handled of [32, 64, 96, 128, 160, 170]) {
      await eventually(() => expect(answers).toHaveLength(handled));
      clock.skip(31_000);
    }
    await eventually(() => expect(c.alerts.map(({ kind }) => kind)).toEqual(Array(170).fill('order-stuck')));
    for (const answer of answers) answer();
    await c.sync.idle();
    expect([(await c.level('A')).reserved, answers.length]).toEqual([340, 170]);
  });

  test('that the host never answers do not keep a worker that lost its lease from leading again', async () => {
    const [clock, answers] = [skippingClock(), []];
    const onOrder = () => new Promise((resolve) => answers.push(resolve));
    const c = await shop({ names: ['meituan'], tasks: memoryTasks({ clock }), ttlMs: 600, onOrder });
    await c.meituan.push(c.meituan.order('s', two), 'paid');
    await eventually(() => expect(answers).toHaveLength(1));
    const led = new Promise((resolve) => c.sync.on('active', resolve));
    clock.skip(31_000);
    await led;
    await c.count({ A: 7 });
    await eventually(() => expect(c.meituan.stock('s', 'A')).toBe(5));
    expect(answers).toHaveLength(1);
    answers[0]();
  });

  test('leave the ledger to a host that opts out, but make the shelf unknown', async () => {
    const c = await shop({ applyOrders: false });
    await c.meituan.push(c.meituan.order('s', two), 'paid');
    expect([await c.shelves('A'), c.events.length, (await c.level('A')).version]).toEqual([[10, 10, 10], 1, 1]);
  });

  test('refuse a body over 1 MiB', async () => {
    const c = await shop({ start: false });
    const request = new Request('http://127.0.0.1/hook', { method: 'POST', body: 'a'.repeat(2 ** 20 + 1) });
    expect((await c.sync.orderHandler('jd')(request)).status).toBe(413);
  });

  test('end the same however their messages are repeated and reordered', async () => {
    const c = await shop();
    await c.count({ A: 1000 });
    const story = fc.tuple(
      fc.constantFrom(...NAMES),
      fc.constantFrom('paid', 'completed', 'cancelled'),
      fc.nat(),
      fc.nat(),
      fc.nat(),
    );
    const stories = fc.sample(story, { seed: 5, numRuns: 60 });
    await c.sync.idle();
    const messages = stories.flatMap(([name, end, ...places]) => {
      const id = c.sims[name].order('s', two);
      return ['paid', end, end].map((step, n) => ({ at: places[n], send: () => c.sims[name].push(id, step) }));
    });
    for (const { send } of messages.sort((left, right) => left.at - right.at)) await send();
    const units = (end) => 2 * stories.filter((story) => story[1] === end).length;
    expect(await c.shelves('A')).toEqual(Array(3).fill(1000 - units('paid') - units('completed')));
    expect([(await c.level('A')).reserved, c.alerts, c.errors]).toEqual([units('paid'), [], []]);
  });
});

test('a read of an order has its three tries before its message counts as failed', async () => {
  const c = await shop({ names: ['eleme'] });
  const { eleme } = c.sims;
  eleme.inject({ kind: 'http', operation: 'order', times: 2 });
  await eleme.push(eleme.order('s', two), 'paid');
  expect([await c.shelves('A'), (await c.level('A')).reserved, c.errors]).toEqual([[8], 2, []]);
});
