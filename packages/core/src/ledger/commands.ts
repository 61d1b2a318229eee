import type { Time } from '../support/clock.ts';

export type { Time };

/** What is counted within one owner's location. */
export interface Item {
  sku: string;
  /** Default `standard`. */
  grade?: string;
  /** Default `standard`. */
  type?: string;
  /** Default `saleable`, the only status that can be held or sold. */
  status?: string;
}

export interface Line extends Item {
  /** Up to 3 decimals, up to 10^12. */
  quantity: number;
}

export interface CountLine extends Line {
  /** The level's version when it was read for this count. If it has moved since, the answer is `stale`. */
  version?: number;
}

export interface MoveLine extends Line {
  /** What changes; the rest stays as on the line. */
  to: Omit<Item, 'sku'>;
}

/** What is left out stays as it is; 0 turns it off. */
export interface PolicyLine extends Item {
  /** Kept back from sale. */
  safety?: number;
  /** May be sold ahead of receipt. */
  allowance?: number;
}

/** Accepted by every command, and journalled. */
export interface CommandContext {
  /** Whose stock it is. Default `default`. */
  owner?: string;
  actor?: string;
  channel?: string;
  /** Up to 4,096 characters as JSON. */
  meta?: Record<string, unknown>;
}

export interface StockCommand<CommandLine = Line> extends CommandContext {
  /** Chosen by the caller; unique for one kind of command, owner and location. */
  id: string;
  location: string;
  lines: readonly CommandLine[];
  reason?: string;
}

export type ReceiveCommand = StockCommand;
export type PolicyCommand = StockCommand<PolicyLine>;
export type MoveCommand = StockCommand<MoveLine>;

export interface CountCommand extends StockCommand<CountLine> {
  /** When the shelf was counted. What moved since is applied on top, and the answer lists the variances. */
  countedAt?: Time;
  /** Opening balances: `stale` unless every level is new. As after `receive`, a sale dated earlier is still deducted. */
  opening?: boolean;
}

export interface AdjustCommand extends StockCommand {
  reason: string;
}

export interface SaleCommand extends StockCommand {
  /** It has already happened: record it whatever the stock. */
  force?: boolean;
}

export interface DeductCommand extends SaleCommand {
  /** When the goods left the shelf. If a level has been counted since, they are not taken from it again. */
  occurredAt?: Time;
}

export interface ReserveCommand extends SaleCommand {
  /** How long the hold lasts; `null` for ever. Default 15 minutes. */
  ttlMs?: number | null;
}

export interface ReservationQuery {
  /** The id of the `reserve` command. */
  reservation: string;
  /** Needed only when the id is in use at several locations. */
  location?: string;
  owner?: string;
}

export interface HoldCommand extends ReservationQuery, CommandContext {
  id?: string;
  reason?: string;
}

export interface AmendCommand extends HoldCommand {
  id: string;
  /** What is to be held from now on. */
  lines: readonly Line[];
}

export interface ExtendCommand extends HoldCommand {
  /** Counted from now; `null` for ever. */
  ttlMs: number | null;
}

export interface ReleaseCommand extends HoldCommand {
  /** A part of the hold, which needs its own `id`. Default: all that is held. */
  lines?: readonly Line[];
  /** Frees whatever the part leaves. */
  final?: boolean;
}

export interface CommitCommand extends ReleaseCommand {
  /** It has already happened: record it whatever the stock, even if the hold has expired. */
  force?: boolean;
  /** If the hold has expired, take free stock instead. */
  late?: 'if-available';
}

export interface RefundCommand extends Omit<HoldCommand, 'reservation'> {
  id: string;
  /** The id of the `reserve`. Give this or `deduct`. */
  reservation?: string;
  /** The id of the `deduct`. */
  deduct?: string;
  /** A line's `status` is where the goods land. Default: all that was committed and is not yet refunded. */
  lines?: readonly Line[];
}

/** A mysql2 connection (promise or callback) in an open transaction, or anything that runs SQL in one. */
export interface HostTransaction {
  // biome-ignore lint/suspicious/noExplicitAny: every driver and ORM types its parameters differently
  query(sql: string, params: any): unknown;
}

export interface CallOptions {
  /** Joins the host's transaction. `ok` is then provisional, and events follow its commit. */
  transaction?: HostTransaction;
}
