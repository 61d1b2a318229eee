import type { KeyRange } from '../store/port.ts';

/** A row's place in a named line, which is ordered by time and then by key. */
export interface LinePlace {
  readonly line: string;
  readonly at: number;
}

/** All text is exact. Keys have up to 2,000 bytes, sources 2,600 and lines 1,000. */
export interface SyncRow {
  readonly key: string;
  /** Names the write that made this row: a whole number from 1 to 2^48. */
  readonly stamp: number;
  /** The ledger level that the row follows. */
  readonly source?: string;
  /** Work to do. */
  readonly queue?: LinePlace;
  /** Failures, and rows to purge. */
  readonly list?: LinePlace;
  readonly value: string;
}

export interface SyncWrite extends SyncRow {
  /** The stamp that the row must have; 0 if there must be no row. */
  readonly expected: number;
}

export type LineIndex = 'queue' | 'list';

export interface LineRange {
  readonly line: string;
  /** The last row of the page before. */
  readonly after?: { readonly at: number; readonly key: string };
  /** Included. */
  readonly until?: number;
  readonly limit: number;
}

/** Keeps links, deliveries, failures, accounts and orders as rows that are compared and set. It knows no rule. */
export interface SyncStore {
  /** Nothing outlives the process, so nothing is at rest. */
  readonly volatile?: boolean;
  /** Those of the rows that exist, in any order. */
  read(keys: readonly string[]): Promise<readonly SyncRow[]>;
  /** In the store's own order of keys. */
  scan(range: KeyRange): Promise<readonly SyncRow[]>;
  /** The rows that follow any of these levels, in any order. */
  following(sources: readonly string[]): Promise<readonly SyncRow[]>;
  line(index: LineIndex, range: LineRange): Promise<readonly SyncRow[]>;
  /** Each line that starts with the prefix and has rows, with its earliest time. It costs by lines, not by rows. */
  lines(index: LineIndex, prefix: string): Promise<readonly LinePlace[]>;
  /** The rows in all lines that start with the prefix. */
  count(index: LineIndex, prefix: string): Promise<number>;
  /**
   * Writes each row whose stamp is as expected, and gives the keys of the others. It may also give a key that was
   * written and at once written over, and may write anew a row that was removed since it was read.
   */
  write(rows: readonly SyncWrite[]): Promise<readonly string[]>;
  /** Removes each row that still has this stamp. */
  remove(rows: readonly Pick<SyncRow, 'key' | 'stamp'>[]): Promise<void>;
}
