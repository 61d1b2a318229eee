import type { LedgerStore } from '@kucun/core';
import { expected, input, invalidInput, type RecordStore, wholeNumber } from '@kucun/core/adapter';
import type { RedisOptions } from '../connection/client.ts';
import { Connection } from '../connection/connection.ts';
import { CacheStore } from './cache/cache-store.ts';
import { DecidingStore } from './deciding/deciding-store.ts';
import { Tier, type WarmQuery } from './tier.ts';

export interface RedisStoreOptions extends RedisOptions {
  /** A `mysqlStore`. */
  record: RecordStore;
  /** Who has a command before it is answered. Default `record`, which keeps every promise whatever Redis does. */
  acknowledge?: 'record' | 'redis';
  /** With `acknowledge: 'redis'`: false leaves it to another process to write to MySQL. */
  drain?: boolean;
  /** With `acknowledge: 'redis'`: how many commands of a location MySQL may lack before new ones wait. Default 100,000. */
  backlogMax?: number;
  /** With `acknowledge: 'redis'`: an order's id stays in Redis for one to two of these. Default 15 minutes. */
  replayWindowMs?: number;
  /** With `acknowledge: 'redis'`: how many commands may wait at a location. Default 100,000. */
  queueSizeMax?: number;
}

export interface RedisStore extends LedgerStore {
  /** Loads a location's levels into Redis ahead of a sale. With `acknowledge: 'redis'`, it also hands the location over. */
  warm(query: WarmQuery): Promise<{ levels: number }>;
}

export interface DecidingRedisStore extends RedisStore {
  /** Makes Redis decide for a location. The first command there does so too, unless it has been taken back. */
  handOver(location: string): Promise<void>;
  /**
   * Drains a location and lets MySQL decide for it again, in every process. With `force` it does so even if Redis cannot
   * be reached, and what Redis had not drained is lost.
   */
  takeBack(location: string, options?: { force?: boolean }): Promise<void>;
}

/** Redis in front of a MySQL record, on the host's ioredis client. */
export function redisStore(options: RedisStoreOptions & { acknowledge: 'redis' }): DecidingRedisStore;
export function redisStore(options: RedisStoreOptions): RedisStore;
export function redisStore(options: RedisStoreOptions): RedisStore {
  const { record, acknowledge = 'record', drain = true } = input.object(options, 'The options');
  if (typeof record?.handovers?.absorb !== 'function') throw expected('record', 'a mysqlStore', record);
  const tier = new Tier(new Connection(options), record);
  if (acknowledge === 'redis') {
    return new DecidingStore(tier, {
      drain: input.flag(drain, 'drain'),
      backlogMax: wholeNumber(options.backlogMax ?? 100_000, 'backlogMax', 1, 100_000_000),
      replayWindowMs: wholeNumber(options.replayWindowMs ?? 15 * 60_000, 'replayWindowMs', 1, 7 * 86_400_000),
      queueSizeMax: wholeNumber(options.queueSizeMax ?? 100_000, 'queueSizeMax', 1, 10_000_000),
    });
  }
  if (acknowledge !== 'record') throw expected('acknowledge', '"record" or "redis"', acknowledge);
  if (drain === false)
    throw invalidInput("drain: false needs acknowledge: 'redis'; by default there is nothing to drain.");
  return new CacheStore(tier);
}
