import type { HostTransaction } from 'kucun';

export interface Order {
  id: string;
  totalFen: number;
  state: 'unpaid' | 'paid' | 'cancelled';
}

export interface Payment {
  id: string;
  orderId: string;
  amountFen: number;
}

export interface SettledPayment extends Payment {
  /** Why the money must go back; `null` if it paid for the order. */
  refundDue: string | null;
}

/** The shop's own tables, inside one transaction. */
export interface Tables {
  /** Makes a ledger call part of the same transaction. */
  transaction?: HostTransaction;
  lockOrder(id: string): Promise<Order | undefined>;
  addOrder(order: Order): Promise<unknown>;
  setState(id: string, state: Order['state']): Promise<unknown>;
  payment(id: string): Promise<SettledPayment | undefined>;
  addPayment(payment: SettledPayment): Promise<unknown>;
  refundsDue(): Promise<SettledPayment[]>;
}

/** Runs `work` in a transaction, perhaps more than once. */
export type Transact = <Result>(work: (tables: Tables) => Promise<Result>) => Promise<Result>;

/** For trying the app out. Transactions take turns, and nothing is rolled back. */
export function memoryRecords(): Transact {
  const orders = new Map<string, Order>();
  const payments = new Map<string, SettledPayment>();
  const tables: Tables = {
    lockOrder: async (id) => orders.get(id),
    addOrder: async (order) => orders.set(order.id, order),
    setState: async (id, state) => orders.set(id, { ...(orders.get(id) as Order), state }),
    payment: async (id) => payments.get(id),
    addPayment: async (payment) => payments.set(payment.id, payment),
    refundsDue: async () => [...payments.values()].filter(({ refundDue }) => refundDue !== null),
  };
  let turn: Promise<unknown> = Promise.resolve();
  return (work) => {
    const result = turn.then(() => work(tables));
    turn = result.catch(() => {});
    return result;
  };
}
