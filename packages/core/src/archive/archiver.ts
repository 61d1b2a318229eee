import { Emitter, type Fault, type Logger } from '../support/emitter.ts';
import * as input from '../support/input.ts';
import { pause } from '../support/waiting.ts';
import type { Schedule } from '../tasks/schedule.ts';
import type { Tasks } from '../tasks/tasks.ts';
import type { Archive } from './port.ts';

export interface ArchiverOptions {
  tasks: Tasks;
  /** Such as `mysqlTableArchive(…)` and `mysqlLedgerArchive(…)`. */
  archives: readonly Archive[];
  /** Processes that use one name share the schedule. Default: made of the archives' names. */
  name?: string;
  /** For `start()`. Default: at a quarter past each hour. */
  cron?: string;
  /** Of `cron`. Default `UTC`. */
  timeZone?: string;
  /** The rest after each batch that moved something, which lets replicas keep up. Default 20 ms. */
  pauseMs?: number;
  logger?: Logger;
}

export interface ArchiveReport {
  name: string;
  /** Rows, or journal entries. */
  moved: number;
  /** What keeps others that are old enough where they are. */
  heldBack?: string;
}

export interface ArchiverEvents {
  /** Each archive's report, after its turn in a run. */
  archived: ArchiveReport;
  error: Fault;
}

/** Keeps hot tables small, on a schedule or when asked. It may be killed at any moment. */
export class Archiver extends Emitter<ArchiverEvents> {
  readonly #archives: readonly Archive[];
  readonly #pauseMs: number;
  readonly #schedule: Schedule;
  #stopping: AbortController = new AbortController();

  constructor(options: ArchiverOptions) {
    const {
      tasks,
      archives,
      cron = '15 * * * *',
      timeZone,
      pauseMs = 20,
      logger,
    } = input.object(options, 'The options');
    super(logger);
    input.part(tasks, 'tasks');
    input.each(archives, 'archives', (archive) => input.part(archive, 'archive'));
    this.#archives = [...archives];
    this.#pauseMs = input.wait(pauseMs, 'pauseMs', 0);
    const names = archives.map((archive) => archive.name).join();
    const name = `archive ${options.name ?? names.slice(0, 400)}`;
    this.#schedule = tasks
      .schedule({
        name,
        cron,
        timeZone,
        run: (_, lease) => this.run({ signal: AbortSignal.any([lease.signal, this.#stopping.signal]) }),
      })
      .on('error', ({ during, error }) => this.report(during, error));
  }

  /** Moves all that is old enough. If one archive fails, the others still run, and then it throws. */
  async run({ signal = new AbortController().signal }: { signal?: AbortSignal } = {}): Promise<ArchiveReport[]> {
    const reports: ArchiveReport[] = [];
    const failures: unknown[] = [];
    for (const archive of this.#archives) {
      signal.throwIfAborted();
      try {
        reports.push(await this.#drain(archive, signal));
      } catch (error) {
        failures.push(error);
      }
    }
    if (failures.length > 0) throw failures[0];
    return reports;
  }

  /** Runs on the schedule, in one of the processes that share `tasks`. */
  start(): Promise<void> {
    if (this.#stopping.signal.aborted) this.#stopping = new AbortController();
    return this.#schedule.start();
  }

  /** Ends a scheduled run after the batch under way. */
  stop(): Promise<void> {
    const stopped = this.#schedule.stop();
    this.#stopping.abort();
    return stopped;
  }

  async #drain(archive: Archive, signal: AbortSignal): Promise<ArchiveReport> {
    const report: ArchiveReport = { name: archive.name, moved: 0 };
    for await (const { moved, heldBack } of archive.batches()) {
      report.moved += moved;
      if (heldBack) report.heldBack = heldBack;
      if (moved > 0) await pause(this.#pauseMs, signal);
      signal.throwIfAborted();
    }
    if (report.heldBack) this.log('warn', `archiving ${archive.name} is held back. ${report.heldBack}`);
    this.emit('archived', report);
    return report;
  }
}

/** Moves old rows to history tables, at each `run()` or on the schedule that `start()` begins. */
export function createArchiver(options: ArchiverOptions): Archiver {
  return new Archiver(options);
}
