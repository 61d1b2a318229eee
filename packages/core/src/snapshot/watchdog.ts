import { isKucunError } from '../support/errors.ts';
import { pause } from '../support/waiting.ts';
import type { JobWorker } from '../tasks/job-worker.ts';
import type { Leader } from '../tasks/leader.ts';
import { type Ending, Lifecycle, startAll } from '../tasks/lifecycle.ts';
import type { Parts } from './parts.ts';
import type { Chore } from './publisher.ts';
import { doChore, scheduleDue } from './scheduler.ts';
import type { Supervisor } from './supervisor.ts';
import { type TaskRow, titleOf } from './task.ts';

const TAKEOVER_MS = 6000;

/** Of the started processes, one at a time keeps the schedules and takes up the tasks that nobody is working. */
export class Watchdog {
  readonly #parts: Parts;
  readonly #supervisor: Supervisor;
  readonly #workers: readonly [Leader, JobWorker<Chore>];
  readonly #working: Map<string, Promise<void>> = new Map();
  readonly #lifecycle: Lifecycle = new Lifecycle((stopping) => this.#begin(stopping));
  #alarm: AbortController = new AbortController();

  constructor(parts: Parts, supervisor: Supervisor) {
    const { tasks, name, silenceMs, heartbeatMs, report } = parts.context;
    const pollMs = Math.min(heartbeatMs, 1000);
    this.#parts = parts;
    this.#supervisor = supervisor;
    this.#workers = [
      tasks.leader({
        name: `${name}:watchdog`,
        ttlMs: Math.min(silenceMs, TAKEOVER_MS),
        pollMs,
        run: ({ signal }) => this.#watch(signal),
      }),
      tasks.worker<Chore>({ queue: name, pollMs, run: ({ payload }) => doChore(parts, payload) }),
    ];
    this.#workers[0].on('error', ({ during, error }) => report(during, error));
    this.#workers[1].on('error', ({ during, error }) => report(during, error));
  }

  start(): Promise<void> {
    return this.#lifecycle.start();
  }

  stop(): Promise<void> {
    return this.#lifecycle.stop();
  }

  async #begin(stopping: AbortSignal): Promise<Ending> {
    const stopWorkers = await startAll(this.#workers, stopping);
    const writing = this.#parts.route?.consume(stopping);
    return async (): Promise<void> => {
      await Promise.all([stopWorkers(), writing]);
      await Promise.all(this.#working.values());
    };
  }

  async #watch(leading: AbortSignal): Promise<void> {
    const { heartbeatMs, report } = this.#parts.context;
    const wake = (): void => this.#alarm.abort();
    leading.addEventListener('abort', wake);
    while (!leading.aborted) {
      this.#alarm = new AbortController();
      await this.#look().catch((error: unknown) => report('watching over snapshots', error));
      await pause(heartbeatMs, this.#alarm.signal);
    }
  }

  async #look(): Promise<void> {
    const { context, plans, board } = this.#parts;
    const now = await context.tasks.now();
    for await (const plan of plans.list()) {
      await scheduleDue(this.#parts, plan, now).catch((error: unknown) =>
        context.report('scheduling a snapshot', error),
      );
    }
    for await (const task of board.unattended(now)) {
      const { stopping } = this.#lifecycle;
      if (!stopping || this.#working.size >= context.taskConcurrency) return;
      if (!this.#working.has(task.id)) this.#adopt(task, stopping);
    }
  }

  #adopt(task: TaskRow, stopping: AbortSignal): void {
    const failed = (error: unknown): void => {
      // A task that was refused has raised its alert.
      if (!stopping.aborted && !isKucunError(error, 'INVALID_INPUT')) this.#parts.context.report(titleOf(task), error);
    };
    const working = this.#supervisor.adopt(task, AbortSignal.any([stopping])).then(() => this.#alarm.abort(), failed);
    this.#working.set(
      task.id,
      working.finally(() => this.#working.delete(task.id)),
    );
  }
}
