import type { Actor, Event, Scheduler } from './scheduler.ts';

const IMMEDIATE_MS = 0.01;

/** Node's `Timeout` in virtual time. It belongs to the process that set it, so it pauses and dies with that. */
export class Timer {
  readonly #scheduler: Scheduler;
  readonly #actor: Actor;
  readonly #repeats: boolean;
  #event: Event | undefined;
  #hasRef = false;

  /** Without `delayMs` it is an immediate. */
  constructor(scheduler: Scheduler, callback: () => void, delayMs: number | undefined, repeats = false) {
    this.#scheduler = scheduler;
    this.#actor = scheduler.current;
    this.#repeats = repeats;
    if (repeats) this.#actor.intervals++;
    this.#set(callback, delayMs);
    this.ref();
  }

  ref(): this {
    if (this.#event && !this.#hasRef) this.#actor.refs++;
    this.#hasRef = this.#event !== undefined;
    return this;
  }

  unref(): this {
    if (this.#hasRef) this.#actor.refs--;
    this.#hasRef = false;
    return this;
  }

  clear(): void {
    if (!this.#event) return;
    if (this.#repeats) this.#actor.intervals--;
    this.unref();
    this.#event.run = undefined;
    this.#event = undefined;
  }

  #set(callback: () => void, delayMs: number | undefined): void {
    const waitMs = delayMs === undefined ? IMMEDIATE_MS : Math.max(1, delayMs) + this.#scheduler.random.next();
    this.#event = this.#scheduler.after(waitMs, this.#actor, () => {
      if (this.#repeats) this.#set(callback, delayMs);
      else this.clear();
      callback();
    });
  }
}

/** As `setTimeout` of `node:timers/promises`. */
export function sleep(scheduler: Scheduler, delayMs: number | undefined, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const aborted = (): void => {
      timer.clear();
      reject(Object.assign(new Error('The operation was aborted'), { name: 'AbortError', cause: signal?.reason }));
    };
    const elapsed = (): void => {
      signal?.removeEventListener('abort', aborted);
      resolve();
    };
    const timer = new Timer(scheduler, elapsed, delayMs);
    if (signal?.aborted) aborted();
    else signal?.addEventListener('abort', aborted, { once: true });
  });
}
