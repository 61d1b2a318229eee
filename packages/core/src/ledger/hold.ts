import type { Recipe, Recipes } from '../kits/recipe.ts';
import { locationPrefix, parseItemKey, parseRecordKey } from '../store/keys.ts';
import type { StoredRecord } from '../store/port.ts';
import type { Shortage } from './answers.ts';
import type { LevelLine } from './posting.ts';
import { fromScaled } from './quantity.ts';
import type { HoldState, Reservation, ReservationLine } from './readings.ts';

export interface HoldLine {
  readonly item: string;
  /** What the first command asked for; its replays are compared with this. */
  readonly requested: number;
  /** Held while the state is `held`. Once `expired`, what a late commit may still take. */
  open: number;
  committed: number;
  refunded: number;
}

/** The sourcing call that made a hold: where its plan is, which attempt it was, and where all its parts are. */
export interface Sourced {
  readonly home: string;
  readonly attempt: number;
  readonly locations: readonly string[];
}

/** The rarely used parts of a hold. */
export interface HoldTerms {
  channel?: string;
  reason?: string;
  forced?: true;
  shortages?: Shortage[];
  /** A whole commit or release ended it, so another of the same is a replay. */
  endedWhole?: true;
  /** Released before it was ever made. */
  barred?: true;
  sourced?: Sourced;
  /** This attempt of a sourcing call took it back. The id then counts as unused. */
  withdrawn?: number;
  /** The recipes that its kits were taken apart by. Later steps that name a kit use these. */
  kits?: [item: string, recipe: Recipe][];
  /** The first command's lines, where those are not the hold's own. */
  ordered?: [item: string, quantity: number][];
}

/** An order's claim on stock, which is also the record that its id was used. */
export interface Hold {
  state: HoldState;
  readonly createdAt: number;
  expiresAt: number | null;
  readonly lines: HoldLine[];
  terms: HoldTerms | undefined;
}

// The stored form. Data of every release must open in every later one: only ever add at a tuple's end.
type LineRow = [item: string, requested: number, open: number, committed: number, refunded: number];
type HoldRow = [
  state: HoldState,
  createdAt: number,
  expiresAt: number | null,
  lines: LineRow[],
  terms?: [name: string, value: unknown][],
];

export const HOLD_KIND = 'reserve';
export const DEDUCT_KIND = 'deduct';

/** A copy that the caller may change. */
export function readHold(record: StoredRecord): Hold {
  const [state, createdAt, expiresAt, rows, terms] = record.body as HoldRow;
  const lines = rows.map(
    ([item, requested, open, committed, refunded]): HoldLine => ({ item, requested, open, committed, refunded }),
  );
  return { state, createdAt, expiresAt, lines, terms: terms && Object.fromEntries(terms) };
}

export function writeHold(key: string, version: number, hold: Hold): StoredRecord {
  const rows = hold.lines.map((line): LineRow => [line.item, line.requested, line.open, line.committed, line.refunded]);
  const body: HoldRow = [hold.state, hold.createdAt, hold.expiresAt, rows];
  if (hold.terms) body.push(Object.entries(hold.terms));
  return { key, version, dueAt: hold.state === 'held' ? hold.expiresAt : null, body };
}

const NO_KITS: Recipes = new Map();

export function kitsOf({ terms }: Hold): Recipes {
  return terms?.kits ? new Map(terms.kits) : NO_KITS;
}

export function isWithdrawn(record: StoredRecord): boolean {
  return (record.body as HoldRow)[4]?.[0]?.[0] === 'withdrawn';
}

export function isSourced(record: StoredRecord): boolean {
  return (record.body as HoldRow)[4]?.some(([name]) => name === 'sourced') ?? false;
}

export function isDue({ dueAt }: StoredRecord, now: number): boolean {
  return dueAt !== null && dueAt <= now;
}

/** What the hold adds to each level's `reserved`. */
export function heldLines(record: StoredRecord): LevelLine[] {
  const [state, , , rows] = record.body as HoldRow;
  if (state !== 'held') return [];
  const { owner, location } = parseRecordKey(record.key);
  const prefix = locationPrefix(owner, location);
  return rows.filter((row) => row[2] > 0).map(([item, , quantity]) => ({ item, quantity, key: prefix + item }));
}

export function toReservation(record: StoredRecord): Reservation {
  const { id, owner, location } = parseRecordKey(record.key);
  const { state, createdAt, expiresAt, lines, terms } = readHold(record);
  const toLine = (line: HoldLine): ReservationLine => ({
    ...parseItemKey(line.item),
    requested: fromScaled(line.requested),
    held: state === 'held' ? fromScaled(line.open) : 0,
    committed: fromScaled(line.committed),
    refunded: fromScaled(line.refunded),
  });
  const reservation: Reservation = { id, owner, location, state, lines: lines.map(toLine), createdAt, expiresAt };
  if (terms?.channel) reservation.channel = terms.channel;
  return reservation;
}
