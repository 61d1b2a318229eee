/** Plain JSON. */
export type Row = Readonly<Record<string, unknown>>;

/** What a field holds, so that a sink can index it before it has seen a value. */
export type FieldType = 'integer' | 'unsigned' | 'number' | 'text' | 'time' | 'json' | 'binary';
export type Fields = Readonly<Record<string, FieldType>>;

export interface Change {
  /** `move`: the row left its table for a history table. It is a delete, except to a sink with `keepMoved`. */
  readonly op: 'upsert' | 'delete' | 'move';
  /** Unique within the source. */
  readonly id: string;
  /** The whole row; for a delete or a move, as it last was. */
  readonly row: Row;
  /** What an upsert replaced: `null` for nothing, absent if that is not known. */
  readonly before?: Row | null;
  readonly table?: string;
}

export interface ChangeBatch {
  /** In the order of their commits. */
  readonly changes: readonly Change[];
  /** Behind these changes. Absent if they end inside a transaction. */
  readonly position?: string;
  /** Why the changes no longer tell the whole story, as after a TRUNCATE. The replicator then copies afresh. */
  readonly outdated?: string;
}

export interface RowPage {
  /** Upserts; moves for rows that are in a history table. */
  readonly rows: readonly Change[];
  /** Absent behind the last page. */
  readonly cursor?: string;
}

/** Chooses and forms what is copied. Both functions must depend on their arguments alone. */
export interface Shape {
  /** A row that stops matching is deleted from the sink. */
  filter?(row: Row, table: string | undefined): boolean;
  /** If it throws, the row is parked. */
  map?(row: Row, table: string | undefined): Row;
}

/** One connection to a source. After any failure the replicator closes it and opens another. */
export interface SourceSession {
  /** The server. Another one may lack the last transactions of this one. */
  readonly origin: string;
  readonly fields: Fields;
  /** It has several servers and gives rows as they are now. `follow` goes on while other calls throw `UNAVAILABLE`. */
  readonly followsThroughOutages?: boolean;
  /** A short text that changes with the choice of tables that `scan` reads. The replicator then copies afresh. */
  scope?(withHistory: boolean): string;
  /** The position behind all that a read begun after this call is sure to see. */
  head(): Promise<string>;
  /** Whether `position` is at or past `other`. */
  covers(position: string, other: string): boolean;
  /** False if the changes behind it are gone, or it lies ahead of the source. Throws `INVALID_INPUT` for nonsense. */
  canFollow(position: string): Promise<boolean>;
  /** Yields whenever the position moves, even with no changes, until the signal fires. May run several times at once. */
  follow(position: string, signal: AbortSignal): AsyncIterable<ChangeBatch>;
  /** The rows as they are now, a page at a time. `withHistory` asks for the moved rows too, if it has them. */
  scan(cursor: string | undefined, withHistory?: boolean): Promise<RowPage>;
  /** Those of these rows that exist now. */
  fetch(ids: readonly string[], withHistory?: boolean): Promise<readonly Change[]>;
  close(): Promise<void>;
}

/** Where a replicator reads. It needs no versions: the replicator numbers the changes. */
export interface Source {
  readonly shape?: Shape;
  /** Throws `INVALID_INPUT` if a setting must change, which `start()` passes on. */
  connect(): Promise<SourceSession>;
}
