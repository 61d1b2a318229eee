// What the recipes share. They keep no journal, no expiry and no secondary index, and use prepared statements.
import type { Pool, PoolConnection, RowDataPacket } from 'mysql2/promise';
import { type Books, emptyBooks } from '../books.ts';
import { linesPerOrder, type Order, openingUnits, skuIndex, skuName, skuPages } from '../orders.ts';
import type { Outcome, Shop } from '../seller.ts';

export const keyType: string = 'VARBINARY(64)';

/** A piece of SQL, once for each line of an order. */
export function perLine(piece: (line: number) => string, separator: string): string {
  return Array.from({ length: linesPerOrder }, (_, line) => piece(line)).join(separator);
}

/** Its parameters are `pairs(order)`. */
export const bySku: string = `CASE sku ${perLine(() => 'WHEN ? THEN ?', ' ')} END`;
/** Its parameters are `skus(order)`. */
export const ofOrder: string = `sku IN (${perLine(() => '?', ', ')})`;

export function pairs(order: Order): (string | number)[] {
  return order.lines.flatMap(({ sku, quantity }) => [sku, quantity]);
}

export function skus(order: Order): string[] {
  return order.lines.map(({ sku }) => sku);
}

export async function createOrders(pool: Pool): Promise<void> {
  await pool.query(`CREATE TABLE orders (
    id ${keyType} PRIMARY KEY, state ENUM('held', 'sold') NOT NULL DEFAULT 'held', items VARBINARY(1000) NOT NULL)`);
}

export async function createOrdersAndStock({ pool, skuCount }: Shop): Promise<void> {
  await createOrders(pool);
  await pool.query(`CREATE TABLE stock (sku ${keyType} PRIMARY KEY, on_hand INT NOT NULL, reserved INT NOT NULL)`);
  for (const page of skuPages(skuCount, 10_000)) {
    await pool.query('INSERT INTO stock VALUES ?', [page.map((sku) => [skuName(sku), openingUnits, 0])]);
  }
}

/** The primary key makes an order idempotent: a second insert fails, and `outcomeOf` calls that a replay. */
export function insertOrder(connection: PoolConnection, order: Order): Promise<unknown> {
  return connection.execute('INSERT INTO orders (id, items) VALUES (?, ?)', [order.id, JSON.stringify(order.lines)]);
}

export function outcomeOf(error: unknown): Outcome {
  const { code } = error as { code?: string };
  if (code === 'ER_DUP_ENTRY') return 'replayed';
  if (code === 'ER_SIGNAL_EXCEPTION') return 'refused';
  throw error;
}

/** Commits only what is `done`. */
export async function transact(pool: Pool, work: (connection: PoolConnection) => Promise<Outcome>): Promise<Outcome> {
  const connection = await pool.getConnection();
  try {
    await connection.query('BEGIN');
    const outcome = await work(connection);
    await connection.query(outcome === 'done' ? 'COMMIT' : 'ROLLBACK');
    return outcome;
  } catch (error) {
    await connection.query('ROLLBACK');
    return outcomeOf(error);
  } finally {
    connection.release();
  }
}

export async function booksWithOrders({ pool, skuCount }: Shop): Promise<Books> {
  const [[row]] = await pool.query<RowDataPacket[]>('SELECT COUNT(*) AS orders FROM orders');
  return { ...emptyBooks(skuCount), orders: row?.orders };
}

export async function stockBooks(shop: Shop): Promise<Books> {
  const books = await booksWithOrders(shop);
  const [rows] = await shop.pool.query<RowDataPacket[]>('SELECT sku, on_hand, reserved FROM stock');
  for (const row of rows) {
    const sku = skuIndex(String(row.sku));
    books.held[sku] = row.reserved;
    books.sold[sku] = openingUnits - row.on_hand;
  }
  return books;
}
