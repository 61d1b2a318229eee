import { randomUUID } from 'node:crypto';
import type { StockLedger } from '../ledger/stock-ledger.ts';
import { Emitter, type Fault, type Logger } from '../support/emitter.ts';
import { invalidInput, messageOf } from '../support/errors.ts';
import * as input from '../support/input.ts';
import { take } from '../support/pages.ts';
import { memoryTasks } from '../tasks/memory-tasks.ts';
import type { Schedule } from '../tasks/schedule.ts';
import type { Tasks } from '../tasks/tasks.ts';
import type { CompareOptions, Comparison, Copy } from './copy.ts';
import {
  alertsOf,
  type CopyReport,
  type Drift,
  RECORD,
  type ReconciliationAlert,
  type ReconciliationReport,
} from './report.ts';

const DRIFT_LISTED_MAX = 1000;
/** A stored value has a limit, and the longest keys are 2 KB. */
const DRIFT_STORED_MAX = 200;
const TIME_MAX = 10 ** 13;

export interface ReconcilerOptions {
  ledger: StockLedger;
  /** Beside the store's own, such as its cache. */
  copies?: readonly Copy[];
  /** Keeps the reports, and lets processes share one schedule. Default: this process's memory. */
  tasks?: Tasks;
  /** Tells reconcilers on one `tasks` apart. Default `default`. */
  name?: string;
  /** When `start()` runs it. Default: hourly. */
  cron?: string;
  /** Of `cron`. Default `UTC`. */
  timeZone?: string;
  /** The share of a copy that may differ without an alert. Default 0.01. */
  alertThreshold?: number;
  /** Default 200. */
  reportsKept?: number;
  logger?: Logger;
}

export interface ReconcileOptions {
  /** Compare, and repair nothing. */
  dryRun?: boolean;
  signal?: AbortSignal;
}

export interface ReconcilerEvents {
  /** After each run in this process. */
  report: ReconciliationReport;

  alert: ReconciliationAlert;
  error: Fault;
}

/** The record compared with itself. It is never repaired here: someone has to learn why it is wrong. */
function recordCopy(ledger: StockLedger): Copy {
  async function* compare(): AsyncGenerator<Comparison> {
    const { levels, differences } = await ledger.verify();
    yield {
      checked: levels,
      differences: differences.map(({ expected, actual, ...subject }) => ({
        subject,
        expected,
        actual,
        repaired: false,
      })),
    };
  }
  return { name: RECORD, compare };
}

async function compareCopy(copy: Copy, options: CompareOptions): Promise<{ summary: CopyReport; drift: Drift[] }> {
  const summary: CopyReport = { name: copy.name, checked: 0, drifted: 0, repaired: 0 };
  const drift: Drift[] = [];
  try {
    for await (const { checked, differences } of copy.compare(options)) {
      summary.checked += checked;
      summary.drifted += differences.length;
      summary.repaired += differences.filter(({ repaired }) => repaired).length;
      for (const difference of differences.slice(0, DRIFT_LISTED_MAX - drift.length))
        drift.push({ copy: copy.name, ...difference });
      if (options.signal.aborted) break;
    }
  } catch (error) {
    summary.error = messageOf(error);
  }
  return { summary, drift };
}

/** Checks the record against its journal and holds, and every copy against the record. The record wins. */
export class Reconciler extends Emitter<ReconcilerEvents> {
  readonly #copies: readonly Copy[];
  readonly #tasks: Tasks;
  readonly #reportPrefix: string;
  readonly #alertThreshold: number;
  readonly #reportsKept: number;
  readonly #schedule: Schedule;
  #lastStart = 0;

  constructor(options: ReconcilerOptions) {
    const {
      ledger,
      copies = [],
      tasks = memoryTasks(),
      alertThreshold = 0.01,
      logger,
    } = input.object(options, 'The options');
    super(logger);
    input.part(ledger, 'ledger');
    if (!Array.isArray(copies)) throw input.expected('copies', 'a list', copies);
    for (const copy of copies) input.part(copy, 'copy', 'Each of copies');
    input.part(tasks, 'tasks');
    input.share(alertThreshold, 'alertThreshold');
    const name = `reconciler:${encodeURIComponent(input.name(options.name, 'name', 'default'))}`;
    this.#copies = [recordCopy(ledger), ...(ledger.store.copies ?? []), ...copies];
    if (new Set(this.#copies.map((copy) => copy.name)).size < this.#copies.length)
      throw invalidInput('Each of the copies needs a name of its own, other than "record" and those of the store.');
    this.#tasks = tasks;
    this.#reportPrefix = `${name}:report:`;
    this.#alertThreshold = alertThreshold;
    this.#reportsKept = input.wholeNumber(options.reportsKept ?? 200, 'reportsKept', 1, 100_000);
    const { cron = '0 * * * *', timeZone } = options;
    this.#schedule = tasks.schedule({ name, cron, timeZone, run: (_, { signal }) => this.run({ signal }) });
    this.#schedule.on('error', ({ during, error }) => this.report(during, error));
  }

  /** A copy that cannot be reached does not keep the others from being compared: see `ok` and `copies`. */
  async run({ dryRun, signal = new AbortController().signal }: ReconcileOptions = {}): Promise<ReconciliationReport> {
    const repair = !input.flag(dryRun, 'dryRun');
    this.#lastStart = Math.max(Date.now(), this.#lastStart + 1);
    const startedAt = this.#lastStart;
    const results = await Promise.all(this.#copies.map((copy) => compareCopy(copy, { repair, signal })));
    signal.throwIfAborted();
    const copies = results.map(({ summary }) => summary);
    const total = (field: 'drifted' | 'repaired'): number => copies.reduce((sum, copy) => sum + copy[field], 0);
    const report: ReconciliationReport = {
      id: `${String(TIME_MAX - startedAt).padStart(13, '0')}-${randomUUID().slice(0, 8)}`,
      startedAt,
      finishedAt: Math.max(Date.now(), startedAt),
      dryRun: !repair,
      ok: copies.every(({ drifted, error }) => drifted === 0 && error === undefined),
      checked: copies[0]?.checked ?? 0,
      drift: results.flatMap(({ drift }) => drift),
      drifted: total('drifted'),
      repaired: total('repaired'),
      copies,
    };
    await this.#keep(report).catch((error: unknown) => this.report('storing a reconciliation report', error));
    this.emit('report', report);
    for (const alert of alertsOf(report, this.#alertThreshold)) this.alert(alert);
    return report;
  }

  /** Stored reports, newest first, each with its first 200 differences. */
  async reports({ limit = 20 }: { limit?: number } = {}): Promise<ReconciliationReport[]> {
    const stored = this.#tasks.state.list<ReconciliationReport>({ prefix: this.#reportPrefix, limit });
    return (await take(stored, limit)).rows.map(({ value }) => value);
  }

  /** Runs on the schedule, in one process at a time, until `stop()`. */
  start(): Promise<void> {
    return this.#schedule.start();
  }

  stop(): Promise<void> {
    return this.#schedule.stop();
  }

  async #keep(report: ReconciliationReport): Promise<void> {
    const { state } = this.#tasks;
    await state.set(this.#reportPrefix + report.id, { ...report, drift: report.drift.slice(0, DRIFT_STORED_MAX) });
    let count = 0;
    for await (const { key } of state.list({ prefix: this.#reportPrefix })) {
      if (++count > this.#reportsKept) await state.delete(key);
    }
  }
}

/** Checks the record against its journal and each copy against the record, at each `run()` or on a schedule. */
export function createReconciler(options: ReconcilerOptions): Reconciler {
  return new Reconciler(options);
}
