import type { GroupName } from '@kucun/core';
import pRetry from 'p-retry';
import { type Admin, type Driver, Link, typeOf } from './client.ts';

const ABSENT = ['UNKNOWN_TOPIC_OR_PARTITION', 'GROUP_ID_NOT_FOUND'];
/** For about ten seconds. */
const UNTIL_KNOWN = { retries: 12, minTimeout: 50, maxTimeout: 1000 };

function undefinedIfAbsent(error: unknown): undefined {
  if (ABSENT.includes(typeOf(error) ?? '')) return undefined;
  throw error;
}

function isSpreading({ error }: { error: Error }): boolean {
  return ['UNKNOWN_TOPIC_OR_PARTITION', 'LEADER_NOT_AVAILABLE'].includes(typeOf(error) ?? '');
}

/** A Kafka group spans topics, and ours do not. No name of ours holds a colon. */
export function groupIdOf({ topic, group }: GroupName): string {
  return `${topic}:${group}`;
}

export interface Standing {
  readonly backlog: number;
  /** Messages that retention dropped before the group had acknowledged them. */
  readonly dropped: number;
}

/** Makes, measures and removes topics and their groups. */
export class Topics {
  readonly #admin: Link<Admin>;
  readonly #newTopic: { numPartitions: number; replicationFactor: number };
  readonly #partitions: Map<string, Promise<number>> = new Map();

  constructor(driver: Driver, numPartitions: number, replicationFactor: number) {
    this.#admin = new Link(() => driver.admin());
    this.#newTopic = { numPartitions, replicationFactor };
  }

  /** Makes the topic if it is missing. A host that may not make topics is never asked to. */
  partitions(topic: string): Promise<number> {
    const known = this.#partitions.get(topic);
    if (known) return known;
    const counting = this.#admin.use(async (admin) => {
      const describe = (): ReturnType<Admin['fetchTopicMetadata']> => admin.fetchTopicMetadata({ topics: [topic] });
      const found = await describe().catch(undefinedIfAbsent);
      // The driver's own wait fails on a broker that has not heard of the topic yet, as is usual without ZooKeeper.
      if (!found) await admin.createTopics({ topics: [{ topic, ...this.#newTopic }], waitForLeaders: false });
      const { topics } = found ?? (await pRetry(describe, { ...UNTIL_KNOWN, shouldRetry: isSpreading }));
      return topics[0]?.partitions.length as number;
    });
    this.#partitions.set(topic, counting);
    counting.catch(() => this.forget(topic));
    return counting;
  }

  forget(topic: string): void {
    this.#partitions.delete(topic);
  }

  standing(name: GroupName): Promise<Standing> {
    return this.#admin.use(async (admin) => {
      const topics = [name.topic];
      const standing = { backlog: 0, dropped: 0 };
      if (!(await admin.fetchTopicMetadata({ topics }).catch(undefinedIfAbsent))) return standing;
      const [committed] = await admin.fetchOffsets({ groupId: groupIdOf(name), topics });
      for (const { partition, low, high } of await admin.fetchTopicOffsets(name.topic)) {
        // -1 until the first acknowledgement.
        const next = Number(committed?.partitions.find((one) => one.partition === partition)?.offset ?? -1);
        standing.backlog += Math.max(0, Number(high) - Math.max(next, Number(low)));
        if (next >= 0) standing.dropped += Math.max(0, Number(low) - next);
      }
      return standing;
    });
  }

  async removeGroup(name: GroupName): Promise<void> {
    await this.#admin.use((admin) => admin.deleteGroups([groupIdOf(name)]).catch(undefinedIfAbsent));
  }

  /** The broker drops its groups' offsets with it, and then the groups. */
  async remove(topic: string): Promise<void> {
    await this.#admin.use((admin) => admin.deleteTopics({ topics: [topic] }).catch(undefinedIfAbsent));
    this.forget(topic);
  }

  close(): Promise<void> {
    return this.#admin.close();
  }
}
