import pRetry from 'p-retry';
import type { Time } from '../support/clock.ts';
import type { Fault } from '../support/emitter.ts';
import * as input from '../support/input.ts';
import { onAbort } from '../support/waiting.ts';
import { Calendar } from './calendar.ts';
import { checkedKey } from './input.ts';
import type { HeldLease, Lease } from './lease.ts';
import { Leases } from './leases.ts';
import type { Placed, Rows } from './rows.ts';
import { perform, type Shift, Worker, type WorkerOptions } from './worker.ts';

/** With `catchUp: 'none'`, how late an occurrence may still begin. */
const LATENESS_MS_MAX = 60_000;

export interface Occurrence {
  /** When it was due, in milliseconds since 1970. */
  readonly at: number;
}

export interface ScheduleOptions extends WorkerOptions {
  /** Processes that use one name share its occurrences. */
  name: string;
  /** Five fields, or six with seconds first. */
  cron: string;
  /** Such as `Asia/Shanghai`. Default `UTC`, never the process's own. */
  timeZone?: string;
  /** Which missed occurrences are run. Default `latest`. */
  catchUp?: 'all' | 'latest' | 'none';
  /** A schedule that has never been started counts the occurrences after this as missed. Default: now. */
  since?: Time;
  /** Of each occurrence, including the first. Default 3. */
  tries?: number;
  /** The wait before the second try. It doubles after each, up to an hour. Default 1 second. */
  backoffMs?: number;
  /** Runs again if its process dies before it ends, so it must be safe to repeat. */
  run(occurrence: Occurrence, lease: Lease): unknown;
}

export interface ScheduleEvents {
  done: Occurrence;
  /** The last try failed. The schedule goes on with the next occurrence. */
  failed: Occurrence & { error: unknown };
  error: Fault;
}

/** Runs each occurrence in one process, and never two at once. Its row holds the time that it has got up to. */
export class Schedule extends Worker<ScheduleEvents> {
  protected readonly activity: string;
  readonly #leases: Leases;
  readonly #name: string;
  readonly #key: string;
  readonly #calendar: Calendar;
  readonly #catchUp: ScheduleOptions['catchUp'];
  readonly #retries: { retries: number; minTimeout: number; maxTimeout: number };
  readonly #run: ScheduleOptions['run'];
  /** The furthest that this process has seen, which stands in if the server loses the row or goes back in time. */
  #reached: number | undefined;
  readonly #since: number | undefined;

  constructor(rows: Rows, options: ScheduleOptions) {
    super(rows, options);
    const { cron, timeZone = 'UTC', catchUp = 'latest', since, tries = 3, backoffMs = 1000 } = options;
    if (!['all', 'latest', 'none'].includes(catchUp))
      throw input.expected('catchUp', '"all", "latest" or "none"', catchUp);
    this.#leases = new Leases(rows, 'r');
    this.#name = checkedKey(options.name, 'name');
    this.#key = `c${this.#name}`;
    this.#calendar = new Calendar(cron, timeZone);
    this.#catchUp = catchUp;
    this.#since = since === undefined ? undefined : input.since(since, 'since');
    this.#retries = {
      retries: input.wholeNumber(tries, 'tries', 1, 1_000_000) - 1,
      minTimeout: input.wait(backoffMs, 'backoffMs', 0),
      maxTimeout: Math.max(backoffMs, 3_600_000),
    };
    this.#run = input.callback(options.run, 'run');
    this.activity = `the schedule ${JSON.stringify(this.#name)}`;
  }

  protected override async prepare(): Promise<void> {
    await this.#advance(this.#reached);
  }

  protected async turn(shift: Shift): Promise<number> {
    const { next, now } = await this.#advance(this.#reached);
    if (next > now) return next - now;
    const lease = await this.#leases.acquire(this.#name, this.ttlMs);
    if (!lease) return this.pollMs;
    try {
      await this.#runDue(shift, lease);
    } finally {
      await lease.release();
    }
    return 0;
  }

  async #runDue(shift: Shift, lease: HeldLease): Promise<void> {
    // Another process may have run it since the last look.
    const { next, now } = await this.#advance(this.#reached);
    if (next > now || shift.stopping.aborted) return;
    const at = this.#catchUp === 'all' ? next : this.#calendar.latest(next, Math.floor(now));
    if (this.#catchUp === 'none' && now - at > LATENESS_MS_MAX) return void (await this.#advance(at, lease));
    const outcome = await perform(shift, lease, () => this.#tryRun(shift, { at }, lease));
    // Work that was cut short is left for whoever comes next.
    if (!outcome || (!outcome.ok && shift.stopping.aborted)) return;
    if (!outcome.ok) lease.signal.throwIfAborted();
    await this.#advance(at, lease);
    if (outcome.ok) return this.emit('done', { at });
    this.report(this.activity, outcome.error);
    this.emit('failed', { at, error: outcome.error });
  }

  async #tryRun({ stopping }: Shift, occurrence: Occurrence, lease: Lease): Promise<void> {
    // p-retry would turn a success into a failure if its signal fired meanwhile, so it gets one that only ends waits.
    const waiting = new AbortController();
    let running = false;
    const interrupt = (): unknown => running || waiting.abort();
    const forgets = [stopping, lease.signal].map((signal) => onAbort(signal, interrupt));
    const attempt = async (): Promise<void> => {
      running = true;
      try {
        await this.#run(occurrence, lease);
      } catch (cause) {
        running = false;
        if (stopping.aborted || lease.signal.aborted) interrupt();
        // p-retry gives up on a TypeError.
        throw new Error('The try failed.', { cause });
      }
    };
    try {
      await pRetry(attempt, { ...this.#retries, signal: waiting.signal });
    } catch (error) {
      throw (error as Error).cause ?? error;
    } finally {
      for (const forget of forgets) forget();
    }
  }

  /** Moves the row up to a time, never back, and gives the occurrence after it. */
  async #advance(to: number | undefined, lease?: Lease): Promise<{ next: number; now: number }> {
    let now = 0;
    const decide = (current: number | undefined, time: number): Placed<number> | undefined => {
      now = time;
      if (current !== undefined && current >= (to ?? current)) return undefined;
      return { place: this.#key, value: to ?? this.#since ?? Math.floor(now) };
    };
    this.#reached = (await this.rows.change(this.#key, decide, lease?.fence)).value as number;
    return { next: this.#calendar.next(this.#reached), now };
  }
}
