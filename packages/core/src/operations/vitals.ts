import type { ReconciliationReport } from '../reconciler/report.ts';
import type { SinkStatus } from '../replication/lane.ts';
import { databasesOf } from '../routing/members.ts';
import type { SnapshotJob } from '../snapshot/snapshot-job.ts';
import type { SnapshotTask } from '../snapshot/task.ts';
import { messageOf, withoutSecrets } from '../support/errors.ts';
import { take } from '../support/pages.ts';
import { atMost } from '../support/waiting.ts';
import type { Account } from '../sync/accounts.ts';
import type { SyncStatus } from '../sync/progress.ts';
import type { Parts } from './parts.ts';

/** Lists are read only this far, so that a look stays quick. */
const ROWS_MAX = 1000;
export const VITALS_TIMEOUT_MS = 2000;

export type PartName =
  'ledger' | 'transfers' | 'tasks' | 'reconciler' | 'sync' | 'snapshots' | 'replicator' | 'reminders';

interface Probe {
  part: PartName;
  /** A replicator's name, or a store's under a router. */
  subject?: string;
  /** Why it could not be read. */
  failure?: string;
}

/** The state that all processes share, read in one way for the health check, the metrics and the console. */
export interface Vitals {
  probes: Probe[];
  overdueTransfers?: number;
  reconciliation?: ReconciliationReport;
  /** Each platform's `lagMs` includes the journal's. */
  sync?: SyncStatus;
  accounts?: Account[];
  /** Each owner's latest. */
  snapshots?: SnapshotTask[];
  sinks: (SinkStatus & { replicator: string })[];
  shops?: { waiting: number; overdue: number };
}

async function latestSnapshots(job: SnapshotJob): Promise<SnapshotTask[]> {
  const newestFirst = (await take(job.tasks(), ROWS_MAX)).rows;
  return [...new Map(newestFirst.reverse().map((task) => [task.owner, task])).values()];
}

function withWholeLags(sync: SyncStatus): SyncStatus {
  const platforms = sync.platforms.map((status) => ({ ...status, lagMs: Math.max(status.lagMs, sync.journalLagMs) }));
  return { ...sync, platforms };
}

export async function readVitals(parts: Parts, timeoutMs: number = VITALS_TIMEOUT_MS): Promise<Vitals> {
  const { ledger, tasks, reconciler, sync, snapshotJob, replicators = [], reminders } = parts;
  const vitals: Vitals = { probes: [], sinks: [] };
  const reads: Promise<unknown>[] = [];

  function probe(part: PartName, read: () => Promise<Partial<Vitals>>, subject?: string): void {
    const result: Probe = { part, subject, failure: `No answer within ${timeoutMs} ms.` };
    vitals.probes.push(result);
    const done = ({ sinks = [], ...found }: Partial<Vitals>): void => {
      Object.assign(vitals, found).sinks.push(...sinks);
      result.failure = undefined;
    };
    const failed = (error: unknown): void => {
      result.failure = withoutSecrets(messageOf(error));
    };
    reads.push(read().then(done, failed));
  }

  for (const [name, store] of databasesOf(ledger.store)) {
    // No cache answers for a reader's cursor.
    probe(
      'ledger',
      () => Promise.all([store.journal.loadCursor('health'), store.ping?.()]).then(() => ({})),
      name ?? undefined,
    );
  }
  probe('transfers', async () => ({
    overdueTransfers: (await take(ledger.transfers.list({ overdue: true }), ROWS_MAX)).rows.length,
  }));
  if (tasks) probe('tasks', () => tasks.now().then(() => ({})));
  if (reconciler) probe('reconciler', async () => ({ reconciliation: (await reconciler.reports({ limit: 1 }))[0] }));
  if (sync)
    probe('sync', async () => ({ sync: withWholeLags(await sync.status()), accounts: await sync.accounts.list() }));
  if (snapshotJob) probe('snapshots', async () => ({ snapshots: await latestSnapshots(snapshotJob) }));
  for (const replicator of replicators) {
    const named = (sinks: SinkStatus[]): Partial<Vitals> => ({
      sinks: sinks.map((sink) => ({ ...sink, replicator: replicator.name })),
    });
    probe('replicator', () => replicator.status().then(named), replicator.name);
  }
  if (reminders) {
    probe('reminders', async () => {
      const shops = await reminders.shops();
      return { shops: { waiting: shops.length, overdue: shops.filter(({ overdue }) => overdue).length } };
    });
  }
  await atMost(timeoutMs, Promise.all(reads));
  // A late answer must not change what the caller already has.
  return structuredClone(vitals);
}
