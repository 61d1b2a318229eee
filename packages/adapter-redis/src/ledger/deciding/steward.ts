import type { Difference, LevelKey } from '@kucun/core';
import { groupBy, levelKey } from '@kucun/core/adapter';
import type { Tier } from '../tier.ts';
import type { DecidingSettings } from './settings.ts';
import type { Site } from './site.ts';

/** How often a location is looked at when this process knows of no backlog there. */
const IDLE_LOOK_MS = 400;

/** The background work of the mode where Redis decides: it drains, notices losses, and passes on stock added in MySQL. */
export class Steward {
  readonly #tier: Tier;
  readonly #settings: DecidingSettings;
  readonly #sites: ReadonlyMap<string, Site>;
  readonly #survey: () => Promise<void>;
  readonly #underWay: Map<unknown, Promise<void>> = new Map();
  readonly #failing: Set<unknown> = new Set();
  readonly #lookedAt: Map<Site, number> = new Map();

  constructor(tier: Tier, settings: DecidingSettings, sites: ReadonlyMap<string, Site>, survey: () => Promise<void>) {
    this.#tier = tier;
    this.#settings = settings;
    this.#sites = sites;
    this.#survey = survey;
  }

  tick(): void {
    if (this.#tier.redis.ended) return;
    this.#start('survey', 'reading the handovers', async () => {
      await this.#survey();
      if (!this.#tier.redis.isReady) return;
      for (const site of this.#sites.values()) this.#look(site);
      this.#start('stale', 'bringing added stock to Redis', () => this.alignStale());
    });
  }

  /** Drains all that Redis has now, unless draining is left to another process. */
  async finish(): Promise<void> {
    while (this.#underWay.size > 0) await Promise.all(this.#underWay.values());
    if (this.#settings.drain) await this.#survey();
    for (const site of this.#sites.values()) {
      if (this.#settings.drain && site.custody.decider) await site.tend({ drainTo: Infinity });
      const { decider } = site.custody;
      if (decider?.lastUnconfirmed === 0 && this.#tier.redis.isReady) await decider.slot.leave();
    }
  }

  async alignStale(): Promise<void> {
    const { handovers } = this.#tier.record;
    const stale = await handovers.staleKeys();
    // The handovers must be newer than the keys, or an epoch that has just opened would miss them.
    if (stale.length > 0) await this.#survey();
    for (const [location, some] of groupBy(stale, (keys) => keys.location)) {
      const levels = [...new Set(some.flatMap((keys) => keys.levels))];
      const records = [...new Set(some.flatMap((keys) => keys.records))];
      await this.#sites.get(location)?.align({ levels, records, writes: true });
      await handovers.forgetStaleKeys(some.map(({ id }) => id));
    }
  }

  /** Differences that are only on their way to Redis, as stale keys, are no drift. */
  async driftOf(location: string, site: Site, levels: readonly string[], repair: boolean): Promise<Difference[]> {
    const keyOf = ({ subject }: Difference): string => levelKey(subject as LevelKey);
    const differing = async (keys: readonly string[]): Promise<Difference[]> =>
      keys.length === 0 ? [] : ((await site.align({ levels: keys, records: [], writes: false })) ?? []);
    const first = await differing(levels);
    if (first.length === 0) return [];
    const stale = await this.#tier.record.handovers.staleKeys();
    const pending = new Set(stale.filter((keys) => keys.location === location).flatMap((keys) => keys.levels));
    // What was on its way at the first look is still marked, or has arrived and now differs no more or in another way.
    const gapOf = ({ expected, actual }: Difference): number =>
      ((expected as { version: number } | null)?.version ?? 0) - ((actual as { version?: number }).version ?? 0);
    const gaps = new Map(first.filter((one) => !pending.has(keyOf(one))).map((one) => [keyOf(one), gapOf(one)]));
    const drift = (await differing([...gaps.keys()])).filter((one) => gaps.get(keyOf(one)) === gapOf(one));
    if (repair && drift.length > 0) await site.align({ levels: drift.map(keyOf), records: [], writes: true });
    return drift.map((difference) => ({ ...difference, repaired: repair }));
  }

  #look(site: Site): void {
    const { hasBacklog, decider } = site.custody;
    const idle = !hasBacklog && !decider?.lastUnconfirmed;
    if (idle && performance.now() - (this.#lookedAt.get(site) ?? -Infinity) < IDLE_LOOK_MS) return;
    this.#lookedAt.set(site, performance.now());
    this.#start(site, 'draining Redis to MySQL', () => site.tend({}));
  }

  /** Starts a chore unless it is still running, and reports an outage once. */
  #start(name: unknown, during: string, chore: () => Promise<void>): void {
    if (this.#underWay.has(name)) return;
    const failed = (error: unknown): void => {
      if (!this.#failing.has(name)) this.#tier.report(during, error);
      this.#failing.add(name);
    };
    const running = chore().then(() => void this.#failing.delete(name), failed);
    this.#underWay.set(
      name,
      running.finally(() => this.#underWay.delete(name)),
    );
  }
}
