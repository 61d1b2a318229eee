import type { StockLedger } from '../ledger/stock-ledger.ts';
import type { Reconciler } from '../reconciler/reconciler.ts';
import type { Reminders } from '../reminders/reminders.ts';
import type { Replicator } from '../replication/replicator.ts';
import type { SnapshotJob } from '../snapshot/snapshot-job.ts';
import type { SyncClient } from '../sync/sync-client.ts';
import type { Tasks } from '../tasks/tasks.ts';

/** What the host has composed. Whatever takes it shows or runs only the parts that are there. */
export interface Parts {
  ledger: StockLedger;
  tasks?: Tasks;
  reconciler?: Reconciler;
  sync?: SyncClient;
  snapshotJob?: SnapshotJob;
  replicators?: readonly Replicator[];
  reminders?: Reminders;
  /** Any other background work, by a name of your choice: schedules, job workers, leaders. */
  workers?: Readonly<Record<string, { start(): Promise<void>; stop(): Promise<void> }>>;
}
