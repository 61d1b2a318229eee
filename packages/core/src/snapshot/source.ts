import type { StockRow, Tally } from './rows.ts';

/** A place in one database's journal. */
export interface CutPoint {
  /** Its name under `routedStore`, else `null`. */
  database: string | null;
  /** Entries up to and including this one are in the snapshot. */
  position: number;
  cursor: string;
}

export type Cut = readonly CutPoint[];

export interface QueryTerms {
  readonly signal: AbortSignal;
  readonly timeoutMs: number;
}

export interface SourceRequest {
  /** `null` for all. */
  readonly owner: string | null;
  readonly locations: readonly string[] | null;
  /** What `pin` gave, if the source has cuts. */
  readonly cut: Cut | null;
  readonly pageSize: number;
  /** Every query goes through this, which times it out and tries it again. `long` is for one made of many. */
  query<Result>(send: (terms: QueryTerms) => Promise<Result>, options?: { long?: boolean }): Promise<Result>;
}

export interface SourcePage {
  readonly rows: StockRow[];
  /** JSON. Where reading goes on behind this page. */
  readonly cursor: unknown;
}

export interface PinRequest extends Pick<SourceRequest, 'query'> {
  readonly run: string;
  /** The instant, or `null` for the present. */
  readonly at: number | null;
  readonly now: number;
}

/** Where a snapshot's rows come from. */
export interface SnapshotSource {
  /** Recorded in the snapshot. */
  readonly name: string;
  /** Only an exact source has them: it gives the same rows for a cut, however often and late it is read. */
  readonly cuts?: {
    /** Fixes a cut, and keeps it readable until the run is released. */
    pin(request: PinRequest): Promise<Cut>;
    release(run: string): Promise<void>;
  };
  tally(request: SourceRequest): Promise<Tally>;
  /** Each key once. Only a source with cuts is asked to go on behind a cursor. */
  pages(request: SourceRequest, after?: unknown): AsyncIterable<SourcePage>;
}
