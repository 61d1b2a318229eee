import { DAY_MS, type Time } from '../support/clock.ts';
import { invalidInput } from '../support/errors.ts';
import * as input from '../support/input.ts';
import type { Claimed } from './claim.ts';
import { checkedKey } from './input.ts';
import { type Decide, type Placed, parsed, type Rows, spentPlace, timedPlace } from './rows.ts';
import { checkedLimit, type Fenced, fenceOf } from './state.ts';

export interface JobName {
  queue: string;
  id: string;
}

export interface NewJob<Payload = unknown> extends JobName {
  payload?: Payload;
  /** From now by the server's clock. Give this or `at`; with neither, the job is due at once. */
  delayMs?: number;
  at?: Time;
  /** Including the first. Default 5. */
  tries?: number;
  /** The wait before the second try. It doubles after each, up to an hour. Default 1 second. */
  backoffMs?: number;
  /** How long a job that is done keeps its id taken. Default a day. */
  keepMs?: number;
}

export interface Job<Payload = unknown> extends Readonly<JobName> {
  readonly payload: Payload;
  readonly state: 'waiting' | 'running' | 'done' | 'failed';
  /** When its next or last try was due. */
  readonly dueAt: number;
  /** Tries begun, including one that is running. */
  readonly tried: number;
  readonly tries: number;
  /** Why the last failed try did. */
  readonly error?: string;
  readonly endedAt?: number;
}

export interface JobQuery {
  queue: string;
  /** `pending` is waiting or running. */
  state: 'pending' | 'failed';
  limit?: number;
}

export interface JobRow extends Job, Claimed {
  readonly backoffMs: number;
  readonly keepMs: number;
}

function jobKey({ queue, id }: JobName): string {
  return `j${JSON.stringify(queue)}${id}`;
}

export function jobsPrefix(queue: string, state: JobQuery['state']): string {
  return `${state === 'failed' ? 'f' : 'p'}${JSON.stringify(queue)}`;
}

/** A running job stays in its queue, due when its lease runs out, so a dead worker's jobs come round by themselves. */
export function placedJob(job: JobRow, now: number): Placed<JobRow> {
  if (job.state === 'done') return { place: spentPlace(now + job.keepMs, jobKey(job)), value: job };
  if (job.state === 'failed') return { place: timedPlace(jobsPrefix(job.queue, 'failed'), now, job.id), value: job };
  const dueAt = job.state === 'running' ? (job.claim?.expiresAt ?? 0) : job.dueAt;
  return { place: timedPlace(jobsPrefix(job.queue, 'pending'), dueAt, job.id), value: job };
}

export function presentJob<Payload>({ claim: _, backoffMs: _b, keepMs: _k, ...job }: JobRow): Job<Payload> {
  return job as Job<Payload>;
}

function checkedName(job: JobName): JobName {
  return { queue: input.name(input.object(job, 'The job').queue, 'queue'), id: checkedKey(job.id, 'id') };
}

/** Delayed jobs. Each runs at least once, on one worker at a time. */
export class Jobs {
  readonly #rows: Rows;
  readonly #onDue: (queue: string) => void;

  constructor(rows: Rows, onDue: (queue: string) => void) {
    this.#rows = rows;
    this.#onDue = onDue;
  }

  /** False if the queue already has a job with this id, which then stays as it is. */
  async add<Payload>(job: NewJob<Payload>, options?: Fenced): Promise<boolean> {
    const fields = {
      ...checkedName(job),
      payload: input.json(job.payload ?? null, 'payload'),
      tries: input.wholeNumber(job.tries ?? 5, 'tries', 1, 1_000_000),
      backoffMs: input.wholeNumber(job.backoffMs ?? 1000, 'backoffMs', 0, DAY_MS),
      keepMs: input.wholeNumber(job.keepMs ?? DAY_MS, 'keepMs', 0, input.DURATION_MS_MAX),
    };
    if (job.at !== undefined && job.delayMs !== undefined) throw invalidInput('Give at or delayMs, not both.');
    const at = job.at === undefined ? undefined : input.time(job.at, 'at');
    const delayMs = input.wholeNumber(job.delayMs ?? 0, 'delayMs', 0, input.DURATION_MS_MAX);
    return this.#enqueue(fields, options, (current, now) => {
      if (current && !(current.state === 'done' && (current.endedAt ?? 0) + current.keepMs <= now)) return undefined;
      const dueAt = at ?? Math.floor(now) + delayMs;
      return placedJob({ ...fields, state: 'waiting', dueAt, tried: 0, claim: current?.claim }, now);
    });
  }

  /** `undefined` if the queue does not have that id. */
  async get<Payload = unknown>(job: JobName): Promise<Job<Payload> | undefined> {
    const { value } = await this.#rows.get<JobRow>(jobKey(checkedName(job)));
    return value && presentJob(value);
  }

  /** Pending jobs in the order they come due, failed ones in the order they failed. Read a page at a time. */
  async *list<Payload = unknown>(query: JobQuery): AsyncGenerator<Job<Payload>> {
    const { queue, state, limit } = input.object(query, 'The query');
    if (state !== 'pending' && state !== 'failed') throw input.expected('state', '"pending" or "failed"', state);
    for await (const row of this.#rows.scan(
      jobsPrefix(input.name(queue, 'queue'), state),
      undefined,
      checkedLimit(limit),
    )) {
      yield presentJob(parsed(row) as JobRow);
    }
  }

  /** Gives a failed job all its tries again, from now. False if it is not a failed job. */
  async retry(job: JobName, options?: Fenced): Promise<boolean> {
    return this.#enqueue(checkedName(job), options, (current, now) =>
      current?.state === 'failed'
        ? placedJob({ ...current, state: 'waiting', dueAt: Math.floor(now), tried: 0, endedAt: undefined }, now)
        : undefined,
    );
  }

  /** Frees its id. A running job loses its lease. False if there was no such job. */
  async remove(job: JobName, options?: Fenced): Promise<boolean> {
    return (await this.#rows.change(jobKey(checkedName(job)), () => null, fenceOf(options))).written;
  }

  async #enqueue(job: JobName, options: Fenced | undefined, decide: Decide<JobRow>): Promise<boolean> {
    const { written } = await this.#rows.change(jobKey(job), decide, fenceOf(options));
    if (written) this.#onDue(job.queue);
    return written;
  }
}
