import type { Answer, StockLedger } from 'kucun';
import type { Pool, PoolConnection } from 'mysql2/promise';
import { type Line, type Order, rows, type StockRow, withShop } from './tables.ts';

export function must(answer: Answer, what: string): void {
  if (!answer.ok) throw new Error(`The ledger refused ${what}: ${answer.reason}.`);
}

function bySku(lines: readonly Line[]): Line[] {
  return lines.toSorted((left, right) => (left.sku < right.sku ? -1 : 1));
}

/** The home-made way to hold stock. An order lists each SKU once. */
async function holdInTable(transaction: PoolConnection, { shop, lines }: Order): Promise<boolean> {
  const sql = 'SELECT * FROM stock WHERE shop = ? AND sku IN (?) FOR UPDATE';
  const stock = await rows<StockRow>(
    transaction,
    sql,
    shop,
    lines.map(({ sku }) => sku),
  );
  const available = new Map(stock.map(({ sku, onHand, reserved }) => [sku, onHand - reserved]));
  if (lines.some(({ sku, quantity }) => quantity > (available.get(sku) ?? 0))) return false;
  await changeTable(transaction, shop, lines, { onHand: 0, reserved: 1 });
  return true;
}

async function changeTable(
  transaction: PoolConnection,
  shop: string,
  lines: readonly Line[],
  sign: Omit<StockRow, 'sku'>,
): Promise<void> {
  await transaction.query(
    `INSERT INTO stock (shop, sku, onHand, reserved) VALUES ? AS delta
     ON DUPLICATE KEY UPDATE onHand = stock.onHand + delta.onHand, reserved = stock.reserved + delta.reserved`,
    [bySku(lines).map(({ sku, quantity }) => [shop, sku, sign.onHand * quantity, sign.reserved * quantity])],
  );
}

/** The service during the move: every change of stock has its old branch, and a new one for the ledger. */
export class Service {
  readonly #pool: Pool;
  readonly #ledger: StockLedger;

  constructor(pool: Pool, ledger: StockLedger) {
    this.#pool = pool;
    this.#ledger = ledger;
  }

  /** Whether the order stands. */
  place(order: Order): Promise<boolean> {
    const { id, shop, lines } = order;
    return withShop(this.#pool, shop, 'SHARE', async (transaction, keeper) => {
      // The orders table knows the ids of both keepers, so it is what catches an order that is sent again.
      if ((await rows(transaction, 'SELECT 1 FROM orders WHERE id = ?', id)).length > 0) return true;
      const isHeld =
        keeper === 'table'
          ? await holdInTable(transaction, order)
          : (await this.#ledger.reserve({ id, location: shop, lines, ttlMs: null }, { transaction })).ok;
      if (isHeld) await rows(transaction, 'INSERT INTO orders SET ?', { id, shop, lines: JSON.stringify(lines) });
      return isHeld;
    });
  }

  /** Does nothing to an order that is not open. */
  settle({ id, shop }: Omit<Order, 'lines'>, state: 'shipped' | 'cancelled'): Promise<void> {
    return withShop(this.#pool, shop, 'SHARE', async (transaction, keeper) => {
      const [order] = await rows<Order & { state: string }>(
        transaction,
        'SELECT * FROM orders WHERE id = ? FOR UPDATE',
        id,
      );
      if (order?.state !== 'open') return;
      await rows(transaction, 'UPDATE orders SET state = ? WHERE id = ?', state, id);
      const isSold = state === 'shipped';
      if (keeper === 'table')
        return changeTable(transaction, shop, order.lines, { onHand: isSold ? -1 : 0, reserved: -1 });
      const hold = { reservation: id, location: shop };
      // As in the table, goods that have left are recorded whatever the stock.
      const answer = isSold
        ? this.#ledger.commit({ ...hold, force: true }, { transaction })
        : this.#ledger.release(hold, { transaction });
      must(await answer, id);
    });
  }

  /** A delivery, or a customer's return. */
  receive({ id, shop, lines }: Order): Promise<void> {
    return withShop(this.#pool, shop, 'SHARE', async (transaction, keeper) => {
      if (keeper === 'table') return changeTable(transaction, shop, lines, { onHand: 1, reserved: 0 });
      must(await this.#ledger.receive({ id, location: shop, lines }, { transaction }), id);
    });
  }
}
