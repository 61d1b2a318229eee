import type { GroupName, NewMessage, Queue, QueueMessage, QueueOptions } from '@kucun/core';
import {
  type BatchRequest,
  type ClaimedBatch,
  invalidInput,
  LogQueue,
  type PartitionClaim,
  type QueueLog,
  type QueueSettings,
  queueSettings,
} from '@kucun/core/adapter';
import type { Argument, RedisOptions } from '../connection/client.ts';
import { Connection } from '../connection/connection.ts';
import { Script } from '../connection/script.ts';
import source from './topic.lua?raw';

export interface RedisQueueOptions extends RedisOptions, QueueOptions {}

type Reply = [status: 'ok' | 'full' | 'lost' | 'partitions', ...values: (string | number)[]];

/** A topic is one hash slot, so that one call looks at all of its partitions. */
class RedisLog implements QueueLog {
  readonly #script: Script = new Script(source, { writes: true });
  readonly #redis: Connection;
  readonly #settings: QueueSettings;

  constructor(redis: Connection, settings: QueueSettings) {
    this.#redis = redis;
    this.#settings = settings;
  }

  async append(topic: string, messages: readonly Required<NewMessage>[]): Promise<boolean> {
    const args: Argument[] = ['append', this.#settings.topicBytesMax];
    for (const { partition, key, value } of messages) args.push(partition, key, value);
    return (await this.#step(topic, args))[0] === 'ok';
  }

  async take({ topic, group, claim, first, limit, bytesMax }: BatchRequest): Promise<ClaimedBatch | undefined> {
    const reply = await this.#step(topic, ['take', group, claim, this.#settings.claimTtlMs, first, limit, bytesMax]);
    const messages: QueueMessage[] = [];
    for (let at = 2; at < reply.length; at += 3) {
      messages.push({ key: reply[at + 1] as string, value: reply[at + 2] as string, offset: Number(reply[at]) });
    }
    return messages.length > 0 ? { partition: Number(reply[1]), messages } : undefined;
  }

  async renew({ topic, group, partition, claim }: PartitionClaim): Promise<boolean> {
    return (await this.#step(topic, ['renew', group, partition, claim, this.#settings.claimTtlMs]))[0] === 'ok';
  }

  async settle({ topic, group, partition, claim }: PartitionClaim, handled: boolean): Promise<void> {
    await this.#step(topic, ['settle', group, partition, claim, Number(handled)]);
  }

  async addGroup({ topic, group }: GroupName): Promise<void> {
    await this.#step(topic, ['addGroup', group]);
  }

  async backlog({ topic, group }: GroupName): Promise<number> {
    return Number((await this.#step(topic, ['backlog', group]))[1]);
  }

  async removeGroup({ topic, group }: GroupName): Promise<void> {
    await this.#step(topic, ['removeGroup', group]);
  }

  async removeTopic(topic: string): Promise<void> {
    await this.#step(topic, ['removeTopic']);
  }

  async #step(topic: string, args: readonly Argument[]): Promise<Reply> {
    const { partitions } = this.#settings;
    const state = `${this.#redis.prefix}queue:{${topic}}`;
    const streams = Array.from({ length: partitions }, (_, partition) => `${state}:${partition}`);
    const reply = await this.#redis.run<Reply>(this.#script, [state, ...streams], args);
    if (reply[0] !== 'partitions') return reply;
    throw invalidInput(
      `The topic ${topic} has ${reply[1]} partitions, not ${partitions}. Set the same in every process.`,
    );
  }
}

/** A queue on Redis Streams. It sends no blocking command, so the host's own client will do. */
export function redisQueue(options: RedisQueueOptions): Queue {
  const settings = queueSettings(options);
  return new LogQueue(new RedisLog(new Connection(options), settings), settings);
}
