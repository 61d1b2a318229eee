import { execFile } from 'node:child_process';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { mysqlStore, mysqlTasks } from '@kucun/adapter-mysql';
import { redisStore } from '@kucun/adapter-redis';
import { createLedger, createSyncClient, memoryStore, memorySyncStore, memoryTasks } from '@kucun/core';
import { createConnection } from 'mysql2/promise';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { ROOT } from '../../../scripts/workspaces.ts';
import { createDatabase, describeWith, serverUrl, startMysql, startRedis } from '../../../test/servers/index.ts';
import { clientOf, simulate } from '../../core/test/sync/chain.ts';
import { configOf, kucun, shop } from './cli.ts';
import { fileOf } from './files.ts';

vi.setConfig({ testTimeout: 120_000 });

const tea = (quantity) => ({ location: 'sh', lines: [{ sku: 'TEA', quantity }] });
const inMemory = () => createLedger({ store: memoryStore() });
const named = ({ examined }) =>
  examined.flatMap(({ findings }) => findings.map(({ severity, setting }) => `${severity} ${setting}`));

async function newDatabase(server?: string) {
  const database = await createDatabase(server);
  if (!server) onTestFinished(database.drop);
  const query = async (sql) => {
    const connection = await createConnection({ uri: database.url, multipleStatements: true });
    return (await connection.query(sql).finally(() => connection.end()))[0];
  };
  return { url: database.url, flags: ['--mysql', database.url], query };
}

describe('the config file', () => {
  it('is found in the working directory, in TypeScript, by every command but replay', async () => {
    const config = `import { createLedger, memoryStore } from '${join(ROOT, 'packages/core/src/index.ts')}';
      export default (host: unknown) => { throw new Error('composed ' + typeof createLedger({ store: memoryStore() })); };`;
    const cwd = dirname(fileOf(config, 'kucun.config.ts'));
    const node = ['--import', join(ROOT, 'scripts/source.mjs'), join(ROOT, 'packages/cli/src/bin.ts')];
    const run = (...args) => promisify(execFile)(process.execPath, [...node, ...args], { cwd });
    await expect(run('level', 'TEA')).rejects.toThrow('kucun: composed object');
    expect((await run('replay', join(ROOT, 'packages/cli/sample/orders.csv'))).stdout).toContain('The books balance');
  });

  it.each([
    [() => [], 'There is no kucun.config.ts here'],
    [() => ['--config', 'absent.ts'], 'no config file absent.ts'],
    [() => ['--config', fileOf('export default {}', 'k.mjs')], 'export default defineConfig'],
    [() => configOf(() => ({})), 'must be a ledger'],
    [() => configOf(() => ({ ledger: inMemory(), snapshots: {} })), '"snapshots", which is none of'],
    [() => configOf(({ mysql }) => mysql(undefined)), 'is its variable set?'],
    [() => configOf(() => ({ ledger: createLedger({}) })), '.mjs: store must be'],
    [() => [...configOf(() => ({})), '--mysql', 'mysql://127.0.0.1/a'], 'not both'],
    [() => configOf(() => ({ ledger: inMemory() })), 'gives "sync"'],
  ])('is named when it is wrong (%#)', async (flags, message) => {
    expect(await kucun(message.includes('"sync"') ? 'sync' : 'reconcile', ...flags())).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(message),
    });
  });
});

describe('level and history', () => {
  it('say what a level is, and why', async () => {
    const { ledger, run } = shop();
    await ledger.receive({ id: 'po', ...tea(10) });
    await ledger.reserve({ id: 'order', ...tea(3), actor: '\x1b[2J' });
    expect((await run('level', 'TEA', '-l', 'sh', '--json')).json).toMatchObject({ onHand: 10, available: 7 });
    expect((await run('history', 'TEA')).stdout).toMatch(
      /reserve +order +10 +3 \(\+3\) +7 +\\x1b\[2J\n.*receive +po +10 \(\+10\)/,
    );
    expect(await run('history', 'TEA', '--limit', '1', '--json')).toMatchObject({
      json: [{ id: 'order' }],
      stderr: expect.stringContaining('older'),
    });
    await ledger.receive({ id: 'po', ...tea(1), location: 'bj' });
    expect((await run('level', 'TEA', '--json')).json).toMatchObject([{ location: 'bj' }, { location: 'sh' }]);
    expect(await run('history', 'TEA')).toMatchObject({ status: 2, stderr: expect.stringContaining('--location') });
    expect((await run('level', 'tea', '-l', 'sh')).stderr).toContain('never seen');
  });
});

describe('sync and worker', () => {
  it('list a failure, mend it, and follow the ledger until a signal', async () => {
    const simulator = await simulate('meituan');
    const [store, shared] = [memoryStore(), { tasks: memoryTasks(), store: memorySyncStore(), retryAfterMs: 600_000 }];
    const compose = () => {
      const ledger = createLedger({ store });
      return {
        ledger,
        sync: createSyncClient({ ledger, ...shared, platforms: { meituan: clientOf('meituan', simulator) } }),
      };
    };
    const [config, { ledger, sync }] = [configOf(compose), compose()];
    const json = (...args) => kucun(...args, ...config, '--json');
    const shelf = () => simulator.stock('s', 'TEA');
    await ledger.receive({ id: 'po', ...tea(5) });
    await sync.link({ platform: 'meituan', location: 'sh', shop: 's', items: [{ sku: 'TEA' }] });
    expect((await json('sync', 'full', '--dry-run')).json).toMatchObject([{ sku: 'TEA', stock: 5 }]);

    simulator.inject({ kind: 'system', times: 1000 });
    expect(await json('sync', 'full')).toMatchObject({ status: 3, json: { total: 1, failed: 1 } });
    expect(await json('sync')).toMatchObject({ status: 3, json: { active: false, platforms: [{ failures: 1 }] } });
    const [failure] = (await json('sync', 'failures')).json;
    expect(await json('sync', 'retry')).toMatchObject({ status: 3, json: { retried: 1, failed: 1 } });
    simulator.heal();
    expect(await json('sync', 'retry', failure.id)).toMatchObject({ status: 0, json: { retried: 1, failed: 0 } });
    expect(shelf()).toBe(5);

    const others = process.listeners('SIGINT');
    const working = json('worker');
    await ledger.deduct({ id: 'sale', ...tea(2) });
    await vi.waitFor(() => expect(shelf()).toBe(3), { timeout: 60_000 });
    process.listeners('SIGINT').find((listener) => !others.includes(listener))('SIGINT');
    expect(await working).toMatchObject({ status: 0, json: { running: ['ledger', 'sync'] } });
    expect((await sync.status()).active).toBe(false);
  });

  it('stop the others and close all if one part cannot start', async () => {
    const [stop, close] = [vi.fn(async () => {}), vi.fn()];
    const workers = { a: { start: async () => {}, stop }, b: { start: () => Promise.reject(new Error('no')), stop } };
    const config = configOf(({ onClose }) => onClose(close) ?? { ledger: inMemory(), workers });
    expect(await kucun('worker', ...config)).toMatchObject({ status: 1, stderr: 'kucun: b could not start: no\n' });
    expect([stop.mock.calls.length, close.mock.calls.length]).toEqual([2, 1]);
  });
});

describeWith('mysql', 'on MySQL', () => {
  it('migrates all the schemas of a config, or only says what is due', async () => {
    const { url, query } = await newDatabase();
    const config = configOf(async ({ mysql }) => {
      const pool = await mysql(url);
      const schemas = { ledger: mysqlStore({ pool }), tasks: mysqlTasks({ pool }) };
      return { ledger: createLedger({ store: schemas.ledger }), schemas };
    });
    expect((await kucun('migrate', '--check', ...config)).status).toBe(3);
    expect((await kucun('migrate', '--sql', ...config)).stdout).toMatch(/^CREATE TABLE.*kucun_levels/s);
    expect(await query('SHOW TABLES')).toEqual([]);
    expect((await kucun('migrate', '--json', ...config)).json.schemas).toMatchObject([
      { name: 'ledger', from: 0 },
      { name: 'tasks', from: 0 },
    ]);
    expect((await kucun('migrate', '--check', ...config)).status).toBe(0);
  });

  it('imports with only a URL, makes no table before that, and reconciles', async () => {
    const { flags, query } = await newDatabase();
    const rows = `sku,qty\n${Array.from({ length: 4500 }, (_, n) => `S${n},${n % 3}\n`).join('')}`;
    expect((await kucun('import', fileOf(`${rows}X,x`), ...flags)).status).toBe(2);
    expect((await kucun('import', fileOf(rows), '--dry-run', ...flags)).status).toBe(0);
    expect(await query('SHOW TABLES')).toEqual([]);
    for (const applied of [true, false])
      expect((await kucun('import', fileOf(rows), '--json', ...flags)).json.applied).toBe(applied);
    expect(await query('SELECT COUNT(*) n, SUM(on_hand) units FROM kucun_levels')).toEqual([
      { n: 4500, units: '4500000' },
    ]);
    expect(await kucun('reconcile', '--json', ...flags)).toMatchObject({
      status: 0,
      json: { ok: true, checked: 4500 },
    });
    await query("UPDATE kucun_levels SET on_hand = 7000 WHERE name = '|main|S1'");
    expect(await kucun('reconcile', ...flags)).toMatchObject({
      status: 3,
      stdout: expect.stringMatching(/S1.* is 7 and should be 1/),
    });
  });
});

describeWith(['mysql', 'search'], 'kucun snapshot', () => {
  it('publishes what was imported', async () => {
    const [{ flags }, search, prefix] = [await newDatabase(), await serverUrl('search'), `cli_${Date.now()}`];
    onTestFinished(async () => {
      const indexes = await (await fetch(`${search}/_cat/indices/*${prefix}*?format=json`)).json();
      for (const { index } of indexes) await fetch(`${search}/${index}`, { method: 'DELETE' });
    });
    await kucun('import', fileOf('sku,qty\nA,2\nB,3\n'), ...flags);
    const { json } = await kucun(
      'snapshot',
      '--date',
      '2020-01-31',
      '--search',
      search,
      '--prefix',
      prefix,
      '--json',
      ...flags,
    );
    expect(json).toMatchObject({ state: 'done', rows: 2, onHand: 5 });
    expect((await kucun('doctor', '--search', search, '--json', ...flags)).json.examined[1]).toEqual({
      subject: expect.stringMatching(/^search/),
      findings: [],
    });
  });
});

describeWith(['private mysql', 'private redis'], 'kucun doctor', () => {
  it('names each setting that breaks a promise, by what the server is used for', async () => {
    const [mysql, redis] = await Promise.all([
      startMysql(),
      startRedis({ config: 'appendonly no\nmaxmemory 100mb\nmaxmemory-policy allkeys-lru' }),
    ]);
    onTestFinished(() => Promise.all([mysql.stop(), redis.stop()]).then(() => {}));
    const { url, flags, query } = await newDatabase(mysql.url);
    await query('SET GLOBAL innodb_flush_log_at_trx_commit = 1, GLOBAL sync_binlog = 1');
    expect(named((await kucun('doctor', '--json', ...flags)).json)).toContain('fault version');
    await kucun('migrate', ...flags);
    const cached = await kucun('doctor', '--json', '--redis', redis.url, ...flags);
    expect(cached.status).toBe(0);
    expect(named(cached.json)).toEqual(expect.arrayContaining(['warning maxmemory_policy', 'warning aof_enabled']));

    await query(
      'SET GLOBAL innodb_flush_log_at_trx_commit = 2, GLOBAL sync_binlog = 0, GLOBAL read_only = 1, GLOBAL autocommit = 0',
    );
    const config = configOf(async (host) => {
      const record = mysqlStore({ pool: await host.mysql(url) });
      return {
        ledger: createLedger({
          store: redisStore({ client: await host.redis(redis.url), record, acknowledge: 'redis' }),
        }),
      };
    });
    const { status, json } = await kucun('doctor', '--json', ...config);
    const settings = [
      'innodb_flush_log_at_trx_commit',
      'sync_binlog',
      'read_only',
      'autocommit',
      'maxmemory_policy',
      'aof_enabled',
    ];
    expect([status, named(json).filter((name) => name.startsWith('fault'))]).toEqual([
      3,
      settings.map((name) => `fault ${name}`),
    ]);

    await redis.kill();
    const down = await kucun('doctor', '--redis', redis.url, ...flags);
    expect(down).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/sync_binlog.*redis [\d.:]+: could not be examined/s),
    });
  });
});
