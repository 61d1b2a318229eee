export const DAY_MS = 86_400_000;

/** A `Date`, milliseconds since 1970, or ISO 8601 text with an offset. */
export type Time = Date | number | string;

export interface Clock {
  /** Milliseconds since 1970 UTC. */
  now(): number;
}

export const systemClock: Clock = { now: (): number => Date.now() };
