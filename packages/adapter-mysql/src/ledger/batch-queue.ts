import { type Applied, afterMicrotasks, type Operation } from '@kucun/core/adapter';
import { unavailable } from '../database/errors.ts';
import type { Obstacle } from './locks.ts';

const BATCH_SIZE_MAX = 1000;
const BATCH_LEVELS_MAX = 5000;

export interface Job {
  readonly operation: Operation;
  readonly resolve: (applied: Applied<unknown>) => void;
  readonly reject: (error: unknown) => void;
  /** By `performance.now()`. */
  readonly deadline: number;
  obstacle: Obstacle | undefined;
}

export function operationsOf(jobs: readonly Job[]): Operation[] {
  return jobs.map(({ operation }) => operation);
}

/** A queue of jobs that runs one batch at a time: whatever arrived while the last one was under way. */
export class BatchQueue {
  readonly #run: (jobs: Job[]) => Promise<void>;
  #queue: Job[] = [];
  #running: Promise<void> | undefined;

  /** `run` settles each job or passes it on, and never throws. */
  constructor(run: (jobs: Job[]) => Promise<void>) {
    this.#run = run;
  }

  get length(): number {
    return this.#queue.length;
  }

  add(job: Job): void {
    this.#queue.push(job);
    this.#running ??= this.#drain();
  }

  /** Puts jobs that have waited already in front of the rest. */
  resume(jobs: readonly Job[]): void {
    this.#queue = [...jobs, ...this.#queue];
    this.#running ??= this.#drain();
  }

  /** Takes out all that are waiting. */
  clear(): Job[] {
    return this.#queue.splice(0);
  }

  async #drain(): Promise<void> {
    do {
      await afterMicrotasks();
      const jobs = this.#take();
      if (jobs.length > 0) await this.#run(jobs);
    } while (this.#queue.length > 0);
    this.#running = undefined;
  }

  #take(): Job[] {
    const now = performance.now();
    const jobs: Job[] = [];
    let taken = 0;
    let levels = 0;
    for (const job of this.#queue) {
      levels += job.operation.levels.length;
      if (jobs.length === BATCH_SIZE_MAX || (jobs.length > 0 && levels > BATCH_LEVELS_MAX)) break;
      taken++;
      if (job.deadline >= now) jobs.push(job);
      else job.reject(unavailable(new Error(job.obstacle ? 'a row stayed locked' : 'the command got no turn in time')));
    }
    this.#queue.splice(0, taken);
    return jobs;
  }
}
