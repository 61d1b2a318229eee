import pRetry from 'p-retry';
import { KucunError } from '../support/errors.ts';
import * as input from '../support/input.ts';
import { Consumer } from './consumer.ts';
import type { QueueLog, QueueSettings } from './log.ts';
import {
  type ConsumeOptions,
  type GroupName,
  type NewMessage,
  type PublishOptions,
  partitionOf,
  type Queue,
} from './port.ts';

const TEXT_LENGTH_MAX = 16 * 2 ** 20;
const APPEND_LENGTH = 2 ** 20;
const APPEND_MESSAGES_MAX = 2000;
const WHILE_FULL = { retries: Number.POSITIVE_INFINITY, minTimeout: 5, maxTimeout: 100, randomize: true };

/** What Kafka allows, so that a name fits every adapter. */
export function checkedQueueName(name: unknown, field: string): string {
  if (typeof name === 'string' && /^[\w.-]{1,200}$/.test(name)) return name;
  throw input.expected(field, 'up to 200 letters, digits, dots, dashes and underscores', name);
}

export function checkedGroup(name: GroupName): GroupName {
  const { topic, group } = input.object(name, 'The options');
  return { topic: checkedQueueName(topic, 'topic'), group: checkedQueueName(group, 'group') };
}

export function checkedConsume(options: ConsumeOptions): Required<ConsumeOptions> {
  const checked: Required<ConsumeOptions> = {
    ...checkedGroup(options),
    handle: input.callback(options.handle, 'handle'),
    onError: input.callback(options.onError, 'onError'),
    signal: options.signal,
    batchSizeMax: input.wholeNumber(options.batchSizeMax ?? 1000, 'batchSizeMax', 1, 100_000),
    concurrency: input.wholeNumber(options.concurrency ?? 1, 'concurrency', 1, 256),
  };
  if (!(checked.signal instanceof AbortSignal)) throw input.expected('signal', 'an AbortSignal', checked.signal);
  return checked;
}

function checkedText(text: unknown, field: string): string {
  return text === '' ? text : input.text(text, field, TEXT_LENGTH_MAX);
}

/** Checks them all, and cuts them into appends that are short enough not to stall a server. */
export function appendsOf(
  messages: readonly NewMessage[],
  partitions: number,
  lengthMax: number = APPEND_LENGTH,
): Required<NewMessage>[][] {
  if (!Array.isArray(messages)) throw input.expected('messages', 'a list', messages);
  const appends: Required<NewMessage>[][] = [];
  let length = 0;
  for (const message of messages) {
    const key = checkedText(input.object(message, 'A message').key, 'key');
    const value = checkedText(message.value, 'value');
    const partition = input.wholeNumber(
      message.partition ?? partitionOf(key, partitions),
      'partition',
      0,
      partitions - 1,
    );
    if (length >= lengthMax || (appends.at(-1)?.length ?? Infinity) >= APPEND_MESSAGES_MAX) {
      appends.push([]);
      length = 0;
    }
    appends.at(-1)?.push({ key, value, partition });
    length += key.length + value.length;
  }
  return appends;
}

/** A queue on any log with claims. */
export class LogQueue implements Queue {
  readonly #log: QueueLog;
  readonly #settings: QueueSettings;

  constructor(log: QueueLog, settings: QueueSettings) {
    this.#log = log;
    this.#settings = settings;
  }

  async publish(topic: string, messages: readonly NewMessage[], options: PublishOptions = {}): Promise<void> {
    checkedQueueName(topic, 'topic');
    const maxRetryTime = input.wait(options.waitMs ?? 30_000, 'waitMs', 0);
    for (const some of appendsOf(messages, this.#settings.partitions)) {
      let full = false;
      const append = async (): Promise<void> => {
        full = false;
        full = !(await this.#log.append(topic, some));
        if (!full) return;
        throw new KucunError(
          'OVERLOADED',
          `The topic ${topic} is full: a group is not keeping up, or has no consumer.`,
        );
      };
      await pRetry(append, { ...WHILE_FULL, maxRetryTime, signal: options.signal, shouldRetry: () => full });
    }
  }

  async consume(options: ConsumeOptions): Promise<void> {
    const checked = checkedConsume(options);
    const run = (): Promise<void> => {
      // Each has its own signal, since Node warns of more than ten listeners on one.
      const signal = AbortSignal.any([checked.signal]);
      return new Consumer(this.#log, this.#settings, { ...checked, signal }).run();
    };
    await Promise.all(Array.from({ length: Math.min(checked.concurrency, this.#settings.partitions) }, run));
  }

  async partitions(topic: string): Promise<number> {
    checkedQueueName(topic, 'topic');
    return this.#settings.partitions;
  }

  async addGroup(name: GroupName): Promise<void> {
    await this.#log.addGroup(checkedGroup(name));
  }

  async backlog(name: GroupName): Promise<number> {
    return this.#log.backlog(checkedGroup(name));
  }

  async removeGroup(name: GroupName): Promise<void> {
    await this.#log.removeGroup(checkedGroup(name));
  }

  async removeTopic(topic: string): Promise<void> {
    await this.#log.removeTopic(checkedQueueName(topic, 'topic'));
  }
}
