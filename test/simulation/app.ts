import { type DecidingRedisStore, redisStore } from '@kucun/adapter-redis';
import {
  createLedger,
  createReconciler,
  createSnapshotJob,
  createSyncClient,
  type LedgerStore,
  type Logger,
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
  readonly clients: RedisClient[] = [];
  readonly #world: World;
  readonly #logger: Logger;
  readonly #tasks: Tasks;
  #sync: SyncClient | undefined;
  #snapshots: SnapshotJob | undefined;

  constructor(world: World, role: Role, onLoss: (ids: string[]) => void) {
    const { regions, scheduler } = world;
    const trace = (message: string): void => scheduler.trace(message);
    this.#world = world;
    this.#logger = { info: trace, warn: trace, error: trace };
    this.#tasks = new Tasks(world.taskStore);
    const stores = Object.fromEntries(regions.map((region) => [region.name, this.#storeOf(region, role)]));
    const store = routedStore({ stores, locate: (location) => world.regionOf(location).name });
    this.ledger = createLedger({ store, logger: this.#logger });
    this.ledger.on('store:lost', ({ missing }) => onLoss(missing.map(({ id }) => id)));
  }

  get sync(): SyncClient {
    const { platform, syncStore } = this.#world;
    this.#sync ??= createSyncClient({
      ledger: this.ledger,
      tasks: this.#tasks,
      logger: this.#logger,
      store: syncStore,
      platforms: { [platform.name]: platform.client() },
      ttlMs: LEASE_MS,
      retryAfterMs: 200,
      recheckAfterMs: RECHECK_AFTER_MS,
    });
    return this.#sync;
  }

  get snapshots(): SnapshotJob {
    this.#snapshots ??= createSnapshotJob({
      ledger: this.ledger,
      tasks: this.#tasks,
      logger: this.#logger,
      snapshots: this.#world.snapshots,
      pageSize: 2,
      silenceMs: LEASE_MS,
      heartbeatMs: LEASE_MS / 3,
      queryTimeoutMs: TIMEOUT_MS,
      backoffMs: 30,
    });
    return this.#snapshots;
  }

  reconcile(dryRun: boolean): Promise<ReconciliationReport> {
    const { ledger, snapshots } = this;
    return createReconciler({ ledger, copies: [snapshots.copy], logger: this.#logger }).run({ dryRun });
  }

  /** Of a location whose region has `acknowledge: 'redis'`. */
  tierOf(location: string): DecidingRedisStore {
    return this.ledger.store.routing?.storeOf(location) as DecidingRedisStore;
  }

  async startWorkers(): Promise<void> {
    await Promise.all([this.sync.start(), this.snapshots.start()]);
  }

  async close(): Promise<void> {
    await Promise.all([this.#sync?.stop(), this.#snapshots?.stop()]);
    // It rejects if it has to leave commands to another process's drain.
    await this.ledger.close().catch((error: unknown) => this.#logger.warn(`close() failed: ${messageOf(error)}`));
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
