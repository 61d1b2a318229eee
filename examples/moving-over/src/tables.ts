import type { Pool, PoolConnection } from 'mysql2/promise';
import pRetry from 'p-retry';

/** Who keeps a shop's stock. */
export type Keeper = 'table' | 'ledger';

export interface Line {
  sku: string;
  quantity: number;
}

export interface Order {
  id: string;
  shop: string;
  lines: Line[];
}

export interface StockRow {
  sku: string;
  onHand: number;
  reserved: number;
}

// `stock` and `orders` stand for the tables that you have. The move adds only `shops.keeper`.
const SCHEMA = [
  `CREATE TABLE shops (
    id VARCHAR(64) PRIMARY KEY, keeper ENUM('table', 'ledger') NOT NULL DEFAULT 'table'
  ) COLLATE utf8mb4_0900_bin`,
  `CREATE TABLE stock (
    shop VARCHAR(64), sku VARCHAR(64), onHand INT NOT NULL, reserved INT NOT NULL DEFAULT 0, PRIMARY KEY (shop, sku)
  ) COLLATE utf8mb4_0900_bin`,
  `CREATE TABLE orders (
    id VARCHAR(64) PRIMARY KEY, shop VARCHAR(64) NOT NULL, \`lines\` JSON NOT NULL,
    state ENUM('open', 'shipped', 'cancelled') NOT NULL DEFAULT 'open', KEY (shop, state)
  ) COLLATE utf8mb4_0900_bin`,
];
const PASSING_CODES = new Set(['TRANSACTION_ABORTED', 'UNAVAILABLE', 'ER_LOCK_DEADLOCK']);

export async function createTables(pool: Pool): Promise<void> {
  for (const statement of SCHEMA) await pool.query(statement);
}

export async function rows<Row>(on: Pool | PoolConnection, sql: string, ...values: unknown[]): Promise<Row[]> {
  return (await on.query(sql, values))[0] as Row[];
}

/**
 * One transaction that begins by locking the shop's row. Stock changes share that lock and a move has it alone, so each
 * change falls wholly before a move or wholly after it.
 */
export function withShop<Result>(
  pool: Pool,
  shop: string,
  lock: 'SHARE' | 'UPDATE',
  work: (transaction: PoolConnection, keeper: Keeper) => Promise<Result>,
): Promise<Result> {
  async function attempt(): Promise<Result> {
    const transaction = await pool.getConnection();
    try {
      await transaction.beginTransaction();
      const [row] = await rows<{ keeper: Keeper }>(
        transaction,
        `SELECT keeper FROM shops WHERE id = ? FOR ${lock}`,
        shop,
      );
      if (!row) throw new Error(`There is no shop ${shop}.`);
      const result = await work(transaction, row.keeper);
      await transaction.commit();
      transaction.release();
      return result;
    } catch (error) {
      transaction.destroy(); // the server rolls back
      throw error;
    }
  }
  const shouldRetry = ({ error }: { error: Error & { code?: string } }): boolean => PASSING_CODES.has(error.code ?? '');
  return pRetry(attempt, { retries: 6, minTimeout: 20, randomize: true, shouldRetry });
}
