import { memorySnapshots, memorySyncStore, type Snapshots } from '@kucun/core';
import type { RecordStore, SyncStore, TaskStore } from '@kucun/core/adapter';
import { MemoryTaskStore } from '../../packages/core/src/tasks/memory-tasks.ts';
import type { Role } from './app.ts';
import type { Mode } from './checker/evidence.ts';
import { Database } from './database.ts';
import { Host } from './host.ts';
import { Network, Server } from './network.ts';
import { drawPlan, LOCATIONS, type Plan } from './plan.ts';
import { Platform } from './platform.ts';
import { RedisServer } from './redis/server.ts';
import type { Random } from './runtime/random.ts';
import type { Actor, Scheduler } from './runtime/scheduler.ts';

const PAUSE_MS_MAX = 1200;

export type Tamper = (record: RecordStore) => RecordStore;

/** One of the router's stores, with its servers. */
export interface Region {
  readonly name: string;
  readonly mode: Mode;
  readonly locations: readonly string[];
  readonly database: Database;
  readonly redis: RedisServer;
  /** Redis has lost writes, or has been fenced with `force`. */
  lostWrites: boolean;
  wasTakenBack: boolean;
}

/** The servers and processes of one seed. */
export class World {
  readonly scheduler: Scheduler;
  readonly random: Random;
  readonly plan: Plan;
  readonly network: Network;
  readonly regions: readonly Region[];
  readonly platform: Platform;
  /** Has the tasks and the sync store. */
  readonly office: Server = new Server('office');
  readonly search: Server = new Server('search');
  readonly taskStore: TaskStore;
  readonly syncStore: SyncStore;
  readonly snapshots: Snapshots;
  readonly tamper: Tamper;
  /** Every process that there has been. */
  readonly hosts: Host[] = [];
  /** Those that callers are sent to. Each is replaced when it ends. */
  readonly serving: Host[] = [];

  constructor(scheduler: Scheduler, tamper: Tamper = (record) => record) {
    const network = new Network(scheduler);
    this.scheduler = scheduler;
    this.random = scheduler.random;
    this.plan = drawPlan(scheduler.random);
    this.network = network;
    this.tamper = tamper;
    this.regions = (['east', 'west'] as const).map((name) => ({
      name,
      mode: this.plan.modes[name],
      locations: LOCATIONS[name],
      lostWrites: false,
      wasTakenBack: false,
      database: new Database(`mysql-${name}`, scheduler),
      redis: new RedisServer(`redis-${name}`, scheduler),
    }));
    this.platform = new Platform(this.plan.platform, network, scheduler);
    const tasks = new MemoryTaskStore({ now: (): number => scheduler.date });
    this.taskStore = network.remote<TaskStore>(this.office, tasks, { read: 'read', scan: 'read', write: 'write' });
    this.syncStore = network.remote(this.office, memorySyncStore(), {
      ...{ read: 'read', scan: 'read', following: 'read', line: 'read', lines: 'read', count: 'read' },
      ...{ write: 'write', remove: 'write' },
    });
    this.snapshots = network.remote(this.search, memorySnapshots(), {
      ...{ find: 'read', descriptions: 'read', manifest: 'read', dates: 'read', search: 'read', totals: 'read' },
      ...{ tally: 'read', open: 'retried', write: 'retried', describe: 'retried', swap: 'retried' },
      ...{ discard: 'retried', drop: 'retried' },
    });
    network.onStrike = (actor, mishap): void => this.strike(actor, mishap);
  }

  get services(): Host[] {
    return this.serving.filter(({ role }) => role.usesRedis);
  }

  regionOf(location: string): Region {
    return this.regions.find(({ locations }) => locations.includes(location)) as Region;
  }

  startServing(): void {
    const { services, allDrain, hasDirectWriter } = this.plan;
    for (let index = 0; index < services; index++)
      this.serving.push(this.start({ usesRedis: true, drains: allDrain || index === 0, works: index < 2 }));
    if (hasDirectWriter) this.serving.push(this.start({ usesRedis: false, drains: false, works: false }));
  }

  start(role: Role): Host {
    const host = new Host(this, `p${this.hosts.length + 1}`, role);
    this.scheduler.trace(`starts ${host.actor.name}: ${JSON.stringify(role)}`);
    this.hosts.push(host);
    return host;
  }

  replace(host: Host): void {
    const place = this.serving.indexOf(host);
    if (place >= 0) this.serving[place] = this.start(host.role);
  }

  strike(actor: Actor, mishap: 'crash' | 'pause'): void {
    const { scheduler, random } = this;
    const host = this.hosts.find((candidate) => candidate.actor === actor) as Host;
    if (!actor.alive || host.state === 'closed' || actor.pausedUntil > scheduler.now) return;
    this.network.count(mishap, actor.name);
    if (mishap === 'pause') actor.pausedUntil = scheduler.now + random.between(20, PAUSE_MS_MAX);
    else {
      host.crash();
      scheduler.after(random.between(10, 400), scheduler.world, () => this.replace(host));
    }
  }
}
