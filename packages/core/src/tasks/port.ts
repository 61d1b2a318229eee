import type { KeyRange } from '../store/port.ts';

export interface TaskRow {
  readonly key: string;
  /** Names the write that made this row. No two writes share one. */
  readonly stamp: string;
  /** Where `scan` finds the row. No two rows share one. */
  readonly place: string;
  readonly value: string;
}

export interface TaskRows {
  /** The server's clock: milliseconds since 1970, with a fraction if it has one. */
  readonly now: number;
  readonly rows: readonly TaskRow[];
}

export interface TaskWrite {
  readonly key: string;
  /** The stamp that the row must have; undefined if there must be no row. */
  readonly expected: string | undefined;
  /** Another row, which must have this stamp. */
  readonly guard: Pick<TaskRow, 'key' | 'stamp'> | undefined;
  /** The server's clock must be earlier than this. */
  readonly before: number;
  readonly stamp: string;
  /** Undefined deletes the row. */
  readonly next: Pick<TaskRow, 'place' | 'value'> | undefined;
}

/**
 * All that leases, state, jobs and schedules need of a server: rows that are compared and set, in one order.
 * Keys and places are exact text of up to 2,600 bytes. No call may wait for ever.
 */
export interface TaskStore {
  /** Those of the rows that exist, in any order. */
  read(keys: readonly string[]): Promise<TaskRows>;
  /** The rows whose places are in the range, in the order of the places' UTF-8 bytes. */
  scan(range: KeyRange): Promise<TaskRows>;
  /**
   * Checks and writes in one step, which a paused caller cannot hold open. False promises that nothing was written,
   * even if a driver sent the write twice; a store that cannot tell throws `OUTCOME_UNKNOWN`.
   */
  write(write: TaskWrite): Promise<boolean>;
}
