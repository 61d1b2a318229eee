import type { LevelLine } from '../ledger/posting.ts';
import { fromScaled } from '../ledger/quantity.ts';
import { TRAYS } from '../ledger/trays.ts';
import { locationPrefix, parseItemKey, parseRecordKey, recordKey } from '../store/keys.ts';
import type { StoredRecord } from '../store/port.ts';
import type { InboundLine } from './types.ts';

export const OUTBOUND_KIND = 'transfer';
export const ARRIVAL_KIND = 'arrival';
export const PURCHASE_KIND = 'purchase';
export const EXPECTED_WITHIN_MS: number = 7 * 24 * 3600 * 1000;

export type OutboundRow = readonly [item: string, prepared: number, shipped: number];

/** A transfer as its source has it. */
export interface Outbound {
  /** `shipped` until the target is known to show it as incoming, then `delivered`. */
  readonly state: 'prepared' | 'shipped' | 'delivered' | 'cancelled';
  readonly to: string | null;
  /** The fingerprint of the `prepare`. */
  readonly content: string;
  readonly createdAt: number;
  readonly expectedAt: number;
  readonly lines: readonly OutboundRow[];
}

export type InboundRow = readonly [item: string, expected: number, received: number];

/** Goods on their way to a location, from a transfer or a purchase. */
export interface Inbound {
  readonly lines: readonly InboundRow[];
  /** Why it was closed. */
  readonly reason?: string;
  /** Only a purchase has these; a transfer's are at its source. */
  readonly order?: { readonly content: string; readonly createdAt: number; readonly expectedAt: number };
}

// The stored forms. Data of every release must open in every later one: only ever add at a tuple's end.
type StoredOutbound = [
  state: Outbound['state'],
  to: string | null,
  content: string,
  createdAt: number,
  expectedAt: number,
  lines: Outbound['lines'],
];
type StoredInbound = [
  lines: Inbound['lines'],
  reason: string | null,
  order: [content: string, createdAt: number, expectedAt: number] | null,
];

export interface TransferName {
  readonly owner: string;
  readonly id: string;
  readonly from: string;
}

export function outboundKey({ owner, id, from }: TransferName): string {
  return recordKey(OUTBOUND_KIND, owner, id, from);
}

/** Two sources may send one target a transfer of the same id. */
export function arrivalKey({ owner, id, from }: TransferName, to: string): string {
  return recordKey(ARRIVAL_KIND, owner, `${from.length}.${from}${id}`, to);
}

/** Of an outbound or an arrival. */
export function transferOf({ key }: Pick<StoredRecord, 'key'>): TransferName {
  const { kind, owner, id, location } = parseRecordKey(key);
  if (kind === OUTBOUND_KIND) return { owner, id, from: location };
  const start = id.indexOf('.') + 1;
  const end = start + Number.parseInt(id, 10);
  return { owner, id: id.slice(end), from: id.slice(start, end) };
}

export function readOutbound(record: StoredRecord): Outbound {
  const [state, to, content, createdAt, expectedAt, lines] = record.body as StoredOutbound;
  return { state, to, content, createdAt, expectedAt, lines };
}

export function readInbound(record: StoredRecord): Inbound {
  const [lines, reason, terms] = record.body as StoredInbound;
  const order = terms ? { content: terms[0], createdAt: terms[1], expectedAt: terms[2] } : undefined;
  return { lines, reason: reason ?? undefined, order };
}

export function hasShipped({ state }: Outbound): boolean {
  return state === 'shipped' || state === 'delivered';
}

export function writeOutbound(key: string, version: number, outbound: Outbound): StoredRecord {
  const { state, to, content, createdAt, expectedAt, lines } = outbound;
  const body: StoredOutbound = [state, to, content, createdAt, expectedAt, lines];
  const trays = { prepared: TRAYS.prepared, shipped: TRAYS.unfinished, delivered: null, cancelled: null };
  return { key, version, dueAt: trays[state], body };
}

export function writeInbound(key: string, version: number, inbound: Inbound): StoredRecord {
  const { lines, reason = null, order } = inbound;
  const body: StoredInbound = [lines, reason, order ? [order.content, order.createdAt, order.expectedAt] : null];
  const tray = order ? TRAYS.purchased : TRAYS.inTransit;
  return { key, version, dueAt: inboundState(inbound) === 'open' ? tray : null, body };
}

export function inboundState({ lines, reason }: Inbound): 'open' | 'received' | 'closed' {
  if (lines.every(([, expected, received]) => received === expected)) return 'received';
  return reason === undefined ? 'open' : 'closed';
}

/** What the target should have from the moment of shipping. */
export function shippedAs({ lines }: Outbound): Inbound {
  const rows = lines.map(([item, , shipped]): InboundRow => [item, shipped, 0]);
  return { lines: rows.filter(([, shipped]) => shipped > 0) };
}

function atRecord(key: string, rows: readonly (readonly [string, number, ...number[]])[]): LevelLine[] {
  const { owner, location } = parseRecordKey(key);
  const prefix = locationPrefix(owner, location);
  return rows.filter((row) => row[1] > 0).map(([item, quantity]) => ({ item, quantity, key: prefix + item }));
}

/** What an outbound adds to each level's `reserved`. */
export function preparedLines(record: StoredRecord): LevelLine[] {
  const { state, lines } = readOutbound(record);
  return state === 'prepared' ? atRecord(record.key, lines) : [];
}

/** What an inbound adds to each level's `incoming`. */
export function incomingLines(record: StoredRecord): LevelLine[] {
  const { lines, reason } = readInbound(record);
  if (reason !== undefined) return [];
  return atRecord(
    record.key,
    lines.map(([item, expected, received]) => [item, expected - received]),
  );
}

export function toInboundLine([item, expected, received]: InboundRow, closed: boolean): InboundLine {
  const rest = fromScaled(expected - received);
  return {
    ...parseItemKey(item),
    received: fromScaled(received),
    incoming: closed ? 0 : rest,
    writtenOff: closed ? rest : 0,
  };
}
