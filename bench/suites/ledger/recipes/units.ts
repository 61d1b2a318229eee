import type { PoolConnection, RowDataPacket } from 'mysql2/promise';
import { sum } from '../../../harness/turns.ts';
import type { Books } from '../books.ts';
import { hotSku, type Order, skuIndex } from '../orders.ts';
import type { Outcome, Seller, Shop } from '../seller.ts';
import { booksWithOrders, createOrders, insertOrder, perLine, transact } from './tables.ts';

// More than one turn takes. The shelves are filled again between turns, which is not timed.
const unitsOnShelf: number = 20;
const unitsOnHotShelf: number = 30_000;

// A unit's number starts with its SKU's, so one narrow key serves both to find and to delete it.
const unitsPerSkuMax: number = 1_000_000_000;

const claim: string = perLine(
  () => '(SELECT unit FROM units WHERE unit BETWEEN ? AND ? ORDER BY unit LIMIT ? FOR UPDATE SKIP LOCKED)',
  ' UNION ALL ',
);

async function claimUnits(connection: PoolConnection, order: Order, marks: number[]): Promise<number[] | undefined> {
  const ranges = order.lines.flatMap(({ sku, quantity }) => {
    const index = skuIndex(sku);
    // mysql2 binds numbers as doubles, which LIMIT refuses.
    return [marks[index] ?? index * unitsPerSkuMax, (index + 1) * unitsPerSkuMax - 1, String(quantity)];
  });
  const [rows] = await connection.execute<RowDataPacket[]>(claim, ranges);
  return rows.length === sum(order.lines.map((line) => line.quantity)) ? rows.map((row) => row.unit) : undefined;
}

/** `marks` holds each SKU's last claimed unit. Starting there skips the deleted rows that InnoDB has yet to purge. */
async function reserve(connection: PoolConnection, order: Order, marks: number[]): Promise<Outcome> {
  await insertOrder(connection, order);
  const units = (await claimUnits(connection, order, marks)) ?? (await claimUnits(connection, order, []));
  if (!units) return 'refused';
  for (const unit of units) marks[Math.floor(unit / unitsPerSkuMax)] = unit;
  await connection.execute(`DELETE FROM units WHERE unit IN (${units.map(() => '?')})`, units);
  return 'done';
}

/** A row for each free unit. An order claims its units with `SKIP LOCKED` and deletes them, so no order waits for another. */
export function units(shop: Shop): Seller {
  const { pool, skuCount } = shop;
  const stocked: number[] = Array(skuCount).fill(0);
  const marks: number[] = Array(skuCount);
  // Gap locks would make orders wait for each other after all.
  pool.pool.on('connection', (connection) =>
    connection.query('SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED'),
  );

  async function unitsLeft(): Promise<Map<number, number>> {
    const [rows] = await pool.query<RowDataPacket[]>(
      `SELECT unit DIV ${unitsPerSkuMax} AS sku, COUNT(*) AS units FROM units GROUP BY 1`,
    );
    return new Map(rows.map((row) => [row.sku, row.units]));
  }

  async function restock(): Promise<void> {
    const left = await unitsLeft();
    const added = stocked.flatMap((before, sku) => {
      const shelf = sku === hotSku(skuCount) ? unitsOnHotShelf : unitsOnShelf;
      const missing = shelf - (left.get(sku) ?? 0);
      if (missing < shelf / 4) return [];
      stocked[sku] = before + missing;
      return Array.from({ length: missing }, (_, offset) => `(${sku * unitsPerSkuMax + before + offset})`);
    });
    if (added.length > 0) await pool.query(`INSERT INTO units VALUES ${added}`);
  }

  return {
    async setUp(): Promise<void> {
      await createOrders(pool);
      await pool.query('CREATE TABLE units (unit BIGINT PRIMARY KEY)');
      await restock();
      await pool.query('ANALYZE TABLE units');
    },
    restock,
    reserve: (order) => transact(pool, (connection) => reserve(connection, order, marks)),
    async books(): Promise<Books> {
      const left = await unitsLeft();
      const held = Int32Array.from(stocked, (units, sku) => units - (left.get(sku) ?? 0));
      return { ...(await booksWithOrders(shop)), held };
    },
  };
}
