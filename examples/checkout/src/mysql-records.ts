import type { Pool, PoolConnection } from 'mysql2/promise';
import pRetry from 'p-retry';
import type { Order, SettledPayment, Tables, Transact } from './records.ts';

const SCHEMA = [
  `CREATE TABLE IF NOT EXISTS checkout_orders (
    id VARCHAR(64) PRIMARY KEY, totalFen BIGINT NOT NULL, state VARCHAR(16) NOT NULL
  ) COLLATE utf8mb4_bin`,
  `CREATE TABLE IF NOT EXISTS checkout_payments (
    id VARCHAR(64) PRIMARY KEY, orderId VARCHAR(64) NOT NULL, amountFen BIGINT NOT NULL, refundDue VARCHAR(32), KEY (refundDue)
  ) COLLATE utf8mb4_bin`,
];
const PASSING_CODES = new Set(['TRANSACTION_ABORTED', 'OUTCOME_UNKNOWN', 'UNAVAILABLE', 'ER_LOCK_DEADLOCK']);

/** `fatal` is mysql2's mark of a lost connection. If it was lost at COMMIT, the next try finds out what happened. */
function isPassing(error: Error & { code?: string; fatal?: boolean }): boolean {
  return error.fatal === true || PASSING_CODES.has(error.code ?? '');
}

function tablesOn(connection: PoolConnection): Tables {
  const rows = async <Row>(sql: string, ...values: unknown[]): Promise<Row[]> =>
    (await connection.query(sql, values))[0] as Row[];
  return {
    transaction: connection,
    lockOrder: async (id) => (await rows<Order>('SELECT * FROM checkout_orders WHERE id = ? FOR UPDATE', id))[0],
    addOrder: (order) => rows('INSERT INTO checkout_orders SET ?', order),
    setState: (id, state) => rows('UPDATE checkout_orders SET state = ? WHERE id = ?', state, id),
    payment: async (id) => (await rows<SettledPayment>('SELECT * FROM checkout_payments WHERE id = ?', id))[0],
    addPayment: (payment) => rows('INSERT INTO checkout_payments SET ?', payment),
    refundsDue: () => rows('SELECT * FROM checkout_payments WHERE refundDue IS NOT NULL'),
  };
}

async function attempt<Result>(pool: Pool, work: (tables: Tables) => Promise<Result>): Promise<Result> {
  const connection = await pool.getConnection();
  try {
    await connection.beginTransaction();
    const result = await work(tablesOn(connection));
    await connection.commit();
    connection.release();
    return result;
  } catch (error) {
    // The server rolls back what a closed connection leaves open. A ROLLBACK could hang on the same fault.
    connection.destroy();
    throw error;
  }
}

export async function mysqlRecords(pool: Pool): Promise<Transact> {
  for (const statement of SCHEMA) await pool.query(statement);
  return (work) =>
    pRetry(() => attempt(pool, work), {
      retries: 4,
      minTimeout: 50,
      randomize: true,
      shouldRetry: ({ error }) => isPassing(error),
    });
}
