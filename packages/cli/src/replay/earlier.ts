// What an earlier run on the same database did. The ledger's ids alone keep an order from being applied twice, but a
// refusal leaves no trace, and sent again it could succeed on stock that was returned further down the file.
import type { Entry, EntryChange, Shortage, StockLedger } from '@kucun/core';
import { fromScaled, invalidInput, toScaled } from '@kucun/core/adapter';
import { keyAt, type Movement, type Shelf } from './orders.ts';

export const OWNER = 'default';

/** The movements that the journal has, each with its changes by SKU. */
export type Applied = Map<Movement, Map<string, EntryChange>>;

/** A shelf as a movement found it. */
interface Found {
  version: number;
  available: number;
}

export interface ShortSale {
  shortages: Shortage[];
  /** A shelf that it was short of has moved on, so the ledger could no longer judge it as it did then. */
  isPast: boolean;
}

export function scaled(quantity: number): number {
  return toScaled(quantity) as number;
}

function keyOf({ kind, location, id }: Movement | Entry): string {
  return `${kind}:${keyAt(location, id)}`;
}

export async function findApplied(ledger: StockLedger, movements: readonly Movement[]): Promise<Applied> {
  const wanted = new Map(movements.map((movement) => [keyOf(movement), movement]));
  const applied: Applied = new Map();
  let page = await ledger.journal.read();
  for (; page.entries.length > 0; page = await ledger.journal.read({ after: page.cursor })) {
    for (const entry of page.entries) {
      const movement = entry.owner === OWNER ? wanted.get(keyOf(entry)) : undefined;
      if (movement) applied.set(movement, new Map(entry.changes.map((change) => [change.sku, change])));
    }
  }
  return applied;
}

/** Throws if the database has seen one of these orders with other lines, or other opening stock before it. */
export function checkAgreement(orders: readonly Movement[], openings: Map<Shelf, Movement>, applied: Applied): void {
  for (const [shelf, opening] of openings) {
    const earlier = applied.get(opening)?.get(shelf.sku)?.delta.onHand;
    if (earlier !== undefined && scaled(earlier) !== opening.lines.get(shelf)) throw otherOpening(shelf, earlier);
  }
  for (const order of orders) {
    const changes = applied.get(order);
    if (!changes) continue;
    if (changes.size !== order.lines.size) throw otherLines(order);
    for (const [shelf, quantity] of order.lines) {
      if (Math.abs(scaled(changes.get(shelf.sku)?.delta.onHand ?? 0)) !== quantity) throw otherLines(order);
      const opening = openings.get(shelf);
      if (opening && !applied.has(opening)) throw otherOpening(shelf, 0);
    }
  }
}

function otherOpening({ sku, location }: Shelf, earlier: number): Error {
  return invalidInput(
    `An earlier run opened ${JSON.stringify(sku)} at ${JSON.stringify(location)} with ${earlier}. ` +
      `Run with --opening ${earlier}, or on another database.`,
  );
}

export function otherLines({ id, location }: Movement): Error {
  return invalidInput(
    `The ledger already has ${JSON.stringify(id)} at ${JSON.stringify(location)}, with other lines than the file's. ` +
      'Give the order a new id, or use another database.',
  );
}

/** The sales that were short at their place in the file, as the applied orders after them found the shelves. */
export function findShortSales(
  orders: readonly Movement[],
  applied: Applied,
  availableNow: Map<Shelf, number>,
): Map<Movement, ShortSale> {
  const sales = new Map<Movement, ShortSale>();
  const later = new Map<Shelf, Found>();
  const available = (shelf: Shelf): number => later.get(shelf)?.available ?? availableNow.get(shelf) ?? 0;
  const toShortage = ([shelf, quantity]: [Shelf, number]): Shortage => ({
    sku: shelf.sku,
    requested: fromScaled(quantity),
    available: fromScaled(available(shelf)),
  });
  for (const order of orders.toReversed()) {
    const changes = applied.get(order);
    if (changes) noteFound(order, changes, later);
    if (changes || order.kind !== 'deduct' || ![...order.lines.keys()].some((shelf) => later.has(shelf))) continue;
    const short = [...order.lines].filter(([shelf, quantity]) => available(shelf) < quantity);
    const isPast = short.some(([shelf]) => later.has(shelf));
    if (short.length > 0) sales.set(order, { shortages: short.map(toShortage), isPast });
  }
  return sales;
}

function noteFound(order: Movement, changes: Map<string, EntryChange>, later: Map<Shelf, Found>): void {
  for (const shelf of order.lines.keys()) {
    const { level, delta } = changes.get(shelf.sku) as EntryChange;
    // An order that was added to the middle of the file between runs came later than its place says.
    if (level.version > (later.get(shelf)?.version ?? level.version)) continue;
    later.set(shelf, { version: level.version, available: scaled(level.available) - scaled(delta.onHand) });
  }
}
