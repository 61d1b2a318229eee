import { parseLevelKey } from '../store/keys.ts';
import type { LevelChange, LevelState, Posting } from '../store/port.ts';
import { availableOf, fromScaled, sellableOf } from './quantity.ts';
import type { Entry, EntryChange, EntryKind, Level, LevelRow } from './readings.ts';

// Turns what stores keep into what users read.

export function toLevel(level: LevelState): Level {
  return {
    onHand: fromScaled(level.onHand),
    reserved: fromScaled(level.reserved),
    available: fromScaled(availableOf(level)),
    sellable: fromScaled(sellableOf(level)),
    incoming: fromScaled(level.incoming),
    safety: fromScaled(level.safety),
    allowance: fromScaled(level.allowance),
    version: level.version,
  };
}

export function pickLevel({
  onHand,
  reserved,
  available,
  sellable,
  incoming,
  safety,
  allowance,
  version,
}: Level): Level {
  return { onHand, reserved, available, sellable, incoming, safety, allowance, version };
}

export function toLevelRow(key: string, level: LevelState): LevelRow {
  const row = Object.assign(parseLevelKey(key), toLevel(level)) as LevelRow;
  row.updatedAt = level.updatedAt;
  return row;
}

export function toEntryChange({ key, onHand, reserved, incoming, safety, allowance, after }: LevelChange): EntryChange {
  const { sku, grade, type, status } = parseLevelKey(key);
  const delta: EntryChange['delta'] = {
    onHand: fromScaled(onHand),
    reserved: fromScaled(reserved),
    incoming: fromScaled(incoming),
  };
  if (safety !== 0) delta.safety = fromScaled(safety);
  if (allowance !== 0) delta.allowance = fromScaled(allowance);
  return { sku, grade, type, status, delta, level: toLevel(after) };
}

/** A posting of these kinds that names no reservation has the reservation's id as its own. */
const HOLD_KINDS: ReadonlySet<EntryKind> = new Set(['reserve', 'extend', 'commit', 'release', 'expire']);

export function reservationOf({ kind, id, notes }: Posting): string | undefined {
  return notes?.reservation ?? (HOLD_KINDS.has(kind) ? id : undefined);
}

export function toEntryHeading(posting: Posting): Omit<Entry, 'changes'> {
  const { kind, id, owner, location, at, notes } = posting;
  const heading: Omit<Entry, 'changes'> = { kind, id, owner, location, at };
  if (notes) Object.assign(heading, notes);
  if (notes?.meta) heading.meta = JSON.parse(notes.meta);
  const reservation = reservationOf(posting);
  if (reservation !== undefined) heading.reservation = reservation;
  return heading;
}

export function toEntry(posting: Posting): Entry {
  const entry = toEntryHeading(posting) as Entry;
  entry.changes = posting.changes.map(toEntryChange);
  return entry;
}
