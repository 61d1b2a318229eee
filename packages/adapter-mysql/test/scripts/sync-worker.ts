import { mysqlStore, mysqlSyncStore, mysqlTasks } from '@kucun/adapter-mysql';
import { createLedger, createSyncClient } from '@kucun/core';
import { eleme } from '@kucun/platform-eleme';
import { jd } from '@kucun/platform-jd';
import { meituan } from '@kucun/platform-meituan';
import { createPool } from 'mysql2/promise';

const { url, platforms, settings } = JSON.parse(process.argv[2]);
const pool = createPool(url);
const sync = createSyncClient({
  ledger: createLedger({ store: mysqlStore({ pool }) }),
  tasks: mysqlTasks({ pool }),
  store: mysqlSyncStore({ pool }),
  platforms: { meituan: meituan(platforms.meituan), jd: jd(platforms.jd), eleme: eleme(platforms.eleme) },
  ...settings,
});
sync.on('active', () => process.send('active'));
process.on('disconnect', () => process.exit());
await sync.start();
