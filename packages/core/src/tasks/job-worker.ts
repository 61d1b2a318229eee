import type { Fault } from '../support/emitter.ts';
import { messageOf } from '../support/errors.ts';
import * as input from '../support/input.ts';
import { allEnded } from '../support/waiting.ts';
import { ended, newClaim } from './claim.ts';
import { type Job, type JobRow, jobsPrefix, placedJob, presentJob } from './jobs.ts';
import { HeldLease, type Lease } from './lease.ts';
import type { TaskRow } from './port.ts';
import { type Placed, type Rows, timeOfPlace } from './rows.ts';
import { type Outcome, perform, type Shift, Worker, type WorkerOptions } from './worker.ts';

const BACKOFF_MS_MAX = 3_600_000;
const ERROR_LENGTH_MAX = 2000;

export interface JobWorkerOptions<Payload> extends WorkerOptions {
  queue: string;
  /** Throws to fail this try. It runs again after a crash, so it must be safe to repeat. */
  run(job: Job<Payload>, lease: Lease): unknown;
  /** Jobs at once in this process. Default 1. */
  concurrency?: number;
}

export interface JobWorkerEvents<Payload> {
  done: Job<Payload>;
  /** A try failed, and another is due. */
  retrying: Job<Payload>;
  /** The last try failed. */
  failed: Job<Payload>;
  error: Fault;
}

/** Tells the workers of this process about its own new jobs. Other processes find them by looking. */
export type Doorbells = Map<object, (queue: string) => void>;

function begun(job: JobRow, now: number, ttlMs: number): JobRow {
  const error = job.state === 'running' ? 'Its worker stopped answering.' : job.error;
  if (job.tried < job.tries) {
    return { ...job, state: 'running', tried: job.tried + 1, error, claim: newClaim(job.claim, now, ttlMs) };
  }
  return { ...job, state: 'failed', error, endedAt: Math.floor(now), claim: job.claim && ended(job.claim) };
}

function finished(job: JobRow, now: number, outcome: Outcome | undefined): JobRow {
  // Handed back by a worker that is stopping, which is no fault of the job's.
  if (!outcome) return { ...job, state: 'waiting', tried: job.tried - 1 };
  if (outcome.ok) return { ...job, state: 'done', endedAt: now };
  const error = messageOf(outcome.error).slice(0, ERROR_LENGTH_MAX);
  if (job.tried >= job.tries) return { ...job, state: 'failed', error, endedAt: now };
  const doubledMs = job.backoffMs * 2 ** Math.min(job.tried - 1, 32);
  return { ...job, state: 'waiting', error, dueAt: now + Math.min(doubledMs, Math.max(BACKOFF_MS_MAX, job.backoffMs)) };
}

/** Runs the jobs of one queue as they come due. */
export class JobWorker<Payload = unknown> extends Worker<JobWorkerEvents<Payload>> {
  protected readonly activity: string;
  readonly #doorbells: Doorbells;
  readonly #queue: string;
  readonly #run: JobWorkerOptions<Payload>['run'];
  readonly #concurrency: number;
  readonly #running: Set<Promise<void>> = new Set();

  constructor(rows: Rows, doorbells: Doorbells, options: JobWorkerOptions<Payload>) {
    super(rows, options);
    this.#doorbells = doorbells;
    this.#queue = input.name(options.queue, 'queue');
    this.#run = input.callback(options.run, 'run');
    this.#concurrency = input.wholeNumber(options.concurrency ?? 1, 'concurrency', 1, 1000);
    this.activity = `working the queue ${JSON.stringify(this.#queue)}`;
  }

  protected override async prepare(): Promise<void> {
    await super.prepare();
    this.#doorbells.set(this, (queue) => queue === this.#queue && this.wake());
  }

  protected override async drain(): Promise<void> {
    this.#doorbells.delete(this);
    await Promise.all(this.#running);
  }

  protected async turn(shift: Shift): Promise<number> {
    const free = this.#concurrency - this.#running.size;
    if (free === 0) return this.pollMs;
    const prefix = jobsPrefix(this.#queue, 'pending');
    const askedAt = performance.now();
    const { now, rows } = await this.rows.store.scan({ prefix, limit: free });
    const due = rows.filter(({ place }) => timeOfPlace(prefix, place) <= now);
    if (due.length === 0 || shift.stopping.aborted)
      return rows[0] ? timeOfPlace(prefix, rows[0].place) - now : this.pollMs;
    await allEnded(due.map((row) => this.#take(shift, row, now, askedAt)));
    return 0;
  }

  async #take(shift: Shift, row: TaskRow, now: number, askedAt: number): Promise<void> {
    const { key } = row;
    const { ttlMs } = this;
    const begin = (job: JobRow | undefined): Placed<JobRow> => placedJob(begun(job as JobRow, now, ttlMs), now);
    const job = (await this.rows.attempt(key, begin, { now, rows: [row] }))?.value;
    if (!job?.claim) return;
    if (job.state === 'failed') return this.#announce(job, new Error(job.error));
    const lease = new HeldLease(this.rows, { name: job.id, key, claim: job.claim, ttlMs, askedAt, placed: placedJob });
    const running = this.#finish(shift, job, lease)
      .catch((error) => this.report(this.#describe(job), error))
      .finally(() => {
        this.#running.delete(running);
        this.wake();
      });
    this.#running.add(running);
  }

  async #finish(shift: Shift, job: JobRow, lease: HeldLease<JobRow>): Promise<void> {
    const outcome = await perform(shift, lease, () => this.#run(presentJob(job), lease));
    const saved = await lease.end((current, now) => finished(current, Math.floor(now), outcome));
    if (outcome) this.#announce(saved, outcome.ok ? undefined : outcome.error);
  }

  #announce(job: JobRow, error: unknown): void {
    if (job.state === 'failed') this.report(this.#describe(job), error);
    this.emit(job.state === 'done' || job.state === 'failed' ? job.state : 'retrying', presentJob(job));
  }

  #describe({ queue, id }: JobRow): string {
    return `the job ${JSON.stringify(id)} of the queue ${JSON.stringify(queue)}`;
  }
}
