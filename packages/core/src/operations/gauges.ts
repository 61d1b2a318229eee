import type { PlatformStatus } from '../sync/progress.ts';
import { soonestTokenEnd } from './health.ts';
import type { Vitals } from './vitals.ts';

type Sample = readonly [value: number | undefined, ...labels: string[]];

export interface GaugeDefinition {
  readonly name: string;
  readonly help: string;
  readonly labels: readonly string[];
  samples(vitals: Vitals): readonly Sample[];
}

function inSeconds(ms: number | null | undefined): number | undefined {
  return Number.isFinite(ms) ? (ms as number) / 1000 : undefined;
}

function gauge(name: string, help: string, labels: string[], samples: GaugeDefinition['samples']): GaugeDefinition {
  return { name, help, labels, samples };
}

function perPlatform(name: string, help: string, value: (status: PlatformStatus) => number): GaugeDefinition {
  return gauge(name, help, ['platform'], ({ sync }) =>
    (sync?.platforms ?? []).map((status) => [value(status), status.platform]),
  );
}

function perSink(
  name: string,
  help: string,
  value: (status: Vitals['sinks'][number]) => number | undefined,
): GaugeDefinition {
  return gauge(name, help, ['replicator', 'sink'], ({ sinks }) =>
    sinks.map((status) => [value(status), status.replicator, status.sink]),
  );
}

function perOwner(
  name: string,
  help: string,
  value: (task: NonNullable<Vitals['snapshots']>[number]) => number | undefined,
): GaugeDefinition {
  return gauge(name, help, ['owner'], ({ snapshots = [] }) => snapshots.map((task) => [value(task), task.owner ?? '']));
}

/** State that all processes share, so each reports the same: aggregate these with `max`, not `sum`. */
export const GAUGES: readonly GaugeDefinition[] = [
  gauge('part_up', 'Whether a part answered', ['part', 'subject'], ({ probes }) =>
    probes.map(({ part, subject = '', error }) => [Number(error === undefined), part, subject]),
  ),
  gauge('transfers_overdue', 'Open transfers past their date', [], ({ overdueTransfers }) => [[overdueTransfers]]),
  gauge('reconciliation_finished_seconds', 'When the last reconciliation ended', [], ({ reconciliation }) => [
    [inSeconds(reconciliation?.finishedAt)],
  ]),
  gauge('reconciliation_unrepaired', 'Differences that the last reconciliation left', ['copy'], ({ reconciliation }) =>
    (reconciliation?.copies ?? []).map(({ name, drifted, repaired }) => [drifted - repaired, name]),
  ),
  gauge('sync_running', 'Whether a process sends to the platforms', [], ({ sync }) => [[sync && Number(sync.active)]]),
  perPlatform('sync_lag_seconds', 'How long the oldest change has waited', ({ lagMs }) => lagMs / 1000),
  perPlatform('sync_pending', 'Items waiting to be sent', ({ pending }) => pending),
  perPlatform('sync_failures', 'Items whose last try failed', ({ failures }) => failures),
  perPlatform('sync_pending_orders', 'Order messages not yet handled', ({ pendingOrders }) => pendingOrders),
  gauge(
    'sync_token_end_seconds',
    'When the first token that cannot renew itself ends',
    ['platform'],
    ({ accounts = [] }) => accounts.map(({ name, tokens }) => [inSeconds(soonestTokenEnd(tokens)), name]),
  ),
  perOwner('snapshot_failed', 'Whether the latest snapshot failed', ({ state }) =>
    Number(state === 'failed' || state === 'invalid'),
  ),
  perOwner('snapshot_started_seconds', 'When the latest snapshot began', ({ startedAt }) => inSeconds(startedAt)),
  perOwner('snapshot_rows', 'Rows that the latest snapshot has written', ({ rows }) => rows),
  perSink('replica_running', 'Whether a process feeds the sink', ({ active, paused }) => Number(active && !paused)),
  perSink('replica_lag_seconds', 'The age of the last heartbeat that came through', ({ lagMs }) => inSeconds(lagMs)),
  perSink('replica_parked', 'Rows that the sink rejected', ({ parked }) => parked),
  gauge('reminder_shops', 'Shops with unconfirmed orders', ['state'], ({ shops }) => [
    [shops?.waiting, 'waiting'],
    [shops?.overdue, 'overdue'],
  ]),
];
