import type { PoolConnection, ResultSetHeader } from 'mysql2/promise';
import type { Order } from '../orders.ts';
import type { Outcome, Seller, Shop } from '../seller.ts';
import { bySku, createOrdersAndStock, insertOrder, ofOrder, pairs, skus, stockBooks, transact } from './tables.ts';

// One statement locks in key order, so these cannot deadlock. It comes last, to hold its locks for one round trip.
const hold: string = `UPDATE stock SET reserved = reserved + ${bySku} WHERE ${ofOrder} AND on_hand - reserved >= ${bySku}`;
const sell: string = `UPDATE stock SET reserved = reserved - ${bySku}, on_hand = on_hand - ${bySku} WHERE ${ofOrder}`;
const markSold: string = `UPDATE orders SET state = 'sold' WHERE id = ? AND state = 'held'`;

async function reserve(connection: PoolConnection, order: Order): Promise<Outcome> {
  await insertOrder(connection, order);
  const quantities = pairs(order);
  const [held] = await connection.execute<ResultSetHeader>(hold, [...quantities, ...skus(order), ...quantities]);
  return held.affectedRows === order.lines.length ? 'done' : 'refused';
}

/** Trusts the caller's copy of the lines, which saves it the read that the ledger makes. */
async function commit(connection: PoolConnection, order: Order): Promise<Outcome> {
  const [marked] = await connection.execute<ResultSetHeader>(markSold, [order.id]);
  if (marked.affectedRows === 0) return 'replayed';
  const quantities = pairs(order);
  await connection.execute(sell, [...quantities, ...quantities, ...skus(order)]);
  return 'done';
}

/** `BEGIN`, insert the order, one guarded `UPDATE` of all its lines, `COMMIT`. */
export function guarded(shop: Shop): Seller {
  return {
    setUp: () => createOrdersAndStock(shop),
    reserve: (order) => transact(shop.pool, (connection) => reserve(connection, order)),
    commit: (order) => transact(shop.pool, (connection) => commit(connection, order)),
    books: () => stockBooks(shop),
  };
}
