import type { Fields, Row } from './source.ts';

export interface Write {
  readonly id: string;
  /** A safe integer. A write with a lower version than its id has seen is ignored, even if that was a delete. */
  readonly version: number;
  /** `null` deletes. */
  readonly row: Row | null;
  /** The row is in a history table, and stays although the source no longer has it. */
  readonly moved?: boolean;
}

export interface StoredRow extends Write {
  readonly row: Row;
}

/** A row that the sink will not take as it is. */
export interface Rejection {
  readonly id: string;
  readonly cause: string;
}

/** An empty successor of a sink, which readers do not see yet. It starts with the sink's moved rows. */
export interface SinkDraft {
  write(writes: readonly Write[]): Promise<readonly Rejection[]>;
  /** Takes the sink's place in one step, and keeps its identity. */
  publish(): Promise<void>;
}

/** Where a replicator writes. A call that throws is made again. */
export interface Sink {
  /** Makes what is missing. Gives an identity that changes if the contents were lost, which starts a fresh copy. */
  prepare(fields: Fields): Promise<string>;
  /** Resolves once all but the rejected are durable. No id comes twice in a call; calls may overlap. */
  write(writes: readonly Write[]): Promise<readonly Rejection[]>;
  /** Those of these rows that it has, with every write that has been answered. */
  get(ids: readonly string[]): Promise<readonly StoredRow[]>;
  /** The ids of all rows but the moved, a page at a time. */
  ids(): AsyncIterable<readonly string[]>;
  /** Drops any earlier draft. */
  draft?(fields: Fields): Promise<SinkDraft>;
}
