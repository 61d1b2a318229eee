import { Client, Transport } from '@elastic/elasticsearch';
import { esSnapshots, openSearchTransport } from '@kucun/adapter-es';
import { mysqlStore, mysqlTasks } from '@kucun/adapter-mysql';
import { createLedger, createSnapshotJob, type SnapshotJob, type StockLedger } from '@kucun/core';
import { createPool, type Pool, type RowDataPacket } from 'mysql2/promise';
import { MAPPINGS } from '../../../packages/adapter-es/src/snapshot/documents.ts';
import { peakRssBytes } from '../../harness/processes.ts';
import type { Turn } from '../../harness/suite.ts';

export interface Site {
  mysqlUrl: string;
  searchUrl: string;
  prefix: string;
}

export function searchClient(node: string): Client {
  return new Client({ node, Transport: openSearchTransport(Transport) });
}

function documentOf(row: RowDataPacket, date: string): object {
  const [owner, location, sku, grade, type, status] = String(row.name).split('|');
  return {
    owner: owner || 'default',
    seller: null,
    location,
    sku,
    grade: grade || 'standard',
    type: type || 'standard',
    status: status || 'saleable',
    onHand: row.on_hand / 1000,
    reserved: row.reserved / 1000,
    available: (row.on_hand - row.reserved) / 1000,
    incoming: row.incoming / 1000,
    updatedAt: row.updated_at,
    date,
  };
}

/** Copies one database's levels, either way, in a process of its own. Each turn ends with the rows searchable. */
export default class Copier {
  readonly #prefix: string;
  readonly #pool: Pool;
  readonly #client: Client;
  readonly #ledger: StockLedger;
  readonly #job: SnapshotJob;

  constructor({ mysqlUrl, searchUrl, prefix }: Site) {
    const pool = createPool(mysqlUrl);
    this.#prefix = prefix;
    this.#pool = pool;
    this.#client = searchClient(searchUrl);
    this.#ledger = createLedger({ store: mysqlStore({ pool }) });
    const snapshots = esSnapshots({ client: this.#client, prefix });
    this.#job = createSnapshotJob({ ledger: this.#ledger, snapshots, tasks: mysqlTasks({ pool }) });
  }

  async kucun(date: string): Promise<Turn> {
    const startMs = performance.now();
    const { state, rows, error } = await this.#job.run({ date });
    if (state !== 'done') throw new Error(`The snapshot is ${state}: ${error}`);
    return { count: rows, elapsedMs: performance.now() - startMs, latenciesMs: [] };
  }

  /** One keyset page, then one bulk, into an index with the same mapping and settings. */
  async plain(date: string): Promise<Turn> {
    const startMs = performance.now();
    const index = `${this.#prefix}_${date.replaceAll('-', '')}`;
    await this.#client.indices.create({ index, settings: { refresh_interval: -1 }, mappings: MAPPINGS });
    const sql =
      'SELECT name,on_hand,reserved,incoming,updated_at FROM kucun_levels WHERE name>? ORDER BY name LIMIT 1000';
    let count = 0;
    for (let last = Buffer.alloc(0); ; ) {
      const [rows] = await this.#pool.execute<RowDataPacket[]>(sql, [last]);
      if (rows.length === 0) break;
      const operations = rows.flatMap((row) => [{ index: { _id: `${date}:${row.name}` } }, documentOf(row, date)]);
      if ((await this.#client.bulk({ index, operations, filter_path: 'errors' })).errors)
        throw new Error('A bulk failed.');
      count += rows.length;
      last = rows.at(-1)?.name;
    }
    await this.#client.indices.refresh({ index });
    return { count, elapsedMs: performance.now() - startMs, latenciesMs: [] };
  }

  async peakRssBytes(): Promise<number> {
    return peakRssBytes();
  }

  async close(): Promise<void> {
    await this.#ledger.close();
    await Promise.all([this.#pool.end(), this.#client.close()]);
  }
}
