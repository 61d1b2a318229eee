import type { Copy, HostTransaction } from '@kucun/core';
import {
  type Applied,
  type Batcher,
  groupBy,
  type JoinedTransaction,
  type LevelState,
  locationOfLevel,
  type Operation,
  type Posting,
  type StoreJournal,
  sharedRuns,
  witnessOf,
} from '@kucun/core/adapter';
import { isRedisFailure } from '../../connection/errors.ts';
import { unpackLevel } from '../packing.ts';
import { type Tier, TierStore } from '../tier.ts';
import { CacheCopy } from './cache-copy.ts';
import { Follower } from './follower.ts';
import { type Shard, shardOf } from './shard.ts';

const FOLLOW_EVERY_MS = 200;
/** By then the journal has brought a committed transaction's levels to the cache. */
const TRANSACTION_SHADOW_MS = 2000;

interface Written {
  readonly shard: Shard;
  readonly generation: string;
  readonly posting: Posting;
}

/** The default mode: MySQL decides every command, and Redis takes the reads for as long as it keeps up. */
export class CacheStore extends TierStore {
  readonly journal: StoreJournal;
  readonly copies: readonly Copy[];
  readonly uncached: Tier['record'];
  readonly #follower: Follower;
  readonly #rounds: Batcher<void, void>;
  readonly #writes: Batcher<Written, void>;
  /** Levels that this process has just changed in a host's transaction, and until when to read them from the record. */
  readonly #shadowed: Map<string, number> = new Map();
  #reads: 'redis' | 'record' | undefined;
  /** Starts before reads return to Redis, so that no command falls between the journal and this. */
  #writesThrough = false;
  #following: Promise<void> | undefined;
  #failing = false;
  #endFirstWait: () => void = () => {};
  readonly #firstBacklog: Promise<void> = new Promise((resolve) => {
    this.#endFirstWait = resolve;
  });

  constructor(tier: Tier) {
    super(tier, FOLLOW_EVERY_MS);
    this.journal = tier.record.journal;
    this.uncached = tier.record;
    this.#follower = new Follower(tier, () => {
      if (this.#reads === undefined) this.#writesThrough = true;
      this.#endFirstWait();
    });
    this.#rounds = sharedRuns(() => this.#catchUp());
    this.#writes = sharedRuns((written) => this.#writeThrough(written));
    this.copies = [new CacheCopy(tier, this.#follower, () => this.#rounds.call())];
  }

  async apply<Result>(operation: Operation<Result>, joined?: JoinedTransaction): Promise<Applied<Result>> {
    if (joined) return this.#applyJoined(operation, joined);
    if (this.#reads === undefined) await this.#begin();
    const index = shardOf(operation.location);
    const generation = this.#follower.shards[index]?.generation ?? '';
    const applied = await this.record.apply(operation);
    const { posting } = applied.decision;
    if (posting && this.#writesThrough && this.#isConnected())
      await this.#writes.call({ shard: this.#follower.shards[index] as Shard, generation, posting });
    return applied;
  }

  async levels(keys: readonly string[], transaction?: HostTransaction): Promise<readonly LevelState[]> {
    if (this.#reads === undefined && !transaction) await this.#begin();
    if (transaction || !this.#usable() || (this.#shadowed.size > 0 && keys.some((key) => this.#shadowed.has(key)))) {
      return this.record.levels(keys, transaction);
    }
    if (keys.length === 1) return this.#levelsIn(shardOf(locationOfLevel(keys[0] as string)), keys);
    const found = new Map<string, LevelState>();
    const reads = [...groupBy(keys, (key) => shardOf(locationOfLevel(key)))].map(async ([index, some]) => {
      for (const [place, level] of (await this.#levelsIn(index, some)).entries())
        found.set(some[place] as string, level);
    });
    await Promise.all(reads);
    return keys.map((key) => found.get(key) as LevelState);
  }

  protected async load(location: string, keys: readonly string[]): Promise<void> {
    if (keys.length === 0) await this.#rounds.call();
    else await this.#levelsIn(shardOf(location), keys);
  }

  protected tick(): void {
    for (const [key, until] of this.#shadowed) if (until < performance.now()) this.#shadowed.delete(key);
    if (this.#isConnected()) void this.#follow();
  }

  protected async finish(): Promise<void> {
    await this.#following;
  }

  #usable(): boolean {
    return this.#reads === 'redis' && this.#isConnected();
  }

  /** However short a gap is, the cache must catch up after it. */
  #isConnected(): boolean {
    const { isReady } = this.tier.redis;
    if (!isReady && (this.#writesThrough || !this.#reads))
      this.#readFrom('record', new Error('Redis is not connected.'));
    return isReady;
  }

  /** The first call waits for one look at the cache, which may be days behind, but not for a connection or a backlog. */
  async #begin(): Promise<void> {
    if (this.tier.redis.isReady) await Promise.race([this.#follow(), this.#firstBacklog]);
  }

  #follow(): Promise<void> {
    this.#following ??= this.#rounds
      .call()
      .catch((error: unknown) => {
        // While only MySQL is away nothing can change, so the cache stays right.
        if (this.#reads === undefined) this.#readFrom('record', error);
        if (!this.#failing && !isRedisFailure(error)) this.tier.report('following the journal into Redis', error);
        this.#failing = true;
      })
      .finally(() => {
        this.#following = undefined;
      });
    return this.#following;
  }

  async #catchUp(): Promise<void> {
    const wroteThrough = this.#writesThrough;
    try {
      await this.#follower.catchUp();
      if (!wroteThrough || !this.#writesThrough) {
        this.#writesThrough = true;
        await this.#follower.catchUp();
      }
    } catch (error) {
      if (isRedisFailure(error)) this.#readFrom('record', error);
      throw error;
    }
    this.#failing = false;
    if (this.#writesThrough) this.#readFrom('redis');
  }

  #readFrom(from: 'redis' | 'record', cause?: unknown): void {
    if (from === 'record') this.#writesThrough = false;
    if (this.#reads === from) return;
    this.#reads = from;
    this.tier.notify('store:reads', cause === undefined ? { from } : { from, cause });
  }

  /** The commands stand whatever happens here, and the journal makes up for a write that fails. */
  async #writeThrough(written: readonly Written[]): Promise<void> {
    const groups = [...groupBy(written, ({ shard }) => shard).values()].flatMap((some) => [
      ...groupBy(some, ({ generation }) => generation).values(),
    ]);
    const writes = groups.map((group) => {
      const { shard, generation } = group[0] as Written;
      const postings = group.map(({ posting }) => posting);
      this.#follower.expect(witnessOf(postings.at(-1) as Posting));
      return shard.post(generation, postings);
    });
    await Promise.all(writes).catch((error: unknown) => this.#readFrom('record', error));
  }

  async #applyJoined<Result>(operation: Operation<Result>, joined: JoinedTransaction): Promise<Applied<Result>> {
    const applied = await this.record.apply(operation, joined);
    const until = performance.now() + TRANSACTION_SHADOW_MS;
    for (const { key } of applied.decision.posting?.changes ?? []) this.#shadowed.set(key, until);
    return applied;
  }

  async #levelsIn(index: number, keys: readonly string[]): Promise<readonly LevelState[]> {
    const shard = this.#follower.shards[index] as Shard;
    const { generation } = shard;
    let levels: (LevelState | undefined)[];
    try {
      levels = (await shard.levels(keys)).map(unpackLevel);
    } catch (error) {
      this.#readFrom('record', error);
      return this.record.levels(keys);
    }
    if (!levels.includes(undefined)) return levels as LevelState[];

    const absent = keys.filter((_, place) => !levels[place]);
    const loaded = new Map((await this.record.levels(absent)).map((level, place) => [absent[place] as string, level]));
    // Keeping levels that do not exist would let any caller fill Redis.
    const seen = [...loaded].filter(([, level]) => level.version > 0);
    // While the follower fails, the record may be a replica.
    if (seen.length > 0 && !this.#failing)
      await shard.load(generation, seen).catch((error: unknown) => this.#readFrom('record', error));
    return keys.map((key, place) => levels[place] ?? (loaded.get(key) as LevelState));
  }
}
