import { Client, Transport } from '@elastic/elasticsearch';
import { esSink, esSnapshots, openSearchTransport } from '@kucun/adapter-es';
import { mysqlBinlog, mysqlStore, mysqlSyncStore, mysqlTasks } from '@kucun/adapter-mysql';
import { redisStore } from '@kucun/adapter-redis';
import {
  createLedger,
  createReplicator,
  createSnapshotJob,
  createSyncClient,
  ledgerLevels,
  type Replicator,
  type SnapshotJob,
  type StockLedger,
  type SyncClient,
} from '@kucun/core';
import { eleme } from '@kucun/platform-eleme';
import { jd } from '@kucun/platform-jd';
import { meituan } from '@kucun/platform-meituan';
import { Redis } from 'ioredis';
import { createPool, type Pool } from 'mysql2/promise';
import type { Book } from '../checker/evidence.ts';
import { PLATFORM_APP, PLATFORM_QUOTA, type Posting } from './plan.ts';

const HASTY = {
  replicator: { ttlMs: 2000, heartbeatMs: 250 },
  sync: { ttlMs: 2000, retryAfterMs: 300, recheckAfterMs: [500, 2000, 10_000] },
  snapshots: { heartbeatMs: 500, silenceMs: 3000 },
};

/** All that a host would set up. Drivers keep their default settings, and nothing is started. */
export class Parts {
  readonly pools: Record<Book, Pool>;
  readonly redis: Redis;
  readonly ledgers: Record<Book, StockLedger>;
  readonly replicators: Replicator[];
  readonly sync: SyncClient;
  readonly snapshots: SnapshotJob;
  readonly #search: Client;

  /** `direct` leaves Redis out of the ledgers, as the command line does. */
  constructor({ urls, name, replayWindowMs, hasty }: Posting, { direct = false }: { direct?: boolean } = {}) {
    const pool = createPool(`${urls.mysql}/${name}_default`);
    this.pools = { default: pool, flash: createPool(`${urls.mysql}/${name}_flash`) };
    this.redis = new Redis(urls.redis).on('error', () => {});
    this.#search = new Client({ node: urls.search, Transport: openSearchTransport(Transport) });
    const [record, flash] = [mysqlStore({ pool }), mysqlStore({ pool: this.pools.flash })];
    const deciding = { client: this.redis, record: flash, acknowledge: 'redis', replayWindowMs } as const;
    const ledger = createLedger({ store: direct ? record : redisStore({ client: this.redis, record }) });
    this.ledgers = { default: ledger, flash: createLedger({ store: direct ? flash : redisStore(deciding) }) };

    const [client, tasks, pace] = [this.#search, mysqlTasks({ pool }), hasty ? HASTY : undefined];
    const sources = {
      levels: ledgerLevels({ ledger }),
      orders: mysqlBinlog({ connection: urls.mysql, tables: [`${name}_default.orders`] }),
    };
    this.replicators = Object.entries(sources).map(([what, source]) => {
      const sink = esSink({ client, index: `${name}_${what}` });
      return createReplicator({ name: what, tasks, source, sink, ...pace?.replicator });
    });
    const app = { ...PLATFORM_APP, rateLimit: PLATFORM_QUOTA };
    const platforms = {
      meituan: meituan({ ...app, baseUrl: urls.meituan }),
      jd: jd({ ...app, baseUrl: urls.jd }),
      eleme: eleme({ ...app, baseUrl: urls.eleme }),
    };
    this.sync = createSyncClient({ ledger, tasks, store: mysqlSyncStore({ pool }), platforms, ...pace?.sync });
    const snapshots = esSnapshots({ client, prefix: `${name}_snapshot` });
    this.snapshots = createSnapshotJob({ ledger, tasks, snapshots, ...pace?.snapshots });
  }

  get workers(): (Replicator | SyncClient | SnapshotJob)[] {
    return [...this.replicators, this.sync, this.snapshots];
  }

  async close(): Promise<void> {
    await Promise.all(this.workers.map((worker) => worker.stop()));
    await Promise.all(Object.values(this.ledgers).map((ledger) => ledger.close()));
    this.redis.disconnect();
    await Promise.all([this.pools.default.end(), this.pools.flash.end(), this.#search.close()]);
  }
}
