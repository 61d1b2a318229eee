import { createPool, type Pool } from 'mysql2/promise';
import { type Memory, memoryAfterCollection } from '../../harness/processes.ts';
import type { RedisSpace, Turn } from '../../harness/suite.ts';
import { closedLoop, timedTurn } from '../../harness/turns.ts';
import { type Books, emptyBooks, enter } from './books.ts';
import { ledger, ledgerInTransaction, ledgerWithMetrics } from './kucun.ts';
import { type Load, type Order, OrderStream, openingUnits } from './orders.ts';
import { guarded } from './recipes/guarded.ts';
import { procedure } from './recipes/procedure.ts';
import { redlock } from './recipes/redlock.ts';
import { units } from './recipes/units.ts';
import type { Outcome, Seller, Shop } from './seller.ts';

export type SellerName = 'kucun' | 'kucun-joined' | 'kucun-metrics' | 'redlock' | 'guarded' | 'procedure' | 'units';

const sellers: Record<SellerName, (shop: Shop) => Seller> = {
  kucun: ledger,
  'kucun-joined': ledgerInTransaction,
  'kucun-metrics': ledgerWithMetrics,
  redlock,
  guarded,
  procedure,
  units,
};

export interface DeskOptions {
  seller: SellerName;
  mysqlUrl: string;
  redis: RedisSpace | undefined;
  poolSize: number;
  skuCount: number;
  /** Differs between the desks of one database. */
  stream: number;
}

export interface Work {
  load: Load;
  callers: number;
  /** Each order is committed once it is held. */
  commit?: boolean;
  /** The recipes take only the default, three. */
  lineCount?: number;
}

/** One process's callers of one seller, and a tally of what they were told. */
export default class Desk {
  readonly #pool: Pool;
  readonly #seller: Seller;
  readonly #orders: OrderStream;
  readonly #acknowledged: Books;
  #latest: Order | undefined;

  constructor({ seller, mysqlUrl, redis, poolSize, skuCount, stream }: DeskOptions) {
    // `trace` records a stack for each statement, which would cost the recipes more than the ledger.
    this.#pool = createPool({ uri: mysqlUrl, connectionLimit: poolSize, trace: false });
    this.#seller = sellers[seller]({ pool: this.#pool, skuCount, redis });
    this.#orders = new OrderStream(stream, skuCount);
    this.#acknowledged = emptyBooks(skuCount);
  }

  async setUp(): Promise<void> {
    await this.#seller.setUp();
  }

  async restock(): Promise<void> {
    await this.#seller.restock?.();
  }

  turn(work: Work, durationMs: number): Promise<Turn> {
    return timedTurn(work.callers, durationMs, () => this.#place(work));
  }

  /** Untimed, to give the database a past. */
  placeMany(work: Work, count: number): Promise<void> {
    let left = count;
    return closedLoop(
      work.callers,
      () => left-- > 0,
      () => this.#place(work),
    );
  }

  /** Sends an order again, and one with a short last line. Neither may leave a mark in the books. */
  async probe(): Promise<void> {
    if (this.#latest) expect('replayed', await this.#seller.reserve(this.#latest), this.#latest);
    const short = this.#orders.next('spread');
    for (const line of short.lines.slice(-1)) line.quantity = openingUnits + 1;
    expect('refused', await this.#seller.reserve(short), short);
  }

  async acknowledged(): Promise<Books> {
    return this.#acknowledged;
  }

  stored(): Promise<Books> {
    return this.#seller.books();
  }

  async memory(): Promise<Memory> {
    return memoryAfterCollection();
  }

  async close(): Promise<void> {
    await this.#seller.close?.();
    await this.#pool.end();
  }

  async #place({ load, commit, lineCount }: Work): Promise<void> {
    const order = this.#orders.next(load, lineCount);
    expect('done', await this.#seller.reserve(order), order);
    if (commit) expect('done', await this.#seller.commit?.(order), order);
    enter(this.#acknowledged, order, commit ? 'sold' : 'held');
    this.#latest = order;
  }
}

function expect(expected: Outcome, outcome: Outcome | undefined, order: Order): void {
  if (outcome !== expected) throw new Error(`${order.id} should be ${expected}, but was ${outcome}.`);
}
