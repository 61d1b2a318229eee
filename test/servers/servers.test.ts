import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { connect } from 'node:net';
import { createConnection } from 'mysql2/promise';
import { expect, it, onTestFinished } from 'vitest';
import { createDatabase, describeWith, startMysql, startProxy, startRedis } from './index.ts';

async function query(url: string, sql: string) {
  const connection = await createConnection(url);
  connection.on('error', () => undefined);
  try {
    return (await connection.query(sql))[0];
  } finally {
    connection.destroy();
  }
}

async function askRedis(port: number, command: string) {
  const socket = connect(port, '127.0.0.1');
  socket.write(`${command}\r\n`);
  const [reply] = await once(socket, 'data');
  socket.destroy();
  return String(reply);
}

describeWith('private mysql', 'a private MySQL', () => {
  it('is durable, logs GTIDs and keeps its data through a crash', { timeout: 120_000 }, async () => {
    const server = await startMysql({ args: ['--max-connections=77'] });
    onTestFinished(() => server.stop());
    const { url } = await createDatabase(server.url);
    await server.kill();
    await expect(query(url, 'SELECT 1')).rejects.toThrow('ECONNREFUSED');
    await server.restart();
    const settings = '@@gtid_mode a, @@binlog_row_metadata b, @@sync_binlog c, @@max_connections d';
    expect(await query(url, `SELECT ${settings}`)).toEqual([{ a: 'ON', b: 'FULL', c: 1, d: 77 }]);
    await server.stop();
    expect(existsSync(server.directory)).toBe(false);
  });
});

describeWith('private redis', 'a private Redis', () => {
  it('can be a Sentinel or a cluster node', async () => {
    const node = await startRedis({ args: ['--cluster-enabled', 'yes'] });
    onTestFinished(() => node.stop());
    const sentinel = await startRedis({ args: ['--sentinel'], config: `sentinel monitor m 127.0.0.1 ${node.port} 1` });
    onTestFinished(() => sentinel.stop());
    expect(await askRedis(node.port, 'CLUSTER INFO')).toContain('cluster_known_nodes:1');
    expect(await askRedis(sentinel.port, 'SENTINEL get-master-addr-by-name m')).toContain(String(node.port));
  });

  it('shows its log when it cannot start', async () => {
    await expect(startRedis({ args: ['--no-such-setting', '1'] })).rejects.toThrow('no-such-setting');
  });
});

describeWith('mysql', 'the proxy', () => {
  it('loses requests and replies, stalls and goes down on cue', async () => {
    const database = await createDatabase();
    const proxy = await startProxy(database.url);
    onTestFinished(() => proxy.stop().then(database.drop));
    await query(proxy.url, 'CREATE TABLE t (n INT PRIMARY KEY)');

    const dropped = [proxy.dropReply('VALUES (1)'), proxy.dropRequest(/values \(2\)/i)];
    await expect(query(proxy.url, 'INSERT INTO t VALUES (1)')).rejects.toThrow();
    await expect(query(proxy.url, 'INSERT INTO t VALUES (2)')).rejects.toThrow();
    await Promise.all(dropped);

    proxy.stall();
    const stalled = query(proxy.url, 'INSERT INTO t VALUES (3)');
    expect(await query(database.url, 'SELECT n FROM t')).toEqual([{ n: 1 }]);
    proxy.restore();
    await stalled;

    proxy.down();
    await expect(query(proxy.url, 'SELECT 1')).rejects.toThrow();
    proxy.restore();
    expect(await query(proxy.url, 'SELECT n FROM t')).toEqual([{ n: 1 }, { n: 3 }]);
  });
});
