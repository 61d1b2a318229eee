import { type MysqlStore, mysqlStore } from '@kucun/adapter-mysql';
import { ledgerConformance } from '@kucun/testing';
import { createPool, type Pool } from 'mysql2/promise';
import { afterAll, beforeAll, test } from 'vitest';
import { createDatabase, type Database, describeWith } from '../../../test/servers/index.ts';

describeWith('mysql', 'mysqlStore', () => {
  let database: Database;
  let pool: Pool;
  let store: MysqlStore;

  beforeAll(async () => {
    database = await createDatabase();
    pool = createPool(database.url);
    store = mysqlStore({ pool });
    await store.migrate();
  });

  afterAll(async () => {
    await pool.end();
    await database.drop();
  });

  for (const { name, run } of ledgerConformance({ store: () => store, peer: () => mysqlStore({ pool }) }))
    test(name, run);
});
