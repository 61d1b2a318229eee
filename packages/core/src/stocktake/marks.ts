import { createHash } from 'node:crypto';
import type { Heading } from '../ledger/posting.ts';
import { recordKey } from '../store/keys.ts';
import type { StoredRecord, View } from '../store/port.ts';

/** Where a level's counts and dated sales notice each other. Times are 0 for never. */
export interface Mark {
  readonly countedAt: number;
  /** The latest time of a count that has had to read the level's history. */
  readonly watchedAt: number;
  /** How many counts, and sales from before `watchedAt`, there have been. Only these can upset what such a count has read. */
  readonly upsets: number;
}

// The stored form: only ever add at its end.
type MarkRow = [countedAt: number, watchedAt: number, upsets: number];

const ITEM_LENGTH_MAX = 200;

export function markKey({ owner, location }: Heading, item: string): string {
  // A whole item may not fit in a record's key. No item starts with the separator.
  const id = item.length > ITEM_LENGTH_MAX ? `|${createHash('sha256').update(item).digest('base64url')}` : item;
  return recordKey('counted', owner, id, location);
}

export function readMark(view: View, key: string): Mark {
  const [countedAt, watchedAt, upsets] = (view.record(key)?.body as MarkRow | undefined) ?? [0, 0, 0];
  return { countedAt, watchedAt, upsets };
}

function writeMark(view: View, key: string, { countedAt, watchedAt, upsets }: Mark): StoredRecord {
  const body: MarkRow = [countedAt, watchedAt, upsets];
  return { key, version: (view.record(key)?.version ?? 0) + 1, dueAt: null, body };
}

export function markCounted(view: View, key: string, countedAt: number): StoredRecord {
  const mark = readMark(view, key);
  return writeMark(view, key, { ...mark, countedAt, upsets: mark.upsets + 1 });
}

export function markWatched(view: View, key: string, watchedAt: number): StoredRecord {
  return writeMark(view, key, { ...readMark(view, key), watchedAt });
}

/** Written even if it stays the same, since a store guards only the records that are written. */
export function markSold(view: View, key: string, occurredAt: number): StoredRecord {
  const mark = readMark(view, key);
  return writeMark(view, key, occurredAt < mark.watchedAt ? { ...mark, upsets: mark.upsets + 1 } : mark);
}
