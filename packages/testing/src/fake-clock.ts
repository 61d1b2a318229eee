import type { Clock } from '@kucun/core';

/** A clock that stands still until it is moved. It leaves `Date` and timers alone. */
export interface FakeClock extends Clock {
  advance(durationMs: number): void;
  set(time: Date | number | string): void;
}

/** Starts at `start`, by default 2030-01-01 in UTC. Give it to `memoryStore` or `memoryTasks`. */
export function fakeClock(start: Date | number | string = '2030-01-01T00:00:00Z'): FakeClock {
  let nowMs = toMs(start);
  return {
    now: (): number => nowMs,
    advance(durationMs: number): void {
      if (!Number.isFinite(durationMs) || durationMs < 0) {
        throw new RangeError(`advance() takes 0 or more milliseconds, not ${durationMs}; use set() to go back`);
      }
      nowMs += durationMs;
    },
    set(time: Date | number | string): void {
      nowMs = toMs(time);
    },
  };
}

function toMs(time: Date | number | string): number {
  const timeMs = new Date(time).getTime();
  if (Number.isNaN(timeMs)) throw new RangeError(`${String(time)} is not a time`);
  return timeMs;
}
