import { setMaxListeners } from 'node:events';
import type { Leader } from '../tasks/leader.ts';
import type { Lease } from '../tasks/lease.ts';
import type { Schedule } from '../tasks/schedule.ts';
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
  readonly #leader: Leader;
  readonly #upkeep: Schedule;
  #started: Promise<void> | undefined;

  constructor(parts: WorkerParts) {
    const { settings, emit, report } = parts.context;
    const { tasks, name, ttlMs, upkeepCron } = settings;
    this.#parts = parts;
    this.#leader = tasks.leader({
      name,
      ttlMs,
      pollMs: Math.min(1000, Math.ceil(ttlMs / 4)),
      run: (lease) => this.#lead(lease),
    });
    this.#upkeep = tasks.schedule({ name: `${name} upkeep`, cron: upkeepCron, ttlMs, run: () => this.#keepUp() });
    this.#leader.on('active', (event) => emit('active', event)).on('standby', (event) => emit('standby', event));
    this.#leader.on('error', ({ during, error }) => report(during, error));
    this.#upkeep.on('error', ({ during, error }) => report(during, error));
  }

  get isStarted(): boolean {
    return this.#started !== undefined;
  }

  start(): Promise<void> {
    if (this.#started) return this.#started;
    const started: Promise<void> = (async (): Promise<void> => {
      try {
        await this.#parts.follower.prepare();
        if (this.#started) await Promise.all([this.#leader.start(), this.#upkeep.start()]);
      } catch (error) {
        await this.stop();
        throw error;
      }
    })();
    this.#started = started;
    return started;
  }

  async stop(): Promise<void> {
    this.#started = undefined;
    await Promise.all([this.#leader.stop(), this.#upkeep.stop()]);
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
