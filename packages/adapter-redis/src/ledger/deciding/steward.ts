import { groupBy, type StaleKeys } from '@kucun/core/adapter';
import type { Tier } from '../tier.ts';
import type { DecidingSettings } from './settings.ts';
import type { Site } from './site.ts';
import { inPortions, stalePages } from './stale.ts';

/** How often a location is looked at when this process knows of no backlog there. */
const IDLE_LOOK_MS = 400;
const ALIGNING = 'bringing added stock to Redis';
/** Of one location in one turn; the rest wait for the next. */
const MARKS_AT_ONCE = 2000;
/** A mark that is still there so long after it was aligned may be one whose alignment Redis has lost. */
const ALIGN_AGAIN_MS = 3000;

/** The background work of the mode where Redis decides: it drains, notices losses, and passes on stock added in MySQL. */
export class Steward {
  readonly #tier: Tier;
  readonly #settings: DecidingSettings;
  readonly #sites: ReadonlyMap<string, Site>;
  readonly #survey: () => Promise<void>;
  readonly #underWay: Map<unknown, Promise<void>> = new Map();
  readonly #failing: Set<unknown> = new Set();
  /** When each mark that awaits the drain was aligned, oldest first. */
  readonly #alignedAt: Map<number, number> = new Map();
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
      this.#start('stale', ALIGNING, () => this.#startAligning());
    });
  }

  /**
   * Drains all that Redis has now, unless draining is left to another process. A failure is the caller's only if commands
   * of this process are left behind.
   */
  async finish(isLast: boolean): Promise<void> {
    while (isLast && this.#underWay.size > 0) await Promise.all(this.#underWay.values());
    const { drain } = this.#settings;
    if (drain && this.#tier.redis.isReady) await this.#survey().catch(() => {});
    const finishing = [...this.#sites.values()].map(async (site) => {
      const owes = (): boolean => Boolean(site.custody.decider?.lastUnconfirmed);
      try {
        if (drain && site.custody.decider && (owes() || this.#tier.redis.isReady))
          await site.tend({ drainTo: Infinity });
        if (isLast && !owes() && this.#tier.redis.isReady) await site.custody.decider?.leave();
      } catch (error) {
        if (owes()) throw error;
      }
    });
    await Promise.allSettled(finishing);
    await Promise.all(finishing);
  }

  /** Brings a location's changes in the record to Redis now. */
  async alignStale(location: string): Promise<void> {
    await this.#align(location, (await this.#marks()).get(location) ?? []);
  }

  /** Each location by itself, so that one whose Cluster node is down holds up no other. */
  async #startAligning(): Promise<void> {
    for (const [location, marks] of await this.#marks())
      this.#start(`stale ${location}`, ALIGNING, () => this.#align(location, marks));
  }

  async #marks(): Promise<Map<string, StaleKeys[]>> {
    const byLocation = new Map<string, StaleKeys[]>();
    for (const [id, at] of this.#alignedAt) {
      if (performance.now() - at < ALIGN_AGAIN_MS) break;
      this.#alignedAt.delete(id);
    }
    for await (const page of stalePages(this.#tier)) {
      const waiting = page.filter(({ id }) => !this.#alignedAt.has(id));
      for (const [location, some] of groupBy(waiting, (mark) => mark.location)) {
        const marks = byLocation.get(location) ?? [];
        if (marks.length < MARKS_AT_ONCE) byLocation.set(location, [...marks, ...some]);
      }
    }
    // The handovers must be newer than the marks, or an epoch that has just opened would miss them.
    if (byLocation.size > 0) await this.#survey();
    return byLocation;
  }

  async #align(location: string, marks: readonly StaleKeys[]): Promise<void> {
    for (const portion of inPortions(marks)) {
      const levels = [...new Set(portion.flatMap((mark) => mark.levels))];
      const records = [...new Set(portion.flatMap((mark) => mark.records))];
      const staleIds = portion.map(({ id }) => id);
      const isAligned = await this.#sites.get(location)?.align({ levels, records, writes: true, staleIds });
      if (isAligned) for (const id of staleIds) this.#alignedAt.set(id, performance.now());
      else await this.#tier.record.handovers.forgetStaleKeys(staleIds);
    }
  }

  #look(site: Site): void {
    const { hasBacklog, decider, handover } = site.custody;
    const idle = !(decider && hasBacklog) && !decider?.lastUnconfirmed && handover?.state !== 'closing';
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
