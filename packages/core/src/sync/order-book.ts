import type { Line } from '../ledger/commands.ts';
import type { SyncStore } from './port.ts';
import { jsonCodec, nameOf, SPENT, type Stamped, Table } from './table.ts';

export interface BookedLine {
  readonly itemId: string;
  /** Listed packs. */
  readonly quantity: number;
  /** What one pack takes, by the link as it was then. Absent for an item that was not linked. */
  readonly pack?: Line;
}

/** What is known of a platform's order, whatever order its messages came in. */
export interface BookedOrder extends Stamped {
  readonly shop?: string;
  readonly location?: string;
  readonly owner?: string;
  /** Fixed before the hold is made, so that every replay of it has the same lines. */
  readonly lines?: readonly BookedLine[];
  readonly cancelled?: true;
  readonly endedAt?: number;
}

export function reservationOf(platform: string, orderId: string): string {
  return `${platform}:${orderId}`;
}

export function orderKey(reservation: string): string {
  return nameOf('order', reservation);
}

export function orderBook(store: SyncStore): Table<BookedOrder> {
  const placesOf = ({ endedAt: at }: BookedOrder) => ({ list: at === undefined ? undefined : { line: SPENT, at } });
  return new Table(store, jsonCodec(placesOf));
}
