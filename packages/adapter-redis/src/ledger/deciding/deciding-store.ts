import type { CompareOptions, Comparison, Copy, HostTransaction } from '@kucun/core';
import {
  type Applied,
  type Batcher,
  type DueRange,
  EVERYWHERE,
  groupBy,
  input,
  invalidInput,
  type JoinedTransaction,
  type LevelState,
  locationOfLevel,
  locationPart,
  type Operation,
  type Posting,
  type PostingPage,
  type RecordQuery,
  type StoredRecord,
  type StoreJournal,
  sharedRuns,
} from '@kucun/core/adapter';
import { isRedisFailure } from '../../connection/errors.ts';
import { packQuantities } from '../packing.ts';
import { type Tier, TierStore } from '../tier.ts';
import type { Decider } from './decider.ts';
import type { DecidingSettings } from './settings.ts';
import { Site } from './site.ts';
import { Steward } from './steward.ts';

const TICK_MS = 100;
/** A command is journalled in one statement, with each key up to four times and in hex, which must fit the default 64 MiB. */
const KEY_BYTES_MAX = 7_800_000;
/** So few keys cannot reach that, however long. */
const FEW_KEYS = 1000;

/** MySQL would refuse it only after Redis had answered, and the location's drain would stop there. */
function isTooLarge({ levels }: Operation<unknown>): boolean {
  return levels.length > FEW_KEYS && Buffer.byteLength(JSON.stringify(levels)) > KEY_BYTES_MAX;
}

/** Redis decides and answers, and MySQL follows. */
export class DecidingStore extends TierStore {
  readonly journal: StoreJournal;
  readonly copies: readonly Copy[] = [{ name: 'cache', compare: (options) => this.#compare(options) }];
  /** Redis hears late of stock that is added straight to MySQL. */
  readonly uncached: Tier['record'];
  readonly #settings: DecidingSettings;
  readonly #sites: Map<string, Site> = new Map();
  readonly #surveys: Batcher<void, void>;
  /** Histories that start together stay in step, and so share the record's reads. */
  readonly #settlings: Batcher<void, void> = sharedRuns(() => this.settle());
  readonly #steward: Steward;

  constructor(tier: Tier, settings: DecidingSettings) {
    super(tier, TICK_MS);
    const { journal } = tier.record;
    this.uncached = tier.record;
    this.#settings = settings;
    this.#surveys = sharedRuns(() => this.#survey());
    this.#steward = new Steward(tier, settings, this.#sites, () => this.#surveys.call());
    this.journal = {
      past: journal.past,
      read: (after, limit) => this.#readJournal(after, limit),
      head: () => this.settle().then(() => journal.head()),
      history: (key) => this.#history(key),
      loadCursor: (reader) => journal.loadCursor(reader),
      saveCursor: (reader, cursor) => journal.saveCursor(reader, cursor),
    };
  }

  apply<Result>(operation: Operation<Result>, joined?: JoinedTransaction): Promise<Applied<Result>> {
    // The record refuses a transaction at a location that is Redis's, and keeps what belongs to no location.
    if (joined || operation.location === EVERYWHERE) return this.record.apply(operation, joined);
    if (operation.repairsRecord)
      return this.record.apply(operation).finally(() => this.#steward.alignStale(operation.location));
    if (isTooLarge(operation)) return Promise.reject(invalidInput("The command's keys come to over 7.8 MB. Split it."));
    const site = this.#sites.get(operation.location);
    const applying = site?.apply(operation) ?? this.#site(operation.location).then((made) => made.apply(operation));
    return applying as Promise<Applied<Result>>;
  }

  async levels(keys: readonly string[], transaction?: HostTransaction): Promise<readonly LevelState[]> {
    if (transaction) return this.record.levels(keys, transaction);
    // Most reads are of one level that Redis has.
    const site = keys.length === 1 ? this.#sites.get(locationOfLevel(keys[0] as string)) : undefined;
    if (site?.custody.decider) {
      const [level] = await site.levels(keys);
      return level ? [level] : this.record.levels(keys);
    }
    const found = new Map<string, LevelState | undefined>();
    const reads = [...groupBy(keys, locationOfLevel)].map(async ([location, some]) => {
      if (!this.#sites.get(location)?.custody.decider) await this.#surveys.call();
      const levels = (await this.#sites.get(location)?.levels(some)) ?? [];
      for (const [index, key] of some.entries()) found.set(key, levels[index]);
    });
    await Promise.all(reads);
    const absent = keys.filter((key) => !found.get(key));
    const loaded = absent.length > 0 ? await this.record.levels(absent) : [];
    for (const [index, key] of absent.entries()) found.set(key, loaded[index]);
    return keys.map((key) => found.get(key) as LevelState);
  }

  /** Redis is asked first: a record leaves it only after it has reached MySQL. */
  override async findRecords(query: RecordQuery, transaction?: HostTransaction): Promise<readonly StoredRecord[]> {
    if (transaction) return this.record.findRecords(query, transaction);
    if ('key' in query) {
      if (query.location === EVERYWHERE) return this.record.findRecords(query);
      if (!this.#sites.get(query.location)?.custody.decider) await this.#surveys.call();
      const record = await this.#sites.get(query.location)?.find(query.key);
      return record ? [record] : this.record.findRecords(query);
    }
    await this.#surveys.call();
    const open = [...this.#sites].filter(([, site]) => site.custody.decider);
    const recent = await Promise.all(
      open.map(([location, site]) => site.find(query.prefix + locationPart(location).slice(0, -1))),
    );
    const all = [...(await this.record.findRecords(query)), ...recent.flatMap((record) => record ?? [])];
    return [...new Map(all.map((record) => [record.key, record])).values()];
  }

  override async dueRecords(range: DueRange, transaction?: HostTransaction): Promise<readonly StoredRecord[]> {
    if (range.fresh) await this.settle();
    else if (!transaction) await this.#drainOwn((decider) => decider.lastUnconfirmedDue);
    return this.record.dueRecords(range, transaction);
  }

  async ping(): Promise<void> {
    await this.tier.redis.read('ping', []);
  }

  /** Makes Redis decide for a location. The first command there does so too, unless it has been taken back. */
  async handOver(location: string): Promise<void> {
    if (location === EVERYWHERE) throw input.expected('location', 'the name of one location', location);
    const site = await this.#site(input.name(location, 'location'));
    await site.custody.refresh();
    await site.tend({ open: 'always', drainTo: 0 });
  }

  /** Drains a location and lets MySQL decide for it again. With `force`, even if Redis cannot be reached. */
  async takeBack(location: string, options: { force?: boolean } = {}): Promise<void> {
    const force = input.flag(options.force, 'force');
    const site = await this.#site(input.name(location, 'location'));
    if (force && !this.tier.redis.isReady) return site.custody.fence();
    try {
      await site.custody.refresh();
      // Without Redis it could not be finished, so it is not begun.
      await site.custody.decider?.slot.levels([]);
      await site.tend({ takeBack: true });
    } catch (error) {
      if (!force || !isRedisFailure(error)) throw error;
      await site.custody.fence();
    }
  }

  protected async load(location: string, levels: readonly string[]): Promise<void> {
    if (levels.length === 0) await this.handOver(location);
    else await this.#sites.get(location)?.align({ levels, records: [], writes: true });
  }

  protected override settle(): Promise<void> {
    return this.#drainOwn((decider) => decider.lastUnconfirmed);
  }

  protected tick(): void {
    this.#steward.tick();
  }

  protected finish(isLast: boolean): Promise<void> {
    return this.#steward.finish(isLast);
  }

  async #drainOwn(sequenceOf: (decider: Decider) => number): Promise<void> {
    if (!this.#settings.drain) return;
    for (const site of this.#sites.values()) {
      const drainTo = site.custody.decider && sequenceOf(site.custody.decider);
      if (drainTo) await site.tend({ drainTo });
    }
  }

  async #site(location: string): Promise<Site> {
    const prefix = await this.tier.keyPrefix();
    const site = this.#sites.get(location) ?? new Site(this.tier, this.#settings, prefix, location);
    this.#sites.set(location, site);
    return site;
  }

  /** Learns every location's handover. */
  async #survey(): Promise<void> {
    const askedAt = performance.now();
    const handovers = new Map((await this.record.handovers.list()).map((handover) => [handover.location, handover]));
    for (const location of handovers.keys()) if (!this.#sites.has(location)) await this.#site(location);
    for (const [location, site] of this.#sites) site.custody.see(handovers.get(location), askedAt);
  }

  async #readJournal(after: string, limit: number): Promise<PostingPage> {
    const page = await this.record.journal.read(after, limit);
    const behind = [...this.#sites.values()].some(({ custody }) => custody.decider?.lastUnconfirmed);
    if (page.postings.length === limit || !behind) return page;
    await this.settle();
    return this.record.journal.read(after, limit);
  }

  async *#history(key: string): AsyncGenerator<Posting> {
    await this.#settlings.call();
    yield* this.record.journal.history(key);
  }

  async *#compare({ repair }: CompareOptions): AsyncGenerator<Comparison> {
    await this.#surveys.call();
    for (const site of this.#sites.values()) {
      await site.tend({ drainTo: this.#settings.drain ? Infinity : 0 });
      for await (const page of site.custody.decider?.slot.levelPages() ?? []) {
        // Only the levels that differ at a glance are worth pausing the sale for.
        const recorded = await this.record.levels(page.map(([key]) => key));
        const levels = page
          .filter(([, text], index) => !text.startsWith(packQuantities(recorded[index] as LevelState)))
          .map(([key]) => key);
        const wanted = { levels, records: [], writes: repair, onlyDrift: true };
        yield { checked: page.length, differences: (levels.length > 0 && (await site.align(wanted))) || [] };
      }
    }
  }
}
