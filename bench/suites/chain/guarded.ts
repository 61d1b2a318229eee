// A transfer as a team would write it on one database: a transaction for each step, whose row locks come last.
// It is handed the lines at every step, and keeps no journal, receipts or index of open transfers.
import type { Pool, PoolConnection, ResultSetHeader, RowDataPacket } from 'mysql2/promise';
import type { Bench, Contestant } from '../../harness/suite.ts';
import { linesPerOrder, type Order, openingUnits, skuName, skuPages } from '../ledger/orders.ts';
import { bySku, keyType, ofOrder, pairs, skus, transact } from '../ledger/recipes/tables.ts';
import { usualSkuCount } from '../ledger/team.ts';
import { contestantOf, openPool, source, target, type Work } from './work.ts';

type Statement = [sql: string, values: (string | number)[], rows: number];

const advance: string = 'UPDATE transfers SET state = ? WHERE id = ? AND state = ?';
const hold: string = `UPDATE stock SET reserved = reserved + ${bySku} WHERE location = ? AND ${ofOrder} AND on_hand - reserved >= ${bySku}`;
// Both ends in one statement, which locks in key order and so cannot deadlock.
const ship: string = `UPDATE stock SET reserved = reserved - IF(location = ?, ${bySku}, 0), on_hand = on_hand - IF(location = ?, ${bySku}, 0),
  incoming = incoming + IF(location = ?, ${bySku}, 0) WHERE location IN (?, ?) AND ${ofOrder}`;
const receive: string = `UPDATE stock SET incoming = incoming - ${bySku}, on_hand = on_hand + ${bySku} WHERE location = ? AND ${ofOrder}`;

function stepsOf(order: Order): Statement[][] {
  const [amounts, names] = [pairs(order), skus(order)];
  return [
    [
      [
        'INSERT INTO transfers (id, source, target, items) VALUES (?, ?, ?, ?)',
        [order.id, source, target, JSON.stringify(order.lines)],
        1,
      ],
      [hold, [...amounts, source, ...names, ...amounts], linesPerOrder],
    ],
    [
      [advance, ['shipped', order.id, 'prepared'], 1],
      [ship, [source, ...amounts, source, ...amounts, target, ...amounts, source, target, ...names], 2 * linesPerOrder],
    ],
    [
      [advance, ['received', order.id, 'shipped'], 1],
      [receive, [...amounts, ...amounts, target, ...names], linesPerOrder],
    ],
  ];
}

async function runStep(connection: PoolConnection, statements: Statement[]): Promise<'done' | 'refused'> {
  for (const [sql, values, rows] of statements) {
    const [{ affectedRows }] = await connection.execute<ResultSetHeader>(sql, values);
    if (affectedRows !== rows) return 'refused';
  }
  return 'done';
}

async function createTables(pool: Pool): Promise<void> {
  await pool.query(`CREATE TABLE transfers (id ${keyType} PRIMARY KEY, source ${keyType} NOT NULL, target ${keyType} NOT NULL,
    state ENUM('prepared', 'shipped', 'received') NOT NULL DEFAULT 'prepared', items VARBINARY(1000) NOT NULL)`);
  await pool.query(`CREATE TABLE stock (location ${keyType}, sku ${keyType}, on_hand INT NOT NULL, reserved INT NOT NULL,
    incoming INT NOT NULL, PRIMARY KEY (location, sku))`);
  for (const location of [source, target]) {
    for (const page of skuPages(usualSkuCount, 10_000)) {
      await pool.query('INSERT INTO stock VALUES ?', [page.map((sku) => [location, skuName(sku), openingUnits, 0, 0])]);
    }
  }
}

export async function guardedTransfers(bench: Bench, work: Work): Promise<Contestant> {
  const pool = await openPool(bench);
  await createTables(pool);
  const send = async (order: Order): Promise<void> => {
    for (const step of stepsOf(order)) {
      const outcome = await transact(pool, (connection) => runStep(connection, step));
      if (outcome !== 'done') throw new Error(`A timed step was ${outcome}.`);
    }
  };
  return contestantOf(work, send, async () => {
    const sql = `SELECT ABS(SUM(on_hand - ${openingUnits})) - SUM(reserved + incoming) AS moved FROM stock GROUP BY location`;
    const [rows] = await pool.query<RowDataPacket[]>(sql);
    return rows.map(({ moved }) => Number(moved));
  });
}
