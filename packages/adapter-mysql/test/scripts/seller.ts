// Sends each list of [method, command] that it is given all at once, and replies with the outcomes.
import { mysqlStore } from '@kucun/adapter-mysql';
import { createLedger } from '@kucun/core';
import { createPool } from 'mysql2/promise';

const { url, tablePrefix, timeoutMs, clockErrorMs = 0, timeZone } = JSON.parse(process.argv[2]);
const { now } = Date;
Date.now = () => now() + clockErrorMs;
if (timeZone) process.env.TZ = timeZone;

const store = mysqlStore({ pool: createPool(url), tablePrefix, timeoutMs });
const ledger = createLedger({ store });
process.on('message', async (calls) => {
  const send = ([method, command]) => (method === 'migrate' ? store.migrate() : ledger[method](command));
  const told = (answer) => (answer?.ok === false ? answer.reason : answer?.replayed ? 'replayed' : 'ok');
  process.send(await Promise.all(calls.map((call) => send(call).then(told, (error) => error.message))));
});
process.on('disconnect', () => process.exit());
process.send('ready');
