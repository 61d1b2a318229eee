import { randomBytes } from 'node:crypto';
import type { Client } from '@elastic/elasticsearch';
import { mysqlTasks } from '@kucun/adapter-mysql';
import { createPool, type Pool } from 'mysql2/promise';
import { createBuilt } from '../../harness/built.ts';
import { serverUrl } from '../../harness/servers.ts';
import type { Bench, RedisSpace } from '../../harness/suite.ts';
import type Worker from './worker.ts';
import { clockMs, searchClient } from './worker.ts';

const STATES = ['new', 'paid', 'confirmed', 'delivered'];
const ORDERS = `CREATE TABLE orders (
  id BIGINT PRIMARY KEY, shop_id INT NOT NULL, state VARCHAR(16) NOT NULL, total DECIMAL(12,2) NOT NULL,
  buyer VARCHAR(64) NOT NULL, address VARCHAR(255) NOT NULL, created_at DATETIME(3) NOT NULL, sent_ms DOUBLE NOT NULL)`;

function valuesOf(id: number, sentMs: number): string {
  const createdAt = new Date(1.8e12 + id * 37).toISOString().slice(0, 23);
  const address = `上海市静安区南京西路 ${id % 2000} 号 ${id % 97} 室`;
  return `(${id},${id % 5000},'${STATES[id % 4]}',${(id % 99_999) / 100},'buyer-${id * 7}','${address}','${createdAt}',${sentMs})`;
}

/** A table of orders, and indexes that are dropped with the scenario. */
export class Shop {
  readonly url: string;
  readonly pool: Pool;
  readonly client: Client;
  readonly #bench: Bench;
  readonly #search: string;
  rows = 0;

  private constructor(bench: Bench, url: string, search: string) {
    this.#bench = bench;
    this.url = url;
    this.#search = search;
    this.pool = createPool({ uri: url, connectionLimit: 32 });
    this.client = searchClient(search);
    bench.defer(() => Promise.all([this.pool.end(), this.client.close()]));
  }

  static async open(bench: Bench): Promise<Shop> {
    const shop = new Shop(bench, await bench.mysqlDatabase(), await serverUrl('search'));
    await shop.pool.query(ORDERS);
    await mysqlTasks({ pool: shop.pool }).migrate();
    return shop;
  }

  /** One transaction. Each row bears the time from before it was sent. */
  async insert(count: number): Promise<void> {
    const sentMs = clockMs();
    await this.pool.query(
      `INSERT INTO orders VALUES ${Array.from({ length: count }, () => valuesOf(++this.rows, sentMs))}`,
    );
  }

  newIndex(): string {
    const index = `kucun_bench_${randomBytes(6).toString('hex')}`;
    this.#bench.defer(() => this.drop(index));
    return index;
  }

  async drop(index: string): Promise<void> {
    await this.client.indices.delete({ index: [index, `${index}.tombstones`], ignore_unavailable: true });
  }

  async check(index: string): Promise<void> {
    await this.client.indices.refresh({ index });
    const { count } = await this.client.count({ index });
    if (count !== this.rows) throw new Error(`The index has ${count} of ${this.rows} rows.`);
  }

  worker(redis?: RedisSpace): Promise<Worker> {
    const site = { mysql: this.url, search: this.#search, redis };
    return createBuilt<Worker>(this.#bench, new URL('./worker.ts', import.meta.url), site);
  }
}
