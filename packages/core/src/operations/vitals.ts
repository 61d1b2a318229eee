import type { ReconciliationReport } from '../reconciler/report.ts';
import type { Reminders } from '../reminders/reminders.ts';
import type { SinkStatus } from '../replication/lane.ts';
import { databasesOf } from '../routing/members.ts';
import { isAhead } from '../snapshot/dates.ts';
import { scheduledOwners } from '../snapshot/plans.ts';
import type { SnapshotJob } from '../snapshot/snapshot-job.ts';
import type { SnapshotTask } from '../snapshot/task.ts';
import { messageOf } from '../support/errors.ts';
import { take } from '../support/pages.ts';
import { atMost } from '../support/waiting.ts';
import type { Account } from '../sync/accounts.ts';
import type { SyncStatus } from '../sync/progress.ts';
import type { SyncClient } from '../sync/sync-client.ts';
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
  error?: string;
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

/** A label of the future counts as the day that it was taken, or it would hide every snapshot until its own. */
function dayOf({ date, startedAt }: SnapshotTask): string {
  const takenAt = startedAt ?? Date.now();
  return isAhead(date, takenAt) ? new Date(takenAt).toISOString().slice(0, 10) : date;
}

/** One with no schedule drops out once a regular one has a later date. A run by hand would otherwise be late for ever. */
async function latestSnapshots(job: SnapshotJob): Promise<SnapshotTask[]> {
  const [{ rows }, scheduled] = await Promise.all([take(job.tasks(), ROWS_MAX), scheduledOwners(job.settings.list())]);
  rows.sort((left, right) => dayOf(right).localeCompare(dayOf(left)) || (right.startedAt ?? 0) - (left.startedAt ?? 0));
  const regular = rows.find(({ owner, state }) => state === 'done' && (owner === null || scheduled.has(owner)));
  const latest = new Map(rows.reverse().map((task) => [task.owner, task]));
  return [...latest.values()].filter((task) => scheduled.has(task.owner) || !regular || dayOf(task) >= dayOf(regular));
}

async function syncVitals(sync: SyncClient): Promise<Partial<Vitals>> {
  const status = await sync.status();
  const platforms = status.platforms.map((one) => ({ ...one, lagMs: Math.max(one.lagMs, status.journalLagMs) }));
  return { sync: { ...status, platforms }, accounts: await sync.accounts.list() };
}

async function shopsOf(reminders: Reminders): Promise<Vitals['shops']> {
  const shops = await reminders.shops();
  return { waiting: shops.length, overdue: shops.filter(({ overdue }) => overdue).length };
}

/** Begins a reading of each part. */
function* readingsOf(parts: Parts): Generator<[part: PartName, reading: Promise<Partial<Vitals>>, subject?: string]> {
  const { ledger, tasks, reconciler, sync, snapshotJob, replicators = [], reminders } = parts;
  for (const [name, store] of databasesOf(ledger.store)) {
    // No cache answers for a reader's cursor.
    yield [
      'ledger',
      Promise.all([store.journal.loadCursor('health'), store.ping?.()]).then(() => ({})),
      name ?? undefined,
    ];
  }
  const overdue = take(ledger.transfers.list({ overdue: true }), ROWS_MAX);
  yield ['transfers', overdue.then(({ rows }) => ({ overdueTransfers: rows.length }))];
  if (tasks) yield ['tasks', tasks.now().then(() => ({}))];
  if (reconciler)
    yield ['reconciler', reconciler.reports({ limit: 1 }).then(([reconciliation]) => ({ reconciliation }))];
  if (sync) yield ['sync', syncVitals(sync)];
  if (snapshotJob) yield ['snapshots', latestSnapshots(snapshotJob).then((snapshots) => ({ snapshots }))];
  for (const replicator of replicators) {
    const named = (sink: SinkStatus): Vitals['sinks'][number] => ({ ...sink, replicator: replicator.name });
    yield ['replicator', replicator.status().then((sinks) => ({ sinks: sinks.map(named) })), replicator.name];
  }
  if (reminders) yield ['reminders', shopsOf(reminders).then((shops) => ({ shops }))];
}

export async function readVitals(parts: Parts, timeoutMs: number = VITALS_TIMEOUT_MS): Promise<Vitals> {
  const vitals: Vitals = { probes: [], sinks: [] };
  const readings = Array.from(readingsOf(parts), async ([part, reading, subject]) => {
    const probe: Probe = { part, subject, error: `No answer within ${timeoutMs} ms.` };
    vitals.probes.push(probe);
    try {
      const { sinks = [], ...found } = await reading;
      Object.assign(vitals, found).sinks.push(...sinks);
      probe.error = undefined;
    } catch (error) {
      probe.error = messageOf(error);
    }
  });
  await atMost(timeoutMs, Promise.all(readings));
  // A late answer must not change what the caller already has.
  return structuredClone(vitals);
}
