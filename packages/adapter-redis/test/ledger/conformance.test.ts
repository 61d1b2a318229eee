import { mysqlStore } from '@kucun/adapter-mysql';
import { redisStore } from '@kucun/adapter-redis';
import type { LedgerStore } from '@kucun/core';
import { ledgerConformance } from '@kucun/testing';
import { Redis } from 'ioredis';
import { createPool, type Pool } from 'mysql2/promise';
import { afterAll, beforeAll, test } from 'vitest';
import { createDatabase, type Database, describeWith, serverUrl } from '../../../../test/servers/index.ts';

for (const acknowledge of ['record', 'redis'] as const) {
  describeWith(['mysql', 'redis'], `redisStore, acknowledged by ${acknowledge}`, () => {
    let database: Database;
    let pool: Pool;
    let client: Redis;
    let stores: [LedgerStore, LedgerStore];
    beforeAll(async () => {
      database = await createDatabase();
      pool = createPool(database.url);
      client = new Redis(await serverUrl('redis'));
      const record = mysqlStore({ pool });
      await record.migrate();
      stores = [
        redisStore({ client, record, acknowledge }),
        redisStore({ client, record: mysqlStore({ pool }), acknowledge }),
      ];
    });
    afterAll(async () => {
      await pool.end();
      client.disconnect();
      await database.drop();
    });
    for (const { name, run } of ledgerConformance({ store: () => stores[0], peer: () => stores[1] })) test(name, run);
  });
}
