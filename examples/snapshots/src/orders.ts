import type { WaitingOrders, WaitingQuery } from 'kucun';
import { mysqlWaitingOrders } from 'kucun/mysql';
import type { Pool } from 'mysql2/promise';

/** The shop's own orders. Both writes are safe to repeat, and a resent order stays confirmed. */
export interface Orders {
  add(shop: string, id: string): Promise<unknown>;
  confirm(shop: string, id: string): Promise<unknown>;
  waiting: WaitingQuery;
}

export async function mysqlOrders(pool: Pool): Promise<Orders> {
  await pool.query(`CREATE TABLE IF NOT EXISTS shop_orders (
    shop VARCHAR(64), id VARCHAR(255), status VARCHAR(16) NOT NULL, placed_at BIGINT NOT NULL,
    PRIMARY KEY (shop, id), KEY (status, shop, placed_at)
  ) COLLATE utf8mb4_0900_bin`);
  return {
    add: (shop, id) =>
      pool.query("INSERT INTO shop_orders VALUES (?, ?, 'new', ?) ON DUPLICATE KEY UPDATE id = id", [
        shop,
        id,
        Date.now(),
      ]),
    confirm: (shop, id) =>
      pool.query("UPDATE shop_orders SET status = 'confirmed' WHERE shop = ? AND id = ?", [shop, id]),
    waiting: mysqlWaitingOrders({
      pool,
      table: 'shop_orders',
      shopColumn: 'shop',
      timeColumn: 'placed_at',
      unconfirmed: { status: ['new'] },
    }),
  };
}

export function memoryOrders(): Orders {
  const orders = new Map<string, { shop: string; placedAt: number; isNew: boolean }>();
  const keyOf = (shop: string, id: string): string => JSON.stringify([shop, id]);
  return {
    async add(shop, id) {
      if (!orders.has(keyOf(shop, id))) orders.set(keyOf(shop, id), { shop, placedAt: Date.now(), isNew: true });
    },
    async confirm(shop, id) {
      const order = orders.get(keyOf(shop, id));
      if (order) order.isNew = false;
    },
    async waiting() {
      const shops = new Map<string, WaitingOrders>();
      for (const { shop, placedAt, isNew } of orders.values()) {
        const { count = 0, oldestAt = placedAt } = shops.get(shop) ?? {};
        if (isNew) shops.set(shop, { shop, count: count + 1, oldestAt, newestAt: placedAt });
      }
      return [...shops.values()];
    },
  };
}
