import { createLedger } from '@kucun/core';
import type { App } from './app.ts';
import type { Host } from './host.ts';
import type { Server } from './network.ts';
import { Keyspace } from './redis/keyspace.ts';
import type { Region, World } from './world.ts';

const OUTAGE_MS = [30, 800] as const;

type Fault = (world: World) => unknown;

function anyServer({ regions, office, search, platform, random }: World): Server {
  const stores = regions.flatMap(({ mode, database, redis }) => (mode === 'mysql' ? [database] : [database, redis]));
  return random.pick([...stores, ...stores, office, search, platform]);
}

function cutConnections({ regions, random }: World, server: Server, host?: Host, noticeMsMax = 200): void {
  for (const client of regions.find(({ redis }) => redis === server)?.redis.clients ?? []) {
    if ((host?.actor ?? client.actor) === client.actor) client.cut(random.between(1, noticeMsMax));
  }
}

/** A fault of a region that has Redis. */
function ofRedis(name: string, fault: (region: Region, world: World) => unknown): Fault {
  return (world) => {
    const region = world.random.pick(world.regions.filter(({ mode }) => mode !== 'mysql'));
    world.network.count(name, region.redis.name);
    return fault(region, world);
  };
}

function inService(world: World, work: (app: App) => Promise<unknown>): Promise<unknown> {
  const asking = world.random.pick(world.services).ask(work);
  return asking.catch(() => {});
}

function takeBack(force: boolean): Fault {
  return async (world) => {
    const { random, regions, network, scheduler } = world;
    const location = random.pick(regions.flatMap(({ mode, locations }) => (mode === 'redis' ? locations : [])));
    if (!location) return;
    const region = world.regionOf(location);
    network.count(force ? 'take back by force' : 'take back', location);
    region.wasTakenBack = true;
    if (force) {
      region.lostWrites = true;
      region.redis.downUntil = scheduler.now + random.between(300, 2500);
      cutConnections(world, region.redis, undefined, 5);
      await scheduler.sleep(10);
    }
    await inService(world, (app) => app.tierOf(location).takeBack(location, { force }));
    await scheduler.sleep(random.between(0, 500));
    if (random.chance(0.8)) await inService(world, (app) => app.tierOf(location).warm({ location }));
  };
}

/** Redis loses what it had acknowledged. */
const LOSSES = {
  // The replica lacks the last writes, and each client goes on with the old primary until it hears of the new one.
  failover: ofRedis('failover', async (region, world) => {
    const { random, scheduler } = world;
    const { redis } = region;
    const replica = redis.keyspace.clone();
    await scheduler.sleep(random.between(1, 400));
    scheduler.trace(`${redis.name}: the replica is promoted`);
    region.lostWrites = true;
    redis.keyspace = replica;
    const hearsMsMax = random.pick([0, 0, 300]);
    for (const client of redis.clients) {
      const cut = (): unknown => client.stream.keyspace === redis.keyspace || client.cut(random.between(1, 50));
      scheduler.after(random.between(0, hearsMsMax), scheduler.world, cut);
    }
    await scheduler.sleep(hearsMsMax);
  }),
  'empty restart': ofRedis('empty restart', (region, world) => {
    region.lostWrites = true;
    region.redis.keyspace = new Keyspace();
    region.redis.scripts.clear();
    cutConnections(world, region.redis);
  }),
  flush: ofRedis('flush', (region) => {
    region.lostWrites = true;
    region.redis.keyspace.values.clear();
  }),
  eviction: ofRedis('eviction', (region, { random, scheduler }) => {
    const { values } = region.redis.keyspace;
    const key = random.pick([...values.keys()]);
    scheduler.trace(`evicts ${key}`);
    region.lostWrites = true;
    values.delete(key);
  }),
  'take back by force': takeBack(true),
} satisfies Record<string, Fault>;

/** What happens at an instant of its own. The faults that strike a request are the network's. */
export const FAULTS = {
  ...LOSSES,
  crash: (world) => world.strike(world.random.pick(world.serving).actor, 'crash'),
  pause: (world) => world.strike(world.random.pick(world.serving).actor, 'pause'),
  outage(world): void {
    const server = anyServer(world);
    server.downUntil = Math.max(server.downUntil, world.scheduler.now + world.random.between(...OUTAGE_MS));
    world.network.count('outage', `${server.name} until ${Math.round(server.downUntil)}`);
    cutConnections(world, server);
  },
  partition(world): void {
    const [server, host] = [anyServer(world), world.random.pick(world.serving)];
    const until = Math.round(world.scheduler.now + world.random.between(...OUTAGE_MS));
    server.cutUntil.set(host.actor, until);
    world.network.count('partition', `${host.actor.name} from ${server.name} until ${until}`);
    cutConnections(world, server, host);
  },
  'script flush': ofRedis('script flush', ({ redis }) => redis.scripts.clear()),
  'take back': takeBack(false),
  deploy(world): Promise<void> | undefined {
    const host = world.random.pick(world.serving);
    if (host.state !== 'running') return undefined;
    world.network.count('deploy', host.actor.name);
    world.replace(host);
    return host.close();
  },
  'second ledger'(world): Promise<unknown> {
    world.network.count('second ledger', 'is opened on a store in use and closed, ten times');
    return inService(world, async ({ ledger: { store } }) => {
      for (let round = 0; round < 10; round++)
        await createLedger({ store })
          .on('error', () => {})
          .close();
    });
  },
  'platform error'({ network, platform, random }): void {
    const kind = random.pick(['system', 'rate', 'http'] as const);
    network.count('platform error', kind);
    platform.simulator.inject({ kind, times: random.between(1, 4) });
  },
} satisfies Record<string, Fault>;

export type FaultName = keyof typeof FAULTS;
export const FAULT_NAMES = Object.keys(FAULTS) as FaultName[];
export const LOSS_NAMES = Object.keys(LOSSES) as FaultName[];
