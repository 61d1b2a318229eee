// A host's service, on this release or on the next. Each message calls one of its actions.
import { randomUUID } from 'node:crypto';
import { register } from 'node:module';
import { Redis } from 'ioredis';
import { createPool } from 'mysql2/promise';

if (process.argv[2] === 'next') register('./next-release.mjs', import.meta.url);
const { createLedger } = await import('@kucun/core');
const { mysqlStore, mysqlSyncStore, mysqlTasks } = await import('@kucun/adapter-mysql');
const { redisStore } = await import('@kucun/adapter-redis');

function boot({ url, redisUrl, prefix, acknowledge, migration }) {
  globalThis.nextMigration = migration;
  const pool = createPool(url);
  const client = new Redis(redisUrl);
  const schemas = { ledger: mysqlStore({ pool }), tasks: mysqlTasks({ pool }), sync: mysqlSyncStore({ pool }) };
  const { tasks } = schemas;
  const ledger = createLedger({ store: redisStore({ client, record: schemas.ledger, prefix, acknowledge }) });
  const faults = [];
  const leader = tasks.leader({
    name: 'export',
    pollMs: 50,
    run: (lease) => tasks.state.update('leaders', (tokens = []) => [...tokens, lease.token], { lease }),
  });
  leader.on('error', ({ error }) => faults.push(error.message));

  const order = (id) => ({ id, location: 'sh-01', lines: [{ sku: 'TEA', quantity: 1 }] });
  const sold = [];
  let selling: Promise<void> | undefined;

  async function sell() {
    while (selling) {
      const id = randomUUID();
      const answer = await ledger.reserve(order(id)).catch((error) => ({ reason: error.message }));
      if (answer.ok) sold.push(id);
      else faults.push(answer.reason);
    }
  }

  return {
    async migrate() {
      for (const schema of Object.values(schemas)) await schema.migrate();
    },
    async start() {
      await leader.start();
      await ledger.level({ location: 'sh-01', sku: 'TEA' });
      selling = Promise.resolve().then(sell);
    },
    async stop() {
      const last = selling;
      selling = undefined;
      await last;
      await leader.stop();
      await ledger.close();
      client.disconnect();
      await pool.end();
      return { sold, faults };
    },
    progress: () => ({ sold, leads: leader.active }),
    checkSchema: () => schemas.ledger.checkSchema(),
    reserve: (id) => ledger.reserve(order(id)),
    commit: (reservation) => ledger.commit({ reservation, location: 'sh-01' }),
    note: () => tasks.state.set('note', 1),
    syncRows: () => schemas.sync.read(['any']),
  };
}

const actions = { boot: (settings) => void Object.assign(actions, boot(settings)) };
process.on('message', async ([name, argument]) => {
  try {
    process.send({ result: await actions[name](argument) });
  } catch ({ code, message }) {
    process.send({ error: { code, message } });
  }
});
process.on('disconnect', () => process.exit());
process.send('ready');
