import type { Item } from '../ledger/commands.ts';
import type { LevelKey } from '../ledger/readings.ts';

// A key is its parts joined by `|`, a default being the empty text:
//   level   owner|location|sku, then |grade|type|status unless all three are defaults
//   record  kind|owner|id|location, so that a prefix finds an id at every location

export const DEFAULT_OWNER = 'default';
export const STANDARD = 'standard';
export const SALEABLE = 'saleable';

function escapePart(part: string): string {
  return part.includes('|') || part.includes('%') ? part.replaceAll('%', '%25').replaceAll('|', '%7C') : part;
}

function unescapePart(part: string): string {
  return part.includes('%') ? part.replaceAll('%7C', '|').replaceAll('%25', '%') : part;
}

function writePart(part: string, usual: string): string {
  return part === usual ? '' : escapePart(part);
}

function readPart(part: string | undefined, usual: string): string {
  return part ? unescapePart(part) : usual;
}

/** The end of a level's key, which names it within its location. */
export function itemKey(sku: string, grade: string, type: string, status: string): string {
  if (grade === STANDARD && type === STANDARD && status === SALEABLE) return escapePart(sku);
  return `${escapePart(sku)}|${writePart(grade, STANDARD)}|${writePart(type, STANDARD)}|${writePart(status, SALEABLE)}`;
}

/** What the keys of all parts that start with this text start with. */
export function partPrefix(text: string): string {
  return escapePart(text);
}

export function ownerPrefix(owner: string): string {
  return `${writePart(owner, DEFAULT_OWNER)}|`;
}

export function locationPart(location: string): string {
  return `${escapePart(location)}|`;
}

export function locationPrefix(owner: string, location: string): string {
  return ownerPrefix(owner) + locationPart(location);
}

/** `}` follows `|`, so this is behind every key with the prefix and before any other. */
export function behind(prefix: string): string {
  return `${prefix.slice(0, -1)}}`;
}

export function levelKey({ owner, location, sku, grade, type, status }: LevelKey): string {
  return locationPrefix(owner, location) + itemKey(sku, grade, type, status);
}

export function parseLevelKey(key: string): LevelKey {
  const parts = key.split('|');
  return {
    owner: readPart(parts[0], DEFAULT_OWNER),
    location: readPart(parts[1], ''),
    sku: readPart(parts[2], ''),
    grade: readPart(parts[3], STANDARD),
    type: readPart(parts[4], STANDARD),
    status: readPart(parts[5], SALEABLE),
  };
}

/** Also of what is `behind` a location's prefix. */
export function locationOfLevel(key: string): string {
  const start = key.indexOf('|') + 1;
  return unescapePart(key.slice(start, key.indexOf('|', start)));
}

export function isSaleableKey(key: string): boolean {
  const itemStart = key.indexOf('|', key.indexOf('|') + 1) + 1;
  return key.endsWith('|') || !key.includes('|', itemStart);
}

export function itemOfLevel(key: string): string {
  return key.slice(key.indexOf('|', key.indexOf('|') + 1) + 1);
}

/** An item as users write it, without the parts that are defaults. */
export function parseItemKey(key: string): Item {
  if (!key.includes('|')) return { sku: unescapePart(key) };
  const [sku = '', grade, type, status] = key.split('|');
  const item: Item = { sku: unescapePart(sku) };
  if (grade) item.grade = unescapePart(grade);
  if (type) item.type = unescapePart(type);
  if (status) item.status = unescapePart(status);
  return item;
}

export interface RecordKey {
  kind: string;
  owner: string;
  id: string;
  location: string;
}

export function recordPrefix(kind: string, owner: string, id: string): string {
  return `${kind}|${ownerPrefix(owner)}${escapePart(id)}|`;
}

export function recordKey(kind: string, owner: string, id: string, location: string): string {
  return recordPrefix(kind, owner, id) + escapePart(location);
}

export function parseRecordKey(key: string): RecordKey {
  const [kind = '', owner, id, location] = key.split('|');
  return { kind, owner: readPart(owner, DEFAULT_OWNER), id: readPart(id, ''), location: readPart(location, '') };
}
