import type { Answer, StockLedger } from 'kucun';
import type { Order, Payment, SettledPayment, Tables, Transact } from './records.ts';

export const location = 'web-shop';
export const PRICES_FEN: ReadonlyMap<string, number> = new Map([
  ['TEA', 1999],
  ['CUP', 3500],
]);

export interface OrderLine {
  sku: string;
  quantity: number;
}

/** Each step changes the shop's tables and the stock in one transaction, and is safe to repeat. */
export class Checkout {
  readonly #ledger: StockLedger;
  readonly #transact: Transact;

  constructor(ledger: StockLedger, transact: Transact) {
    this.#ledger = ledger;
    this.#transact = transact;
  }

  /** The order's id is the hold's, so the ledger tells a resend from a new order, and from other lines under that id. */
  place(id: string, lines: OrderLine[]): Promise<Answer> {
    const totalFen = lines.reduce((sum, { sku, quantity }) => sum + (PRICES_FEN.get(sku) as number) * quantity, 0);
    return this.#transact(async ({ transaction, addOrder }) => {
      const answer = await this.#ledger.reserve({ id, location, lines }, { transaction });
      if (answer.ok && !answer.replayed) await addOrder({ id, totalFen, state: 'unpaid' });
      return answer;
    });
  }

  order(id: string): Promise<Order | undefined> {
    return this.#transact(({ lockOrder }) => lockOrder(id));
  }

  /** Gives the order as it now is. One that is paid stays paid. */
  cancel(id: string): Promise<Order | undefined> {
    return this.#transact(async ({ transaction, lockOrder, setState }) => {
      const order = await lockOrder(id);
      if (order?.state !== 'unpaid') return order;
      const answer = await this.#ledger.release({ reservation: id, location }, { transaction });
      if (!answer.ok && answer.reason !== 'expired') throw new Error(`Unpaid order ${id} is ${answer.reason}.`);
      await setState(id, 'cancelled');
      return { ...order, state: 'cancelled' };
    });
  }

  /**
   * The verdict is stored, because the ledger does not remember a refusal: a late payment that found no stock would
   * otherwise be refunded now, and buy the goods too when the provider resends it after a delivery.
   */
  settle(payment: Payment): Promise<SettledPayment> {
    return this.#transact(async (tables) => {
      // The lock comes first, so that a resend waits for the original and then sees it.
      const order = await tables.lockOrder(payment.orderId);
      const earlier = await tables.payment(payment.id);
      if (earlier) return earlier;
      const settled = { ...payment, refundDue: await this.#sell(tables, order, payment) };
      await tables.addPayment(settled);
      return settled;
    });
  }

  refundsDue(): Promise<SettledPayment[]> {
    return this.#transact(({ refundsDue }) => refundsDue());
  }

  /** Gives the reason for a refund, or `null` if the goods are sold. */
  async #sell({ transaction, setState }: Tables, order: Order | undefined, payment: Payment): Promise<string | null> {
    if (!order) return 'no-such-order';
    if (order.state !== 'unpaid') return `already-${order.state}`;
    if (order.totalFen !== payment.amountFen) return 'wrong-amount';
    const hold = { reservation: order.id, location };
    const answer = await this.#ledger.commit({ ...hold, late: 'if-available' }, { transaction });
    // If the goods went missing under a live hold, that hold is still there.
    if (!answer.ok) await this.#ledger.release(hold, { transaction });
    await setState(order.id, answer.ok ? 'paid' : 'cancelled');
    return answer.ok ? null : answer.reason;
  }
}
