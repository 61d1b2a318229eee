import { createReminders, memoryTasks } from '@kucun/core';
import { fakeClock } from '@kucun/testing';
import { expect, onTestFinished, test, vi } from 'vitest';

const eventually = (check) => vi.waitFor(check, { timeout: 10_000, interval: 2 });

function scene() {
  const clock = fakeClock();
  const orders: { shop: string; at: number }[] = [];
  const waiting = vi.fn(async () =>
    [...new Set(orders.map(({ shop }) => shop))].map((shop) => {
      const times = orders.filter((order) => order.shop === shop).map(({ at }) => at);
      return { shop, count: times.length, oldestAt: Math.min(...times), newestAt: Math.max(...times) };
    }),
  );
  const open = (options = {}) => {
    const reminders = createReminders({ waiting, clock, refreshMs: 2, ...options });
    onTestFinished(() => reminders.stop());
    return reminders;
  };
  /** Until all that the present state brings about has happened. */
  const settle = async () => {
    const { length } = waiting.mock.calls;
    await eventually(() => expect(waiting.mock.calls.length).toBeGreaterThan(length + 3));
  };
  return { clock, orders, waiting, open, settle, place: (shop) => orders.push({ shop, at: clock.now() }) };
}

test('5,000 shops that poll every 2 s cost one query a second, even while it fails', async () => {
  const { waiting, open, place } = scene();
  let now = performance.now();
  const timer = vi.spyOn(performance, 'now').mockImplementation(() => now);
  onTestFinished(() => timer.mockRestore());
  const reminders = open({ refreshMs: undefined });
  const counts = async () => {
    const polls = [];
    for (let shop = 0; shop < 5000; shop++) {
      now += 0.4;
      polls.push(await reminders.poll(shop).then(({ count }) => count, String));
    }
    return polls;
  };
  place('7');
  expect((await counts()).flatMap((count, shop) => (count ? [[shop, count]] : []))).toEqual([[7, 1]]);
  waiting.mockRejectedValue(new Error('down'));
  expect((await counts()).at(-1)).toBe('Error: down');
  expect(waiting).toHaveBeenCalledTimes(4);
});

test('a slow query is not joined by a second', async () => {
  const { waiting, open } = scene();
  let answer = (_rows) => {};
  waiting.mockReturnValue(
    new Promise((resolve) => {
      answer = resolve;
    }),
  );
  const reminders = open({ refreshMs: 1 });
  const first = reminders.poll('a');
  await new Promise((resolve) => setTimeout(resolve, 5));
  const second = reminders.shops();
  answer([]);
  expect([await first, await second]).toEqual([
    { shop: 'a', count: 0, oldestAt: null, newestAt: null, overdue: false },
    [],
  ]);
  expect(waiting).toHaveBeenCalledTimes(1);
});

test('a subscriber is told of new orders, again until they are confirmed, and when they are overdue', async () => {
  const { clock, orders, open, settle, place } = scene();
  const reminders = open();
  const [own, all] = [[], []];
  reminders.subscribe({ shop: 'a' }, ({ reason, count }) => own.push(`${reason} ${count}`));
  reminders.subscribe({}, ({ shop, reason }) => shop === 'b' && all.push(reason));
  const steps = [
    () => ['a', 'b'].map(place),
    () => clock.advance(29_000),
    () => clock.advance(1000),
    () => [orders.shift(), place('a')],
    () => clock.advance(300_000),
    () => orders.splice(0),
  ];
  for (const step of steps) await Promise.resolve(step()).then(settle);
  expect(own).toEqual(['new 1', 'repeat 1', 'new 1', 'overdue 1', 'cleared 0']);
  expect(all).toEqual(['new', 'repeat', 'overdue', 'cleared']);
});

test('an outage is reported once and clears nothing, and a listener that throws silences no other', async () => {
  const { waiting, open, settle, place } = scene();
  const [heard, faults] = [[], []];
  const reminders = open().on('error', ({ during }) => faults.push(during));
  reminders.subscribe({}, () => Promise.reject(new Error('gone')));
  reminders.subscribe({}, ({ reason }) => heard.push(reason));
  place('a');
  await settle();
  waiting.mockRejectedValue(new Error('down'));
  await settle();
  expect([heard, faults]).toEqual([['new'], ['a listener of reminders', 'looking for unconfirmed orders']]);
  expect(() => reminders.subscribe({ shop: undefined }, () => {})).toThrow('shop');
});

test('an overdue shop is escalated once across processes and restarts, and again if that fails', async () => {
  const { clock, orders, open, settle, place } = scene();
  const escalate = vi.fn().mockRejectedValueOnce(new Error('no answer'));
  const tasks = memoryTasks();
  const [first, second] = [open({ tasks, escalate }), open({ tasks, escalate })];
  place('a');
  clock.advance(1000);
  place('a');
  await first.start();
  await settle();
  await second.start();
  expect(escalate).not.toHaveBeenCalled();
  clock.advance(300_000);
  await settle();
  expect(escalate).toHaveBeenCalledTimes(2);
  await first.stop();
  orders.shift();
  await settle();
  expect(escalate).toHaveBeenCalledTimes(2);
  orders.splice(0, 1, { shop: 'a', at: clock.now() });
  clock.advance(300_000);
  await settle();
  expect(escalate).toHaveBeenCalledTimes(3);
});

test('an escalation that does not return holds up no other shop, and is made again in the end', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const { clock, open, settle, place } = scene();
  const escalate = vi.fn().mockReturnValueOnce(new Promise(() => {}));
  const called = (...shops) => eventually(() => expect(escalate.mock.calls.map(([{ shop }]) => shop)).toEqual(shops));
  const reminders = open({ tasks: memoryTasks({ clock }), escalate, deadlineMs: 1 });
  place('a');
  clock.advance(1);
  await reminders.start();
  await called('a');
  place('b');
  clock.advance(1);
  await vi.advanceTimersByTimeAsync(1000);
  await settle();
  await called('a', 'b');
  await vi.advanceTimersByTimeAsync(300_000);
  await called('a', 'b', 'a');
});
