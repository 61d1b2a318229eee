import { mysqlStore } from '@kucun/adapter-mysql';
import { type RedisStoreOptions, redisStore } from '@kucun/adapter-redis';
import { type Answer, createLedger, type StockLedger } from '@kucun/core';
import { Redis } from 'ioredis';
import { createPool, type Pool } from 'mysql2/promise';
import type { Bench, RedisSpace } from '../../harness/suite.ts';
import { type Books, emptyBooks } from '../ledger/books.ts';
import { ledger as directSeller } from '../ledger/kucun.ts';
import { hotSku, type Order, openingUnits, skuName, skuPages } from '../ledger/orders.ts';
import { guarded } from '../ledger/recipes/guarded.ts';
import type { Outcome } from '../ledger/seller.ts';
import { usualSkuCount as skuCount } from '../ledger/team.ts';
import { levelKeyOf } from './keys.ts';
import sellSource from './sell.lua?raw';

export const location: string = 'main';

export interface RedisSeller {
  reserve(order: Order): Promise<Outcome>;
  /** Takes all that is left of the hot SKU. */
  sellOut(): Promise<void>;
  /** Resolves once MySQL has all that was answered. */
  settle?(): Promise<unknown>;
  books(): Promise<Books>;
}

export interface LedgerSeller extends RedisSeller {
  ledger: StockLedger;
  pool: Pool;
  space: RedisSpace;
}

export function openPool(bench: Bench, url: string): Pool {
  const pool = createPool({ uri: url, connectionLimit: 32, trace: false });
  bench.defer(() => pool.end());
  return pool;
}

export function openClient(bench: Bench, { url }: RedisSpace, enableAutoPipelining: boolean = false): Redis {
  const client = new Redis(url, { enableAutoPipelining });
  bench.defer(() => client.disconnect());
  return client;
}

function outcomeOf(answer: Answer): Outcome {
  if (!answer.ok) return 'refused';
  return answer.replayed ? 'replayed' : 'done';
}

export async function ledgerSeller(bench: Bench, options: Partial<RedisStoreOptions>): Promise<LedgerSeller> {
  const pool = openPool(bench, await bench.mysqlDatabase());
  const space = await bench.redisSpace();
  const shared = { client: openClient(bench, space), record: mysqlStore({ pool }), prefix: space.prefix };
  const opener = directSeller({ pool, skuCount });
  await opener.setUp().finally(() => opener.close?.());
  const store = redisStore({ ...shared, ...options });
  const ledger = createLedger({ store });
  bench.defer(() => ledger.close());
  await store.warm({ location });
  return {
    ledger,
    pool,
    space,
    reserve: ({ id, lines }) => ledger.reserve({ id, location, lines }).then(outcomeOf),
    async sellOut(): Promise<void> {
      await ledger.count({ id: 'sold-out', location, lines: [{ sku: skuName(hotSku(skuCount)), quantity: 0 }] });
    },
    settle: () => ledger.journal.head(),
    async books(): Promise<Books> {
      // Closing a draining store drains all that is there.
      await createLedger({ store: redisStore({ ...shared, acknowledge: 'redis' }) }).close();
      const auditor = directSeller({ pool, skuCount });
      return auditor.books().finally(() => auditor.close?.());
    },
  };
}

export async function fillLevels(client: Redis, space: RedisSpace, count: number): Promise<void> {
  for (const page of skuPages(count, 10_000)) {
    const commands = page.map((sku) => [
      'hset',
      levelKeyOf(space, skuName(sku)),
      'onHand',
      openingUnits,
      'reserved',
      0,
    ]);
    await client.pipeline(commands).exec();
  }
}

/** One auto-pipelined Lua call an order, with an order key and a stream entry. */
export async function luaSeller(bench: Bench): Promise<RedisSeller> {
  const space = await bench.redisSpace();
  const client = openClient(bench, space, true) as Redis & { sell(...args: (string | number)[]): Promise<Outcome> };
  const stream = `${space.prefix}orders`;
  client.defineCommand('sell', { lua: sellSource, numberOfKeys: 5 });
  await fillLevels(client, space, skuCount);
  return {
    reserve: (order) =>
      client.sell(
        `${space.prefix}${order.id}`,
        stream,
        ...order.lines.map(({ sku }) => levelKeyOf(space, sku)),
        JSON.stringify(order),
        ...order.lines.map(({ quantity }) => quantity),
      ),
    async sellOut(): Promise<void> {
      await client.hset(levelKeyOf(space, skuName(hotSku(skuCount))), 'onHand', 0);
    },
    async books(): Promise<Books> {
      const reads = Array.from({ length: skuCount }, (_, sku) =>
        client.hget(levelKeyOf(space, skuName(sku)), 'reserved'),
      );
      const held = Int32Array.from(await Promise.all(reads), Number);
      return { ...emptyBooks(skuCount), orders: await client.xlen(stream), held };
    },
  };
}

/** The same, followed by one MySQL transaction an order. */
export async function luaThenMysql(bench: Bench): Promise<RedisSeller> {
  const lua = await luaSeller(bench);
  const mysql = guarded({ pool: openPool(bench, await bench.mysqlDatabase()), skuCount });
  await mysql.setUp();
  return {
    ...lua,
    reserve: (order) => lua.reserve(order).then((outcome) => (outcome === 'done' ? mysql.reserve(order) : outcome)),
    books: mysql.books,
  };
}
