import type { Book } from '../checker/evidence.ts';

export const LOCATIONS: Record<Book, readonly string[]> = {
  default: ['depot', 'shop-1', 'shop-2', 'shop-3'],
  flash: ['sale-1', 'sale-2'],
};
export const SHOPS = { meituan: 'shop-1', jd: 'shop-2', eleme: 'shop-3' } as const;
export type Platform = keyof typeof SHOPS;
export const PLATFORM_APP = { appId: 'chaos', appKey: 'chaos', source: 'chaos', secret: 'simulated' };
export const PLATFORM_QUOTA = { requests: 10, perMs: 1000 };

export const HOT_SKUS: readonly string[] = ['HOT-0', 'HOT-1'];
/** Only the run's conductor moves it, to time the copies. */
export const CANARY_SKU = 'CANARY';

/**
 * Most orders are for the SKUs of the present season. A level that keeps moving would mend its own copies with its next
 * change; one whose season is over keeps a missed update for the checker to find.
 */
export function seasonalSkus(season: number): string[] {
  return [0, 1, 2, 3].map((index) => `S${season}-${index}`);
}

export interface Load {
  processes: number;
  /** Stories under way at once, in each process. */
  lanes: Record<Book, number>;
  /** Orders in each crowd. One crowd follows another, in each process. */
  crowd: Record<Book, number>;
  /** Lanes and crowds begin only at multiples of this. 0 runs them flat out. */
  beatMs: number;
  /** How often every process begins one same story. */
  twinEveryMs: number;
  /** At one in this many of those instants, the story is an order in a host's transaction. */
  hostedEvery: number;
  /** Of most holds. A run ends only once all of them have. */
  holdTtlMs: number;
  seasonMs: number;
  /** After this many, the first comes again. */
  seasons: number;
  replayWindowMs: number;
  /** Shorter leases and retries than the defaults, for a run that has to end in seconds. */
  hasty: boolean;
}

/** What a process is started with. */
export interface Posting extends Load {
  /** Unique among all processes of the run, dead ones included. */
  number: number;
  seed: number;
  startedAt: number;
  directory: string;
  /** Starts the name of every database and index. */
  name: string;
  urls: Record<'mysql' | 'redis' | 'search' | Platform, string>;
}
