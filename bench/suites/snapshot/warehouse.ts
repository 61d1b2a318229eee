import { randomBytes } from 'node:crypto';
import type { Client } from '@elastic/elasticsearch';
import { mysqlStore, mysqlTasks } from '@kucun/adapter-mysql';
import { createLedger, type StockLedger } from '@kucun/core';
import { createPool } from 'mysql2/promise';
import { createBuilt } from '../../harness/built.ts';
import { serverUrl, serverVersions } from '../../harness/servers.ts';
import type { Bench } from '../../harness/suite.ts';
import type Copier from './copier.ts';
import { type Site, searchClient } from './copier.ts';

export const LOCATIONS = 20;
const LINES_AT_ONCE = 5000;

export interface Warehouse extends Site {
  ledger: StockLedger;
  client: Client;
  levels: number;
  onHand: number;
  newCopier(): Promise<Copier>;
  /** A date that no turn has used. */
  newDate(): string;
  /** Throws unless readers see every level on that date, and removes its index unless it is kept. */
  check(date: string, options?: { keep?: boolean }): Promise<void>;
}

export const skuOf = (index: number): string => `69${String((index * 7919) % 10 ** 7).padStart(11, '0')}`;
export const locationOf = (index: number): string => `store-${index}`;
/** Every tenth SKU is damaged stock. */
export const isDamaged = (index: number): boolean => index % 10 === 9;

async function stock(ledger: StockLedger, skus: number): Promise<number> {
  let onHand = 0;
  for (let first = 0; first < skus; first += LINES_AT_ONCE) {
    const receipts = Array.from({ length: LOCATIONS }, (_, place) => {
      const lines = Array.from({ length: Math.min(LINES_AT_ONCE, skus - first) }, (_, offset) => {
        const index = first + offset;
        return {
          sku: skuOf(index),
          quantity: 1000 + ((index * 31 + place) % 9000),
          status: isDamaged(index) ? 'damaged' : undefined,
        };
      });
      onHand += lines.reduce((sum, { quantity }) => sum + quantity, 0);
      return ledger.receive({ id: `opening-${first}`, location: locationOf(place), lines });
    });
    await Promise.all(receipts);
  }
  return onHand;
}

export async function dropIndexes(client: Client, pattern: string): Promise<void> {
  for (const index of Object.keys(await client.indices.getAlias({ index: `*${pattern}*` })))
    await client.indices.delete({ index });
}

export async function openWarehouse(bench: Bench, size: number): Promise<Warehouse> {
  const prefix = `kucun_bench_${randomBytes(6).toString('hex')}`;
  const site: Site = { mysqlUrl: await bench.mysqlDatabase(), searchUrl: await serverUrl('search'), prefix };
  const [pool, client] = [createPool(site.mysqlUrl), searchClient(site.searchUrl)];
  const store = mysqlStore({ pool });
  const ledger = createLedger({ store });
  bench.defer(() => ledger.close().then(() => Promise.all([pool.end(), client.close()])));
  bench.defer(() => dropIndexes(client, prefix));
  const { version } = (await client.info()) as { version: { number: string; distribution?: string } };
  serverVersions.add(`${version.distribution ? 'OpenSearch' : 'Elasticsearch'} ${version.number}`);
  await Promise.all([store.migrate(), mysqlTasks({ pool }).migrate()]);
  const skus = Math.ceil(size / LOCATIONS);
  const [levels, onHand] = [skus * LOCATIONS, await stock(ledger, skus)];
  let days = 0;
  return {
    ...site,
    ledger,
    client,
    levels,
    onHand,
    newDate: (): string => new Date(Date.UTC(2030, 0, ++days)).toISOString().slice(0, 10),
    async newCopier(): Promise<Copier> {
      const copier = await createBuilt<Copier>(bench, new URL('./copier.ts', import.meta.url), site);
      bench.defer(() => copier.close());
      return copier;
    },
    async check(date, { keep } = {}): Promise<void> {
      const index = `${prefix}_${date.replaceAll('-', '')}`;
      const { aggregations } = await client.search({ index, size: 0, aggs: { stock: { stats: { field: 'onHand' } } } });
      const { count, sum } = (aggregations as { stock: { count: number; sum: number } }).stock;
      if (count !== levels || sum !== onHand) throw new Error(`${index} has ${count} rows with ${sum} on hand.`);
      if (!keep) await dropIndexes(client, index);
    },
  };
}
