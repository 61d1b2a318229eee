import {
  type ConsumeOptions,
  type GroupName,
  KucunError,
  type NewMessage,
  type PublishOptions,
  type Queue,
} from '@kucun/core';
import { appendsOf, checkedConsume, checkedGroup, checkedQueueName, input } from '@kucun/core/adapter';
import pRetry from 'p-retry';
import { type Driver, type KafkaClient, Link, type Producer } from './client.ts';
import { Member } from './member.ts';
import { Topics } from './topics.ts';

/** At three bytes a character, well under the megabyte that a broker takes by default. */
const SEND_LENGTH = 2 ** 17;
const GZIP = 1;
const ALL_REPLICAS = -1;
const AFTER_FAULTS = { retries: Number.POSITIVE_INFINITY, minTimeout: 100, maxTimeout: 5000, randomize: true };

export interface KafkaQueueOptions {
  client: KafkaClient;
  /** Of the topics that it makes. Default 8. */
  partitions?: number;
  /** Of the topics that it makes. Default: the broker's `default.replication.factor`. */
  replicationFactor?: number;
  /** How long a silent consumer keeps its partitions from the others. Default 6 seconds, the least that brokers allow. */
  claimTtlMs?: number;
}

export interface KafkaQueue extends Queue {
  /** Ends its consumers and the connections that it opened. */
  close(): Promise<void>;
}

/** Every message names its partition. */
function createPartitioner(): (sent: { message: Required<NewMessage> }) => number {
  return ({ message }) => message.partition;
}

/**
 * The driver reports success after leaving out a partition that it does not know, or one whose new leader has already
 * answered for others.
 */
async function send(producer: Producer, topic: string, messages: readonly Required<NewMessage>[]): Promise<void> {
  const compression = messages.some(({ key, value }) => key.length + value.length > SEND_LENGTH) ? GZIP : undefined;
  const receipts = await producer.send({ topic, messages, acks: ALL_REPLICAS, compression });
  const confirmed = new Set(receipts.map(({ partition }) => partition));
  const missed = messages.find(({ partition }) => !confirmed.has(partition));
  if (missed) throw new Error(`no broker took the messages for partition ${missed.partition} of ${topic}`);
}

class BrokerQueue implements KafkaQueue {
  readonly #driver: Driver;
  readonly #topics: Topics;
  readonly #producer: Link<Producer>;
  readonly #claimTtlMs: number;
  readonly #closing: AbortController = new AbortController();
  readonly #calls: Set<Promise<unknown>> = new Set();

  constructor(options: KafkaQueueOptions) {
    const { client, partitions = 8, replicationFactor, claimTtlMs = 6000 } = input.object(options, 'The options');
    if (typeof client?.admin !== 'function') throw input.expected('client', 'a Kafka from kafkajs', client);
    const replicas =
      replicationFactor === undefined ? -1 : input.wholeNumber(replicationFactor, 'replicationFactor', 1, 100);
    this.#driver = client as Driver;
    this.#topics = new Topics(this.#driver, input.wholeNumber(partitions, 'partitions', 1, 256), replicas);
    this.#producer = new Link(() => this.#driver.producer({ createPartitioner, allowAutoTopicCreation: false }));
    this.#claimTtlMs = input.wholeNumber(claimTtlMs, 'claimTtlMs', 100, 3_600_000);
  }

  publish(topic: string, messages: readonly NewMessage[], { signal }: PublishOptions = {}): Promise<void> {
    return this.#call(async () => {
      const partitions = await this.#topics.partitions(checkedQueueName(topic, 'topic'));
      for (const some of appendsOf(messages, partitions, SEND_LENGTH)) {
        signal?.throwIfAborted();
        await this.#producer
          .use((producer) => send(producer, topic, some))
          .catch((error: unknown) => this.#fail(topic, error));
      }
    });
  }

  consume(options: ConsumeOptions): Promise<void> {
    return this.#call(async () => {
      const checked = checkedConsume(options);
      const signal = AbortSignal.any([checked.signal, this.#closing.signal]);
      const join = (): Promise<void> =>
        this.#join({ ...checked, signal }).catch((error: unknown) => {
          if (signal.aborted) return;
          checked.onError(error);
          this.#fail(checked.topic, error);
        });
      await pRetry(join, { ...AFTER_FAULTS, signal }).catch(() => {});
    });
  }

  partitions(topic: string): Promise<number> {
    return this.#call(() => this.#topics.partitions(checkedQueueName(topic, 'topic')));
  }

  /** Kafka keeps messages by the topic's retention, whatever its groups. */
  addGroup(name: GroupName): Promise<void> {
    return this.#call(async () => void (await this.#topics.partitions(checkedGroup(name).topic)));
  }

  backlog(name: GroupName): Promise<number> {
    return this.#call(async () => (await this.#topics.standing(checkedGroup(name))).backlog);
  }

  removeGroup(name: GroupName): Promise<void> {
    return this.#call(() => this.#topics.removeGroup(checkedGroup(name)));
  }

  removeTopic(topic: string): Promise<void> {
    return this.#call(async () => {
      await this.#topics.remove(checkedQueueName(topic, 'topic'));
      await this.#producer.close();
    });
  }

  async close(): Promise<void> {
    this.#closing.abort(new KucunError('CLOSED', 'The queue is closed.'));
    await Promise.allSettled(this.#calls);
    await Promise.all([this.#producer.close(), this.#topics.close()]);
  }

  async #join(options: Required<ConsumeOptions>): Promise<void> {
    const { topic, group } = options;
    await this.#topics.partitions(topic);
    const { dropped } = await this.#topics.standing(options);
    if (dropped > 0) {
      const message = `Kafka dropped ${dropped} messages of ${topic} before the group ${group} had them. Raise its retention.`;
      options.onError(new KucunError('UNAVAILABLE', message));
    }
    await new Member(this.#driver, options, this.#claimTtlMs).run();
  }

  /** The topic may have been removed, and is then made again. */
  #fail(topic: string, error: unknown): never {
    this.#topics.forget(topic);
    throw error;
  }

  async #call<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#closing.signal.throwIfAborted();
    const call = work();
    this.#calls.add(call);
    return call.finally(() => this.#calls.delete(call));
  }
}

/** A queue on Kafka's topics and consumer groups. */
export function kafkaQueue(options: KafkaQueueOptions): KafkaQueue {
  return new BrokerQueue(options);
}
