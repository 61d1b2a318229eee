import type { StockLedger } from '../ledger/stock-ledger.ts';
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

function traceCommands(ledger: StockLedger, tracer: Tracer): () => void {
  return ledger.observe((command) => {
    const span = tracer.startSpan(`kucun.${command}`);
    return (outcome, error): void => {
      span.setAttribute('kucun.outcome', outcome);
      if (error !== undefined) span.setStatus({ code: FAILED, message: messageOf(error) });
      span.end();
    };
  });
}

/** Each span is made once its work has ended, from the event that tells of it. */
function traceWorkers({ reconciler, snapshotJob, sync }: Parts, tracer: Tracer, all: Subscriptions): void {
  function ended(name: string, startedAt: number, attributes: Attributes, error?: string): void {
    const span = tracer.startSpan(`kucun.${name}`, { attributes, startTime: new Date(startedAt), root: true });
    if (error !== undefined) span.setStatus({ code: FAILED, message: error });
    span.end();
  }
  function snapshotEnded({ startedAt, date, owner, rows }: SnapshotTask, error?: string): void {
    const attributes = { 'kucun.date': date, 'kucun.owner': owner ?? undefined, 'kucun.rows': rows };
    ended('snapshot', startedAt ?? Date.now(), attributes, error);
  }
  all.on(reconciler, 'report', ({ startedAt, checked, drifted, copies }: ReconciliationReport) => {
    const error = copies.find((copy) => copy.error !== undefined)?.error;
    ended('reconcile', startedAt, { 'kucun.checked': checked, 'kucun.drifted': drifted }, error);
  });
  all.on(snapshotJob, 'done', (task: SnapshotTask) => snapshotEnded(task));
  all.on(snapshotJob, 'alert', ({ task, message }: SnapshotAlert) => snapshotEnded(task, message));
  all.on(sync, 'delivered', ({ platform, shop, items, lagMs }: SyncEvents['delivered']) =>
    ended('sync.deliver', Date.now() - lagMs, { 'kucun.platform': platform, 'kucun.shop': shop, 'kucun.items': items }),
  );
}

/**
 * Gives each ledger command a span inside the caller's own, and each reconciliation, snapshot and delivery one of its own.
 * The function returned ends that.
 */
export function registerTracing(parts: Parts, { tracer }: { tracer: Tracer }): () => void {
  if (typeof tracer?.startSpan !== 'function') throw input.expected('tracer', 'an OpenTelemetry tracer', tracer);
  const all = new Subscriptions();
  all.add(traceCommands(parts.ledger, tracer));
  traceWorkers(parts, tracer, all);
  return (): void => all.end();
}
