import type { LevelKey } from '../ledger/readings.ts';
import { SALEABLE } from '../store/keys.ts';
import type { GroupField, SnapshotRow, StockQuantities, StockRow, Tally } from './rows.ts';
import type { Cut } from './source.ts';

/** One writing of a day's rows. */
export interface RunName {
  readonly date: string;
  /** Letters, digits and dashes. */
  readonly run: string;
}

/** What a snapshot records about itself. */
export interface Snapshot extends RunName {
  /** `null` for all. */
  readonly owner: string | null;
  readonly locations: readonly string[] | null;
  readonly source: string;
  /** The rows are the source's state at the cut. */
  readonly exact: boolean;
  readonly cut: Cut | null;
  /** The instant that it shows or, if it is not exact, when reading began. */
  readonly at: number;
  readonly rows: number;
  readonly onHand: number;
}

/** The runs of a day that readers see. */
export interface Shown {
  /** Runs of one owner each. */
  readonly owners: readonly { readonly owner: string; readonly run: string }[];
  /** A run of all owners, less those whose rows have since been replaced or removed. */
  readonly all: { readonly run: string; readonly except: readonly string[] } | null;
}

export interface Manifest extends Shown {
  /** Names the last swap. No two share one. */
  readonly stamp: string;
}

export interface RowSelection {
  readonly date: string;
  /** Default: what the manifest shows at the moment of the query. */
  readonly shown?: Shown;
  /** A row must have one of each field's values. */
  readonly values: Readonly<Partial<Record<GroupField, readonly string[]>>>;
  readonly saleable?: boolean;
  readonly limit: number;
  /** The caller sorts the rows itself, and has no use for a page that is full. */
  readonly anyOrder?: boolean;
}

export type Group = Partial<Pick<StockRow, GroupField>>;

export interface GroupTotal extends Group, StockQuantities {
  rows: number;
}

/** Keeps the runs of each day, and shows readers only those in the day's manifest. Every write is safe to repeat. */
export interface Snapshots {
  /** Makes room for the day, with an empty manifest, unless it is there. */
  open(date: string): Promise<void>;
  /** Durable when it resolves. A key that the run has is replaced. `INVALID_INPUT` if a row can never be written. */
  write(name: RunName, rows: readonly StockRow[], signal?: AbortSignal): Promise<void>;
  /** Makes the run's rows searchable, and counts them as a reader would find them. */
  tally(name: RunName): Promise<Tally>;
  /** The run's row for each key, if it has one. */
  find(name: RunName, keys: readonly LevelKey[]): Promise<(StockRow | undefined)[]>;
  /** The first description of a run stands. */
  describe(snapshot: Snapshot): Promise<void>;
  /** Of those runs that are described and not discarded. */
  descriptions(date: string, runs: readonly string[]): Promise<Snapshot[]>;
  /** Undefined if the day is not open. */
  manifest(date: string): Promise<Manifest | undefined>;
  /** Changes what readers see, and the stamp, in one step. False unless the stamp was still that of `from`. */
  swap(date: string, from: Manifest, to: Shown): Promise<boolean>;
  /** Removes the run's description, and then its rows. */
  discard(name: RunName): Promise<void>;
  /** Removes the whole day. Later writes to it are refused. */
  drop(date: string): Promise<void>;
  /** The open days, oldest first. */
  dates(): Promise<string[]>;
  /** In `ROW_ORDER`, by UTF-8 bytes. Nothing for a day that is not open. */
  search(selection: RowSelection, after?: LevelKey): Promise<SnapshotRow[]>;
  /** In the order of the fields' values, `null` first. With no field, one total, or none if there are no rows. */
  totals(selection: RowSelection, by: readonly GroupField[], after?: Group): Promise<GroupTotal[]>;
}

export const NOTHING_SHOWN: Shown = { owners: [], all: null };

export function runsOf({ owners, all }: Shown): string[] {
  return [...(all ? [all.run] : []), ...owners.map(({ run }) => run)];
}

export function matcherOf({ values, saleable }: RowSelection): (row: Group) => boolean {
  const wanted = Object.entries(values).map(([field, some]) => [field as GroupField, new Set<unknown>(some)] as const);
  return (row: Group): boolean =>
    (saleable === undefined || saleable === (row.status === SALEABLE)) &&
    wanted.every(([field, some]) => some.has(row[field]));
}
