import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { redisQueue } from '@kucun/adapter-redis';
import { queueConformance } from '@kucun/testing';
import { Redis } from 'ioredis';
import { Redis as Redis5 } from 'ioredis5';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { describeWith, serverUrl, startProxy } from '../../../test/servers/index.ts';

describeWith('redis', 'redisQueue', () => {
  const topicBytesMax = 2 ** 20;
  const keyPrefix = `${randomUUID()}:`;
  let client: Redis;
  let older: Redis5;
  beforeAll(() => {
    client = new Redis(serverUrl('redis'), { keyPrefix });
    older = new Redis5(serverUrl('redis'), { keyPrefix, stringNumbers: true });
  });
  afterAll(() => {
    client.disconnect();
    older.disconnect();
  });
  const queue = () => redisQueue({ client, topicBytesMax });
  const peer = () => redisQueue({ client: older, topicBytesMax });
  for (const { name, run } of queueConformance({ queue, peer, topicBytesMax })) test(name, run);

  function scene() {
    const stopping = new AbortController();
    const name = { topic: randomUUID(), group: 'main' };
    onTestFinished(async () => {
      stopping.abort();
      await queue().removeTopic(name.topic);
    });
    return { ...name, signal: stopping.signal, onError: () => {} };
  }

  test('a consumer that is cut off loses its partition, is told so, and acknowledges nothing of the next', async () => {
    const options = scene();
    const proxy = await startProxy(serverUrl('redis'));
    const distant = new Redis(proxy.url, { keyPrefix });
    onTestFinished(() => proxy.stop());
    onTestFinished(() => distant.disconnect());
    await queue().publish(options.topic, [{ key: 'a', value: '1' }]);
    const first = new AbortController();
    let told = false;
    const cutOff = redisQueue({ client: distant, claimTtlMs: 500 }).consume({
      ...options,
      signal: first.signal,
      async handle({ signal }) {
        proxy.stall();
        await queue().publish(options.topic, [{ key: 'a', value: '2' }]);
        if (!signal.aborted) await once(signal, 'abort');
        told = true;
      },
    });
    await vi.waitFor(() => expect(told).toBe(true), 10_000);
    const seen: string[] = [];
    void queue().consume({
      ...options,
      async handle({ messages, signal }) {
        seen.push(...messages.map(({ value }) => value));
        await once(signal, 'abort');
      },
    });
    await vi.waitFor(() => expect(seen).toEqual(['1', '2']), 10_000);
    first.abort();
    proxy.restore();
    await cutOff;
    expect(await queue().backlog(options)).toBe(2);
  });

  test.each([':0', ''])('goes on after the key "%s" of a topic is evicted', async (suffix) => {
    const options = scene();
    const message = { key: 'a', partition: 0 };
    await queue().publish(options.topic, [{ ...message, value: 'x'.repeat(topicBytesMax) }]);
    await client.del(`kucun:queue:{${options.topic}}${suffix}`);
    const seen: string[] = [];
    void queue().consume({ ...options, handle: ({ messages }) => seen.push(...messages.map(({ value }) => value)) });
    await queue().publish(options.topic, [{ ...message, value: 'next' }]);
    await vi.waitFor(() => expect(seen).toEqual(['next']), 10_000);
  });

  test('refuses another number of partitions than the topic has', async () => {
    const { topic } = scene();
    await queue().publish(topic, [{ key: 'a', value: '1' }]);
    await expect(redisQueue({ client, partitions: 4 }).publish(topic, [{ key: 'a', value: '2' }])).rejects.toThrow(
      'has 8 partitions, not 4',
    );
  });
});
