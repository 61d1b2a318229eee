import { setTimeout as sleep } from 'node:timers/promises';
import { KucunError } from '../support/errors.ts';
import type { Context } from './context.ts';
import type { SyncCounters } from './events.ts';
import type { Follower } from './follower.ts';
import { inboxPrefix } from './inbox.ts';
import type { Shop } from './links.ts';
import { failuresOf, type Lane, queueOf } from './slot.ts';
import { nameOf, prefixOf } from './table.ts';

const POLL_MS = 15;
/** Processes read the shared clock with this much error. */
const CLOCK_SLACK_MS = 250;
/** A message that fails is due again, and its first tries are waited for. */
const FIRST_TRIES_MS = 5000;
const OWED: readonly Lane[] = ['fresh', 'bulk', 'flying'];

export interface PlatformStatus extends SyncCounters {
  platform: string;
  /** Items that are queued or being sent. */
  pending: number;
  /** How long the oldest change has been waiting. */
  lagMs: number;
  failures: number;
  /** Messages that are stored and not yet handled. */
  pendingOrders: number;
}

export interface SyncStatus {
  /** Whether any process is the active worker. */
  active: boolean;
  /** The age of the oldest journal entry that is not yet queued. */
  journalLagMs: number;
  platforms: PlatformStatus[];
}

export interface WaitOptions {
  signal?: AbortSignal;
}

export const NO_COUNTS: SyncCounters = {
  requests: 0,
  failedRequests: 0,
  delivered: 0,
  skipped: 0,
  failed: 0,
  ordersReceived: 0,
  ordersRejected: 0,
};

/** Tells how far the worker has come, in whichever process it runs. */
export class Progress {
  readonly #context: Context;
  readonly #follower: Follower;
  readonly #isStarted: () => boolean;

  constructor(context: Context, follower: Follower, isStarted: () => boolean) {
    this.#context = context;
    this.#follower = follower;
    this.#isStarted = isStarted;
  }

  async isActive(): Promise<boolean> {
    return (await this.#context.settings.tasks.holder(this.#context.settings.name)) !== undefined;
  }

  /** Every order and change so far is queued. Work that comes later is not waited for. */
  async queued(options: WaitOptions): Promise<void> {
    await this.#drained('inbox', FIRST_TRIES_MS, (line) => line.startsWith(inboxPrefix('new')), options);
    const head = await this.#context.settings.ledger.journal.head();
    await this.until(async () => (await this.#follower.oldestUnqueuedAt(head)) === undefined, options);
  }

  /** All that is queued so far, for these shops or for any, is delivered or recorded as a failure. */
  sent(options: WaitOptions, shops?: readonly Shop[]): Promise<void> {
    const prefixes = OWED.map((lane) => prefixOf('send', lane));
    const lines =
      shops && new Set(shops.flatMap((shop) => OWED.map((lane) => queueOf(lane, { ...shop, operation: 'stock' }))));
    const isOwed = (line: string): boolean => lines?.has(line) ?? prefixes.some((prefix) => line.startsWith(prefix));
    return this.#drained('send', 0, isOwed, options);
  }

  /** Throws if there is no worker to bring it about. */
  async until(isDone: () => Promise<boolean>, { signal }: WaitOptions): Promise<void> {
    for (let seenAt = performance.now(); ; ) {
      signal?.throwIfAborted();
      const askedAt = performance.now();
      if (await isDone()) return;
      if (this.#isStarted() || (await this.isActive())) seenAt = performance.now();
      // A standby looks once a second.
      if (performance.now() - seenAt > 2000) {
        throw new KucunError(
          'UNAVAILABLE',
          'No sync worker is running, so the work stays queued. Call start() in some process.',
        );
      }
      await sleep(Math.max(POLL_MS, Math.min(10 * (performance.now() - askedAt), 1000)));
    }
  }

  async status(platforms: readonly string[], counters: ReadonlyMap<string, SyncCounters>): Promise<SyncStatus> {
    const [active, oldestAt, now] = await Promise.all([
      this.isActive(),
      this.#follower.oldestUnqueuedAt(),
      this.#context.now(),
    ]);
    const statusOf = async (platform: string): Promise<PlatformStatus> => ({
      ...(await this.#queuesOf(platform, now)),
      ...(counters.get(platform) ?? NO_COUNTS),
    });
    return {
      active,
      journalLagMs: Math.max(0, now - (oldestAt ?? now)),
      platforms: await Promise.all(platforms.map(statusOf)),
    };
  }

  async #queuesOf(platform: string, now: number): Promise<Omit<PlatformStatus, keyof SyncCounters>> {
    const { store } = this.#context.settings;
    const sum = async (prefixes: string[]): Promise<number> =>
      (await Promise.all(prefixes.map((prefix) => store.count('queue', prefix)))).reduce((all, count) => all + count);
    const fresh = await store.lines('queue', prefixOf('send', 'fresh', platform));
    return {
      platform,
      pending: await sum(OWED.map((lane) => prefixOf('send', lane, platform))),
      lagMs: fresh.reduce((lagMs, { at }) => Math.max(lagMs, now - at), 0),
      failures: await store.count('list', failuresOf(platform)),
      pendingOrders: await sum(['new', 'stuck'].map((state) => nameOf('inbox', state, platform))),
    };
  }

  /** One read of all the lanes, or a row that moves between two could be missed in both. */
  async #drained(
    queue: string,
    graceMs: number,
    isOwed: (line: string) => boolean,
    options: WaitOptions,
  ): Promise<void> {
    const horizon = (await this.#context.now()) + CLOCK_SLACK_MS + graceMs;
    await this.until(async () => {
      const lines = await this.#context.settings.store.lines('queue', prefixOf(queue));
      return !lines.some(({ line, at }) => at <= horizon && isOwed(line));
    }, options);
  }
}
