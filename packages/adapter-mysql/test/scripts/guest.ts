// A host's script that never closes its ledger and awaits nothing at the top level.
import { mysqlStore } from '@kucun/adapter-mysql';
import { createLedger, memoryStore } from '@kucun/core';
import { createPool } from 'mysql2/promise';

const { url, location } = JSON.parse(process.argv[2]);
const listeners = () =>
  ['SIGINT', 'SIGTERM', 'uncaughtException', 'unhandledRejection'].map((name) => process.listenerCount(name));
const before = listeners().join();
const pool = url && createPool(url);
const ledger = createLedger({ store: pool ? mysqlStore({ pool }) : memoryStore(), logger: console });
const command = { id: 'first', location, lines: [{ sku: 'A', quantity: 1 }] };

ledger
  .receive(command)
  .then(() => ledger.reserve(command))
  .then(() => ledger.level({ location, sku: 'A' }))
  .then(async ({ reserved }) => {
    await pool?.end();
    const untouched = listeners().join() === before;
    console.log(JSON.stringify({ reserved, untouched }));
  });
