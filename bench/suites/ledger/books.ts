import { type Order, skuIndex, skuName } from './orders.ts';

/** How many orders there are, and the units held and sold of each SKU, by its number. */
export interface Books {
  orders: number;
  held: Int32Array;
  sold: Int32Array;
}

export function emptyBooks(skuCount: number): Books {
  return { orders: 0, held: new Int32Array(skuCount), sold: new Int32Array(skuCount) };
}

export function enter(books: Books, order: Order, column: 'held' | 'sold'): void {
  books.orders++;
  for (const { sku, quantity } of order.lines) {
    const index = skuIndex(sku);
    books[column][index] = (books[column][index] ?? 0) + quantity;
  }
}

/** Throws unless what a contestant stored is exactly what it told its callers, in all their processes. */
export function compareBooks(stored: Books, acknowledged: Books[]): void {
  const compare = (what: string, read: (books: Books) => number | undefined): void => {
    const expected = acknowledged.reduce((total, books) => total + (read(books) ?? 0), 0);
    if (read(stored) !== expected) throw new Error(`${what}: ${read(stored)} stored, ${expected} acknowledged.`);
  };
  compare('Orders', (books) => books.orders);
  for (let sku = 0; sku < stored.held.length; sku++) {
    compare(`Units of ${skuName(sku)} held`, (books) => books.held[sku]);
    compare(`Units of ${skuName(sku)} sold`, (books) => books.sold[sku]);
  }
}
