import type { Checkpoint } from './pipeline.ts';
import { NO_ROWS, type RowCounts, type Tally, totalsOf } from './rows.ts';
import type { Cut } from './source.ts';

export interface TaskName {
  readonly date: string;
  /** `null` for all. */
  readonly owner: string | null;
}

interface TaskHeading extends TaskName {
  /** `invalid`: validation failed. Only `done` has changed what readers see. */
  state: 'waiting' | 'running' | 'done' | 'invalid' | 'failed';
  /** Rises with each start and restart. Only the worker of the latest can record progress or publish. */
  version: number;
  /** Host name and process id. */
  worker: string | null;
  restarts: number;
  heartbeatAt: number | null;
  startedAt: number | null;
  finishedAt: number | null;
  /** Why it ended without a snapshot, or was last restarted. */
  error: string | null;
}

/** The taking of one snapshot, for one owner and date. */
export interface SnapshotTask extends TaskHeading {
  source: string | null;
  exact: boolean;
  cut: Cut | null;
  /** The instant that it shows. */
  at: number | null;
  /** `null` until the source has been counted. */
  expected: RowCounts | null;
  read: RowCounts;
  written: RowCounts;
  /** Written so far. */
  rows: number;
  onHand: number;
}

/** One reading of one source. */
export interface Pass {
  readonly run: string;
  /** Which of the job's sources. */
  readonly sourceAt: number;
  readonly source: string;
  at: number;
  cut: Cut | null;
  expected: Tally | null;
  read: Tally;
  written: Tally;
  /** Everything up to here is written, or in the queue. */
  checkpoint: Checkpoint | null;
}

export interface TaskRow extends TaskHeading {
  /** The same through restarts, and another for a rerun. */
  readonly id: string;
  /** Fences as the version does, and also after the server has lost the row. */
  claim: string | null;
  readonly askedFor: number | null;
  readonly locations: readonly string[] | null;
  pass: Pass | null;
}

export function isOpen(task: TaskRow | undefined): task is TaskRow & { state: 'waiting' | 'running' } {
  return task?.state === 'waiting' || task?.state === 'running';
}

export function titleOf({ date, owner }: TaskName): string {
  return `the snapshot of ${date}${owner === null ? '' : ` for ${JSON.stringify(owner)}`}`;
}

function counts({ saleable, other }: Tally = NO_ROWS): RowCounts {
  return { saleable, other };
}

export function presentTask({ id: _i, claim: _c, locations: _l, askedFor, pass, ...heading }: TaskRow): SnapshotTask {
  return {
    ...heading,
    source: pass?.source ?? null,
    exact: Boolean(pass?.cut),
    cut: pass?.cut ?? null,
    at: pass?.at ?? askedFor,
    expected: pass?.expected ? counts(pass.expected) : null,
    read: counts(pass?.read),
    written: counts(pass?.written),
    ...totalsOf(pass?.written ?? NO_ROWS),
  };
}
