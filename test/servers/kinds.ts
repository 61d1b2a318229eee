import { mysql } from './mysql.ts';
import { redis } from './redis.ts';
import { search } from './search.ts';

export const kinds = { mysql, redis, search } as const;

export type KindName = keyof typeof kinds;
