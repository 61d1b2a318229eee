import { groupBy } from '../support/pages.ts';
import { pause } from '../support/waiting.ts';
import type { TaskState } from '../tasks/state.ts';
import type { RateLimit } from './protocol.ts';

/** Requests that count against the quota until a time. */
type Bucket = [until: number, requests: number];

interface Window {
  /** By time. */
  buckets: Bucket[];
  lastAt: number;
  barredUntil: number;
}

/** To be called when the reply has come, or with `false` if the request was never sent. */
export type Finish = (sent: boolean) => void;

const EMPTY: Window = { buckets: [], lastAt: 0, barredUntil: 0 };
/** For a request's way to the platform, until its reply tells how long that can have been. */
const TRAVEL_SHARE = 0.04;
const BUCKETS_PER_WINDOW = 200;

function summed(buckets: readonly Bucket[], now: number): Bucket[] {
  const live = buckets.filter(([until]) => until > now);
  return [...groupBy(live, ([until]) => until)]
    .map(([until, group]): Bucket => [until, group.reduce((sum, [, requests]) => sum + requests, 0)])
    .filter(([, requests]) => requests > 0)
    .sort(([left], [right]) => left - right);
}

/**
 * Half of the quota may go at once. The rest is spread so evenly that it lasts until more comes free, because a quota
 * that is spent in a burst would leave the next fresh change waiting for most of a window.
 */
export function nextRequestAt({ buckets, lastAt, barredUntil }: Window, requests: number): number {
  let free = requests - buckets.reduce((sum, [, used]) => sum + used, 0);
  let at = barredUntil;
  if (free > requests / 2) return at;
  for (const [until, used] of buckets) {
    at = Math.max(at, free <= 0 ? until : lastAt + (until - lastAt) / (free + 1));
    free += used;
  }
  return at;
}

/** One quota, shared by every process that has the same `tasks`. It holds for any window, wherever that starts. */
export class RateLimiter {
  readonly #state: TaskState;
  readonly #key: string;
  #queue: Promise<unknown> = Promise.resolve();
  readonly #lanes: Map<string, Promise<unknown>> = new Map();
  /** Written with the next request. */
  #corrections: Bucket[] = [];
  /** By `performance.now()`. */
  #readyAt = 0;

  constructor(state: TaskState, key: string) {
    this.#state = state;
    this.#key = key;
  }

  /** How long a request would have to wait, as far as this process knows. */
  get waitMs(): number {
    return this.#readyAt - performance.now();
  }

  /**
   * In the order of the calls within a lane. Lanes take turns, so that an upload of products cannot keep stock waiting.
   * Throws the signal's reason.
   */
  take(limit: RateLimit, signal: AbortSignal, lane: string): Promise<Finish> {
    const taking = (this.#lanes.get(lane) ?? Promise.resolve()).then(() => this.#takeInTurn(limit, signal));
    const leave = (): unknown => this.#lanes.get(lane) === last && this.#lanes.delete(lane);
    const last: Promise<unknown> = taking.then(leave, leave);
    this.#lanes.set(lane, last);
    return taking;
  }

  #takeInTurn(limit: RateLimit, signal: AbortSignal): Promise<Finish> {
    const taking = this.#queue.then(async () => {
      for (;;) {
        if (this.waitMs > 0) await pause(Math.ceil(this.waitMs), signal);
        signal.throwIfAborted();
        const finish = await this.#tryTake(limit);
        if (finish) return finish;
      }
    });
    this.#queue = taking.catch(() => {});
    return taking;
  }

  async bar(durationMs: number): Promise<void> {
    this.#readyAt = performance.now() + durationMs;
    await this.#state.update<Window>(this.#key, (window = EMPTY, now) => ({
      ...window,
      barredUntil: now + durationMs,
    }));
  }

  async #tryTake({ requests, perMs }: RateLimit): Promise<Finish | undefined> {
    const stepMs = Math.ceil(perMs / BUCKETS_PER_WINDOW);
    const untilFor = (at: number): number => Math.ceil((at + perMs + 1) / stepMs) * stepMs;
    const corrections = this.#corrections.splice(0);
    const askedAt = performance.now();
    let takenAt: number | undefined;
    await this.#state.update<Window>(this.#key, (stored = EMPTY, now) => {
      const window = { ...stored, buckets: summed([...stored.buckets, ...corrections], now) };
      const dueAt = nextRequestAt(window, requests);
      takenAt = dueAt < now + 1 ? now : undefined;
      if (takenAt !== undefined) {
        window.buckets = summed([...window.buckets, [untilFor(now + perMs * TRAVEL_SHARE), 1]], now);
        window.lastAt = now;
      }
      this.#readyAt = askedAt + nextRequestAt(window, requests) - now - 1;
      return takenAt !== undefined || corrections.length > 0 ? window : undefined;
    });
    if (takenAt === undefined) return undefined;
    const [at, booked] = [takenAt, untilFor(takenAt + perMs * TRAVEL_SHARE)];
    return (sent: boolean): void => {
      const until = untilFor(at + performance.now() - askedAt);
      if (!sent) this.#corrections.push([booked, -1]);
      else if (until > booked) this.#corrections.push([booked, -1], [until, 1]);
    };
  }
}
