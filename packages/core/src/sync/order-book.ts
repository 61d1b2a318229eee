import type { Line } from '../ledger/commands.ts';
import { ID_LENGTH_MAX, LINES_MAX } from '../ledger/input.ts';
import type { OrderLine } from '../platform/protocol.ts';
import type { SyncRow, SyncStore } from './port.ts';
import { jsonCodec, nameOf, type Stamped, spentAt, Table } from './table.ts';

const PACKS_MAX = 1e9;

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
  /** Or refunded as a whole. */
  readonly cancelled?: true;
  /** Part refunds to restock, which came before the sale's goods were taken. */
  readonly earlyRefunds?: Readonly<Record<string, readonly OrderLine[]>>;
  readonly endedAt?: number;
}

/** A stored message has `null` for a quantity that could not be read. */
export function areReadable(lines: readonly OrderLine[]): boolean {
  const isReadable = ({ itemId, quantity }: OrderLine): boolean =>
    itemId.length <= 2 * ID_LENGTH_MAX && typeof quantity === 'number' && quantity >= 0 && quantity <= PACKS_MAX;
  return lines.length > 0 && lines.length <= LINES_MAX && lines.every(isReadable);
}

export function unitsOf({ quantity, pack }: BookedLine): number | undefined {
  return pack && Math.round(quantity * pack.quantity * 1000) / 1000;
}

export function ledgerLines(lines: readonly BookedLine[]): Line[] {
  return lines.flatMap((line) =>
    line.pack && unitsOf(line) ? { ...line.pack, quantity: unitsOf(line) as number } : [],
  );
}

/** In the packs that were ordered. None, if any of them cannot be read. */
export function refundedLines(lines: readonly OrderLine[], order: BookedOrder | undefined): BookedLine[] {
  const packs = new Map(order?.lines?.map(({ itemId, pack }) => [itemId, pack]));
  return areReadable(lines) ? lines.map((line) => ({ ...line, pack: packs.get(line.itemId) })) : [];
}

export function reservationOf(platform: string, orderId: string): string {
  return `${platform}:${orderId}`;
}

export function orderKey(reservation: string): string {
  return nameOf('order', reservation);
}

export function orderBook(store: SyncStore): Table<BookedOrder> {
  const placesOf = ({ endedAt }: BookedOrder): Pick<SyncRow, 'list'> => ({ list: spentAt(endedAt) });
  return new Table(store, jsonCodec(placesOf));
}
