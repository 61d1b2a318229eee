import { pause } from '../support/waiting.ts';
import type { Tasks } from '../tasks/tasks.ts';
import type { SyncAlert, SyncCounters, SyncEvents } from './events.ts';
import type { SyncSettings } from './options.ts';
import type { Slot } from './slot.ts';
import type { Table } from './table.ts';

const CLOCK_CACHE_MS = 5000;

/** What the parts of one sync client share. */
export interface Context {
  readonly settings: SyncSettings;
  readonly slots: Table<Slot>;
  /** By the clock of `tasks`, on which all processes agree. */
  now(): Promise<number>;
  count(platform: string, counter: keyof SyncCounters, by?: number): void;
  emit<Name extends keyof SyncEvents>(name: Name, payload: SyncEvents[Name]): void;
  report(during: string, error: unknown): void;
  alert(alert: SyncAlert): void;
}

/** Reads again only when the last value is older than `maxAgeMs`. Failures are not kept. */
export class Cached<Value> {
  readonly #read: () => Promise<Value>;
  readonly #maxAgeMs: number;
  #value: Promise<Value> | undefined;
  #until = 0;

  constructor(maxAgeMs: number, read: () => Promise<Value>) {
    this.#read = read;
    this.#maxAgeMs = maxAgeMs;
  }

  get(): Promise<Value> {
    if (this.#value && performance.now() < this.#until) return this.#value;
    this.#until = performance.now() + this.#maxAgeMs;
    this.#value = this.#read();
    this.#value.catch(() => this.forget());
    return this.#value;
  }

  forget(): void {
    this.#value = undefined;
  }
}

export function sharedClock(tasks: Tasks): () => Promise<number> {
  const offset = new Cached(CLOCK_CACHE_MS, async () => (await tasks.now()) - performance.now());
  return async (): Promise<number> => Math.floor((await offset.get()) + performance.now());
}

/** Lets a loop sleep until there is work. A ring that comes before the wait is not lost. */
export class Alarm {
  #rung = false;
  #wake: (() => void) | undefined;

  ring(): void {
    this.#rung = true;
    this.#wake?.();
  }

  async wait(waitMs: number, signal: AbortSignal): Promise<void> {
    await new Promise<void>((resolve) => {
      // A timer even when it has rung: in memory, a loop of promises would starve everything else.
      let timer = setTimeout(() => end(), this.#rung || signal.aborted ? 0 : waitMs);
      const end = (): void => {
        clearTimeout(timer);
        signal.removeEventListener('abort', end);
        this.#wake = undefined;
        resolve();
      };
      this.#wake = (): void => {
        this.#wake = undefined;
        clearTimeout(timer);
        timer = setTimeout(end, 0);
      };
      signal.addEventListener('abort', end);
    });
    this.#rung = false;
  }
}

const PAUSE_AFTER_FAULT_MS = 500;

/** Takes turns until the signal fires. Each gives the wait before the next; one that throws is reported. */
export async function repeat(
  { report }: Context,
  during: string,
  signal: AbortSignal,
  turn: () => Promise<number>,
  alarm: Alarm = new Alarm(),
): Promise<void> {
  while (!signal.aborted) {
    try {
      const waitMs = await turn();
      await (waitMs > 0 ? alarm.wait(waitMs, signal) : pause(0, signal));
    } catch (error) {
      if (!signal.aborted) report(during, error);
      await pause(PAUSE_AFTER_FAULT_MS, signal);
    }
  }
}
