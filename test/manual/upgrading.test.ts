// The claims of docs/upgrading.md, with this release and a later one in processes of their own.
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { mysqlStore, mysqlTasks } from '@kucun/adapter-mysql';
import { createLedger } from '@kucun/core';
import { Redis } from 'ioredis';
import { createPool } from 'mysql2/promise';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { ROOT } from '../../scripts/workspaces.ts';
import { createDatabase, describeWith, serverUrl } from '../servers/index.ts';

const ADDING = {
  ledger: ['ALTER TABLE kucun_levels ADD COLUMN later BIGINT NOT NULL DEFAULT 0'],
  tasks: ['ALTER TABLE kucun_tasks ADD COLUMN later BIGINT'],
};
const SHUTTING_OUT = {
  ledger: ["UPDATE kucun_schema SET oldest=version+1 WHERE part='ledger'", 'RENAME TABLE kucun_gates TO kucun_gates_2'],
  tasks: ["UPDATE kucun_schema SET oldest=version+1 WHERE part='tasks'"],
  sync: ["UPDATE kucun_schema SET oldest=version+1 WHERE part='sync'"],
};
const TEA = { location: 'sh-01', sku: 'TEA' };
const mismatch = (remedy) => ({ code: 'SCHEMA_MISMATCH', message: expect.stringMatching(remedy) });
const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 20 });

async function openShop(acknowledge) {
  const { name, url, drop } = await createDatabase();
  const [pool, redisUrl, prefix] = [createPool(url), serverUrl('redis'), `${name}:`];
  const store = mysqlStore({ pool });
  await store.migrate();
  const ledger = createLedger({ store });
  await ledger.receive({ id: 'po-1', location: 'sh-01', lines: [{ sku: 'TEA', quantity: 1e9 }] });
  onTestFinished(async () => {
    await ledger.close();
    await pool.end();
    await drop();
    const client = new Redis(redisUrl);
    for await (const keys of client.scanStream({ match: `${prefix}*`, count: 10_000 }))
      if (keys.length > 0) await client.del(keys);
    client.disconnect();
  });

  return { pool, ledger, settings: { url, redisUrl, prefix, acknowledge } };
}

/** A process for the enclosing `describe`, which takes one call at a time. */
function useService(release) {
  let child: ChildProcess;
  let closed: Promise<unknown[]>;
  const reply = async () => (await Promise.race([once(child, 'message'), closed]))[0];
  beforeAll(async () => {
    const execArgv = ['--import', join(ROOT, 'scripts/source.mjs')];
    child = fork(join(import.meta.dirname, 'service.ts'), [release], { execArgv });
    closed = once(child, 'close');
    expect(await reply()).toBe('ready');
  });
  afterAll(() => void child.kill('SIGKILL'));
  return async (...call) => {
    child.send(call);
    const { result, error } = await reply();
    if (error) throw error;
    return result;
  };
}

async function sellsOn(service) {
  const before = (await service('progress')).sold.length;
  await eventually(async () => expect((await service('progress')).sold.length).toBeGreaterThan(before + 2));
}

const leads = (service) => eventually(async () => expect(await service('progress')).toMatchObject({ leads: true }));

describeWith(['mysql', 'redis'], 'a rolling upgrade', () => {
  const [old, next] = [useService('this'), useService('next')];

  test.each(['record', 'redis'])('and its rollback fail no order, with acknowledge: %s', async (acknowledge) => {
    const { pool, ledger, settings } = await openShop(acknowledge);
    await Promise.all([old('boot', settings), next('boot', { ...settings, migration: ADDING })]);
    await old('migrate');
    await old('start');
    await leads(old);
    await expect(next('reserve', 'too-early')).rejects.toMatchObject(mismatch(/migrate\(\)/));

    await next('migrate');
    await sellsOn(old);
    await old('note');
    await next('start');
    await Promise.all([sellsOn(old), sellsOn(next)]);
    expect(await next('progress')).toMatchObject({ leads: false });
    const [oldHold] = (await old('progress')).sold;
    expect(await next('reserve', oldHold)).toEqual({ ok: true, replayed: true });
    expect(await next('commit', oldHold)).toEqual({ ok: true, replayed: false });
    const ends = [await old('stop')];
    await leads(next);

    // The rollback.
    await old('boot', settings);
    await old('migrate');
    const { ok, version, required } = await old('checkSchema');
    expect([ok, version]).toEqual([true, required + 1]);
    await old('start');
    await old('syncRows');
    ends.push(await next('stop'));
    expect(await old('commit', ends[1].sold[0])).toEqual({ ok: true, replayed: false });
    await sellsOn(old);
    await eventually(async () => expect(await mysqlTasks({ pool }).state.get('leaders')).toHaveLength(3));
    ends.push(await old('stop'));

    expect(ends.flatMap(({ faults }) => faults)).toEqual([]);
    const orders = ends.flatMap(({ sold }) => sold).length;
    expect(await ledger.level(TEA)).toMatchObject({ onHand: 1e9 - 2, reserved: orders - 2 });
    expect(await ledger.verify()).toMatchObject({ ok: true });
    const tokens = await mysqlTasks({ pool }).state.get('leaders');
    expect(tokens[0] < tokens[1] && tokens[1] < tokens[2]).toBe(true);
  });

  test('waits for an open transaction without stopping sales, and can shut out a running process', async () => {
    const { pool, ledger, settings } = await openShop('record');
    await Promise.all([old('boot', settings), next('boot', { ...settings, migration: SHUTTING_OUT })]);
    await old('migrate');
    expect(await old('reserve', 'before')).toMatchObject({ ok: true });

    const transaction = await pool.getConnection();
    await transaction.beginTransaction();
    await ledger.receive({ id: 'po-2', location: 'sh-02', lines: [{ sku: 'TEA', quantity: 1 }] }, { transaction });
    const migrating = next('migrate');
    const waiting = "SELECT 1 FROM information_schema.processlist WHERE db=DATABASE() AND info LIKE 'RENAME%'";
    await eventually(async () => expect((await pool.query(waiting))[0]).toHaveLength(1));
    expect(await old('reserve', 'during')).toMatchObject({ ok: true });
    await transaction.commit();
    transaction.release();
    await migrating;

    for (const call of [['reserve', 'after'], ['commit', 'before'], ['note'], ['syncRows'], ['migrate']])
      await expect(old(...call), call[0]).rejects.toMatchObject(mismatch(/upgrade kucun/i));
    expect(await old('checkSchema')).toMatchObject({ ok: false });
    expect(await ledger.verify()).toMatchObject({ ok: true, holds: 2 });
    await Promise.all([old('stop'), next('stop')]);
  });
});
