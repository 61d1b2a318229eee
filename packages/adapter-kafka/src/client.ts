import { isKucunError, KucunError } from '@kucun/core';
import { invalidInput, messageOf } from '@kucun/core/adapter';

/** A `Kafka` from kafkajs, with the host's brokers, TLS and credentials. */
export interface KafkaClient {
  producer(...parameters: never[]): unknown;
  consumer(...parameters: never[]): unknown;
  admin(...parameters: never[]): unknown;
}

// The parts of kafkajs that are used.

export interface Driver {
  producer(options: object): Producer;
  consumer(options: object): Consumer;
  admin(): Admin;
}

export interface Connectable {
  connect(): Promise<void>;
  disconnect(): Promise<void>;
}

export interface Producer extends Connectable {
  send(request: object): Promise<{ partition: number }[]>;
}

interface Offset {
  readonly partition: number;
  readonly offset: string;
}

export interface Admin extends Connectable {
  createTopics(request: object): Promise<unknown>;
  deleteTopics(request: object): Promise<unknown>;
  deleteGroups(groupIds: string[]): Promise<unknown>;
  fetchTopicMetadata(request: object): Promise<{ topics: { partitions: unknown[] }[] }>;
  fetchTopicOffsets(topic: string): Promise<{ partition: number; low: string; high: string }[]>;
  fetchOffsets(request: object): Promise<{ partitions: Offset[] }[]>;
}

export interface FetchedMessage {
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly offset: string;
}

export interface Fetched {
  readonly batch: { readonly partition: number; readonly messages: readonly FetchedMessage[] };
  resolveOffset(offset: string): void;
  /** With no argument it goes by thresholds; given the offsets, it always commits. */
  commitOffsetsIfNecessary(offsets: object): Promise<void>;
  uncommittedOffsets(): object;
  heartbeat(): Promise<void>;
}

export interface Consumer extends Connectable {
  readonly events: { readonly CRASH: string; readonly HEARTBEAT: string; readonly GROUP_JOIN: string };
  on(event: string, listener: (event: { payload: { error?: unknown } }) => void): unknown;
  subscribe(request: object): Promise<void>;
  run(options: object): Promise<void>;
}

interface DriverError {
  type?: string;
  cause?: DriverError;
  groups?: { error?: DriverError }[];
}

/** The broker's own name for a failure, such as `MESSAGE_TOO_LARGE`. */
export function typeOf(error: unknown): string | undefined {
  const { type, cause, groups } = (error ?? {}) as DriverError;
  const inner = cause ?? groups?.[0]?.error;
  return type ?? (inner && typeOf(inner));
}

export function fromDriver(cause: unknown): KucunError {
  if (isKucunError(cause)) return cause;
  if (typeOf(cause) === 'MESSAGE_TOO_LARGE')
    return invalidInput("A message is too large for the topic, even compressed. Raise the topic's max.message.bytes.");
  return new KucunError('UNAVAILABLE', `Kafka failed (${messageOf(cause)}). Try again.`, { cause });
}

/**
 * A producer or admin that connects on first use and is replaced after a failure. kafkajs asks about every topic that it
 * has ever used, so one that another process has removed would fail all its later calls.
 */
export class Link<Client extends Connectable> {
  readonly #make: () => Client;
  #current: { client: Client; connected: Promise<void>; calls: Set<Promise<unknown>> } | undefined;

  constructor(make: () => Client) {
    this.#make = make;
  }

  async use<Result>(work: (client: Client) => Promise<Result>): Promise<Result> {
    if (!this.#current) {
      const client = this.#make();
      this.#current = { client, connected: client.connect(), calls: new Set() };
    }
    const used = this.#current;
    const call = used.connected.then(() => work(used.client));
    used.calls.add(call);
    try {
      return await call;
    } catch (error) {
      if (this.#current === used) await this.close();
      throw fromDriver(error);
    } finally {
      used.calls.delete(call);
    }
  }

  /** Waits for the calls under way. */
  async close(): Promise<void> {
    const used = this.#current;
    this.#current = undefined;
    await Promise.allSettled(used?.calls ?? []);
    await used?.client.disconnect().catch(() => {});
  }
}
