import { type DecidingRedisStore, redisStore } from '@kucun/adapter-redis';
import {
  createLedger,
  createReconciler,
  createSnapshotJob,
  createSyncClient,
  type LedgerStore,
  type ReconciliationReport,
  routedStore,
  type SnapshotJob,
  type StockLedger,
  type SyncClient,
} from '@kucun/core';
import { messageOf, Tasks } from '@kucun/core/adapter';
import { TIMEOUT_MS } from './network.ts';
import { RedisClient } from './redis/client.ts';
import type { Region, World } from './world.ts';

const LEASE_MS = 600;
/** The last is longer than any pause and any late request together. */
const RECHECK_AFTER_MS = [300, 1000, 2500];

export interface Role {
  readonly usesRedis: boolean;
  readonly drains: boolean;
  /** Runs the sync worker and the snapshot watchdog. */
  readonly works: boolean;
}

/** What a host's code builds in each process. All of it is the product's own. */
export class App {
  readonly ledger: StockLedger;
  readonly sync: SyncClient;
  readonly snapshots: SnapshotJob;
  readonly clients: RedisClient[] = [];
  readonly #world: World;
  readonly #alerted = ({ message }: { message: string }): void => this.#world.scheduler.trace(`ALERT ${message}`);

  constructor(world: World, role: Role, onLoss: (names: string[]) => void) {
    const { regions, scheduler, platform } = world;
    const logger = { info(): void {}, warn(): void {}, error: (message: string): void => scheduler.trace(message) };
    this.#world = world;
    const stores = Object.fromEntries(regions.map((region) => [region.name, this.#storeOf(region, role)]));
    const store = routedStore({ stores, locate: (location) => world.regionOf(location).name });
    const ledger = createLedger({ store, logger });
    ledger.on('store:lost', ({ missing }) => onLoss(missing.map(({ id }) => id)));
    const tasks = new Tasks(world.taskStore);
    this.ledger = ledger;
    this.sync = createSyncClient({
      ...{ ledger, tasks, logger, store: world.syncStore, platforms: { [platform.name]: platform.client() } },
      ...{ ttlMs: LEASE_MS, retryAfterMs: 200, recheckAfterMs: RECHECK_AFTER_MS, settleMs: 100 },
    });
    this.snapshots = createSnapshotJob({
      ...{ ledger, tasks, logger, snapshots: world.snapshots, pageSize: 2 },
      ...{ silenceMs: LEASE_MS, heartbeatMs: LEASE_MS / 3, queryTimeoutMs: TIMEOUT_MS, backoffMs: 30 },
    });
    this.sync.on('alert', this.#alerted);
    this.snapshots.on('alert', this.#alerted);
  }

  reconcile(dryRun: boolean): Promise<ReconciliationReport> {
    const { ledger, snapshots } = this;
    return createReconciler({ ledger, copies: [snapshots.copy] })
      .on('alert', this.#alerted)
      .run({ dryRun });
  }

  /** Of a location whose region has `acknowledge: 'redis'`. */
  tierOf(location: string): DecidingRedisStore {
    return this.ledger.store.routing?.storeOf(location) as DecidingRedisStore;
  }

  async startWorkers(): Promise<void> {
    await this.sync.start();
    await this.snapshots.start();
  }

  /** False if the ledger says that it leaves commands behind. */
  async close(): Promise<boolean> {
    await Promise.all([this.sync.stop(), this.snapshots.stop()]);
    return this.ledger.close().then(
      () => true,
      (error: unknown) => {
        this.#world.scheduler.trace(`close() failed: ${messageOf(error)}`);
        return false;
      },
    );
  }

  #storeOf({ database, redis, mode }: Region, { usesRedis, drains }: Role): LedgerStore {
    const { network, scheduler, plan, tamper } = this.#world;
    const record = tamper(database.connect(network));
    if (mode === 'mysql' || !usesRedis) return record;
    const client = new RedisClient(redis, network, scheduler);
    this.clients.push(client);
    const options = { client, record, timeoutMs: TIMEOUT_MS };
    if (mode === 'cache') return redisStore(options);
    const { replayWindowMs, backlogMax } = plan;
    return redisStore({ ...options, acknowledge: 'redis', drain: drains, replayWindowMs, backlogMax });
  }
}
