import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { mysqlStore, mysqlSyncStore, mysqlTasks } from '@kucun/adapter-mysql';
import { createLedger, createSyncClient } from '@kucun/core';
import { meituan } from '@kucun/platform-meituan';
import { meituanSimulator } from '@kucun/platform-meituan/simulator';
import { createPool } from 'mysql2/promise';
import { serverUrl } from '../../harness/servers.ts';
import type { Bench } from '../../harness/suite.ts';
import { skuName, skuPages } from '../ledger/orders.ts';
import { searchClient } from '../snapshot/copier.ts';
import { dropIndexes } from '../snapshot/warehouse.ts';

type Account = Parameters<typeof meituan>[0];

const BUILT: URL = new URL('../../../dist/', import.meta.url);
const app = { appId: 'bench', secret: 'bench-secret', rateLimit: { requests: 100_000, perMs: 1000 } };

function configText(url: string, account: Account): string {
  return `import { createLedger, createSyncClient } from '${BUILT}index.js';
    import { meituan } from '${BUILT}meituan.js';
    import { mysqlStore, mysqlSyncStore, mysqlTasks } from '${BUILT}mysql.js';
    export default async ({ mysql }) => {
      const pool = await mysql(${JSON.stringify(url)});
      const [ledger, tasks] = [createLedger({ store: mysqlStore({ pool }) }), mysqlTasks({ pool })];
      const platforms = { meituan: meituan(${JSON.stringify(account)}) };
      return { ledger, tasks, sync: createSyncClient({ ledger, tasks, store: mysqlSyncStore({ pool }), platforms }) };
    };`;
}

/** Links every level to one shop, and copies the levels to a table such as a host would replicate. */
async function prepare(url: string, account: Account, levels: number): Promise<void> {
  const pool = createPool(url);
  const [ledger, tasks, store] = [
    createLedger({ store: mysqlStore({ pool }) }),
    mysqlTasks({ pool }),
    mysqlSyncStore({ pool }),
  ];
  await Promise.all([tasks.migrate(), store.migrate()]);
  const sync = createSyncClient({ ledger, tasks, store, platforms: { meituan: meituan(account) } });
  for (const page of skuPages(levels, 5000)) {
    const items = page.map((index) => ({ sku: skuName(index) }));
    await sync.link({ platform: 'meituan', location: 'main', shop: 'shop', items });
  }
  await pool.query('CREATE TABLE goods (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(64), units BIGINT)');
  await pool.query('INSERT INTO goods (name, units) SELECT name, on_hand FROM kucun_levels');
  await ledger.close();
  await pool.end();
}

/** The commands that fill or read a copy: a snapshot, a replicated index, and shelves on a simulator with no quota or delay. */
export async function copyCommands(
  bench: Bench,
  { url, directory, levels }: { url: string; directory: string; levels: number },
): Promise<Record<string, string[]>> {
  const simulator = await meituanSimulator(app);
  bench.defer(() => simulator.close());
  const account = { ...app, baseUrl: simulator.baseUrl };
  await prepare(url, account, levels);
  const config = ['--config', join(directory, `${levels}.config.mjs`)] as const;
  await writeFile(config[1], configText(url, account));

  const [searchUrl, prefix] = [await serverUrl('search'), `kucun_bench_${randomBytes(6).toString('hex')}`];
  const client = searchClient(searchUrl);
  bench.defer(() => dropIndexes(client, prefix).finally(() => client.close()));
  const servers = ['--mysql', url, '--search', searchUrl];
  const goods = [...servers, '--table', 'goods', '--index', `${prefix}_goods`];
  return {
    snapshot: ['snapshot', ...servers, '--prefix', prefix],
    'replicate --once, the first copy': ['replicate', '--once', ...goods],
    ...Object.fromEntries(
      ['status', 'parked', 'pause', 'resume'].map((name) => [`replicate ${name}`, ['replicate', name, ...goods]]),
    ),
    'sync full': ['sync', 'full', ...config],
    'sync full --dry-run': ['sync', 'full', '--dry-run', ...config],
    ...Object.fromEntries(['status', 'failures', 'retry'].map((name) => [`sync ${name}`, ['sync', name, ...config]])),
    'reconcile, with the shelves': ['reconcile', ...config],
  };
}
