import { inspect } from 'node:util';
import { redisTasks } from '@kucun/adapter-redis';
import { tasksConformance } from '@kucun/testing';
import { Cluster, Redis } from 'ioredis';
import { Cluster as Cluster5, Redis as Redis5 } from 'ioredis5';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { describeWith, type PrivateServer, startProxy, startRedis } from '../../../test/servers/index.ts';
import {
  type RedisCluster,
  type SentinelSet,
  startCluster,
  startSentinelSet,
  tell,
} from '../../../test/servers/redis-groups.ts';
import { Connection } from '../src/connection/connection.ts';
import { Script } from '../src/connection/script.ts';

const LONG = { ttlMs: 60_000 };
const soon = (check) => vi.waitFor(check, { timeout: 20_000, interval: 5 });

function closedAfter(client) {
  onTestFinished(() => client.disconnect());
  return client.on('error', () => {});
}

/** Each case has one client of each major version, and they swap parts from one case to the next. */
function conformance(makeClients) {
  let clients = [];
  let calls = 0;
  beforeAll(() => {
    clients = makeClients();
  });
  afterAll(() => {
    for (const client of clients) client.disconnect();
  });
  const tasks = () => redisTasks({ client: clients[[0, 1, 1, 0][calls++ % 4]] });
  for (const { name, run } of tasksConformance({ tasks })) test(name, run);
}

describeWith('private redis', 'redisTasks', () => {
  let server: PrivateServer, cluster: RedisCluster, sentinels: SentinelSet;

  beforeAll(async () => {
    [server, cluster, sentinels] = await Promise.all([startRedis(), startCluster(), startSentinelSet()]);
  });

  afterAll(() => Promise.all([server, cluster, sentinels].map((servers) => servers?.stop())));

  describe('on one server', () =>
    conformance(() => [
      new Redis(server.url, { keyPrefix: 'app:', lazyConnect: true, replyMapping: 'resp3' }),
      new Redis5(server.url, {
        keyPrefix: 'app:',
        stringNumbers: true,
        enableAutoPipelining: true,
        enableOfflineQueue: false,
      }),
    ]));

  describe('on a Cluster', () =>
    conformance(() => [
      new Cluster(cluster.seeds, { keyPrefix: 'app:', scaleReads: 'all' }),
      new Cluster5(cluster.seeds, { keyPrefix: 'app:', enableAutoPipelining: true, lazyConnect: true }),
    ]));

  describe.each([
    [6, Redis, Cluster],
    [5, Redis5, Cluster5],
  ])('with ioredis %i', (version, Redis, Cluster) => {
    const direct = (options) => redisTasks({ client: closedAfter(new Redis(server.url)), ...options });

    test('refuses a client that asks Sentinel for a replica', () => {
      const client = new Redis({ ...sentinels.options, role: 'slave', lazyConnect: true });
      expect(() => redisTasks({ client })).toThrow('replica');
    });

    test('reads from the primary although the Cluster client prefers replicas', async () => {
      const client = closedAfter(new Cluster(cluster.seeds, { keyPrefix: `reads${version}:`, scaleReads: 'slave' }));
      const connection = new Connection({ client });
      await connection.write('hset', ['hash', 'a', '1']);
      // The driver sends to a replica exactly those commands that Redis flags as read-only.
      const sent = vi.spyOn(client, 'call');
      const fields = [...new Array(10_000).fill('none'), 'a'];
      expect(await connection.read('hmget', ['hash', ...fields])).toEqual([...new Array(10_000).fill(null), '1']);
      expect((await connection.scanHash('hash', 10).next()).value).toEqual([['a', '1']]);
      expect(sent.mock.calls.filter(([command]) => !command.startsWith('eval'))).toEqual([]);
    });

    async function throughProxy(options, clientOptions) {
      const proxy = await startProxy(server.url);
      onTestFinished(() => proxy.stop());
      const client = closedAfter(
        new Redis(proxy.url, { retryStrategy: () => 10, maxRetriesPerRequest: null, ...clientOptions }),
      );
      await client.ping();
      return { proxy, client, tasks: redisTasks({ client, ...options }) };
    }

    test('tokens rise after the data and the scripts are lost, and the old holder is fenced', async () => {
      const tasks = direct();
      for (let round = 0, old = null; round < 20; round++) {
        await tell(server, 'flushall');
        await tell(server, 'script', 'flush');
        const lease = await tasks.acquire('l', LONG);
        if (old) await expect(tasks.state.set('k', 1, { lease: old })).rejects.toMatchObject({ code: 'LEASE_LOST' });
        expect(lease.token).toBeGreaterThan(old?.token ?? 0);
        old = lease;
      }
    });

    test("the driver's resend of an update is harmless, even after another's write", async () => {
      const { proxy, tasks } = await throughProxy();
      const other = direct();
      await tasks.state.set('n', 0);
      const updating = tasks.state.update('n', (n) => {
        if (n === 0) void proxy.dropReply('evalsha', { hang: true });
        return n + 1;
      });
      await soon(async () => expect(await other.state.get('n')).toBe(1));
      await other.state.update('n', (n) => n + 10);
      proxy.cut();
      await updating;
      expect(await other.state.get('n')).toBe(11);
    });

    test('a write held up on its way is refused once its lease has changed hands', async () => {
      const { proxy, tasks } = await throughProxy();
      const other = direct();
      const lease = await other.acquire(`held up ${version}`, LONG);
      const change = vi.fn(() => proxy.stall() ?? 'late');
      const late = tasks.state.update('held up', change, { lease }).catch((error) => error.code);
      await soon(() => expect(change).toHaveBeenCalled());
      await lease.release();
      proxy.restore();
      expect(await late).toBe('LEASE_LOST');
      expect(await other.state.get('held up')).toBeUndefined();
    });

    test('while Redis is away calls fail in time, and are not sent later', async () => {
      const { proxy, client } = await throughProxy();
      const connection = new Connection({ client, timeoutMs: 50 });
      proxy.stall();
      await expect(connection.write('set', ['sent', 1])).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
      proxy.down();
      await soon(() => expect(connection.isReady).toBe(false));
      await expect(connection.write('set', ['unsent', 1])).rejects.toMatchObject({ code: 'UNAVAILABLE' });
      proxy.restore();
      expect(await connection.read('get', ['unsent'], { timeoutMs: 20_000 })).toBeNull();
    });

    test.each([
      [{ commandTimeout: 1000 }, { hang: true }],
      [{ maxRetriesPerRequest: 0 }, {}],
      [{ autoResendUnfulfilledCommands: false }, {}],
    ])('a write that the client gives up on is OUTCOME_UNKNOWN, with %o', async (clientOptions, loss) => {
      const { proxy, client } = await throughProxy({}, clientOptions);
      void proxy.dropReply('given up', loss);
      const write = new Connection({ client, timeoutMs: loss.hang ? 60_000 : 300 }).write('set', ['given up', 1]);
      await expect(write).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
    });

    test("a refusal is UNAVAILABLE, and carries none of the host's data", async () => {
      const tasks = redisTasks({ client: closedAfter(new Redis(sentinels.replica.url)) });
      const error = await tasks.state.set('k', 'secret').catch((error) => error);
      expect(error).toMatchObject({ code: 'UNAVAILABLE', message: expect.stringContaining('READONLY') });
      expect(inspect(error, { depth: 9 })).not.toContain('secret');
    });

    test('scripts reach every node of a Cluster that pipelines by itself', async () => {
      const client = closedAfter(new Cluster(cluster.seeds, { enableAutoPipelining: true }));
      const script = new Script(`return KEYS[1] -- ${version}`, { writes: false });
      const connection = new Connection({ client });
      const keys = [...'abcdefgh'];
      expect(await Promise.all(keys.map((key) => connection.run(script, [key], [])))).toEqual(keys);
    });
  });

  test('leaders and jobs go on through a Sentinel failover that loses writes', async () => {
    const both = [Redis, Redis5].map((Client) => redisTasks({ client: closedAfter(new Client(sentinels.options)) }));
    await both[0].jobs.add({ queue: 'q', id: 'kept' });
    await sentinels.replicated();
    // The replica cannot log in again, and so misses what follows.
    await tell(sentinels.replica, 'config', 'set', 'masteruser', 'nobody', 'masterauth', 'wrong');
    await tell(sentinels.primary, 'client', 'kill', 'type', 'replica');
    const lost = await both[0].acquire('l', LONG);
    const [tokens, ran] = [[], []];
    const leader = both[1].leader({ name: 'l', pollMs: 20, run: ({ token }) => tokens.push(token) });
    const worker = both[0].worker({ queue: 'q', pollMs: 20, run: ({ id }) => ran.push(id) });
    await leader.start();
    await sentinels.failOver();
    await worker.start();
    await soon(() => expect([leader.active, ran]).toEqual([true, ['kept']]));
    expect(tokens[0]).toBeGreaterThan(lost.token);
    await expect(both[0].state.set('k', 1, { lease: lost })).rejects.toMatchObject({ code: 'LEASE_LOST' });
    await Promise.all([leader.stop(), worker.stop()]);
  });
});
