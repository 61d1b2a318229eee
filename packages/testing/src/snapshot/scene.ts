import {
  createLedger,
  createSnapshotJob,
  memoryStore,
  memoryTasks,
  type SnapshotJob,
  type SnapshotJobOptions,
  type SnapshotQuery,
  type Snapshots,
  type StockLedger,
  type Tasks,
} from '@kucun/core';
import { type FakeClock, fakeClock } from '../fake-clock.ts';
import { collect } from '../waiting.ts';

export const DATE = '2030-01-01';
export const NEXT_DATE = '2030-01-02';

export type Cases = Record<string, (scene: Scene) => Promise<void>>;

/** Holds back one call until it is opened, as a paused process would. */
export class Gate {
  readonly reached: Promise<void>;
  readonly #opened: Promise<void>;
  #reach: (() => void) | undefined;
  #open: (() => void) | undefined;

  constructor() {
    this.reached = new Promise((resolve) => {
      this.#reach = resolve;
    });
    this.#opened = new Promise((resolve) => {
      this.#open = resolve;
    });
  }

  pass(): Promise<void> {
    this.#reach?.();
    return this.#opened;
  }

  open(): void {
    this.#open?.();
  }
}

/** The same snapshots, with some methods replaced. */
export function meddled(snapshots: Snapshots, methods: Partial<Snapshots>): Snapshots {
  return new Proxy(snapshots, { get: (_, name: keyof Snapshots) => methods[name] ?? snapshots[name].bind(snapshots) });
}

/** A ledger and tasks in memory, around the snapshots under test. */
export class Scene {
  readonly clock: FakeClock = fakeClock(`${DATE}T12:00:00Z`);
  readonly ledger: StockLedger = createLedger({ store: memoryStore({ clock: this.clock }), holdTtlMs: null });
  readonly tasks: Tasks = memoryTasks({ clock: this.clock });
  readonly snapshots: Snapshots;
  readonly job: SnapshotJob;
  readonly #jobs: SnapshotJob[] = [];
  #ids = 0;

  constructor(snapshots: Snapshots) {
    this.snapshots = snapshots;
    this.job = this.newJob();
  }

  newJob(options: Partial<SnapshotJobOptions> = {}): SnapshotJob {
    const { ledger, snapshots, tasks } = this;
    const job = createSnapshotJob({
      ledger: options.source ? undefined : ledger,
      snapshots,
      tasks,
      backoffMs: 0,
      ...options,
    });
    this.#jobs.push(job);
    return job;
  }

  async receive(
    quantities: Record<string, number>,
    where: { owner?: string; location?: string; status?: string } = {},
  ): Promise<void> {
    const { owner, location = 'main', status } = where;
    const lines = Object.entries(quantities).map(([sku, quantity]) => ({ sku, quantity, status }));
    await this.ledger.receive({ id: `in-${this.#ids++}`, owner, location, lines });
  }

  /** As `owner/sku=onHand`. */
  async stock(query: Partial<SnapshotQuery> = {}): Promise<string[]> {
    const rows = await collect(this.job.rows({ date: DATE, ...query }));
    return rows.map(({ owner, sku, onHand }) => `${owner === 'default' ? '' : `${owner}/`}${sku}=${onHand}`);
  }

  async close(): Promise<void> {
    await Promise.all(this.#jobs.map((job) => job.stop()));
    await this.ledger.close();
  }
}
