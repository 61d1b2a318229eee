import { randomUUID } from 'node:crypto';
import type { LevelRow, StockLedger } from 'kucun';
import type { Pool, PoolConnection } from 'mysql2/promise';
import { must } from './service.ts';
import { type Keeper, type Order, rows, type StockRow, withShop } from './tables.ts';

const LINES_MAX = 10_000;

/** A shop that nobody else can change, with both of its books as they were when it was locked. */
interface Move {
  ledger: StockLedger;
  transaction: PoolConnection;
  location: string;
  levels: LevelRow[];
  orders: Order[];
}

function* portions<Item>(items: readonly Item[]): Generator<Item[]> {
  for (let start = 0; start < items.length; start += LINES_MAX) yield items.slice(start, start + LINES_MAX);
}

/** The table's rows, and a row of zeros for each SKU that only the ledger or an open order has. */
async function tableStock({ transaction, location, levels, orders }: Move): Promise<StockRow[]> {
  const named = [...levels, ...orders.flatMap(({ lines }) => lines)].map(({ sku }) => ({
    sku,
    onHand: 0,
    reserved: 0,
  }));
  const stock = await rows<StockRow>(transaction, 'SELECT sku, onHand, reserved FROM stock WHERE shop = ?', location);
  return [...new Map([...named, ...stock].map((row) => [row.sku, row])).values()];
}

/** Holds stay in the ledger when a shop moves back. Those of orders that have ended since must go. */
async function copyOrders({ ledger, transaction, location, levels, orders }: Move): Promise<void> {
  const held = new Set<string>();
  for (const { sku } of levels.filter(({ reserved }) => reserved > 0)) {
    for (const { reservation } of await ledger.holds({ location, sku })) held.add(reservation);
  }
  const open = new Set(orders.map(({ id }) => id));
  for (const id of held) {
    if (!open.has(id)) must(await ledger.release({ reservation: id, location }, { transaction }), id);
  }
  for (const { id, lines } of orders.filter((order) => !held.has(order.id))) {
    // `force`, because the order has been promised, even if the table oversold.
    must(await ledger.reserve({ id, location, lines, ttlMs: null, force: true }, { transaction }), id);
  }
}

async function copyToLedger(move: Move): Promise<void> {
  const { ledger, transaction, location } = move;
  for (const stock of portions(await tableStock(move))) {
    // A fresh id is right here: the shop's `keeper` is what makes a move count once.
    const command = { id: randomUUID(), location, reason: 'moved from the stock table' };
    const counted = stock.map(({ sku, onHand }) => ({ sku, quantity: Math.max(onHand, 0) }));
    must(await ledger.count({ ...command, lines: counted }, { transaction }), 'the count');
    const owed = stock.filter(({ onHand }) => onHand < 0).map(({ sku, onHand }) => ({ sku, quantity: -onHand }));
    if (owed.length > 0)
      must(await ledger.deduct({ ...command, lines: owed, force: true }, { transaction }), 'the debt');
  }
  await copyOrders(move);
}

async function copyToTable({ transaction, location, levels }: Move): Promise<void> {
  for (const some of portions(levels)) {
    await transaction.query(
      `INSERT INTO stock (shop, sku, onHand, reserved) VALUES ? AS level
       ON DUPLICATE KEY UPDATE onHand = level.onHand, reserved = level.reserved`,
      [some.map(({ sku, onHand, reserved }) => [location, sku, onHand, reserved])],
    );
  }
}

async function assertEqualBooks(move: Move): Promise<void> {
  const { ledger, transaction, location } = move;
  const differences: string[] = [];
  for (const stock of portions(await tableStock(move))) {
    const levels = await ledger.levels(
      stock.map(({ sku }) => ({ location, sku })),
      { transaction },
    );
    for (const [index, { sku, onHand, reserved }] of stock.entries()) {
      const level = levels[index] as LevelRow;
      if (level.onHand === onHand && level.reserved === reserved) continue;
      differences.push(`${sku}: table ${onHand}/${reserved}, ledger ${level.onHand}/${level.reserved}`);
    }
  }
  if (differences.length === 0) return;
  throw new Error(`${location} was not moved. On hand/reserved would differ:\n${differences.join('\n')}`);
}

/** Hands one shop to the other keeper, whole or not at all. `false` if it was there already. */
export function moveShop(pool: Pool, ledger: StockLedger, location: string, to: Keeper): Promise<boolean> {
  return withShop(pool, location, 'UPDATE', async (transaction, keeper) => {
    if (keeper === to) return false;
    const levels: LevelRow[] = [];
    const plain = { owner: 'default', grade: 'standard', type: 'standard', status: 'saleable' };
    for await (const level of ledger.scan({ ...plain, location })) levels.push(level);
    const orders = await rows<Order>(transaction, "SELECT * FROM orders WHERE shop = ? AND state = 'open'", location);

    const move = { ledger, transaction, location, levels, orders };
    await (to === 'ledger' ? copyToLedger(move) : copyToTable(move));
    await assertEqualBooks(move);
    await rows(transaction, 'UPDATE shops SET keeper = ? WHERE id = ?', to, location);
    return true;
  });
}
