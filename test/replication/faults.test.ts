import { type ChildProcess, fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { mysqlBinlog } from '@kucun/adapter-mysql';
import { createReplicator, memorySink, memoryTasks } from '@kucun/core';
import { Redis } from 'ioredis';
import { createConnection, type RowDataPacket } from 'mysql2/promise';
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest';
import { Random } from '../../packages/testing/src/random.ts';
import { describeWith, type PrivateServer, startMysql, startRedis, startSearch } from '../servers/index.ts';
import { openReplicator, type Sites } from './replicator-process.ts';

const SLOW = 240_000;
const SCHEMA = ['CREATE DATABASE shop', 'CREATE TABLE shop.orders (id INT PRIMARY KEY, n INT, note VARCHAR(20))'];

const soon = (check: () => unknown) => vi.waitFor(check, { timeout: 60_000, interval: 20 });

async function run(server: PrivateServer, ...statements: string[]): Promise<RowDataPacket[]> {
  const connection = await createConnection(server.url);
  try {
    let rows: RowDataPacket[] = [];
    for (const sql of statements) [rows] = await connection.query<RowDataPacket[]>(sql);
    return rows;
  } finally {
    await connection.end();
  }
}

async function started<Servers extends Promise<PrivateServer>[]>(...starting: Servers) {
  onTestFinished(async () => void (await Promise.allSettled(starting.map(async (one) => (await one).stop()))));
  return Promise.all(starting);
}

/** Random inserts, updates, changes of key and deletes, until it is stopped. */
function churn(server: PrivateServer, seed: number): () => Promise<void> {
  const random = new Random(seed);
  let going = true;
  const work = createConnection(server.url).then(async (connection) => {
    for (let n = 0; going; n++, await sleep(5)) {
      const [id, other] = [random.between(1, 3000), random.between(1, 3000)];
      await connection.query(
        random.pick([
          `REPLACE INTO shop.orders VALUES (${id},${n},'茶'),(${other},${n},NULL)`,
          `UPDATE shop.orders SET n=${n} WHERE id BETWEEN ${id} AND ${id + 5}`,
          `UPDATE IGNORE shop.orders SET id=${other} WHERE id=${id}`,
          `DELETE FROM shop.orders WHERE id=${id}`,
        ]),
      );
    }
    await connection.end();
  });
  return () => {
    going = false;
    return work;
  };
}

/** Two processes for one replicator, and a third that only operates it. */
async function fleet(sites: Sites) {
  const told: string[] = [];
  let active: ChildProcess | undefined;
  async function spawn() {
    const execArgv = ['--import', new URL('../../scripts/source.mjs', import.meta.url).href];
    const child = fork(new URL('./replicator-process.ts', import.meta.url), [JSON.stringify(sites)], { execArgv });
    onTestFinished(() => void child.kill('SIGKILL'));
    const own: string[] = [];
    child.on('message', (message: string) => {
      if (message === 'active') active = child;
      for (const list of [own, told]) list.push(message);
    });
    await soon(() => expect(own).toContain('started'));
  }
  async function killActive() {
    await soon(() => expect(active).toBeDefined());
    active?.kill('SIGKILL');
    active = undefined;
    await soon(() => expect(active).toBeDefined());
  }
  await Promise.all([spawn(), spawn()]);
  const { replicator, close } = openReplicator(sites);
  onTestFinished(close);
  async function expectEqualTo(server: PrivateServer) {
    await replicator.idle();
    await fetch(`${sites.search}/${sites.name}/_refresh`, { method: 'POST' });
    const reply = await fetch(`${sites.search}/${sites.name}/_search?size=10000&sort=id`);
    const { hits } = (await reply.json()) as { hits: { hits: { _source: object }[] } };
    expect(hits.hits.map(({ _source }) => _source)).toEqual(await run(server, 'SELECT * FROM shop.orders ORDER BY id'));
  }
  return { replicator, told, killActive, expectEqualTo };
}

describeWith(['private mysql', 'private redis', 'private search'], 'a replicator among failing servers', () => {
  it('leaves the index equal to the table, directly and through a queue', { timeout: SLOW }, async () => {
    const [primary, replica, tasks, queue, search] = await started(
      startMysql(),
      startMysql(),
      startRedis(),
      startRedis(),
      startSearch(),
    );
    const follow = `SOURCE_HOST='${primary.host}', SOURCE_PORT=${primary.port}, SOURCE_USER='root', SOURCE_AUTO_POSITION=1`;
    await run(
      replica,
      'SET GLOBAL super_read_only=ON',
      `CHANGE REPLICATION SOURCE TO ${follow}, GET_SOURCE_PUBLIC_KEY=1`,
      'START REPLICA',
    );
    await run(
      primary,
      ...SCHEMA,
      `INSERT INTO shop.orders VALUES ${Array.from({ length: 2000 }, (_, id) => `(${id},0,'')`)}`,
    );
    const sites = { mysql: [replica.url, primary.url], search: search.url, tasks: tasks.url };
    const name = `kucun_test_${randomBytes(6).toString('hex')}`;

    let calm = churn(primary, 1);
    const fleets = await Promise.all([
      fleet({ ...sites, name: `${name}_direct` }),
      fleet({ ...sites, name: `${name}_queued`, queue: queue.url }),
    ]);
    const all = (work: (one: (typeof fleets)[0]) => Promise<unknown>) => Promise.all(fleets.map(work));
    await all(({ replicator }) => replicator.idle());
    await all(({ killActive }) => killActive());
    await queue.restart();
    await search.kill();
    await sleep(500);
    // What waits in the queue is lost.
    const redis = new Redis(queue.url);
    await soon(async () => expect(await redis.dbsize()).toBeGreaterThan(0));
    await sleep(1000).then(() => redis.flushall().finally(() => redis.disconnect()));
    await search.restart();
    await calm();
    await all(({ expectEqualTo }) => expectEqualTo(primary));
    expect(fleets.map(({ told }) => [told.includes('lost'), told.includes('copy')])).toEqual([
      [false, false],
      [true, false],
    ]);

    // The replica is promoted without the primary's last transactions, which the indexes have.
    const [{ executed }] = (await run(primary, 'SELECT @@gtid_executed AS executed')) as [RowDataPacket];
    await run(replica, `DO WAIT_FOR_EXECUTED_GTID_SET('${executed}')`, 'STOP REPLICA');
    await run(
      primary,
      "INSERT INTO shop.orders VALUES (9000,0,'never replicated')",
      'DELETE FROM shop.orders WHERE id<100',
    );
    await all(({ replicator }) => replicator.idle());
    await primary.kill();
    await run(replica, 'RESET REPLICA ALL', 'SET GLOBAL read_only=OFF');
    calm = churn(replica, 2);
    await all(({ told }) => soon(() => expect(told).toContain('copy')));
    await calm();
    await all(({ expectEqualTo }) => expectEqualTo(replica));
  });
});

describeWith('private mysql', 'mysqlBinlog on servers of its own', () => {
  let primary: PrivateServer;
  beforeAll(async () => {
    primary = await startMysql({ args: ['--loose-innodb-native-foreign-keys=ON'] });
    await run(primary, ...SCHEMA);
  });
  afterAll(() => primary?.stop());

  function replicate(connection = [primary.url], tables = ['shop.orders']) {
    const [sink, tasks] = [memorySink(), memoryTasks()];
    const replicator = createReplicator({
      name: 'orders',
      tasks,
      sink,
      source: mysqlBinlog({ connection, tables }),
      heartbeatMs: 100,
    });
    const told: string[] = [];
    replicator.on('alert', ({ message }) => told.push(message)).on('error', ({ error }) => told.push(`${error}`));
    onTestFinished(() => replicator.stop());
    const ids = () => replicator.idle().then(() => [...sink.rows().keys()]);
    return { replicator, sink, tasks, told, ids };
  }

  it('names the settings to change, at the start and when one changes later, and leaves no gap', async () => {
    const { replicator, told, ids, sink } = replicate();
    await run(primary, "SET GLOBAL binlog_row_image='MINIMAL', GLOBAL binlog_row_metadata='MINIMAL'");
    await expect(replicator.start()).rejects.toThrow(/binlog_row_image='FULL'\n.*binlog_row_metadata='FULL'/);
    await run(primary, "SET GLOBAL binlog_row_image='FULL', GLOBAL binlog_row_metadata='FULL'");
    await replicator.start();
    await ids();
    await run(primary, "SET GLOBAL binlog_row_metadata='MINIMAL'", "INSERT INTO shop.orders VALUES (1,1,'a')");
    await soon(() => expect(told.join()).toMatch(/SET PERSIST binlog_row_metadata='FULL'/));
    await run(primary, "SET GLOBAL binlog_row_metadata='FULL'");
    await ids();
    expect(sink.rows().get('1')).toEqual({ id: 1, n: 1, note: 'a' });
  });

  it('refuses a table that changes through cascades which are not logged', async () => {
    await run(
      primary,
      'CREATE TABLE shop.items (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES shop.orders (id) ON DELETE CASCADE)',
    );
    await expect(replicate(undefined, ['shop.items']).replicator.start()).rejects.toThrow(/does not log/);
  });

  it('copies afresh when its position has been purged', async () => {
    const { replicator, told, ids } = replicate();
    await run(primary, "REPLACE INTO shop.orders VALUES (1,1,'a')");
    await replicator.start();
    await ids();
    await replicator.stop();
    await run(primary, 'UPDATE shop.orders SET id=2', 'FLUSH BINARY LOGS');
    const newest = (await run(primary, 'SHOW BINARY LOGS')).at(-1)?.Log_name;
    // A log stays while the server thinks that someone reads it.
    for (const { Id } of await run(
      primary,
      "SELECT Id FROM performance_schema.processlist WHERE Command LIKE 'Binlog Dump%'",
    )) {
      await run(primary, `KILL ${Id}`).catch(() => {});
    }
    await soon(async () =>
      expect(await run(primary, `PURGE BINARY LOGS TO '${newest}'`, 'SHOW BINARY LOGS')).toHaveLength(1),
    );
    await replicator.start();
    expect(await ids()).toEqual(['2']);
    expect(told).toEqual([expect.stringMatching(/no longer in the source's log/)]);
  });

  it('follows a planned switch with no copy, and copies after one that it cannot vouch for', {
    timeout: SLOW,
  }, async () => {
    const [first, second] = await started(startMysql(), startMysql());
    const demote = async (from: PrivateServer, to: PrivateServer) => {
      const source = `SOURCE_HOST='${to.host}', SOURCE_PORT=${to.port}, SOURCE_USER='root', SOURCE_AUTO_POSITION=1`;
      await run(
        from,
        'SET GLOBAL read_only=ON',
        `CHANGE REPLICATION SOURCE TO ${source}, GET_SOURCE_PUBLIC_KEY=1`,
        'START REPLICA',
      );
    };
    const caughtUp = async (replica: PrivateServer, source: PrivateServer) => {
      const [row] = await run(source, 'SELECT @@gtid_executed AS executed');
      await run(replica, `DO WAIT_FOR_EXECUTED_GTID_SET('${row?.executed}')`, 'STOP REPLICA');
    };
    await demote(second, first);
    await run(first, ...SCHEMA, "INSERT INTO shop.orders VALUES (1,1,'a')");
    const { replicator, tasks, told, ids } = replicate([first.url, second.url]);
    await replicator.start();
    await ids();
    await caughtUp(second, first);
    await demote(first, second);
    await run(second, 'SET GLOBAL read_only=OFF', "INSERT INTO shop.orders VALUES (2,2,'b')");
    await soon(async () => expect(await ids()).toEqual(['1', '2']));
    expect(told.join()).not.toMatch(/copying/);

    // As if the process had been killed after it sent a row that the next primary lacks, and before it saved its place.
    await caughtUp(first, second);
    const key = 'replicator:orders:default:checkpoint';
    const saved = await tasks.state.get(key);
    await run(second, "INSERT INTO shop.orders VALUES (3,3,'lost')");
    expect(await ids()).toEqual(['1', '2', '3']);
    await replicator.stop();
    await tasks.state.set(key, saved);
    await second.kill();
    await run(first, 'SET GLOBAL read_only=OFF');
    await replicator.start();
    expect(await ids()).toEqual(['1', '2']);
  });
});
