import { readdirSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Random } from '../../../packages/testing/src/random.ts';
import type { PrivateServer, TcpProxy } from '../../servers/index.ts';
import type { Member, ServerName } from './member.ts';
import type { Rig } from './rig.ts';

export interface Strike {
  rig: Rig;
  random: Random;
  /** One process, some, or all. */
  victims: readonly Member[];
  lastsMs: number;
  /** The fault adds the names of the processes that it kills. */
  killed: string[];
}

export interface FaultKind {
  name: string;
  /** Faults that overlap have different targets. */
  target: ServerName | 'process' | 'platform';
  /** How often it comes in one pass through the deck. */
  weight: number;
  /** Whether Redis may lose writes by it. */
  lossy?: boolean;
  /** Resolves when the fault is over. */
  strike(strike: Strike): Promise<unknown>;
}

async function during(lastsMs: number, begin: () => unknown, end: () => unknown): Promise<void> {
  await begin();
  await sleep(lastsMs);
  await end();
}

function linkFaults(target: ServerName, weight: number): FaultKind[] {
  const onLinks = (begin: (proxy: TcpProxy) => void, end: (proxy: TcpProxy) => void) => (strike: Strike) => {
    const proxies = strike.victims.map((member) => member.proxies[target]);
    return during(
      strike.lastsMs,
      () => proxies.forEach(begin),
      () => proxies.forEach(end),
    );
  };
  const stall = (proxy: TcpProxy): void => proxy.stall();
  const restore = (proxy: TcpProxy): void => proxy.restore();
  const dropHeld = (proxy: TcpProxy): void => {
    proxy.cut();
    proxy.restore();
  };
  return [
    { name: `${target} cut off`, target, weight, strike: onLinks((proxy) => proxy.down(), restore) },
    { name: `${target} link stalled`, target, weight, strike: onLinks(stall, restore) },
    { name: `${target} link stalled, then cut`, target, weight, strike: onLinks(stall, dropHeld) },
  ];
}

function paused(target: ServerName, weight: number): FaultKind {
  const strike = ({ rig: { servers }, lastsMs }: Strike): Promise<void> =>
    during(
      lastsMs,
      () => servers[target]?.pause(),
      () => servers[target]?.resume(),
    );
  return { name: `${target} paused`, target, weight, strike };
}

/** Loses each victim's next message of a kind, with its connection. */
function lost(name: string, target: ServerName, trap: (proxy: TcpProxy) => Promise<void>): FaultKind {
  const strike = ({ victims }: Strike): Promise<unknown> =>
    Promise.all(victims.map(({ proxies }) => trap(proxies[target])));
  return { name, target, weight: 2, strike };
}

function lastLog({ directory }: PrivateServer): string {
  const folder = join(directory, 'appendonlydir');
  const numberOf = (file: string): number => Number(/\.(\d+)\.incr\.aof$/.exec(file)?.[1] ?? 0);
  return join(folder, readdirSync(folder).sort((left, right) => numberOf(right) - numberOf(left))[0] as string);
}

/** As a failover to a replica that lagged would, it drops Redis's last writes. */
async function rewindRedis({ rig: { servers }, lastsMs }: Strike): Promise<void> {
  const log = lastLog(servers.redis);
  const size = statSync(log, { throwIfNoEntry: false })?.size ?? 0;
  await sleep(Math.min(lastsMs, 1000));
  await servers.redis.kill();
  const last = lastLog(servers.redis);
  truncateSync(last, last === log ? size : 0);
  await servers.redis.restart();
}

/** The new processes' start counts as recovery. */
async function killProcesses({ victims, killed }: Strike): Promise<void> {
  for (const member of victims.slice(0, 2)) {
    killed.push(member.name);
    await member.kill();
    member.start().catch(() => {});
  }
}

function failPlatforms({ rig, random, lastsMs }: Strike): Promise<void> {
  const simulators = Object.values(rig.simulators);
  const kinds = ['system', 'rate', 'http', 'drop', 'lose-reply'] as const;
  return during(
    lastsMs,
    () => simulators.map((simulator) => simulator.inject({ kind: random.pick(kinds), share: 1 })),
    () => simulators.map((simulator) => simulator.heal()),
  );
}

function pauseProcess({ victims: [member], lastsMs }: Strike): Promise<void> {
  return during(
    lastsMs,
    () => member?.signal('SIGSTOP'),
    () => member?.signal('SIGCONT'),
  );
}

export const FAULTS: readonly FaultKind[] = [
  { name: 'mysql killed', target: 'mysql', weight: 2, strike: ({ rig }) => rig.servers.mysql.restart() },
  paused('mysql', 2),
  ...linkFaults('mysql', 2),
  lost('mysql COMMIT lost', 'mysql', (proxy) => proxy.dropRequest(/COMMIT$/)),
  lost('mysql reply to COMMIT lost', 'mysql', (proxy) => proxy.dropReply(/COMMIT$/)),
  { name: 'redis killed', target: 'redis', weight: 2, lossy: true, strike: ({ rig }) => rig.servers.redis.restart() },
  { name: 'redis emptied', target: 'redis', weight: 1, lossy: true, strike: ({ rig }) => rig.parts.redis.flushall() },
  { name: 'redis back in time', target: 'redis', weight: 2, lossy: true, strike: rewindRedis },
  paused('redis', 2),
  ...linkFaults('redis', 2),
  lost('redis reply to a script lost', 'redis', (proxy) => proxy.dropReply(/evalsha/i)),
  paused('search', 1),
  ...linkFaults('search', 1),
  { name: 'process killed', target: 'process', weight: 4, strike: killProcesses },
  { name: 'process paused', target: 'process', weight: 4, strike: pauseProcess },
  { name: 'platforms failing', target: 'platform', weight: 1, strike: failPlatforms },
];
