import { messageOf } from '../support/errors.ts';
import type { Route } from './options.ts';
import type { Write } from './sink.ts';
import type { Change, Fields, FieldType, Row } from './source.ts';

/** A write on its way to a sink. */
export interface Entry extends Write {
  version: number;
  /** Why the host's functions could not form the row. It is parked, not written. */
  readonly fault?: string;
  /** Its rough size. */
  readonly bytes: number;
  /** The queue's key, if that is not the id. */
  readonly key?: string;
  /** It was read from the table, so the log cannot give it again. */
  read?: boolean;
}

const FIELD_BYTES = 24;

function bytesOf(row: Row): number {
  let bytes = 0;
  for (const field in row) {
    const value = row[field];
    const isSmall = typeof value === 'number' || value === null || value === undefined;
    bytes += FIELD_BYTES + (isSmall ? 0 : (typeof value === 'string' ? value : JSON.stringify(value)).length);
  }
  return bytes;
}

/** Undefined if a filter leaves it out. */
function shaped({ shapes }: Route, given: Row, table: string | undefined): Row | undefined {
  let row = given;
  for (const { filter, map } of shapes) {
    const matches: unknown = filter ? filter(row, table) : true;
    if (matches instanceof Promise) throw new Error('filter must not be async');
    if (!matches) return undefined;
    if (map) row = map(row, table);
    if (typeof row !== 'object' || row === null || Array.isArray(row) || row instanceof Promise) {
      throw new Error('map must return an object, and must not be async');
    }
  }
  return row;
}

export function deletion(id: string): Entry {
  return { id, version: 0, row: null, bytes: id.length };
}

function keyOf({ partitionBy }: Route, row: Row): string | undefined {
  return partitionBy && String(partitionBy(row));
}

/** Undefined if the sink cannot have had the row. */
function removal(route: Route, { id, table }: Change, last: Row | null | undefined): Entry | undefined {
  if (last === undefined) return deletion(id);
  try {
    const row = last && shaped(route, last, table);
    return row ? { ...deletion(id), key: keyOf(route, row) } : undefined;
  } catch {
    // It may be parked, or be there from before it broke.
    return deletion(id);
  }
}

/** Undefined if the change does not concern the sink. */
function entryOf(route: Route, change: Change): Entry | undefined {
  const { op, id } = change;
  if (op === 'delete' || (op === 'move' && !route.keepMoved)) return removal(route, change, change.row);
  try {
    const row = shaped(route, change.row, change.table);
    if (!row) return removal(route, change, op === 'move' ? null : change.before);
    return { id, version: 0, row, moved: op === 'move' || undefined, bytes: bytesOf(row), key: keyOf(route, row) };
  } catch (error) {
    return { ...deletion(id), fault: `The row could not be mapped: ${messageOf(error)}` };
  }
}

export function entriesOf(route: Route, changes: readonly Change[]): Entry[] {
  const entries: Entry[] = [];
  for (const change of changes) {
    const entry = entryOf(route, change);
    if (entry) entries.push(entry);
  }
  return entries;
}

/** Of rows that were read from the source, those that belong in the sink. */
export function belonging(route: Route, rows: readonly Change[]): Entry[] {
  return entriesOf(route, rows).filter(({ row, fault }) => row !== null || fault !== undefined);
}

/** A map often turns a code into a name, or text into an object. A sink guesses these types well enough from values. */
const OFTEN_MAPPED: readonly FieldType[] = ['integer', 'text', 'binary'];

export function fieldsFor({ shapes }: Route, fields: Fields): Fields {
  if (!shapes.some(({ map }) => map)) return fields;
  return Object.fromEntries(Object.entries(fields).filter(([, type]) => !OFTEN_MAPPED.includes(type)));
}
