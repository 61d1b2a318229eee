import assert from 'node:assert/strict';
import { mysqlStore } from '@kucun/adapter-mysql';
import { redisStore } from '@kucun/adapter-redis';
import { createLedger, createReconciler, type StockLedger } from '@kucun/core';
import { Redis } from 'ioredis';
import { createPool, type Pool, type RowDataPacket } from 'mysql2/promise';
import { peakRssBytes } from '../../harness/processes.ts';
import type { RedisSpace } from '../../harness/suite.ts';
import { levelKeyOf } from './keys.ts';

const pageSize: number = 5000;

/** Three ways to compare Redis with MySQL. Each gives the number of levels that it found equal. */
export default class Checker {
  readonly #pool: Pool;
  readonly #client: Redis;
  readonly #space: RedisSpace;
  readonly #ledger: StockLedger;

  constructor(mysqlUrl: string, space: RedisSpace) {
    this.#pool = createPool({ uri: mysqlUrl, trace: false });
    this.#client = new Redis(space.url);
    this.#space = space;
    const record = mysqlStore({ pool: this.#pool });
    this.#ledger = createLedger({ store: redisStore({ client: this.#client, record, prefix: space.prefix }) });
  }

  async run(): Promise<number> {
    const { ok, checked } = await createReconciler({ ledger: this.#ledger }).run();
    assert(ok);
    return checked;
  }

  async cache(): Promise<number> {
    const options = { repair: true, signal: new AbortController().signal };
    let equal = 0;
    for await (const { checked, differences } of this.#ledger.store.copies?.[0]?.compare(options) ?? []) {
      equal += checked - differences.length;
    }
    return equal;
  }

  async paged(): Promise<number> {
    const sql = `SELECT CAST(sku AS CHAR), on_hand, reserved FROM stock WHERE sku > ? ORDER BY sku LIMIT ${pageSize}`;
    let equal = 0;
    for (let last = ''; ; ) {
      const [rows] = await this.#pool.execute<RowDataPacket[][]>({ sql, rowsAsArray: true }, [last]);
      if (rows.length === 0) return equal;
      const pipeline = this.#client.pipeline();
      for (const [sku] of rows) pipeline.hmget(levelKeyOf(this.#space, String(sku)), 'onHand', 'reserved');
      for (const [index, [, cached]] of ((await pipeline.exec()) ?? []).entries()) {
        const [[onHand, reserved], row] = [cached as string[], rows[index] as unknown[]];
        if (Number(onHand) === row[1] && Number(reserved) === row[2]) equal++;
      }
      last = String(rows.at(-1)?.[0]);
    }
  }

  async peakRssBytes(): Promise<number> {
    return peakRssBytes();
  }

  async close(): Promise<void> {
    await this.#ledger.close();
    this.#client.disconnect();
    await this.#pool.end();
  }
}
