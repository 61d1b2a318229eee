export type { RedisClient, RedisOptions } from './connection/client.ts';
export { type DecidingRedisStore, type RedisStore, type RedisStoreOptions, redisStore } from './ledger/redis-store.ts';
export type { WarmQuery } from './ledger/tier.ts';
export { type RedisQueueOptions, redisQueue } from './queue/redis-queue.ts';
export { redisTasks } from './tasks/redis-tasks.ts';
