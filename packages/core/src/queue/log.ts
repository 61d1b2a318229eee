import * as input from '../support/input.ts';
import type { GroupName, NewMessage, Queue, QueueMessage } from './port.ts';

export interface QueueOptions {
  /** Of each topic: the most batches that a group handles at once. The same in every process. Default 8. */
  partitions?: number;
  /** What a topic keeps before publishers wait for its slowest group. Default 64 MiB. */
  topicBytesMax?: number;
  /** How long a silent consumer keeps a partition from the others. Default 6 seconds. */
  claimTtlMs?: number;
  /** The wait between two looks at an empty topic. Default 20 ms. */
  pollMs?: number;
}

export type QueueSettings = Readonly<Required<QueueOptions>>;

export function queueSettings(options: QueueOptions): QueueSettings {
  return {
    partitions: input.wholeNumber(options.partitions ?? 8, 'partitions', 1, 256),
    topicBytesMax: input.wholeNumber(options.topicBytesMax ?? 64 * 2 ** 20, 'topicBytesMax', 1, 2 ** 40),
    claimTtlMs: input.wholeNumber(options.claimTtlMs ?? 6000, 'claimTtlMs', 100, 3_600_000),
    pollMs: input.wholeNumber(options.pollMs ?? 20, 'pollMs', 1, 60_000),
  };
}

export interface BatchRequest extends GroupName {
  /** Names the claim. Asking again with it gives the same partition. */
  readonly claim: string;
  /** The partition to look at first. */
  readonly first: number;
  readonly limit: number;
  /** The batch ends with the message that reaches this. */
  readonly bytesMax: number;
}

export interface PartitionClaim extends GroupName {
  readonly claim: string;
  readonly partition: number;
}

export interface ClaimedBatch {
  readonly partition: number;
  readonly messages: readonly QueueMessage[];
}

/** What `LogQueue` needs of a server that has no consumer groups of its own. Each method is one atomic step. */
export interface QueueLog extends Pick<Queue, 'addGroup' | 'backlog' | 'removeGroup' | 'removeTopic'> {
  /** False, with nothing written, if the topic is full. */
  append(topic: string, messages: readonly Required<NewMessage>[]): Promise<boolean>;
  /** Adds the group, and claims a partition that has messages for it and no other claim in force. */
  take(request: BatchRequest): Promise<ClaimedBatch | undefined>;
  /** False if another has claimed the partition since. */
  renew(claim: PartitionClaim): Promise<boolean>;
  /** Ends the claim, having moved the group past its batch if that was handled. Does nothing to another's claim. */
  settle(claim: PartitionClaim, handled: boolean): Promise<void>;
}
