import type { RedisSpace } from '../../harness/suite.ts';

/** Where the baselines keep a level. */
export function levelKeyOf({ prefix }: RedisSpace, sku: string): string {
  return `${prefix}level:${sku}`;
}
