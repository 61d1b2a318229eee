import { fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { mysqlStore } from '@kucun/adapter-mysql';
import { createLedger } from '@kucun/core';
import { createConnection, createPool, type Pool } from 'mysql2/promise';
import { afterAll, beforeAll, expect, onTestFinished, vi } from 'vitest';
import { createDatabase, type Database, startProxy } from '../../../test/servers/index.ts';

export const OK = { ok: true, replayed: false };
export const REPLAYED = { ok: true, replayed: true };

export const unique = (label) => `${label}_${randomBytes(4).toString('hex')}_`;
export const eventually = (check) => vi.waitFor(check, { timeout: 15_000, interval: 10 });

/** An answer's reason, `ok`, `replayed`, or an error's code. */
export function outcome(call) {
  const told = (answer) => (answer.ok ? (answer.replayed ? 'replayed' : 'ok') : answer.reason);
  return call.then(told, (error) => error.code ?? error);
}

/** One migrated database for the enclosing `describe`. All that a test opens through it is closed after that test. */
export function useDatabase() {
  let database: Database;
  let admin: Pool;

  beforeAll(async () => {
    database = await createDatabase();
    admin = createPool(database.url);
    await mysqlStore({ pool: admin }).migrate();
  });

  afterAll(async () => {
    await admin.end();
    await database.drop();
  });

  const db = {
    get url() {
      return database.url;
    },
    query: async (sql, values) => (await admin.query(sql, values))[0],

    /** `session` is SQL to run on each new connection. */
    pool({ session, ...options } = {}) {
      const pool = createPool({ uri: database.url, ...options });
      if (session) pool.on('connection', (connection) => connection.query(session));
      onTestFinished(() => pool.end().catch(() => {}));
      return pool;
    },

    async connect(options = {}) {
      const connection = await createConnection({ uri: database.url, ...options });
      onTestFinished(() => connection.destroy());
      return connection;
    },

    /** A host's open transaction. */
    async begin(options) {
      const connection = await db.connect(options);
      await connection.beginTransaction();
      return connection;
    },

    async proxy() {
      const proxy = await startProxy(database.url);
      onTestFinished(() => proxy.stop());
      return proxy;
    },

    /** A ledger, by default at a location of its own. A `tablePrefix` gets its own tables. */
    async shop({ pool = db.pool(), location = unique('shop'), stock, ...options } = {}) {
      const store = mysqlStore({ pool, ...options });
      if (options.tablePrefix) await store.migrate();
      const ledger = createLedger({ store });
      onTestFinished(() => ledger.close());
      const command = (id, basket, more = {}) => {
        const lines = Object.entries(basket).map(([sku, quantity]) => ({ sku, quantity }));
        return { id: location + id, location, lines, ...more };
      };
      const hold = (id) => ({ reservation: location + id, location });
      const level = async (sku, call) => {
        const { onHand, reserved } = await ledger.level({ location, sku }, call);
        return [onHand, reserved];
      };
      if (stock) expect(await ledger.receive(command('stock', stock))).toEqual(OK);
      return { pool, store, ledger, location, command, hold, level };
    },

    /** Resolves once some transaction is waiting for a row of this database. */
    lockWait: () =>
      eventually(async () => {
        const sql =
          "SELECT 1 FROM performance_schema.data_locks WHERE lock_status='WAITING' AND object_schema=DATABASE()";
        expect(await db.query(sql)).not.toEqual([]);
      }),
  };
  return db;
}

/** Runs a file of ./scripts in its own process. */
export function startScript(name, parameters) {
  const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
  const child = fork(path(`./scripts/${name}.ts`), [JSON.stringify(parameters)], {
    execArgv: ['--import', path('../../../scripts/source.mjs')],
    silent: true,
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const stream in output) {
    child[stream].on('data', (chunk) => {
      output[stream] += chunk;
    });
  }
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
  const died = () => ended.then(({ stderr }) => Promise.reject(new Error(`${name} ended early. ${stderr}`)));
  return { child, ended, message: () => Promise.race([once(child, 'message').then(([message]) => message), died()]) };
}
