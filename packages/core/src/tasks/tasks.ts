import pRetry from 'p-retry';
import { KucunError } from '../support/errors.ts';
import * as input from '../support/input.ts';
import type { LeaseHolder } from './claim.ts';
import { checkedKey, checkedTtl } from './input.ts';
import { type Doorbells, JobWorker, type JobWorkerOptions } from './job-worker.ts';
import { Jobs } from './jobs.ts';
import { Leader, type LeaderOptions } from './leader.ts';
import type { Lease } from './lease.ts';
import { Leases } from './leases.ts';
import type { TaskStore } from './port.ts';
import { Rows } from './rows.ts';
import { Schedule, type ScheduleOptions } from './schedule.ts';
import { TaskState } from './state.ts';

const WAITING = { retries: Number.POSITIVE_INFINITY, minTimeout: 5, maxTimeout: 200, randomize: true };

export interface LeaseOptions {
  /** How long it outlasts its last heartbeat. Default 6 seconds. */
  ttlMs?: number;
  /** How long to wait while another holds it. Default: not at all for `acquire`, 30 seconds for `withLease`. */
  waitMs?: number;
}

/** Leases, state, jobs and schedules that processes share through one server, by that server's clock. */
export class Tasks {
  readonly state: TaskState;
  readonly jobs: Jobs;
  readonly #rows: Rows;
  readonly #leases: Leases;
  readonly #doorbells: Doorbells = new Map();

  /** For a server of your own. */
  constructor(store: TaskStore) {
    this.#rows = new Rows(store);
    this.#leases = new Leases(this.#rows, 'l');
    this.state = new TaskState(this.#rows);
    this.jobs = new Jobs(this.#rows, (queue) => {
      for (const ring of this.#doorbells.values()) ring(queue);
    });
  }

  /** The server's time, in milliseconds since 1970. */
  async now(): Promise<number> {
    return Math.floor((await this.#rows.store.read([])).now);
  }

  /** Undefined if another holds it. */
  async acquire(name: string, { ttlMs, waitMs = 0 }: LeaseOptions = {}): Promise<Lease | undefined> {
    const terms = [checkedKey(name, 'name'), checkedTtl(ttlMs)] as const;
    const maxRetryTime = input.wait(waitMs, 'waitMs', 0);
    const taken = new Error('taken');
    const attempt = async (): Promise<Lease> => (await this.#leases.acquire(...terms)) ?? Promise.reject(taken);
    try {
      return await pRetry(attempt, { ...WAITING, maxRetryTime, shouldRetry: ({ error }) => error === taken });
    } catch (error) {
      if (error === taken) return undefined;
      throw error;
    }
  }

  /** Waits for the lease, does the work and releases it. `UNAVAILABLE` if it does not come free in time. */
  async withLease<Result>(
    name: string,
    work: (lease: Lease) => Result | Promise<Result>,
    { ttlMs, waitMs = 30_000 }: LeaseOptions = {},
  ): Promise<Result> {
    input.callback(work, 'work');
    const lease = await this.acquire(name, { ttlMs, waitMs });
    if (!lease) {
      const message = `The lease on ${JSON.stringify(name)} did not come free within ${waitMs} ms. Nothing was done.`;
      throw new KucunError('UNAVAILABLE', message);
    }
    try {
      return await work(lease);
    } finally {
      await lease.release();
    }
  }

  /** Undefined if the lease is free. */
  async holder(name: string): Promise<LeaseHolder | undefined> {
    return this.#leases.holder(checkedKey(name, 'name'));
  }

  /** Runs something in one process, while the others stand by. */
  leader(options: LeaderOptions): Leader {
    return new Leader(this.#rows, this.#leases, options);
  }

  /** Works the jobs of a queue. */
  worker<Payload = unknown>(options: JobWorkerOptions<Payload>): JobWorker<Payload> {
    return new JobWorker(this.#rows, this.#doorbells, options);
  }

  /** Runs something on a cron pattern, once across processes. */
  schedule(options: ScheduleOptions): Schedule {
    return new Schedule(this.#rows, options);
  }
}
