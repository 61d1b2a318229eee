import type { ReconciliationReport } from '../reconciler/report.ts';
import type { SnapshotAlert } from '../snapshot/options.ts';
import type { SnapshotTask } from '../snapshot/task.ts';
import { messageOf } from '../support/errors.ts';
import * as input from '../support/input.ts';
import type { SyncEvents } from '../sync/events.ts';
import type { Parts } from './parts.ts';
import { Subscriptions } from './subscriptions.ts';

type Attributes = Record<string, string | number | boolean | undefined>;

/** The part of an OpenTelemetry tracer that is used. */
export interface Tracer {
  startSpan(
    name: string,
    options?: { attributes?: Attributes; startTime?: Date; root?: boolean },
  ): {
    setAttribute(name: string, value: string): unknown;
    setStatus(status: { code: number; message?: string }): unknown;
    end(): void;
  };
}

/** OpenTelemetry's `SpanStatusCode.ERROR`. */
const FAILED = 2;

/**
 * Gives each ledger command a span inside the caller's own, and each reconciliation, snapshot and delivery one of its own.
 * The function returned ends that.
 */
export function registerTracing(
  { ledger, reconciler, snapshotJob, sync }: Parts,
  { tracer }: { tracer: Tracer },
): () => void {
  if (typeof tracer?.startSpan !== 'function') throw input.expected('tracer', 'an OpenTelemetry tracer', tracer);
  const all = new Subscriptions();

  function finished(name: string, startedAt: number, attributes: Attributes, failure?: string): void {
    const span = tracer.startSpan(`kucun.${name}`, { attributes, startTime: new Date(startedAt), root: true });
    if (failure !== undefined) span.setStatus({ code: FAILED, message: failure });
    span.end();
  }

  function snapshotFinished({ startedAt, date, owner, rows }: SnapshotTask, failure?: string): void {
    finished(
      'snapshot',
      startedAt ?? Date.now(),
      { 'kucun.date': date, 'kucun.owner': owner ?? undefined, 'kucun.rows': rows },
      failure,
    );
  }

  const stop = ledger.observe((command) => {
    const span = tracer.startSpan(`kucun.${command}`);
    return (outcome, error): void => {
      span.setAttribute('kucun.outcome', outcome);
      if (error !== undefined) span.setStatus({ code: FAILED, message: messageOf(error) });
      span.end();
    };
  });
  all.add(stop);
  all.on(reconciler, 'report', ({ startedAt, checked, drifted, copies }: ReconciliationReport) => {
    const failure = copies.find((copy) => copy.error !== undefined)?.error;
    finished('reconcile', startedAt, { 'kucun.checked': checked, 'kucun.drifted': drifted }, failure);
  });
  all.on(snapshotJob, 'done', (task: SnapshotTask) => snapshotFinished(task));
  all.on(snapshotJob, 'alert', ({ task, message }: SnapshotAlert) => snapshotFinished(task, message));
  all.on(sync, 'delivered', ({ platform, shop, items, lagMs }: SyncEvents['delivered']) =>
    finished('sync.deliver', Date.now() - lagMs, {
      'kucun.platform': platform,
      'kucun.shop': shop,
      'kucun.items': items,
    }),
  );
  return (): void => all.end();
}
