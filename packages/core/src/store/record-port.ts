import { KucunError } from '../support/errors.ts';
import type { LedgerStore, LevelState, Posting, StoredRecord } from './port.ts';

export interface HandoverStage {
  /** Rises each time the location is handed over, which fences whoever decided under the one before. */
  readonly epoch: number;
  /**
   * `opening`, `open` and `closing`: a faster tier decides; while `closing`, whoever reaches the tier drains it.
   * `kept`: it was taken back, and stays until it is handed over again.
   */
  readonly state: 'opening' | 'open' | 'closing' | 'kept';
}

/** How far the record has followed the tier's numbered batches. The mark tells a batch from another with its number. */
export interface Progress {
  readonly drained: number;
  readonly mark: string;
}

export interface Handover extends HandoverStage, Progress {
  readonly location: string;
}

/** Keys that the record changed behind the tier's back. */
export interface StaleKeys {
  readonly id: number;
  readonly location: string;
  readonly levels: readonly string[];
  readonly records: readonly string[];
}

/** What the record has of some keys. */
export interface RecordRows {
  readonly levels: ReadonlyMap<string, LevelState>;
  readonly records: ReadonlyMap<string, StoredRecord | undefined>;
}

/** Lets another tier decide for a location while the record follows. */
export interface Handovers {
  /** Names this record, so that two of them can share one tier. */
  identity(): Promise<string>;
  /** Like `read`, it refuses a read-only server, which may be a replica that lags. */
  list(location?: string): Promise<readonly Handover[]>;
  read(location: string, levels: readonly string[], records: readonly string[]): Promise<RecordRows>;
  /** Waits for the writes under way at the location. Does nothing unless the stage is still `from`. */
  change(location: string, from: HandoverStage | undefined, to: HandoverStage): Promise<void>;
  /**
   * Writes the tier's postings and the new progress together, and gives those it left out because their records were not
   * at the version before. `undefined`, with nothing written, unless the handover is still as in `from`.
   */
  absorb(from: Handover, to: Progress, postings: readonly Posting[]): Promise<readonly Posting[] | undefined>;
  /** The next page, by id. Empty at the end. */
  staleKeys(afterId: number): Promise<readonly StaleKeys[]>;
  forgetStaleKeys(ids: readonly number[]): Promise<void>;
  /** The records written at a location lately, or `undefined` if the journal has too much of that time to look through. */
  recentRecords(location: string, windowMs: number): Promise<readonly StoredRecord[] | undefined>;
  /** The earliest `dueAt` of any record. */
  soonestDue(): Promise<number | undefined>;
}

/** A store that another tier can stand in front of. */
export interface RecordStore extends LedgerStore {
  readonly handovers: Handovers;
}

export function handedOver(location: string, inTransaction: boolean): KucunError {
  const remedy = inTransaction
    ? 'so no transaction can take part. Send the command without one'
    : "so other stores may only add stock there. Use a store with acknowledge: 'redis'";
  const message = `Redis decides for the location ${JSON.stringify(location)}, ${remedy}, or take the location back.`;
  return new KucunError(inTransaction ? 'INVALID_INPUT' : 'UNAVAILABLE', message, { cause: { handedOver: location } });
}

export function isHandedOver(error: unknown): boolean {
  return (error as { cause?: { handedOver?: unknown } } | undefined)?.cause?.handedOver !== undefined;
}
