import { Redis } from 'ioredis';
import type { PoolConnection, RowDataPacket } from 'mysql2/promise';
import pRetry, { type Options } from 'p-retry';
import type { Order } from '../orders.ts';
import type { Outcome, Seller, Shop } from '../seller.ts';
import { bySku, createOrdersAndStock, insertOrder, ofOrder, skus, stockBooks, transact } from './tables.ts';

// Redlock with one Redis, its cheapest form. All of an order's SKUs are taken in one call, or none.
const lock: string = `
  if redis.call('EXISTS', unpack(KEYS)) > 0 then return 0 end
  for _, key in ipairs(KEYS) do redis.call('SET', key, ARGV[1], 'PX', 30000) end
  return 1`;
const unlock: string = `
  for _, key in ipairs(KEYS) do
    if redis.call('GET', key) == ARGV[1] then redis.call('DEL', key) end
  end`;

type Script = (keyCount: number, keys: string[], token: string) => Promise<number>;

// Shorter waits spend the processors on failed attempts; longer ones leave the lock idle.
// A growing wait with a cap would lose its jitter at the cap, and the waiters would come back in a herd.
const backOff: Options = { retries: Number.POSITIVE_INFINITY, minTimeout: 15, factor: 1, randomize: true };
const taken: Error = new Error('The lock is taken.');

const read: string = `SELECT sku, on_hand, reserved FROM stock WHERE ${ofOrder}`;
const write: string = `UPDATE stock SET reserved = ${bySku} WHERE ${ofOrder}`;

async function readCheckWrite(connection: PoolConnection, order: Order): Promise<Outcome> {
  await insertOrder(connection, order);
  const [rows] = await connection.execute<RowDataPacket[]>(read, skus(order));
  const reserved: (string | number)[] = [];
  for (const { sku, quantity } of order.lines) {
    const level = rows.find((row) => String(row.sku) === sku);
    if (!level || level.on_hand - level.reserved < quantity) return 'refused';
    reserved.push(sku, level.reserved + quantity);
  }
  await connection.execute(write, [...reserved, ...skus(order)]);
  return 'done';
}

/** A lock in Redis on each SKU; under it, read, check and write in MySQL. */
export function redlock(shop: Shop): Seller {
  if (!shop.redis) throw new Error('The Redlock recipe needs Redis.');
  const redis = new Redis(shop.redis.url, {
    keyPrefix: shop.redis.prefix,
    enableAutoPipelining: true,
    scripts: { lock: { lua: lock }, unlock: { lua: unlock } },
  }) as Redis & { lock: Script; unlock: Script };

  async function reserve(order: Order): Promise<Outcome> {
    const keys = skus(order);
    const acquire = async (): Promise<void> => {
      if (!(await redis.lock(keys.length, keys, order.id))) throw taken;
    };
    await pRetry(acquire, { ...backOff, shouldRetry: ({ error }) => error === taken });
    try {
      return await transact(shop.pool, (connection) => readCheckWrite(connection, order));
    } finally {
      await redis.unlock(keys.length, keys, order.id);
    }
  }

  return {
    setUp: () => createOrdersAndStock(shop),
    reserve,
    books: () => stockBooks(shop),
    close: async () => redis.disconnect(),
  };
}
