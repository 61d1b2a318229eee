import { isKucunError } from '@kucun/core';
import { EVERYWHERE, groupBy, missingFrom, parseCursor, type Witness } from '@kucun/core/adapter';
import type { Tier } from '../tier.ts';
import { SHARDS, Shard, type ShardState, shardOf } from './shard.ts';

const PAGE_SIZE = 5000;
/** Past this, loading levels again as they are asked for is quicker than catching up. */
const ENTRIES_BEHIND_MAX = 200_000;
const UNCHECKED_MAX = 10_000;

interface Seen extends ShardState {
  readonly shard: Shard;
  readonly index: number;
}

function isCursor(cursor: string | null): cursor is string {
  try {
    return cursor !== null && parseCursor(cursor).position >= 0;
  } catch {
    return false;
  }
}

/** Brings the cache up to the journal. Every process does, and shares the work through the cursors in Redis. */
export class Follower {
  /** Empty until the record has been reached once. */
  shards: readonly Shard[] = [];
  readonly #tier: Tier;
  readonly #onBacklog: () => void;
  #confirmed: Set<string | null> = new Set();
  #unchecked: Witness[] = [];

  /** `onBacklog` hears that the cache is sound, but more than a page behind. */
  constructor(tier: Tier, onBacklog: () => void) {
    this.#tier = tier;
    this.#onBacklog = onBacklog;
  }

  /** A shard keeps only its last witness, which a sale on a promoted replica may replace before anyone has looked. */
  expect(witness: Witness): void {
    if (this.#unchecked.length < UNCHECKED_MAX) this.#unchecked.push(witness);
  }

  /** When it resolves, the cache has all that was committed before the call. */
  async catchUp(): Promise<void> {
    if (this.shards.length === 0) {
      const prefix = await this.#tier.keyPrefix();
      this.shards = Array.from({ length: SHARDS }, (_, index) => new Shard(this.#tier.redis, prefix, index));
    }
    // Fails on a replica, whose lag would look like a loss.
    await this.#tier.record.handovers.list(EVERYWHERE);
    const seen = await Promise.all(
      this.shards.map(async (shard, index) => ({ ...(await shard.state()), shard, index })),
    );
    if (await this.#recordLacksWitness(seen)) return this.#recordWentBack(seen);
    const head = await this.#tier.record.journal.head();
    try {
      for (const [cursor, group] of groupBy(seen, ({ generation, cursor }) => generation && cursor)) {
        if (cursor !== head) await this.#follow(group, cursor, head);
      }
    } catch (error) {
      if (!isKucunError(error, 'JOURNAL_REWOUND')) throw error;
      await this.#recordWentBack(seen);
    }
  }

  async #follow(group: readonly Seen[], start: string | null, head: string): Promise<void> {
    const end = parseCursor(head).position;
    if (!isCursor(start) || end - parseCursor(start).position > ENTRIES_BEHIND_MAX) return this.#reset(group, head);
    if (end - parseCursor(start).position > PAGE_SIZE) this.#onBacklog();
    let from = start;
    do {
      const { postings, cursor: to } = await this.#tier.record.journal.read(from, PAGE_SIZE);
      if (postings.length === 0) return;
      const byShard = groupBy(
        postings.map(({ posting }) => posting),
        ({ location }) => shardOf(location),
      );
      const read = { from, to };
      await Promise.all(
        group.map(({ shard, index, generation }) => shard.post(generation ?? '', byShard.get(index) ?? [], read)),
      );
      from = to;
    } while (parseCursor(from).position < end);
  }

  async #reset(group: readonly Seen[], head: string): Promise<void> {
    await Promise.all(group.map(({ shard, generation }) => shard.reset(generation, head)));
  }

  /** A commit that reached the cache but no journal reader would be lost without a trace in any cursor. */
  async #recordLacksWitness(seen: readonly Seen[]): Promise<boolean> {
    const witnesses = seen.map(({ witness }) => witness);
    const fresh = witnesses.filter((witness) => witness !== null && !this.#confirmed.has(witness)) as string[];
    const own = [...this.#unchecked];
    const shared = fresh.map((witness) => JSON.parse(witness) as Witness);
    const missing = await missingFrom(this.#tier.record, [...own, ...shared]);
    if (missing.length === 0) this.#unchecked.splice(0, own.length);
    if (missing.length === 0) this.#confirmed = new Set(witnesses);
    return missing.length > 0;
  }

  /** The cache is now newer than the record, so "only when newer" would keep it wrong. */
  async #recordWentBack(seen: readonly Seen[]): Promise<void> {
    const witnesses = (await Promise.all(seen.map(({ shard }) => shard.witnesses()))).flat();
    const missing = await missingFrom(this.#tier.record, [...witnesses, ...this.#unchecked]);
    this.#unchecked = [];
    this.#tier.notify('store:lost', { from: 'record', missing });
    await this.#reset(seen, await this.#tier.record.journal.head());
  }
}
