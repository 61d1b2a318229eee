import { linesPerOrder, type Order } from '../orders.ts';
import type { Outcome, Seller, Shop } from '../seller.ts';
import { createOrdersAndStock, keyType, outcomeOf, pairs, perLine, stockBooks } from './tables.ts';

const quantity: string = `CASE sku ${perLine((line) => `WHEN sku${line} THEN quantity${line}`, ' ')} END`;

// Made for this load's number of lines, so that it parses no JSON. Success sends no result set.
const definition: string = `
  CREATE PROCEDURE reserve(
    order_id ${keyType}, order_items VARBINARY(1000),
    ${perLine((line) => `sku${line} ${keyType}, quantity${line} INT`, ', ')})
  BEGIN
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
    START TRANSACTION;
    INSERT INTO orders (id, items) VALUES (order_id, order_items);
    UPDATE stock SET reserved = reserved + ${quantity}
      WHERE sku IN (${perLine((line) => `sku${line}`, ', ')}) AND on_hand - reserved >= ${quantity};
    IF ROW_COUNT() < ${linesPerOrder} THEN SIGNAL SQLSTATE '45000'; END IF;
    COMMIT;
  END`;

const call: string = `CALL reserve(?, ?, ${perLine(() => '?, ?', ', ')})`;

/** The guarded transaction in one round trip, so that no lock is held across the network. */
export function procedure(shop: Shop): Seller {
  return {
    async setUp(): Promise<void> {
      await createOrdersAndStock(shop);
      await shop.pool.query(definition);
    },
    reserve: (order: Order): Promise<Outcome> =>
      shop.pool.execute(call, [order.id, JSON.stringify(order.lines), ...pairs(order)]).then(() => 'done', outcomeOf),
    books: () => stockBooks(shop),
  };
}
