import type { CompareOptions, Comparison, Copy, Difference } from '@kucun/core';
import { groupBy, type LevelState, locationOfLevel, readAhead, type StoredLevel } from '@kucun/core/adapter';
import { levelDifference } from '../difference.ts';
import { packQuantities, unpackLevel } from '../packing.ts';
import type { Tier } from '../tier.ts';
import type { Follower } from './follower.ts';
import { type Shard, shardOf } from './shard.ts';

/**
 * A cached level is right if its version lies between two reads of the record, one before and one after, and it equals
 * whichever has its version. No time window is ignored, and load raises no false alarm.
 */
function isWrong(text: string | null, before: LevelState, after: LevelState): boolean {
  if (text === null) return false;
  const cached = unpackLevel(text);
  if (!cached || cached.version < before.version || cached.version > after.version) return true;
  return [before, after].some((level) => level.version === cached.version && !text.startsWith(packQuantities(level)));
}

export class CacheCopy implements Copy {
  readonly name: string = 'cache';
  readonly #tier: Tier;
  readonly #follower: Follower;
  readonly #catchUp: () => Promise<void>;

  constructor(tier: Tier, follower: Follower, catchUp: () => Promise<void>) {
    this.#tier = tier;
    this.#follower = follower;
    this.#catchUp = catchUp;
  }

  async *compare({ repair }: CompareOptions): AsyncGenerator<Comparison> {
    await this.#catchUp();
    const { shards } = this.#follower;
    const found = new Map<Shard, number>();
    for await (const page of readAhead(this.#tier.levelPages(''))) {
      for (const [shard, levels] of groupBy(page, ({ key }) => shards[shardOf(locationOfLevel(key))] as Shard)) {
        const { cached, suspects } = await this.#glance(shard, levels);
        const differences = await this.#examine(shard, suspects, repair);
        found.set(shard, (found.get(shard) ?? 0) + cached);
        yield { checked: levels.length, differences };
      }
    }
    for (const shard of shards) {
      if ((await shard.levelCount()) > (found.get(shard) ?? 0)) yield* this.#strays(shard, repair);
    }
  }

  async #glance(shard: Shard, levels: readonly StoredLevel[]): Promise<{ cached: number; suspects: string[] }> {
    const texts = await shard.read(levels.map(({ key }) => key));
    const suspects = levels.filter(({ level }, index) => texts[index]?.startsWith(packQuantities(level)) === false);
    return { cached: texts.filter((text) => text !== null).length, suspects: suspects.map(({ key }) => key) };
  }

  /** Cached levels that the record does not have. */
  async *#strays(shard: Shard, repair: boolean): AsyncGenerator<Comparison> {
    for await (const keys of shard.levelKeys()) {
      const levels = await this.#tier.record.levels(keys);
      const strays = keys.filter((_, index) => levels[index]?.version === 0);
      const differences = await this.#examine(shard, strays, repair);
      yield { checked: differences.length, differences };
    }
  }

  async #examine(shard: Shard, keys: readonly string[], repair: boolean): Promise<Difference[]> {
    if (keys.length === 0) return [];
    const { record } = this.#tier;
    const before = await record.levels(keys);
    await this.#catchUp();
    const texts = await shard.read(keys);
    const after = await record.levels(keys);
    const wrong = keys
      .map((key, index) => ({ key, text: texts[index] ?? null, level: after[index] as LevelState }))
      .filter(({ text, level }, index) => isWrong(text, before[index] as LevelState, level));
    if (repair && wrong.length > 0)
      await this.#reload(
        shard,
        wrong.map(({ key }) => key),
      );
    return wrong.map(({ key, text, level }) => levelDifference(key, level, text, repair));
  }

  /** Reading after the drop, and writing only when newer, cannot undo a sale made meanwhile. */
  async #reload(shard: Shard, keys: readonly string[]): Promise<void> {
    const { generation } = shard;
    await shard.drop(keys);
    const levels = await this.#tier.record.levels(keys);
    const entries = levels.map((level, index) => [keys[index] as string, level] as const);
    await shard.load(
      generation,
      entries.filter(([, level]) => level.version > 0),
    );
  }
}
