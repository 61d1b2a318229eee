import { KIT_KIND } from '../kits/recipe.ts';
import { HOLD_KIND, heldLines } from '../ledger/hold.ts';
import type { StoredRecord } from '../store/port.ts';

export interface MovedBatch {
  /** Rows, or journal entries. */
  readonly moved: number;
  /** What keeps others that are old enough where they are, as a sentence. */
  readonly heldBack?: string;
}

/** A hot table and its history. */
export interface Archive {
  readonly name: string;
  /** Moves what is old enough, a batch for each step. A batch is moved whole or not at all, even beside another run. */
  batches(): AsyncIterable<MovedBatch>;
}

/** Whether commands have no more use for a record as a rule. A replay or a refund still needs it. */
export function isSettled(record: StoredRecord): boolean {
  if (record.dueAt !== null || record.key.startsWith(`${KIT_KIND}|`)) return false;
  return !record.key.startsWith(`${HOLD_KIND}|`) || heldLines(record).length === 0;
}
