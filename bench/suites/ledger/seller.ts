import type { Pool } from 'mysql2/promise';
import type { RedisSpace } from '../../harness/suite.ts';
import type { Books } from './books.ts';
import type { Order } from './orders.ts';

export type Outcome = 'done' | 'replayed' | 'refused';

/** One way to keep stock: the ledger, or a recipe that it is measured against. */
export interface Seller {
  /** Makes the tables and the opening stock. One process calls it. */
  setUp(): Promise<void>;
  /** Untimed, before each turn, in the process that called `setUp`. */
  restock?(): Promise<void>;
  reserve(order: Order): Promise<Outcome>;
  commit?(order: Order): Promise<Outcome>;
  /** Read from the database. */
  books(): Promise<Books>;
  close?(): Promise<void>;
}

export interface Shop {
  pool: Pool;
  skuCount: number;
  redis?: RedisSpace | undefined;
}
