import { setMaxListeners } from 'node:events';
import type { Lease } from '../tasks/lease.ts';
import { Lifecycle, startAll } from '../tasks/lifecycle.ts';
import type { Connections } from './connections.ts';
import type { Context } from './context.ts';
import type { Deliveries } from './delivery.ts';
import { Dispatcher } from './dispatcher.ts';
import type { Failures } from './failures.ts';
import type { Follower } from './follower.ts';
import type { Inbox } from './inbox.ts';
import { PAGE_SIZE, SPENT } from './table.ts';

export interface WorkerParts {
  readonly context: Context;
  readonly connections: Connections;
  readonly deliveries: Deliveries;
  readonly failures: Failures;
  readonly follower: Follower;
  readonly inbox: Inbox;
}

/** The background work of a sync client. One process does it, and the others stand by. */
export class SyncWorker {
  readonly #parts: WorkerParts;
  readonly #lifecycle: Lifecycle;

  constructor(parts: WorkerParts) {
    const { settings, emit, report } = parts.context;
    const { tasks, name, ttlMs, upkeepCron } = settings;
    this.#parts = parts;
    const leader = tasks.leader({
      name,
      ttlMs,
      pollMs: Math.min(1000, Math.ceil(ttlMs / 4)),
      run: (lease) => this.#lead(lease),
    });
    const upkeep = tasks.schedule({ name: `${name} upkeep`, cron: upkeepCron, ttlMs, run: () => this.#keepUp() });
    leader.on('active', (event) => emit('active', event)).on('standby', (event) => emit('standby', event));
    leader.on('error', ({ during, error }) => report(during, error));
    upkeep.on('error', ({ during, error }) => report(during, error));
    this.#lifecycle = new Lifecycle(async (stopping) => {
      await parts.follower.prepare();
      return startAll([leader, upkeep], stopping);
    });
  }

  get isStarted(): boolean {
    return this.#lifecycle.stopping !== undefined;
  }

  start(): Promise<void> {
    return this.#lifecycle.start();
  }

  stop(): Promise<void> {
    return this.#lifecycle.stop();
  }

  async #lead({ signal }: Lease): Promise<void> {
    const { follower, inbox } = this.#parts;
    // Every wait of every batch listens.
    setMaxListeners(0, signal);
    await follower.begin();
    const dispatcher = new Dispatcher({ ...this.#parts, isCatchingUp: () => follower.isCatchingUp }, signal);
    await Promise.all([follower.run(signal), dispatcher.run(), inbox.run(signal)]);
  }

  async #keepUp(): Promise<void> {
    const { context, connections, failures } = this.#parts;
    const { store, keepMs } = context.settings;
    for (const platform of await connections.names()) {
      await connections
        .tendTokens(platform)
        .catch((error: unknown) => context.report(`tending the tokens of ${platform}`, error));
    }
    const until = (await context.now()) - keepMs;
    await failures.purge(until);
    for (let found = PAGE_SIZE; found === PAGE_SIZE && this.isStarted; ) {
      const rows = await store.line('list', { line: SPENT, until, limit: PAGE_SIZE });
      await store.remove(rows);
      found = rows.length;
    }
  }
}
