import type { LedgerEvents } from '../ledger/events.ts';
import type { ReconciliationAlert } from '../reconciler/report.ts';
import type { ReplicationAlert } from '../replication/events.ts';
import type { SnapshotAlert } from '../snapshot/options.ts';
import { lossError } from '../store/events.ts';
import { Emitter, type Fault, type Listener, type Logger } from '../support/emitter.ts';
import { messageOf } from '../support/errors.ts';
import type { SyncAlert } from '../sync/events.ts';
import type { Parts } from './parts.ts';
import { Subscriptions } from './subscriptions.ts';

type Of<Part, Kind, Detail> = { part: Part; kind: Kind; message: string; detail: Detail };

/** Something that a person should know of. `detail` is the part's own event. */
export type Alert =
  | Of<'ledger', 'lost', LedgerEvents['store:lost']>
  | Of<'ledger', 'duplicates', LedgerEvents['store:duplicates']>
  | Of<'ledger', 'holds-at-risk', LedgerEvents['hold:at-risk']>
  | Of<'reconciler', ReconciliationAlert['kind'], ReconciliationAlert>
  | Of<'sync', SyncAlert['kind'], SyncAlert>
  | Of<'snapshots', SnapshotAlert['kind'], SnapshotAlert>
  | Of<'replicator', ReplicationAlert['kind'], ReplicationAlert>
  | Of<'ledger' | 'reconciler' | 'sync' | 'snapshots' | 'replicator' | 'reminders' | 'workers', 'fault', Fault>;

export interface AlertEvents {
  alert: Alert;
  error: Fault;
}

/** Every part's alerts and background failures in this process, as one stream. */
export class Alerts extends Emitter<AlertEvents> {
  readonly #subscriptions: Subscriptions = new Subscriptions();

  constructor(parts: Parts, logger?: Logger) {
    super(logger);
    forwardAlerts(parts, this.#subscriptions, (alert) => this.alert(alert));
  }

  /** Stops listening to the parts. */
  close(): void {
    this.#subscriptions.end();
  }
}

function forwardLedgerAlerts({ ledger }: Parts, all: Subscriptions, raise: (alert: Alert) => void): void {
  const part = 'ledger';
  all.on(ledger, 'store:lost', (detail: LedgerEvents['store:lost']) =>
    raise({ part, kind: 'lost', message: lossError(detail).message, detail }),
  );
  all.on(ledger, 'store:duplicates', (detail: LedgerEvents['store:duplicates']) => {
    const message = `Redis took ${detail.commands.length} old commands for new at ${detail.location}. They count once.`;
    raise({ part, kind: 'duplicates', message, detail });
  });
  all.on(ledger, 'hold:at-risk', (detail: LedgerEvents['hold:at-risk']) => {
    const message = `${detail.reserved} of ${detail.sku} are held at ${detail.location}, and ${detail.onHand} are on hand.`;
    raise({ part, kind: 'holds-at-risk', message, detail });
  });
}

export function forwardAlerts(parts: Parts, all: Subscriptions, raise: (alert: Alert) => void): void {
  const { ledger, reconciler, sync, snapshotJob, replicators = [], reminders, workers = {} } = parts;
  const alerts =
    (part: Alert['part']): Listener<Pick<Alert, 'kind' | 'message'>> =>
    (detail) =>
      raise({ part, kind: detail.kind, message: detail.message, detail } as Alert);
  const faults =
    (part: Alert['part'], prefix = ''): Listener<Fault> =>
    (detail) => {
      // A loss has its own alert.
      if ((detail.error as { missing?: unknown } | undefined)?.missing) return;
      raise({ part, kind: 'fault', message: `${prefix}${detail.during} failed: ${messageOf(detail.error)}`, detail });
    };
  forwardLedgerAlerts(parts, all, raise);
  all.on(ledger, 'error', faults('ledger'));
  all.on(reconciler, 'alert', alerts('reconciler'));
  all.on(reconciler, 'error', faults('reconciler'));
  all.on(sync, 'alert', alerts('sync'));
  all.on(sync, 'error', faults('sync'));
  all.on(snapshotJob, 'alert', alerts('snapshots'));
  all.on(snapshotJob, 'error', faults('snapshots'));
  all.on(reminders, 'error', faults('reminders'));
  for (const replicator of replicators) {
    all.on(replicator, 'alert', alerts('replicator'));
    all.on(replicator, 'error', faults('replicator'));
  }
  for (const [name, worker] of Object.entries(workers)) {
    // The host's own are left alone: a listener would keep a Node emitter's `error` from being thrown.
    if (worker instanceof Emitter) all.on(worker, 'error', faults('workers', `${name}: `));
  }
}

/** Each alert also goes to the logger. With no logger and no listener, it is a process warning. */
export function createAlerts(parts: Parts, { logger }: { logger?: Logger } = {}): Alerts {
  return new Alerts(parts, logger);
}
