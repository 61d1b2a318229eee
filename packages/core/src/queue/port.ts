export interface NewMessage {
  /** Messages with one key go to one partition, and so keep their order. */
  readonly key: string;
  readonly value: string;
  /** Instead of the key's own, such as for a heartbeat that every partition must carry. */
  readonly partition?: number;
}

export interface QueueMessage {
  readonly key: string;
  readonly value: string;
  /** Rises within a partition. */
  readonly offset: number;
}

/** The next messages of one partition. */
export interface QueueBatch {
  readonly partition: number;
  readonly messages: readonly QueueMessage[];
  /** Fires when the consumer is stopping, or when another may have been given the partition. */
  readonly signal: AbortSignal;
}

export interface PublishOptions {
  /** How long to wait for room in a full topic, before `OVERLOADED`. Default 30 seconds. */
  waitMs?: number;
  /** Ends the wait for a full topic. */
  signal?: AbortSignal;
}

export interface GroupName {
  topic: string;
  /** Each group gets every message. The consumers of one group, in any processes, share them. */
  group: string;
}

export interface ConsumeOptions extends GroupName {
  /** Resolving acknowledges the batch. If it throws, or its process dies, the messages come again before any later ones. */
  handle(batch: QueueBatch): unknown;
  /** Ends the consumer. */
  signal: AbortSignal;
  /** Told of each failure of the handler or the server. The consumer pauses and goes on. */
  onError(error: unknown): void;
  /** Messages in a batch. Default 1,000. */
  batchSizeMax?: number;
  /** Batches at once, each of another partition. Default 1. */
  concurrency?: number;
}

/**
 * Topics of partitioned messages, delivered at least once and in order within a partition. A server that fails over may
 * lose its last messages, so whoever must notice that numbers or counts them from end to end.
 */
export interface Queue {
  /**
   * Resolves once the server has them all. After a failure some may have been published. Calls that overlap have no
   * order between them.
   */
  publish(topic: string, messages: readonly NewMessage[], options?: PublishOptions): Promise<void>;
  /** Resolves after the signal has fired and the batches under way have ended. Rejects only for bad options. */
  consume(options: ConsumeOptions): Promise<void>;
  /** How many the topic has. `partitionOf` says which of them a key goes to. */
  partitions(topic: string): Promise<number>;
  /** From now on the topic keeps what the group has not acknowledged. A new group starts at the oldest message kept. */
  addGroup(name: GroupName): Promise<void>;
  /** How many messages the group has not acknowledged. */
  backlog(name: GroupName): Promise<number>;
  removeGroup(name: GroupName): Promise<void>;
  /** With its messages and groups. */
  removeTopic(topic: string): Promise<void>;
}

/** FNV-1a over UTF-16 units. It must never change, or an upgrade would move keys to other partitions and shards. */
export function partitionOf(key: string, partitions: number): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < key.length; index++) hash = Math.imul(hash ^ key.charCodeAt(index), 0x01000193);
  // The low bits of FNV mix poorly.
  return Math.floor(((hash ^ (hash << 15)) >>> 0) / (2 ** 32 / partitions));
}
