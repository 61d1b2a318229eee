import { mysqlStore, mysqlTasks } from '@kucun/adapter-mysql';
import { createLedger, createSnapshotJob, type LedgerStore } from '@kucun/core';
import type { Host, Setup } from './config.ts';
import type { SetupFlags } from './flags.ts';

/** What `--mysql` and its companions stand for. Only snapshots need tasks, so only they bring those tables. */
export async function composeFromFlags(host: Host, flags: SetupFlags): Promise<Setup> {
  const { tablePrefix, acknowledge, prefix } = flags;
  const pool = await host.mysql(flags.mysql);
  const record = mysqlStore({ pool, tablePrefix });
  let store: LedgerStore = record;
  if (flags.redis !== undefined) {
    const { redisStore } = await import('@kucun/adapter-redis');
    store = redisStore({ client: await host.redis(flags.redis), record, acknowledge });
  }
  if (flags.search === undefined) return { ledger: createLedger({ store }), schemas: { ledger: record } };

  const { esSnapshots } = await import('@kucun/adapter-es');
  const snapshots = esSnapshots({ client: await host.search(flags.search), prefix });
  const [ledger, tasks] = [createLedger({ store }), mysqlTasks({ pool, tablePrefix })];
  const snapshotJob = createSnapshotJob({ ledger, snapshots, tasks });
  return { ledger, tasks, snapshotJob, schemas: { ledger: record, tasks } };
}
