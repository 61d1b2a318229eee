// Reserves until it is killed or the stock is gone, and prints each id that was answered `ok`.
import { writeSync } from 'node:fs';
import { mysqlStore } from '@kucun/adapter-mysql';
import { redisStore } from '@kucun/adapter-redis';
import { createLedger } from '@kucun/core';
import { Redis } from 'ioredis';
import { createPool } from 'mysql2/promise';

const { mysqlUrl, redisUrl, name, ...options } = JSON.parse(process.argv[2]);
const record = mysqlStore({ pool: createPool(mysqlUrl) });
const ledger = createLedger({
  store: redisStore({ client: new Redis(redisUrl), record, ...options }),
  logger: console,
});
const lines = [{ sku: 'A', quantity: 1 }];
let sent = 0;

async function buy() {
  for (;;) {
    const id = `${name}-${sent++}`;
    if (!(await ledger.reserve({ id, location: 'shop', lines })).ok) return;
    writeSync(1, `${id}\n`);
  }
}

for (let caller = 0; caller < 8; caller++) void buy();
