import { createHash } from 'node:crypto';
import type { Heading } from '../ledger/posting.ts';
import { recordKey } from '../store/keys.ts';
import type { StoredRecord, View } from '../store/port.ts';

// A level's mark tells when it was last counted. Counts and dated sales both rewrite it, so that each notices the other.

const ITEM_LENGTH_MAX = 200;

export function markKey({ owner, location }: Heading, item: string): string {
  // A whole item may not fit in a record's key. No item starts with the separator.
  const id = item.length > ITEM_LENGTH_MAX ? `|${createHash('sha256').update(item).digest('base64url')}` : item;
  return recordKey('counted', owner, id, location);
}

/** 0 for never. */
export function lastCounted(view: View, key: string): number {
  return (view.record(key)?.body as [countedAt: number] | undefined)?.[0] ?? 0;
}

export function markVersion(view: View, key: string): number {
  return view.record(key)?.version ?? 0;
}

export function writeMark(view: View, key: string, countedAt: number = lastCounted(view, key)): StoredRecord {
  return { key, version: markVersion(view, key) + 1, dueAt: null, body: [countedAt] };
}
