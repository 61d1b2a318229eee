import type { LedgerEvents } from '../ledger/events.ts';
import type { ReplicatorEvents } from '../replication/events.ts';
import * as input from '../support/input.ts';
import type { SyncEvents } from '../sync/events.ts';
import { forwardAlerts } from './alerts.ts';
import { GAUGES } from './gauges.ts';
import type { Parts } from './parts.ts';
import { Subscriptions } from './subscriptions.ts';
import { readVitals, type Vitals } from './vitals.ts';

const DURATION_BUCKETS_S = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10];
/** Timing every command would cost more than 1% of the rate, and a sample gives the same quantiles. */
const TIMED_ONE_IN = 8;

interface Labelled<Child> {
  labels(...values: string[]): Child;
  reset(): void;
}

type Maker<Child> = new (configuration: never) => Labelled<Child>;

/** The part of prom-client that is used. */
export interface PromClient {
  Counter: Maker<{ inc(amount?: number): void }>;
  Gauge: Maker<{ set(value: number): void }>;
  Histogram: Maker<{ observe(value: number): void }>;
  register: PromRegistry;
}

export interface PromRegistry {
  removeSingleMetric(name: string): void;
}

export interface MetricsOptions {
  /** The module: `import * as client from 'prom-client'`. */
  client: PromClient;
  /** Default: the module's own. */
  registry?: PromRegistry;
}

type Make = <Child>(
  maker: Maker<Child>,
  name: string,
  help: string,
  labelNames: readonly string[],
  more?: object,
) => Labelled<Child>;

/** Commands are counted in a plain map, and handed to the registry only when it is read. */
function watchCommands({ ledger }: Parts, { Counter, Histogram }: PromClient, make: Make, all: Subscriptions): void {
  const tallies = new Map<string, { begun: number; outcomes: Map<string, number> }>();
  const collect = (): void => {
    for (const [command, { outcomes }] of tallies) {
      for (const [outcome, count] of outcomes) commands.labels(command, outcome).inc(count);
      outcomes.clear();
    }
  };
  const commands = make(Counter, 'commands_total', 'Commands, by answer or error code', ['command', 'outcome'], {
    collect,
  });
  const durations = make(
    Histogram,
    'command_seconds',
    `How long commands took; 1 in ${TIMED_ONE_IN} is timed`,
    ['command'],
    {
      buckets: DURATION_BUCKETS_S,
    },
  );
  const stop = ledger.observe((command) => {
    const tally = tallies.get(command) ?? { begun: 0, outcomes: new Map<string, number>() };
    if (tally.begun === 0) tallies.set(command, tally);
    const begunAt = tally.begun++ % TIMED_ONE_IN === 0 ? performance.now() : undefined;
    return (outcome): void => {
      tally.outcomes.set(outcome, (tally.outcomes.get(outcome) ?? 0) + 1);
      if (begunAt !== undefined) durations.labels(command).observe((performance.now() - begunAt) / 1000);
    };
  });
  all.add(stop);
}

function watchEvents(parts: Parts, { Counter, Gauge }: PromClient, make: Make, all: Subscriptions): void {
  const { ledger, sync, replicators = [] } = parts;
  const alerts = make(Counter, 'alerts_total', 'Alerts and background failures', ['part', 'kind']);
  // A series that first appears at 1 shows no increase.
  alerts.labels('ledger', 'lost').inc(0);
  forwardAlerts(parts, all, ({ part, kind }) => alerts.labels(part, kind).inc());
  const expired = make(Counter, 'holds_expired_total', 'Holds that ran out', []);
  all.on(ledger, 'hold:expired', () => expired.labels().inc());
  const bypassed = make(Gauge, 'cache_bypassed', 'Whether reads go to MySQL because Redis is down or behind', []);
  all.on(ledger, 'store:reads', ({ from }: LedgerEvents['store:reads']) =>
    bypassed.labels().set(Number(from === 'record')),
  );
  const requests = make(Counter, 'sync_requests_total', 'Requests to platforms', ['platform', 'outcome']);
  all.on(sync, 'request', ({ platform, fault }: SyncEvents['request']) =>
    requests.labels(platform, fault?.kind ?? 'ok').inc(),
  );
  const delivered = make(Counter, 'sync_delivered_total', 'Items that platforms took', ['platform']);
  all.on(sync, 'delivered', ({ platform, items }: SyncEvents['delivered']) => delivered.labels(platform).inc(items));
  const rows = make(Counter, 'replica_rows_total', 'Rows that sinks took', ['replicator', 'sink']);
  for (const replicator of replicators) {
    all.on(replicator, 'written', (written: ReplicatorEvents['written']) =>
      rows.labels(replicator.name, written.sink).inc(written.rows),
    );
  }
}

function watchVitals(parts: Parts, { Gauge }: PromClient, make: Make): void {
  let reading: Promise<Vitals> | undefined;
  const vitals = (): Promise<Vitals> => {
    // A scrape collects all gauges at once, so they share one reading.
    reading ??= readVitals(parts).finally(() => {
      reading = undefined;
    });
    return reading;
  };
  for (const { name, help, labels, samples } of GAUGES) {
    const collect = async (): Promise<void> => {
      const found = samples(await vitals());
      gauge.reset();
      // prom-client would show a gauge that has no labels as 0.
      if (labels.length === 0) gauge.labels().set(Number.NaN);
      for (const [value, ...values] of found) if (value !== undefined) gauge.labels(...values).set(value);
    };
    const gauge = make(Gauge, name, help, labels, { collect });
  }
}

/** Adds `kucun_*` metrics for every composed part to a prom-client registry. The function returned takes them out. */
export function registerMetrics(parts: Parts, { client, registry = client?.register }: MetricsOptions): () => void {
  if (typeof client?.Counter !== 'function') throw input.expected('client', 'the prom-client module', client);
  const all = new Subscriptions();
  const make: Make = (maker, name, help, labelNames, more) => {
    all.add(() => registry.removeSingleMetric(`kucun_${name}`));
    return new maker({ name: `kucun_${name}`, help, labelNames, registers: [registry], ...more } as never);
  };
  watchCommands(parts, client, make, all);
  watchEvents(parts, client, make, all);
  watchVitals(parts, client, make);
  return (): void => all.end();
}
