import {
  type BatchRequest,
  type ClaimedBatch,
  type PartitionClaim,
  type QueueLog,
  type QueueOptions,
  type QueueSettings,
  queueSettings,
} from './log.ts';
import { LogQueue } from './log-queue.ts';
import type { GroupName, NewMessage, Queue, QueueMessage } from './port.ts';

/** What a message costs beside its text, so that empty ones fill a topic too. */
const MESSAGE_BYTES = 32;

interface Place {
  /** The last offset acknowledged. */
  offset: number;
  claim?: { readonly id: string; readonly end: number; expiresAt: number };
}

interface Partition {
  /** The last offset dropped. */
  tail: number;
  readonly messages: QueueMessage[];
  readonly places: Map<string, Place>;
}

interface Topic {
  bytes: number;
  readonly partitions: readonly Partition[];
}

function bytesOf({ key, value }: QueueMessage): number {
  return MESSAGE_BYTES + Buffer.byteLength(key) + Buffer.byteLength(value);
}

function dropAcknowledged(topic: Topic, partition: Partition): void {
  if (partition.places.size === 0) return;
  const slowest = Math.min(...Array.from(partition.places.values(), ({ offset }) => offset));
  for (const message of partition.messages.splice(0, slowest - partition.tail)) topic.bytes -= bytesOf(message);
  partition.tail = slowest;
}

function nextMessages({ messages, tail }: Partition, { offset }: Place, request: BatchRequest): QueueMessage[] {
  let bytes = 0;
  return messages.slice(offset - tail, offset - tail + request.limit).filter((message) => {
    const fits = bytes < request.bytesMax;
    bytes += bytesOf(message);
    return fits;
  });
}

class MemoryLog implements QueueLog {
  readonly #settings: QueueSettings;
  readonly #topics: Map<string, Topic> = new Map();

  constructor(settings: QueueSettings) {
    this.#settings = settings;
  }

  async append(name: string, messages: readonly Required<NewMessage>[]): Promise<boolean> {
    const topic = this.#topic(name);
    if (topic.bytes >= this.#settings.topicBytesMax) return false;
    for (const { key, value, partition: index } of messages) {
      const partition = topic.partitions[index] as Partition;
      const message: QueueMessage = { key, value, offset: partition.tail + partition.messages.length + 1 };
      partition.messages.push(message);
      topic.bytes += bytesOf(message);
    }
    return true;
  }

  async take(request: BatchRequest): Promise<ClaimedBatch | undefined> {
    const { partitions } = this.#joined(request);
    const now = performance.now();
    for (let step = 0; step < partitions.length; step++) {
      const index = (request.first + step) % partitions.length;
      const partition = partitions[index] as Partition;
      const place = partition.places.get(request.group) as Place;
      if (place.claim && place.claim.id !== request.claim && place.claim.expiresAt > now) continue;
      const messages = nextMessages(partition, place, request);
      if (messages.length === 0) continue;
      place.claim = {
        id: request.claim,
        end: place.offset + messages.length,
        expiresAt: now + this.#settings.claimTtlMs,
      };
      return { partition: index, messages };
    }
    return undefined;
  }

  async renew(held: PartitionClaim): Promise<boolean> {
    const claim = this.#placeOf(held)?.claim;
    if (claim) claim.expiresAt = performance.now() + this.#settings.claimTtlMs;
    return claim !== undefined;
  }

  async settle(held: PartitionClaim, handled: boolean): Promise<void> {
    const place = this.#placeOf(held);
    if (!place?.claim) return;
    if (handled) place.offset = place.claim.end;
    place.claim = undefined;
    const topic = this.#topic(held.topic);
    dropAcknowledged(topic, topic.partitions[held.partition] as Partition);
  }

  async addGroup(name: GroupName): Promise<void> {
    this.#joined(name);
  }

  async backlog({ topic, group }: GroupName): Promise<number> {
    return (this.#topics.get(topic)?.partitions ?? []).reduce(
      (sum, { tail, messages, places }) => sum + tail + messages.length - (places.get(group)?.offset ?? tail),
      0,
    );
  }

  async removeGroup({ topic: name, group }: GroupName): Promise<void> {
    const topic = this.#topics.get(name);
    if (!topic) return;
    for (const partition of topic.partitions) {
      partition.places.delete(group);
      dropAcknowledged(topic, partition);
    }
  }

  async removeTopic(topic: string): Promise<void> {
    this.#topics.delete(topic);
  }

  #topic(name: string): Topic {
    const empty = (): Partition => ({ tail: 0, messages: [], places: new Map() });
    const topic = this.#topics.get(name) ?? {
      bytes: 0,
      partitions: Array.from({ length: this.#settings.partitions }, empty),
    };
    this.#topics.set(name, topic);
    return topic;
  }

  #joined({ topic: name, group }: GroupName): Topic {
    const topic = this.#topic(name);
    for (const { places, tail } of topic.partitions) if (!places.has(group)) places.set(group, { offset: tail });
    return topic;
  }

  #placeOf({ topic, group, partition, claim }: PartitionClaim): Place | undefined {
    const place = this.#topics.get(topic)?.partitions[partition]?.places.get(group);
    return place?.claim?.id === claim ? place : undefined;
  }
}

/** A queue within one process. Nothing outlives it. */
export function memoryQueue(options: QueueOptions = {}): Queue {
  const settings = queueSettings(options);
  return new LogQueue(new MemoryLog(settings), settings);
}
