import { mysqlTasks } from '@kucun/adapter-mysql';
import { tasksConformance } from '@kucun/testing';
import { type Pool as CallbackPool, createPool as createCallbackPool } from 'mysql2';
import { createPool, type Pool } from 'mysql2/promise';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { createDatabase, type Database, describeWith, startProxy } from '../../../test/servers/index.ts';

describeWith('mysql', 'mysqlTasks', () => {
  let database: Database, pool: Pool, oddPool: CallbackPool;
  let turn = 0;

  beforeAll(async () => {
    database = await createDatabase();
    pool = createPool(database.url);
    oddPool = createCallbackPool({
      uri: database.url,
      charset: 'latin1',
      namedPlaceholders: true,
      flags: ['-FOUND_ROWS'],
    });
    oddPool.on('connection', (connection) => {
      connection.query(
        "SET time_zone='+08:00', sql_mode='ANSI,NO_BACKSLASH_ESCAPES', transaction_isolation='READ-COMMITTED'",
      );
    });
    await mysqlTasks({ pool }).migrate();
  });

  afterAll(async () => {
    await Promise.all([pool.end(), oddPool.promise().end()]);
    await database.drop();
  });

  const tasks = () => mysqlTasks({ pool: turn++ % 2 ? pool : oddPool });
  for (const { name, run } of tasksConformance({ tasks })) test(name, run);

  async function throughProxy(options) {
    const proxy = await startProxy(database.url);
    const pool = createPool(proxy.url);
    onTestFinished(() => proxy.stop().then(() => pool.end().catch(() => {})));
    return { proxy, tasks: mysqlTasks({ pool, ...options }) };
  }

  test('a worker does not start before migrate(), and does after', async () => {
    const tasks = mysqlTasks({ pool, tablePrefix: 'later_' });
    const leader = tasks.leader({ name: 'l', run() {} });
    await expect(leader.start()).rejects.toMatchObject({ code: 'SCHEMA_MISMATCH' });
    await tasks.migrate();
    await leader.start();
    await vi.waitFor(() => expect(leader.active).toBe(true), 10_000);
    await leader.stop();
    await pool.query("UPDATE later_schema SET oldest=version+1 WHERE part='tasks'");
    await expect(tasks.state.set('k', 1)).rejects.toMatchObject({ code: 'SCHEMA_MISMATCH' });
  });

  test("the server's clock decides", async () => {
    const now = Date.now();
    vi.useFakeTimers({ toFake: ['Date'], now: now + 3_600_000 });
    onTestFinished(() => vi.useRealTimers());
    for (const one of [tasks(), tasks()]) expect(Math.abs((await one.now()) - now)).toBeLessThan(600_000);
  });

  test('an update whose reply is lost says so, and is applied once', async () => {
    const { proxy, tasks } = await throughProxy();
    await tasks.state.set('lost', 0);
    void proxy.dropReply('UPDATE');
    await expect(tasks.state.update('lost', (n) => n + 1)).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
    expect(await tasks.state.get('lost')).toBe(1);
  });

  test.each([
    ['insert', undefined, (state, key, lease) => state.set(key, 'late', { lease })],
    ['update', 'old', (state, key, lease) => state.set(key, 'late', { lease })],
    ['delete', 'old', (state, key, lease) => state.delete(key, { lease })],
  ])('a fenced %s waits for a takeover that is committing, and is refused', async (key, old, write) => {
    const tasks = mysqlTasks({ pool: oddPool });
    if (old) await tasks.state.set(key, old);
    const lease = await tasks.acquire(key, { ttlMs: 60_000 });
    const rival = await pool.getConnection();
    onTestFinished(() => rival.destroy());
    await rival.query('BEGIN');
    await rival.query("UPDATE kucun_tasks SET stamp='rival', body='{}' WHERE id=UNHEX(SHA2(?,256))", [lease.fence.key]);
    const late = write(tasks.state, key, lease).catch((error) => error.code);
    const waiting =
      "SELECT 1 FROM information_schema.processlist WHERE db=DATABASE() AND info LIKE '%) gate%' AND id<>CONNECTION_ID()";
    await vi.waitFor(async () => expect((await pool.query(waiting))[0]).toHaveLength(1), 5000);
    await rival.query('COMMIT');
    expect(await late).toBe('LEASE_LOST');
    expect(await tasks.state.get(key)).toBe(old);
    await lease.release();
  });

  test('on a dead link a call fails, and a holder gives its lease up by itself', async () => {
    const { proxy, tasks } = await throughProxy({ timeoutMs: 1000 });
    const lease = await tasks.acquire('cut off', { ttlMs: 500 });
    proxy.stall();
    await expect(tasks.state.get('k')).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    expect(lease.signal.reason).toMatchObject({ code: 'LEASE_LOST' });
  });
});
