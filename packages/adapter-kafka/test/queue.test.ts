import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { kafkaQueue } from '@kucun/adapter-kafka';
import { createReplicator, memorySink, memorySource, memoryTasks } from '@kucun/core';
import { queueConformance } from '@kucun/testing';
import { Kafka, logLevel, Partitioners } from 'kafkajs';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { describeWith, type KafkaMock, startKafkaMock } from '../../../test/servers/index.ts';

vi.setConfig({ maxConcurrency: 20, testTimeout: 60_000 });
const eventually = (check) => vi.waitFor(check, { timeout: 40_000, interval: 20 });

/** The mock has no calls to make or remove anything, but makes a topic of four partitions when a producer names it. */
function clientOf(mock: KafkaMock) {
  const kafka = new Kafka({ brokers: [mock.address], logLevel: logLevel.NOTHING, retry: { retries: 1 } });
  const asked = { createTopics: vi.fn(), deleteTopics: vi.fn(async () => {}), deleteGroups: vi.fn(async () => {}) };
  asked.createTopics.mockImplementation(async ({ topics: [{ topic }] }) => {
    const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
    await producer.connect();
    await producer.send({ topic, messages: [{ value: '', partition: 9999 }] }).catch(() => {});
    await producer.disconnect();
  });
  const admin = kafka.admin.bind(kafka);
  kafka.admin = () => ({ ...admin(), ...asked });
  return { client: kafka, asked };
}

describeWith('private kafka', "kafkaQueue, on librdkafka's mock", () => {
  const cleanUps: (() => unknown)[] = [];
  let shared: KafkaMock;
  beforeAll(async () => {
    shared = await startKafkaMock();
  });
  afterAll(async () => {
    await Promise.all(cleanUps.map((cleanUp) => cleanUp()));
    await shared.stop();
  });

  function open(options = {}, mock = shared) {
    const { client, asked } = clientOf(mock);
    const queue = kafkaQueue({ client, ...options });
    cleanUps.push(() => queue.close());
    return { queue, asked };
  }

  function listen(queue, topic, handle = (_batch) => {}) {
    const [seen, errors, stopping] = [[], [], new AbortController()];
    const ended = queue.consume({
      topic,
      group: 'main',
      signal: stopping.signal,
      onError: (error) => errors.push(error),
      async handle(batch) {
        await handle(batch);
        seen.push(...batch.messages.map(({ value }) => value));
      },
    });
    return { seen, errors, stop: () => Promise.all([stopping.abort(), ended]) };
  }

  // The mock takes seconds to form each group, so the cases wait side by side.
  describe.concurrent('cases', () => {
    // It also ignores a member that leaves, so a successor waits out its claim, twice.
    const queue = () => open({ claimTtlMs: 3000 }).queue;
    for (const { name, run } of queueConformance({ queue, peer: queue })) test(name, run);

    test('keeps its partition through a batch that outlasts the claim', async () => {
      const [{ queue }, topic] = [open({ claimTtlMs: 4000 }), randomUUID()];
      await queue.publish(topic, [{ key: 'a', value: '1' }]);
      const { seen, errors } = listen(queue, topic, ({ signal }) => sleep(6000, undefined, { signal }));
      await eventually(async () => expect(await queue.backlog({ topic, group: 'main' })).toBe(0));
      expect([seen, errors]).toEqual([['1'], []]);
    });

    test('tells a handler when the broker falls silent, and goes on once it is back', async () => {
      const mock = await startKafkaMock();
      const [{ queue }, topic] = [open({ claimTtlMs: 4000 }, mock), randomUUID()];
      cleanUps.push(() => queue.close().then(() => mock.stop()));
      await queue.publish(topic, [{ key: 'a', value: '1' }]);
      let first = true;
      const { seen, errors } = listen(queue, topic, async ({ signal }) => {
        if (!first) return;
        first = false;
        mock.pause();
        await once(signal, 'abort');
        mock.resume();
        signal.throwIfAborted();
      });
      await eventually(() => expect(seen[0]).toBe('1'));
      expect(errors[0]).toMatchObject({ code: 'LEASE_LOST' });
    });

    test('reports messages that retention dropped before the group had them', async () => {
      const [{ queue }, topic] = [open({ claimTtlMs: 4000 }), randomUUID()];
      await queue.publish(topic, [{ key: 'a', value: '1' }]);
      const first = listen(queue, topic);
      await eventually(async () => expect(await queue.backlog({ topic, group: 'main' })).toBe(0));
      await first.stop();
      // The mock keeps 5 MB of each partition.
      await queue.publish(topic, new Array(70).fill({ key: 'a', value: 'x'.repeat(100_000) }));
      const { errors } = listen(queue, topic);
      await eventually(() => expect(errors[0]?.message).toMatch(/Kafka dropped \d+ messages/));
    });

    test('carries a message of megabytes', async () => {
      const [{ queue }, topic] = [open(), randomUUID()];
      const value = randomBytes(50).toString('hex').repeat(30_000);
      await queue.publish(topic, [{ key: 'a', value }]);
      const { seen } = listen(queue, topic);
      await eventually(() => expect(seen[0] === value).toBe(true));
    });

    test('makes a missing topic once, and names what it removes', async () => {
      const [{ queue, asked }, topic] = [open({ partitions: 6, replicationFactor: 3 }), randomUUID()];
      await Promise.all([queue.partitions(topic), queue.addGroup({ topic, group: 'main' })]);
      expect(asked.createTopics.mock.calls).toEqual([
        [{ topics: [{ topic, numPartitions: 6, replicationFactor: 3 }], waitForLeaders: false }],
      ]);
      const other = open();
      expect(await other.queue.partitions(topic)).toBe(4);
      expect(other.asked.createTopics).not.toHaveBeenCalled();
      await queue.removeGroup({ topic, group: 'main' });
      await queue.removeTopic(topic);
      expect(asked.deleteGroups).toHaveBeenCalledWith([`${topic}:main`]);
      expect(asked.deleteTopics).toHaveBeenCalledWith({ topics: [topic] });
    });

    test('waits until the brokers have heard of a topic that it made', async () => {
      const [{ queue, asked }, topic] = [open(), randomUUID()];
      const make = asked.createTopics.getMockImplementation();
      // The controller has agreed, and the brokers learn of it later.
      asked.createTopics.mockImplementation(async (request) => void sleep(200).then(() => make(request)));
      expect(await queue.partitions(topic)).toBe(4);
    });

    test('does not report messages as published that the driver left out', async () => {
      const [{ queue, asked }, topic] = [open(), randomUUID()];
      await open().queue.partitions(topic);
      // As if it had been made anew, with four partitions in place of eight.
      asked.fetchTopicMetadata = async () => ({ topics: [{ partitions: new Array(8) }] });
      const messages = [0, 7].map((partition) => ({ key: 'a', value: '1', partition }));
      await expect(queue.publish(topic, messages)).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    });

    test("carries a replicator's copy and changes, past a sink that fails and a process that stops", async () => {
      const [source, sink, tasks, name] = [memorySource(), memorySink(), memoryTasks(), randomUUID()];
      const alerts = [];
      const change = (from, to, row) => {
        for (let id = from; id < to; id++) {
          if (row) source.put({ id, ...row });
          else source.delete(id);
        }
      };
      const start = async () => {
        const { queue } = open({ claimTtlMs: 3000 });
        const replicator = createReplicator({ name, tasks, source, sink, queue, heartbeatMs: 200 });
        cleanUps.unshift(() => replicator.stop());
        await replicator.on('alert', ({ kind }) => alerts.push(kind)).start();
        return replicator;
      };
      change(0, 3000, { note: '茶'.repeat(100) });
      const first = await start();
      await first.idle();
      expect(sink.rows()).toEqual(source.rows());

      const write = vi.spyOn(sink, 'write').mockRejectedValue(new Error('down'));
      change(0, 100, null);
      change(50, 200, { note: 'changed' });
      await eventually(() => expect(write).toHaveBeenCalled());
      await first.stop();
      write.mockRestore();
      change(2990, 3010, { note: 'while stopped' });
      await (await start()).idle();
      expect(sink.rows()).toEqual(source.rows());
      expect(alerts.filter((reason) => reason !== 'lag')).toEqual([]);
    });

    test('is UNAVAILABLE without a broker, and CLOSED after close()', async () => {
      const mock = await startKafkaMock();
      const [{ queue }, topic] = [open({}, mock), randomUUID()];
      await queue.publish(topic, [{ key: 'a', value: '1' }]);
      await mock.stop();
      await expect(queue.publish(topic, [{ key: 'a', value: '2' }])).rejects.toMatchObject({ code: 'UNAVAILABLE' });
      const { errors } = listen(queue, topic);
      await eventually(() => expect(errors[0]).toMatchObject({ code: 'UNAVAILABLE' }));
      await queue.close();
      await expect(queue.partitions(topic)).rejects.toMatchObject({ code: 'CLOSED' });
    });
  });
});
