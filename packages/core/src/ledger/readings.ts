import type { Item } from './commands.ts';

export interface LevelQuery extends Item {
  location: string;
  owner?: string;
}

export type LevelKey = Required<LevelQuery>;

export interface Level {
  onHand: number;
  reserved: number;
  /** Always `onHand - reserved`. */
  available: number;
  /** What may still be held or sold: `available - safety + allowance`. Tell platforms this. */
  sellable: number;
  incoming: number;
  safety: number;
  allowance: number;
  /** Raised by every posting; 0 for a level never seen. */
  version: number;
}

export interface LevelRow extends LevelKey, Level {
  /** When it last changed, in milliseconds by the store's clock; 0 for a level never seen. */
  updatedAt: number;
}

/** Each field that is given narrows the scan. */
export type LevelFilter = Partial<LevelKey>;

export type HoldState = 'held' | 'committed' | 'released' | 'expired';

export interface ReservationLine extends Item {
  /** What the `reserve` command asked for. */
  requested: number;
  held: number;
  committed: number;
  refunded: number;
}

export interface Reservation {
  id: string;
  owner: string;
  location: string;
  state: HoldState;
  lines: ReservationLine[];
  channel?: string;
  createdAt: number;
  /** `null` for a hold that never expires. */
  expiresAt: number | null;
}

/** One reservation's share of a level's `reserved`. */
export interface LevelHold {
  reservation: string;
  quantity: number;
  /** `reservation` is the id of a prepared transfer. */
  transfer?: true;
}

export type EntryKind =
  | 'receive'
  | 'reserve'
  | 'amend'
  | 'extend'
  | 'commit'
  | 'release'
  | 'expire'
  | 'refund'
  | 'deduct'
  | 'adjust'
  | 'count'
  | 'count-start'
  | 'move'
  | 'policy'
  | 'kit'
  | 'sourcing'
  | `transfer-${'prepare' | 'cancel' | 'ship' | 'expect' | 'confirm' | 'receive' | 'close'}`
  | `purchase-${'expect' | 'receive' | 'close'}`
  | 'rebuild';

export interface EntryChange extends Required<Item> {
  /** By how much each quantity moved. `safety` and `allowance` are present only where they did. */
  delta: { onHand: number; reserved: number; incoming: number; safety?: number; allowance?: number };
  /** The level after the change. */
  level: Level;
}

/** What one command did. */
export interface Entry {
  kind: EntryKind;
  /** The command's id; for a step that has none, its reservation's. */
  id: string;
  owner: string;
  location: string;
  /** Milliseconds by the store's clock. */
  at: number;
  changes: EntryChange[];
  reservation?: string;
  /** The sale that a refund names. */
  deduct?: string;
  /** A transfer's two ends. */
  from?: string;
  to?: string;
  receipt?: string;
  /** When a dated count or sale took place. */
  occurredAt?: number;
  reason?: string;
  forced?: true;
  actor?: string;
  channel?: string;
  meta?: Record<string, unknown>;
}

export interface JournalEntry extends Entry {
  /** 1, 2, 3 … with no gaps, within one database. */
  position: number;
  /** Pass it as `after` to go on behind this entry. */
  cursor: string;
}

export interface JournalPage {
  entries: JournalEntry[];
  /** Where the next read goes on, even if this page is empty. */
  cursor: string;
}

/** An entry as it touched one level. */
export interface HistoryEntry extends Omit<Entry, 'changes'>, EntryChange {}

export interface LevelDifference extends LevelKey {
  /** `inbound`: the open transfers and purchases at the level. `shipment`: what a transfer's source sent. */
  against: 'journal' | 'holds' | 'inbound' | 'shipment';
  field: 'onHand' | 'reserved' | 'incoming' | 'safety' | 'allowance' | 'version';
  /** What the level says. */
  actual: number;
  /** What the journal or the open holds add up to. */
  expected: number;
  /** Against a shipment, which one. `actual` is then what its target was told. */
  transfer?: string;
  from?: string;
}

export interface Verification {
  ok: boolean;
  /** How many levels, journal entries and open holds were compared. */
  levels: number;
  entries: number;
  holds: number;
  differences: LevelDifference[];
}
