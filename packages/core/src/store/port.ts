import type { HostTransaction } from '../ledger/commands.ts';
import type { EntryKind } from '../ledger/readings.ts';
import type { Copy } from '../reconciler/copy.ts';
import type { StoreEvents } from './events.ts';

/** Every quantity behind this port is a whole number of thousandths. */
export interface Quantities {
  readonly onHand: number;
  readonly reserved: number;
  readonly incoming: number;
  readonly safety: number;
  readonly allowance: number;
}

export interface LevelState extends Quantities {
  /** How many postings have touched the level. */
  readonly version: number;
  readonly updatedAt: number;
  /** The store's own pointer into the level's history. The core only carries it along. */
  readonly link: number;
}

export interface StoredLevel {
  readonly key: string;
  readonly level: LevelState;
}

/** A hold, or the memory that an id was used. */
export interface StoredRecord {
  readonly key: string;
  /** 1 when first written; every write adds 1. */
  readonly version: number;
  /** When the core wants to see the record again. */
  readonly dueAt: number | null;
  /** JSON that only the core understands. Never mutated. */
  readonly body: unknown;
}

/** The quantities are what is added; `after` is the level that results. */
export interface LevelChange extends Quantities {
  readonly key: string;
  readonly after: LevelState;
}

export interface Notes {
  reservation?: string;
  deduct?: string;
  from?: string;
  to?: string;
  receipt?: string;
  occurredAt?: number;
  reason?: string;
  forced?: true;
  actor?: string;
  channel?: string;
  /** As JSON text. */
  meta?: string;
}

/** One command's changes at one location. A store writes all of it and journals it, or does nothing. */
export interface Posting {
  readonly kind: EntryKind;
  readonly id: string;
  readonly owner: string;
  readonly location: string;
  readonly at: number;
  readonly notes: Notes | undefined;
  readonly changes: readonly LevelChange[];
  readonly records: readonly StoredRecord[];
}

/** The state that an operation is decided on. */
export interface View {
  /** By the store's clock. */
  readonly now: number;
  level(key: string): LevelState;
  record(key: string): StoredRecord | undefined;
}

export interface Decision<Result> {
  readonly result: Result;
  readonly posting?: Posting;
  /** The levels that had too little for sale. */
  readonly short?: readonly string[];
}

/** A command as a store sees it: what it reads, and a pure function from that to a posting. */
export interface Operation<Result = unknown> {
  readonly location: string;
  readonly levels: readonly string[];
  readonly records: readonly string[];
  /**
   * What `records` probably are, in order. A store may decide on these without reading them, if its write then fails
   * on any other version. It must read them before it gives an answer that writes nothing. A record here is one that
   * the store gave out or that follows from one, and not one that an operation which `trustsRecentIds` has seen.
   */
  readonly assumed?: readonly (StoredRecord | undefined)[];
  /** It only adds stock, so it is right whatever else has happened at the location. */
  readonly additive?: boolean;
  /** So frequent that a fast tier checks its id only against the recent ones, and leaves older replays to the record. */
  readonly trustsRecentIds?: boolean;
  /** It mends the record's own rows, so it goes there whoever decides for the location. */
  readonly repairsRecord?: boolean;
  /** May be called several times; the last call counts. If it throws, only this operation fails. */
  decide(view: View): Decision<Result>;
}

export interface Applied<Result> {
  readonly decision: Decision<Result>;
  /** Whether any record may have been due. Matters only for a decision that is `short`. */
  readonly hasDue: boolean;
}

export interface JoinedTransaction {
  readonly transaction: HostTransaction;
  /** To be called once the host has committed the posting, and never if it rolls back. */
  readonly afterCommit?: (posting: Posting) => void;
}

/** Keys that start with `prefix`, in the store's own order. */
export interface KeyRange {
  readonly prefix: string;
  readonly after?: string;
  readonly limit: number;
}

export interface DueRange {
  /** Asks instead for the records whose `dueAt` is exactly this, a time that never comes. */
  readonly tray?: number;
  /** The page must show every command that this store has answered, even if a tier has to wait for its record. */
  readonly fresh?: boolean;
  /** The last record of the page before. */
  readonly after?: StoredRecord;
  readonly limit: number;
}

/** One key at a known location, or all keys that start with a prefix, at any location. */
export type RecordQuery = { readonly key: string; readonly location: string } | { readonly prefix: string };

export interface PlacedPosting {
  readonly posting: Posting;
  readonly position: number;
  readonly cursor: string;
}

export interface PostingPage {
  readonly postings: readonly PlacedPosting[];
  readonly cursor: string;
}

/** A store's whole content at one instant, in pages. Each part can be read more than once. */
export interface Books {
  levels(prefix: string): AsyncIterable<readonly StoredLevel[]>;
  records(prefix: string): AsyncIterable<readonly StoredRecord[]>;
  /**
   * In the order they touched each level. `link` is what a level holds if these were its last postings.
   * Those decided before `since` may be left out.
   */
  postings(since?: number): AsyncIterable<{ readonly postings: readonly Posting[]; readonly link: number }>;
}

/** Sums of levels at one instant, and just which postings they include. */
export interface LevelSums {
  readonly levels: number;
  readonly saleable: number;
  readonly onHand: number;
  /** All postings up to this position, and none behind it. */
  readonly position: number;
  /** And these, which had no position yet. */
  readonly unplaced: readonly Posting[];
}

/** What one database's journal knows of earlier times. */
export interface JournalPast {
  /** The cursor before the first posting decided after the instant. All that was committed by then is in front of it. */
  cursorAt(at: number): Promise<string>;
  /** When each level reached the `version` and `link` given, which it had at a cursor of `head` or `cursorAt`; 0 if not known. */
  changedAt(levels: readonly StoredLevel[]): Promise<readonly number[]>;
  /** Of the levels under any of the prefixes, for a store that can add them up faster than they are scanned. */
  sums?(prefixes: readonly string[], timeoutMs: number): Promise<LevelSums>;
}

export interface StoreJournal {
  /** Without it, there are no snapshots as of a past instant. A router has none: each of its stores has its own. */
  readonly past?: JournalPast;
  /**
   * Postings behind a cursor, none skipped. The page is empty only if all that was committed before the call has been read.
   * Throws `JOURNAL_REWOUND` for a cursor whose posting the store no longer has.
   */
  read(after: string, limit: number): Promise<PostingPage>;
  /** A cursor behind all that was committed before the call. */
  head(): Promise<string>;
  /** The postings that touched a level, newest first. */
  history(key: string): AsyncIterable<Posting>;
  loadCursor(reader: string): Promise<string | undefined>;
  /** `undefined` forgets the reader. */
  saveCursor(reader: string, cursor: string | undefined): Promise<void>;
}

/** How a store reaches the ledgers that use it. */
export interface StoreObserver {
  report(during: string, error: unknown): void;
  notify<Name extends keyof StoreEvents>(name: Name, payload: StoreEvents[Name]): void;
}

/** The stores behind a router. No instant, position or transaction spans two of them. */
export interface Routing {
  /** By name, in the order of the names. */
  readonly stores: ReadonlyMap<string, LedgerStore>;
  storeOf(location: string): LedgerStore;
}

/** Keeps levels, records and the journal. It knows no business rule. */
export interface LedgerStore {
  /** Decides and posts as if no other operation ran at the same time, and resolves once that is durable. */
  apply<Result>(operation: Operation<Result>, joined?: JoinedTransaction): Promise<Applied<Result>>;
  levels(keys: readonly string[], transaction?: HostTransaction): Promise<readonly LevelState[]>;
  scanLevels(range: KeyRange): Promise<readonly StoredLevel[]>;
  findRecords(query: RecordQuery, transaction?: HostTransaction): Promise<readonly StoredRecord[]>;
  scanRecords(range: KeyRange): Promise<readonly StoredRecord[]>;
  /** Records whose `dueAt` has come, by `dueAt` and then by key. */
  dueRecords(range: DueRange, transaction?: HostTransaction): Promise<readonly StoredRecord[]>;
  /** For a store that can tell at no cost. Reads then never show a hold that is due. */
  hasDue?(): boolean;
  readonly journal: StoreJournal;
  /** Throws if a server that commands need, beside the journal's, does not answer. */
  ping?(): Promise<void>;
  /** What the store keeps beside its record, for the reconciler. */
  readonly copies?: readonly Copy[];
  /** Only a tier has it: the store behind it, whose levels are never older than the journal, nor ahead of it. */
  readonly uncached?: LedgerStore;
  /** Names the store's database, or the one that a transaction is on. A router compares the two. */
  identity?(transaction?: HostTransaction): Promise<string | undefined>;
  /** Only a router has it. */
  readonly routing?: Routing;
  audit<Result>(work: (books: Books) => Promise<Result>): Promise<Result>;
  /** A ledger starts to use the store. The function returned finishes what the store does for that ledger. */
  attach(observer: StoreObserver): () => Promise<void>;
}

/** The cursor before the first entry of any journal. */
export const JOURNAL_START = '0';

export const UNSEEN_LEVEL: LevelState = {
  onHand: 0,
  reserved: 0,
  incoming: 0,
  safety: 0,
  allowance: 0,
  version: 0,
  updatedAt: 0,
  link: 0,
};
