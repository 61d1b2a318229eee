import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type ConsumeOptions, isKucunError, type NewMessage, type Queue, type QueueMessage } from '@kucun/core';
import { partitionOf } from '@kucun/core/adapter';
import type { ConformanceCase } from '../conformance-case.ts';
import { eventually } from '../waiting.ts';

export interface QueueConformanceOptions {
  /** Called once for each case, which keeps to a topic of its own. The topic needs at least two partitions. */
  queue(): Queue | Promise<Queue>;
  /** Another queue on the same server, as a second process would have. */
  peer?(): Queue | Promise<Queue>;
  /** What the queue lets a topic keep, if publishers then wait. Set it to a megabyte or two. */
  topicBytesMax?: number;
}

interface Listening {
  /** What the handler has finished with. */
  readonly seen: QueueMessage[];
  readonly errors: unknown[];
  stop(): Promise<void>;
}

interface Scene {
  readonly queue: Queue;
  readonly peer: Queue;
  readonly topic: string;
  listen(options?: Partial<ConsumeOptions>, queue?: Queue): Listening;
  drained(group?: string): Promise<void>;
}

function numbered(count: number, keys: number): NewMessage[] {
  return Array.from({ length: count }, (_, index) => ({ key: `key-${index % keys}`, value: String(index) }));
}

function byKey(messages: readonly NewMessage[]): Map<string, string[]> {
  const values = new Map<string, string[]>();
  for (const { key, value } of messages) values.set(key, [...(values.get(key) ?? []), value]);
  return values;
}

const cases: Record<string, (scene: Scene) => Promise<void>> = {
  async 'delivers what was published before any consumer, in order for each key'({ queue, topic, listen, drained }) {
    const messages = numbered(2500, 40);
    await queue.publish(topic, messages);
    const { seen } = listen({ batchSizeMax: 100, handle: (batch) => assert.ok(batch.messages.length <= 100) });
    await drained();
    assert.deepEqual(byKey(seen), byKey(messages));
  },

  async 'keeps text exact'({ queue, topic, listen, drained }) {
    const messages = ['', '茶🍵', 'a\nb\0c', '{x} "\\', '007', 'x'.repeat(200_000)].map((text) => ({
      key: text.slice(0, 100),
      value: text,
    }));
    await queue.publish(topic, messages);
    const { seen } = listen();
    await drained();
    assert.deepEqual(byKey(seen), byKey(messages));
  },

  async 'sends a message to the partition of its key, or to the one that it names'({ queue, topic, listen, drained }) {
    const partitions = await queue.partitions(topic);
    const named = Array.from({ length: partitions }, (_, partition) => ({ key: '', value: `${partition}`, partition }));
    const keyed = numbered(50, 50).map(({ key }) => ({ key, value: `${partitionOf(key, partitions)}` }));
    await queue.publish(topic, [...named, ...keyed]);
    const arrivals: [string, string][] = [];
    listen({ handle: (batch) => batch.messages.map(({ value }) => arrivals.push([value, `${batch.partition}`])) });
    await drained();
    assert.equal(arrivals.length, partitions + 50);
    for (const [expected, actual] of arrivals) assert.equal(actual, expected);
  },

  async 'delivers a batch again, before later messages, if its handler throws'({ queue, topic, listen, drained }) {
    const messages = numbered(30, 1);
    await queue.publish(topic, messages);
    const failure = new TypeError('not yet');
    let calls = 0;
    const { seen, errors } = listen({ batchSizeMax: 10, handle: () => ++calls === 2 && Promise.reject(failure) });
    await drained();
    assert.deepEqual(byKey(seen), byKey(messages));
    assert.deepEqual(errors, [failure]);
  },

  async 'acknowledges nothing until the handler ends, and leaves it to the next consumer'(scene) {
    const { queue, peer, topic, listen, drained } = scene;
    await queue.publish(topic, numbered(5, 1));
    let begun = false;
    const first = listen({
      async handle({ signal }): Promise<void> {
        begun = true;
        await once(signal, 'abort');
        signal.throwIfAborted();
      },
    });
    await eventually(() => assert.ok(begun));
    assert.equal(await queue.backlog({ topic, group: 'main' }), 5);
    await first.stop();
    const { seen } = listen({}, peer);
    await drained();
    assert.deepEqual(byKey(seen), byKey(numbered(5, 1)));
  },

  async 'shares partitions among consumers, never giving one to two at once'({ queue, peer, topic, listen, drained }) {
    const messages = numbered(1000, 50);
    const busy = new Set<number>();
    const seen: QueueMessage[] = [];
    let together = false;
    const handle: ConsumeOptions['handle'] = async (batch) => {
      assert.ok(!busy.has(batch.partition));
      busy.add(batch.partition);
      together ||= busy.size > 1;
      await eventually(() => assert.ok(together));
      seen.push(...batch.messages);
      busy.delete(batch.partition);
    };
    await queue.publish(topic, messages);
    const consumers = [queue, peer].map((one) => listen({ handle, batchSizeMax: 20, concurrency: 4 }, one));
    await drained();
    // A server may turn away one of two that join at once. That one joins again, and a batch may then come twice.
    const errors = consumers.flatMap((consumer) => consumer.errors);
    assert.deepEqual(
      errors.filter((error) => !isKucunError(error, 'UNAVAILABLE')),
      [],
    );
    const firstTimes = new Map(seen.map((message) => [`${message.key} ${message.offset}`, message]));
    assert.deepEqual(byKey(errors.length > 0 ? [...firstTimes.values()] : seen), byKey(messages));
  },

  async 'gives each group every message, at its own pace'({ queue, topic, listen, drained }) {
    const messages = numbered(200, 10);
    await queue.addGroup({ topic, group: 'slow' });
    await queue.publish(topic, messages);
    const fast = listen();
    await drained();
    assert.equal(await queue.backlog({ topic, group: 'slow' }), 200);
    const slow = listen({ group: 'slow' });
    await drained('slow');
    assert.deepEqual([byKey(fast.seen), byKey(slow.seen)], [byKey(messages), byKey(messages)]);
  },

  async 'refuses bad input, and publishes none of it'({ queue, topic }) {
    const good = { key: 'a', value: 'b' };
    for (const bad of [{ key: 'a', value: 1 }, { key: '\ud800', value: '' }, { ...good, partition: 9999 }, null]) {
      await assert.rejects(queue.publish(topic, [good, bad as NewMessage]), { code: 'INVALID_INPUT' });
    }
    await assert.rejects(queue.publish('a {b}', [good]), { code: 'INVALID_INPUT' });
    assert.equal(await queue.backlog({ topic, group: 'main' }), 0);
  },
};

async function fillsUp({ queue, topic, listen, drained }: Scene, topicBytesMax: number): Promise<void> {
  const message = { key: 'a', value: 'x'.repeat(Math.ceil(topicBytesMax / 4)) };
  await queue.addGroup({ topic, group: 'absent' });
  const { seen } = listen();
  for (let count = 0; count < 4; count++) await queue.publish(topic, [message], { waitMs: 0 });
  await drained();
  await assert.rejects(queue.publish(topic, [message], { waitMs: 30 }), { code: 'OVERLOADED' });
  const waiting = queue.publish(topic, new Array(8).fill(message));
  await queue.removeGroup({ topic, group: 'absent' });
  await waiting;
  await drained();
  assert.equal(seen.length, 12);
}

async function runCase(options: QueueConformanceOptions, check: (scene: Scene) => Promise<void>): Promise<void> {
  const queue = await options.queue();
  const topic = `conformance-${randomUUID()}`;
  const consumers: Listening[] = [];
  const listen: Scene['listen'] = (given = {}, on = queue) => {
    const stopping = new AbortController();
    const [seen, errors]: [QueueMessage[], unknown[]] = [[], []];
    const handle: ConsumeOptions['handle'] = async (batch) => {
      await given.handle?.(batch);
      seen.push(...batch.messages);
    };
    const onError = (error: unknown): void => void errors.push(error);
    const ended = on.consume({ topic, group: 'main', ...given, handle, onError, signal: stopping.signal });
    const stop = (): Promise<void> => {
      stopping.abort();
      return ended;
    };
    consumers.push({ seen, errors, stop });
    return { seen, errors, stop };
  };
  const drained = (group = 'main'): Promise<void> =>
    eventually(async () => assert.equal(await queue.backlog({ topic, group }), 0));
  try {
    await check({ queue, peer: (await options.peer?.()) ?? queue, topic, listen, drained });
  } finally {
    await Promise.all(consumers.map(({ stop }) => stop()));
    await queue.removeTopic(topic);
  }
}

/** What every queue must do. */
export function queueConformance(options: QueueConformanceOptions): ConformanceCase[] {
  const { topicBytesMax } = options;
  const all = { ...cases };
  if (topicBytesMax)
    all['makes publishers wait for the slowest group once a topic is full'] = (scene) => fillsUp(scene, topicBytesMax);
  return Object.entries(all).map(([name, check]) => ({ name, run: (): Promise<void> => runCase(options, check) }));
}
