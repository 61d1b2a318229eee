import type { Copy } from '../reconciler/copy.ts';
import type { Time } from '../support/clock.ts';
import { Emitter } from '../support/emitter.ts';
import { KucunError } from '../support/errors.ts';
import * as input from '../support/input.ts';
import { newTask } from './board.ts';
import { checkedDate } from './dates.ts';
import {
  changesBetween,
  differencesFromList,
  type SnapshotChange,
  type SnapshotDiffQuery,
  type StockListDifference,
  type StockListQuery,
} from './differences.ts';
import { contextOf, type SnapshotEvents, type SnapshotJobOptions, type Voice } from './options.ts';
import { type Parts, partsOf } from './parts.ts';
import { checkedOwner, type Plans } from './plans.ts';
import type { GroupTotal, Snapshot } from './port.ts';
import {
  type DateRange,
  type DayTotal,
  Reader,
  type SkuHistoryQuery,
  type SnapshotPage,
  type SnapshotPageQuery,
  type SnapshotQuery,
  type SnapshotTotalsQuery,
} from './reader.ts';
import type { SnapshotRow } from './rows.ts';
import { SnapshotCopy } from './snapshot-copy.ts';
import { Supervisor } from './supervisor.ts';
import { presentTask, type SnapshotTask, type TaskName } from './task.ts';
import { Watchdog } from './watchdog.ts';

export interface SnapshotName {
  /** The snapshot's label, such as `2027-01-31`. */
  date: string;
  /** Default: all. */
  owner?: string | null;
}

export interface SnapshotRunOptions extends SnapshotName {
  /** The instant to show. Default: now. */
  at?: Time;
  /** Hands the task back. A started job, or the next `run`, goes on with it at the same cut. */
  signal?: AbortSignal;
}

function checkedName(name: SnapshotName): TaskName {
  return { date: checkedDate(input.object(name, 'The options').date), owner: checkedOwner(name.owner) };
}

/** Takes daily snapshots of stock while selling goes on, and answers questions about them. */
export class SnapshotJob extends Emitter<SnapshotEvents> {
  /** Each owner's schedule, time zone, seller, locations and retention. */
  readonly settings: Pick<Plans, 'set' | 'get' | 'list' | 'remove'>;
  /** For the reconciler's `copies`. */
  readonly copy: Copy;
  readonly #parts: Parts;
  readonly #supervisor: Supervisor;
  readonly #watchdog: Watchdog;
  readonly #reader: Reader;
  readonly #runs: Map<AbortController, Promise<unknown>> = new Map();

  constructor(options: SnapshotJobOptions) {
    super(input.object(options, 'The options').logger);
    const voice: Voice = {
      emit: this.emit.bind(this),
      report: this.report.bind(this),
      alert: this.alert.bind(this),
      warn: this.log.bind(this, 'warn'),
    };
    this.#parts = partsOf(contextOf(options, voice));
    this.#supervisor = new Supervisor(this.#parts);
    this.#watchdog = new Watchdog(this.#parts, this.#supervisor);
    this.#reader = new Reader(options.snapshots);
    this.settings = this.#parts.plans;
    this.copy = new SnapshotCopy(this.#parts);
  }

  /** Takes a snapshot, which replaces any earlier one of that date and owner. Look at the answer's `state`. */
  async run(options: SnapshotRunOptions): Promise<SnapshotTask> {
    const name = checkedName(options);
    const at = options.at === undefined ? null : input.time(options.at, 'at');
    const stop = new AbortController();
    const signal = options.signal ? AbortSignal.any([stop.signal, options.signal]) : stop.signal;
    const running = this.settings
      .get(name)
      .then((plan) => this.#supervisor.run(newTask(name, at, plan?.locations ?? null), signal));
    this.#runs.set(stop, running);
    return running.finally(() => this.#runs.delete(stop));
  }

  /** Keeps the schedules, restarts silent tasks and removes old snapshots, until `stop()`. */
  start(): Promise<void> {
    return this.#watchdog.start();
  }

  /** Hands back the tasks under way, those of `run()` too, for another process to go on with. */
  async stop(): Promise<void> {
    for (const stop of this.#runs.keys()) stop.abort(new KucunError('CLOSED', 'The snapshot job was stopped.'));
    await Promise.all([this.#watchdog.stop(), Promise.allSettled(this.#runs.values())]);
  }

  /** The latest task, as of its last heartbeat. */
  async task(name: SnapshotName): Promise<SnapshotTask | undefined> {
    const row = await this.#parts.board.get(checkedName(name));
    return row && presentTask(row);
  }

  /** Newest date first. */
  async *tasks({ date }: { date?: string } = {}): AsyncGenerator<SnapshotTask> {
    for await (const row of this.#parts.board.list({ date: date === undefined ? date : checkedDate(date) }))
      yield presentTask(row);
  }

  /** The published snapshots, oldest date first. */
  list(range?: DateRange): Promise<Snapshot[]> {
    return this.#reader.list(range);
  }

  /** By SKU, then owner and location. None if the date has no snapshot. */
  rows(query: SnapshotQuery): AsyncGenerator<SnapshotRow> {
    return this.#reader.rows(query);
  }

  /** One page of a day's rows. Pass its `next` as `after` for the one that follows. */
  page(query: SnapshotPageQuery): Promise<SnapshotPage> {
    return this.#reader.page(query);
  }

  /** A day's row count and quantities, for each group of the fields in `by`. */
  totals(query: SnapshotTotalsQuery): Promise<GroupTotal[]> {
    return this.#reader.totals(query);
  }

  /** One SKU's total on each day that has it, oldest first. */
  history(query: SkuHistoryQuery): Promise<DayTotal[]> {
    return this.#reader.history(query);
  }

  /** The rows that differ between two dates. */
  diff(query: SnapshotDiffQuery): AsyncGenerator<SnapshotChange> {
    return changesBetween(this.#reader, query);
  }

  /** Where a merchant's own stock list differs from the snapshot. */
  compare(query: StockListQuery): AsyncGenerator<StockListDifference> {
    return differencesFromList(this.#reader, query);
  }
}

/** Takes snapshots at each `run()`, and on the stored schedules from `start()` on. It also reads them. */
export function createSnapshotJob(options: SnapshotJobOptions): SnapshotJob {
  return new SnapshotJob(options);
}
