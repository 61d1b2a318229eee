import { setMaxListeners } from 'node:events';
import { Emitter, type Fault, type Logger } from '../support/emitter.ts';
import * as input from '../support/input.ts';
import { onAbort, pause } from '../support/waiting.ts';
import { checkedTtl } from './input.ts';
import type { HeldLease } from './lease.ts';
import { type Ending, Lifecycle } from './lifecycle.ts';
import type { Rows } from './rows.ts';

const SWEEP_EVERY_MS = 60_000;
const PAUSE_AFTER_FAULTS_MS_MAX = 2000;

export interface WorkerOptions {
  /** How long a silent process keeps its work from the others. Heartbeats come three times as often. Default 6 s. */
  ttlMs?: number;
  /** The longest wait between two looks for work. Default 1 second. */
  pollMs?: number;
  /** How long `stop()` waits for work under way. Default 10 seconds. */
  graceMs?: number;
  logger?: Logger;
}

/** One stretch from `start()` to `stop()`. */
export interface Shift {
  /** Take no new work. */
  readonly stopping: AbortSignal;
  /** The grace is over: give up the work under way. */
  readonly abandoning: AbortSignal;
}

export type Outcome = { readonly ok: true } | { readonly ok: false; readonly error: unknown };

/** Runs the host's work under a lease. Undefined if the shift gave up waiting for it. */
export async function perform(shift: Shift, lease: HeldLease, work: () => unknown): Promise<Outcome | undefined> {
  let forget = (): void => {};
  const abandoned = new Promise<undefined>((resolve) => {
    forget = onAbort(shift.abandoning, () => {
      resolve(undefined);
      lease.interrupt(shift.abandoning.reason);
    });
  });
  const outcome = (async (): Promise<Outcome> => {
    try {
      lease.signal.throwIfAborted();
      await work();
      return { ok: true };
    } catch (error) {
      return { ok: false, error };
    }
  })();
  return Promise.race([abandoned, outcome]).finally(forget);
}

/** A loop that survives faults, and keeps the process alive from `start()` to `stop()`. */
export abstract class Worker<Events extends { error: Fault; alert?: unknown }> extends Emitter<Events> {
  protected readonly rows: Rows;
  protected readonly ttlMs: number;
  protected readonly pollMs: number;
  readonly #graceMs: number;
  readonly #lifecycle: Lifecycle = new Lifecycle((stopping) => this.#begin(stopping));
  #alarm: AbortController = new AbortController();

  constructor(rows: Rows, options: WorkerOptions) {
    super(input.object(options, 'The options').logger);
    this.rows = rows;
    this.ttlMs = checkedTtl(options.ttlMs);
    this.pollMs = input.wait(options.pollMs ?? 1000, 'pollMs', 1);
    this.#graceMs = input.wait(options.graceMs ?? 10_000, 'graceMs', 0);
  }

  /** Rejects, and leaves the worker stopped, if the server cannot be used. Later faults are `error` events. */
  start(): Promise<void> {
    return this.#lifecycle.start();
  }

  /** Takes no new work, waits for what is under way until the grace is over, and then hands it back. */
  stop(): Promise<void> {
    return this.#lifecycle.stop();
  }

  /** What a fault interrupted, such as `working the queue "mail"`. */
  protected abstract readonly activity: string;

  /** Does some work, and gives the wait before the next turn. */
  protected abstract turn(shift: Shift): Promise<number>;

  protected async prepare(): Promise<void> {
    await this.rows.store.read([]);
  }

  /** Waits for the work that turns left running. */
  protected async drain(): Promise<void> {}

  /** Cuts short the wait after this turn. */
  protected wake(): void {
    this.#alarm.abort(null);
  }

  async #begin(stopping: AbortSignal): Promise<Ending> {
    await this.prepare();
    const abandon = new AbortController();
    const working = this.#work({ stopping, abandoning: abandon.signal });
    return (): Promise<void> => {
      const grace = setTimeout(() => abandon.abort(stopping.reason), this.#graceMs);
      this.wake();
      return working.finally(() => clearTimeout(grace));
    };
  }

  async #work(shift: Shift): Promise<void> {
    // Each job under way listens.
    setMaxListeners(0, shift.abandoning);
    await Promise.all([this.#takeTurns(shift).then(() => this.drain()), this.#sweep(shift)]);
  }

  async #takeTurns(shift: Shift): Promise<void> {
    for (let faults = 0; !shift.stopping.aborted; ) {
      if (this.#alarm.signal.aborted) this.#alarm = new AbortController();
      try {
        await pause(Math.min(await this.turn(shift), this.pollMs), this.#alarm.signal);
        faults = 0;
      } catch (error) {
        this.report(this.activity, error);
        await pause(Math.max(this.pollMs, Math.min(50 * 2 ** faults++, PAUSE_AFTER_FAULTS_MS_MAX)), shift.stopping);
      }
    }
  }

  /** Its timer is also what keeps the process alive while a turn only waits for a signal. */
  async #sweep({ stopping }: Shift): Promise<void> {
    while (!stopping.aborted) {
      const more = await this.rows.sweep().catch((error) => this.report('removing old jobs and leases', error));
      await pause(more ? 0 : SWEEP_EVERY_MS, stopping);
    }
  }
}
