import { isKucunError } from '@kucun/core';
import { type Applied, chunks, type Operation, overloaded, type Verdict } from '@kucun/core/adapter';
import pRetry from 'p-retry';
import { type Failure, failureOf, unavailable } from '../database/errors.ts';
import { commitBatch, Habits } from './batch.ts';
import { BatchQueue, type Job, operationsOf } from './batch-queue.ts';
import { BorrowedConnection } from './borrowed-connection.ts';
import { type Context, TooLarge } from './context.ts';
import { findObstacles, waitFor } from './locks.ts';
import { Screen } from './screen.ts';
import type { Session } from './session.ts';
import { splitBatch } from './split.ts';

const OBSTACLE_WAIT_MS = 250;
const RETRIED: ReadonlySet<Failure> = new Set(['deadlock', 'guard', 'connection']);

/** A batch's jobs that have been neither answered nor passed on. It outlives a failed try. */
interface Pending {
  jobs: Job[];
}

/**
 * Runs operations in shared transactions. Those that need a row which another transaction keeps locked move to a second
 * queue, so that they delay nobody else.
 */
export class GroupCommit {
  readonly #context: Context;
  readonly #queueSizeMax: number;
  readonly #connections: readonly BorrowedConnection[];
  readonly #main: BatchQueue;
  readonly #blocked: BatchQueue;
  /** Keys that the second queue is waiting for. */
  readonly #obstacles: Set<string> = new Set();
  readonly #screen: Screen;
  readonly #habits: Habits = new Habits();

  constructor(context: Context, queueSizeMax: number) {
    const { database } = context;
    const borrow = (): BorrowedConnection => new BorrowedConnection(database, () => this.#habits.patience.waitMs);
    const [first, second, blocked] = [borrow(), borrow(), borrow()];
    this.#context = context;
    this.#screen = new Screen(context.tables);
    this.#queueSizeMax = queueSizeMax;
    this.#connections = [first, second, blocked];
    this.#main = new BatchQueue(async (jobs) => {
      const [some, others] = splitBatch(this.#unobstructed(jobs));
      await Promise.all([this.#run(first, some, this.#tryMain), this.#run(second, others, this.#tryMain)]);
    });
    this.#blocked = new BatchQueue(async (jobs) => {
      await this.#run(blocked, jobs, this.#tryBlocked);
      if (this.#blocked.length === 0) this.#obstacles.clear();
    });
  }

  apply(operation: Operation): Promise<Applied<unknown>> {
    return new Promise((resolve, reject) => {
      if (this.#main.length + this.#blocked.length >= this.#queueSizeMax) throw overloaded(this.#queueSizeMax);
      const deadline = performance.now() + this.#context.database.timeoutMs;
      this.#main.add({ operation, resolve, reject, deadline, obstacle: undefined });
    });
  }

  async returnConnections(): Promise<void> {
    await Promise.all(this.#connections.map((connection) => connection.close()));
  }

  async #run(
    connection: BorrowedConnection,
    jobs: Job[],
    attempt: (session: Session, pending: Pending) => Promise<void>,
  ): Promise<void> {
    if (jobs.length === 0) return;
    const pending: Pending = { jobs };
    const tryOnce = (): Promise<void> =>
      connection.use(async (session) => attempt.call(this, await this.#context.vetted(session), pending));
    const shouldRetry = ({ error }: { error: Error }): boolean => {
      if (failureOf(error) === 'guard') this.#habits.readsRecordsFirst.start();
      return RETRIED.has(failureOf(error));
    };
    try {
      const maxRetryTime = this.#context.database.timeoutMs;
      await pRetry(tryOnce, { retries: 12, minTimeout: 1, maxTimeout: 50, randomize: true, maxRetryTime, shouldRetry });
    } catch (error) {
      if (!(error instanceof TooLarge) || pending.jobs.length === 1) return this.#fail(pending.jobs, error);
      for (const half of chunks(pending.jobs, Math.ceil(pending.jobs.length / 2)))
        await this.#run(connection, [...half], attempt);
    }
  }

  #fail(jobs: readonly Job[], cause: unknown): void {
    const error = unavailable(cause);
    for (const job of jobs) job.reject(error);
    // Those behind have waited through an outage already, and each batch of them would wait through it again.
    const outage = isKucunError(error, 'UNAVAILABLE') && !['deadlock', 'guard', 'locked'].includes(failureOf(cause));
    if (outage) for (const job of this.#main.clear()) job.reject(error);
  }

  async #tryMain(session: Session, pending: Pending): Promise<void> {
    await this.#answerRefusals(session, pending);
    if (pending.jobs.length === 0) return;
    try {
      await this.#commit(session, pending);
    } catch (error) {
      if (failureOf(error) !== 'locked') throw error;
      await session.run('ROLLBACK');
      await this.#commitUnobstructed(session, pending);
    }
  }

  async #tryBlocked(session: Session, pending: Pending): Promise<void> {
    const obstacle = pending.jobs[0]?.obstacle;
    const waitMs = Math.max(OBSTACLE_WAIT_MS, this.#habits.patience.waitMs);
    const hasPassed = obstacle && (await waitFor(session, obstacle, waitMs));
    this.#obstacles.clear();
    await this.#commitUnobstructed(session, pending);
    if (hasPassed) this.#rejoin();
  }

  /**
   * The oldest obstacle has gone, so the rest are probably just other processes' batches. Those that only take the rows that
   * are free keep each other in this queue for good, so all go back to the main one.
   */
  #rejoin(): void {
    this.#obstacles.clear();
    this.#main.resume(this.#blocked.clear());
  }

  async #commitUnobstructed(session: Session, pending: Pending): Promise<void> {
    const obstacles = await findObstacles(session, this.#context.tables, operationsOf(pending.jobs));
    pending.jobs = pending.jobs.filter((job, index) => {
      job.obstacle = obstacles[index];
      if (job.obstacle) this.#block(job);
      return !job.obstacle;
    });
    try {
      if (pending.jobs.length > 0) return await this.#commit(session, pending);
    } catch (error) {
      // A row was locked since the look, or the gate is.
      if (failureOf(error) !== 'locked') throw error;
      for (const job of pending.jobs.splice(0)) this.#block(job);
    }
    await session.run('ROLLBACK');
  }

  async #commit(session: Session, pending: Pending): Promise<void> {
    const { jobs } = pending;
    const { verdicts, hasDue } = await commitBatch(this.#context, session, operationsOf(jobs), this.#habits);
    pending.jobs = [];
    for (const [index, job] of jobs.entries()) this.#settle(job, verdicts[index] as Verdict, hasDue);
  }

  async #answerRefusals(session: Session, pending: Pending): Promise<void> {
    const screened = await this.#screen.decide(session, pending.jobs);
    if (!screened) return;
    for (const [job, verdict] of screened.verdicts) this.#settle(job, verdict, screened.hasDue);
    pending.jobs = pending.jobs.filter((job) => !screened.verdicts.has(job));
  }

  #settle(job: Job, verdict: Verdict, hasDue: boolean): void {
    if ('error' in verdict) return void job.reject(verdict.error);
    this.#screen.learn(verdict);
    job.resolve({ decision: verdict, hasDue });
  }

  #block(job: Job): void {
    if (job.obstacle) this.#obstacles.add(job.obstacle.key);
    this.#blocked.add(job);
  }

  #unobstructed(jobs: Job[]): Job[] {
    if (this.#obstacles.size === 0) return jobs;
    return jobs.filter((job) => {
      const key = job.operation.levels.find((level) => this.#obstacles.has(level));
      if (key === undefined) return true;
      job.obstacle = { table: this.#context.tables.levels, key };
      this.#block(job);
      return false;
    });
  }
}
