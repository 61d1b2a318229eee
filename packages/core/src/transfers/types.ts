import type { CommandContext, Item, Line, Time } from '../ledger/commands.ts';

export interface TransferQuery {
  /** Unique for one owner and source. */
  id: string;
  from: string;
  owner?: string;
}

export interface TransferCommand extends TransferQuery, CommandContext {
  reason?: string;
}

export interface PrepareTransferCommand extends TransferCommand {
  to: string;
  lines: readonly Line[];
  /** It is overdue if it is still open then. Default: in 7 days. */
  expectedAt?: Time;
}

export interface ShipTransferCommand extends TransferCommand {
  /** What was really loaded; the rest is freed. Default: all that was prepared. */
  lines?: readonly Line[];
}

export interface Receipt {
  /** Names a part within its transfer or purchase. Needed with `lines`. */
  receipt?: string;
  /** A line's `status` is where the goods land. Default: all that is still incoming. */
  lines?: readonly Line[];
}

export interface ArrivalCommand extends TransferCommand {
  /** With it, goods that show as incoming can be booked while the source's database is down. */
  to?: string;
}

export interface ReceiveTransferCommand extends ArrivalCommand, Receipt {}

export interface CloseTransferCommand extends ArrivalCommand {
  reason: string;
}

export interface InboundLine extends Item {
  received: number;
  /** Neither received nor written off. */
  incoming: number;
  writtenOff: number;
}

export interface TransferLine extends InboundLine {
  prepared: number;
  shipped: number;
}

export interface Transfer extends Required<TransferQuery> {
  /** `null` for one that was cancelled before it was prepared. */
  to: string | null;
  /** `prepared` and `shipped` are open. `closed` means that something was written off. */
  state: 'prepared' | 'shipped' | 'received' | 'closed' | 'cancelled';
  lines: TransferLine[];
  createdAt: number;
  expectedAt: number;
  /** Why it was closed. */
  reason?: string;
}

/** Each field that is given narrows the list. */
export interface TransferFilter {
  owner?: string;
  from?: string;
  to?: string;
  overdue?: boolean;
}

export interface PurchaseQuery {
  id: string;
  location: string;
  owner?: string;
}

export interface PurchaseCommand extends PurchaseQuery, CommandContext {
  reason?: string;
}

export interface ExpectPurchaseCommand extends PurchaseCommand {
  lines: readonly Line[];
  /** It is overdue if it is still open then. Default: in 7 days. */
  expectedAt?: Time;
}

export interface ReceivePurchaseCommand extends PurchaseCommand, Receipt {}

export interface ClosePurchaseCommand extends PurchaseCommand {
  reason: string;
}

export interface Purchase extends Required<PurchaseQuery> {
  state: 'open' | 'received' | 'closed';
  lines: (InboundLine & { ordered: number })[];
  createdAt: number;
  expectedAt: number;
  reason?: string;
}

export interface PurchaseFilter {
  owner?: string;
  location?: string;
  overdue?: boolean;
}
