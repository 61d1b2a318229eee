// A host's script that awaits nothing at the top level, and closes its ledger only if it has sold.
import { mysqlStore } from '@kucun/adapter-mysql';
import { redisStore } from '@kucun/adapter-redis';
import { createLedger } from '@kucun/core';
import { Redis } from 'ioredis';
import { createPool } from 'mysql2/promise';

const { mysqlUrl, redisUrl, sells, ...options } = JSON.parse(process.argv[2]);
const [pool, client] = [createPool(mysqlUrl), new Redis(redisUrl)];
const ledger = createLedger({ store: redisStore({ client, record: mysqlStore({ pool }), ...options }) });

async function main() {
  if (sells) await ledger.reserve({ id: 'guest', location: 'shop', lines: [{ sku: 'A', quantity: 1 }] });
  console.log((await ledger.level({ location: 'shop', sku: 'A' })).available);
  if (sells) await ledger.close();
  client.disconnect();
  await pool.end();
}

void main();
