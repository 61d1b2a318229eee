import { Redis } from 'ioredis';
import pRetry from 'p-retry';
import { type PrivateServer, startRedis } from './index.ts';

const SLOTS = 16_384;
const PACE = { retries: Number.POSITIVE_INFINITY, minTimeout: 20, maxTimeout: 50, maxRetryTime: 50_000 };
const FAST_SYNC = 'repl-diskless-sync-delay 0';

interface Address {
  host: string;
  port: number;
}

export interface SentinelSet {
  /** For `new Redis(...)`. */
  options: { name: string; sentinels: Address[] };
  /** As they were at the start. */
  primary: PrivateServer;
  replica: PrivateServer;
  sentinel: PrivateServer;
  /** Resolves once the replica has all that the primary has now. */
  replicated(): Promise<void>;
  /** Kills the primary, and resolves once Sentinel names the replica in its place. */
  failOver(): Promise<void>;
  stop(): Promise<void>;
}

export interface RedisCluster {
  /** For `new Cluster(...)`. */
  seeds: Address[];
  nodes: PrivateServer[];
  stop(): Promise<void>;
}

/** Sends one command on a connection of its own. */
export async function tell({ host, port }: Address, command: string, ...args: (string | number)[]): Promise<unknown> {
  const client = new Redis({ host, port, retryStrategy: null, enableReadyCheck: false }).on('error', () => {});
  return client.call(command, args).finally(() => client.disconnect());
}

function until(what: string, check: () => Promise<boolean>): Promise<void> {
  return pRetry(async () => {
    if (!(await check())) throw new Error(`Gave up waiting until ${what}.`);
  }, PACE);
}

async function stopAll(servers: readonly PrivateServer[]): Promise<void> {
  await Promise.all(servers.map((server) => server.stop()));
}

async function replicationOffset(server: Address): Promise<number> {
  const info = String(await tell(server, 'info', 'replication'));
  return info.includes('master_link_status:down') ? -1 : Number(/master_repl_offset:(\d+)/.exec(info)?.[1]);
}

/** A primary, its replica and one Sentinel. In tests, use under `describeWith('private redis')`. */
export async function startSentinelSet(): Promise<SentinelSet> {
  const name = 'kucun';
  const primary = await startRedis({ config: FAST_SYNC });
  const replica = await startRedis({ config: `${FAST_SYNC}\nreplicaof ${primary.host} ${primary.port}` });
  const replicated = async (): Promise<void> => {
    const offset = await replicationOffset(primary);
    await until('the replica has caught up', async () => (await replicationOffset(replica)) >= offset);
  };
  // Sentinel asks for the replicas as it starts, and then only every ten seconds.
  await replicated();
  const config = [
    `sentinel monitor ${name} ${primary.host} ${primary.port} 1`,
    `sentinel down-after-milliseconds ${name} 1500`,
    `sentinel failover-timeout ${name} 3000`,
  ].join('\n');
  const sentinel = await startRedis({ args: ['--sentinel'], config });
  const names = async (query: string): Promise<string> => JSON.stringify(await tell(sentinel, 'sentinel', query, name));
  await until('Sentinel knows the replica', async () => /master-link-status"[,:]"ok/.test(await names('replicas')));
  const failOver = async (): Promise<void> => {
    await primary.kill();
    await until('the replica is promoted', async () =>
      (await names('get-master-addr-by-name')).includes(`"${replica.port}"`),
    );
  };
  const options = { name, sentinels: [{ host: sentinel.host, port: sentinel.port }] };
  const stop = (): Promise<void> => stopAll([sentinel, replica, primary]);
  return { options, primary, replica, sentinel, replicated, failOver, stop };
}

/** Three primaries with a third of the slots each. In tests, use under `describeWith('private redis')`. */
export async function startCluster(): Promise<RedisCluster> {
  const nodes: PrivateServer[] = [];
  for (let index = 0; index < 3; index++) {
    const node = await startRedis({ config: 'cluster-enabled yes' });
    const [first, end] = [index, index + 1].map((part) => Math.floor((part * SLOTS) / 3)) as [number, number];
    await tell(node, 'cluster', 'set-config-epoch', index + 1);
    await tell(node, 'cluster', 'addslotsrange', first, end - 1);
    for (const other of nodes) await tell(node, 'cluster', 'meet', other.host, other.port);
    nodes.push(node);
  }
  for (const node of nodes) {
    await until('the cluster is whole', async () =>
      /cluster_state:ok/.test(String(await tell(node, 'cluster', 'info'))),
    );
  }
  return { seeds: nodes.map(({ host, port }) => ({ host, port })), nodes, stop: (): Promise<void> => stopAll(nodes) };
}
