import { KucunError } from '@kucun/core';
import type { Actor, Scheduler } from './runtime/scheduler.ts';

/** How long a process waits for any server. */
export const TIMEOUT_MS = 600;
/** A request that its sender has given up on lands within this. */
export const LATE_MS_MAX = 800;
/** Reads are most of the traffic, and little hangs on them. */
const READ_MISHAP_SHARE = 0.08;

export const MISHAPS = ['slow', 'lost request', 'lost reply', 'late', 'crash', 'pause'] as const;
export type Mishap = (typeof MISHAPS)[number];

/** A `retried` write is one that the real adapter sends again by itself when its reply is lost. */
export type Access = 'read' | 'write' | 'retried';

export class Server {
  readonly name: string;
  downUntil = 0;
  readonly cutUntil: Map<Actor, number> = new Map();

  constructor(name: string) {
    this.name = name;
  }

  isReachable(from: Actor, now: number): boolean {
    return this.downUntil <= now && (this.cutUntil.get(from) ?? 0) <= now;
  }
}

interface Route {
  readonly server: Server;
  readonly access: Access;
  /** Instead of the errors of the product's own adapters. */
  readonly failure?: (mayHaveLanded: boolean) => unknown;
}

/** Carries requests from the running process to a server, where each takes effect at one instant. */
export class Network {
  /** Those that this seed has, and the share of writes that meet one. */
  mishaps: readonly Mishap[] = [];
  mishapShare = 0;
  onStrike: (actor: Actor, mishap: 'crash' | 'pause') => void = () => {};
  /** By then every request that was given up on has landed. */
  quietAt = 0;
  readonly faults: Record<string, number> = {};
  readonly #scheduler: Scheduler;

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
  }

  count(fault: string, detail: string): void {
    this.faults[fault] = (this.faults[fault] ?? 0) + 1;
    this.#scheduler.trace(`FAULT ${fault}: ${detail}`);
  }

  travelMs(mishap?: Mishap): number {
    const { random } = this.#scheduler;
    return 0.1 + random.next() * (mishap === 'slow' && random.chance(0.6) ? 250 : 2);
  }

  /** Draws what becomes of a request. A crash or a pause strikes its sender while it is on its way. */
  mishapOf({ name }: Server, writes: boolean): Mishap | undefined {
    const { random, current, world } = this.#scheduler;
    if (!random.chance(this.mishapShare * (writes ? 1 : READ_MISHAP_SHARE))) return undefined;
    const mishap = random.pick(this.mishaps);
    if (mishap === 'late') this.quietAt = this.#scheduler.now + LATE_MS_MAX;
    if (mishap === 'crash' || mishap === 'pause') this.#scheduler.after(0, world, () => this.onStrike(current, mishap));
    else if (mishap) this.count(mishap, name);
    return mishap;
  }

  call<Reply>(route: Route, work: () => Reply | Promise<Reply>): Promise<Reply> {
    const scheduler = this.#scheduler;
    const { current: caller, random, world } = scheduler;
    caller.requests++;
    caller.refs++;
    return new Promise((resolve, reject) => {
      const back = (delayMs: number, settle: () => void): void =>
        void scheduler.after(delayMs, caller, () => {
          caller.refs--;
          settle();
        });
      const fail = (delayMs: number, mayHaveLanded: boolean): void =>
        back(delayMs, () => reject((route.failure ?? adapterFailure(route))(mayHaveLanded)));
      const noticedMs = (): number => (random.chance(0.3) ? TIMEOUT_MS : this.travelMs());
      if (!route.server.isReachable(caller, scheduler.now)) return fail(noticedMs(), false);

      const mishap = this.mishapOf(route.server, route.access !== 'read');
      if (mishap === 'lost request') return fail(noticedMs(), random.chance(0.5));
      const unheard = async (): Promise<void> => void (await work());
      if (mishap === 'late') {
        scheduler.after(random.between(TIMEOUT_MS, LATE_MS_MAX), world, () => unheard().catch(() => {}));
        return fail(TIMEOUT_MS, true);
      }
      if (mishap === 'lost reply') {
        scheduler.after(this.travelMs(), world, () => unheard().catch(() => {}));
        if (route.access !== 'retried' || random.chance(0.3)) return fail(3 + noticedMs(), true);
      }
      scheduler.after((mishap === 'lost reply' ? 5 : 0) + this.travelMs(mishap), world, async () => {
        try {
          const reply = await work();
          back(this.travelMs(mishap), () => resolve(reply));
        } catch (error) {
          back(this.travelMs(mishap), () => reject(error));
        }
      });
    });
  }

  /** The same object, reached over the network. */
  remote<Port extends object>(server: Server, port: Port, methods: { [Name in keyof Port]?: Access }): Port {
    const calls = Object.entries(methods).map(([name, access]) => {
      const method = (Reflect.get(port, name) as (...parameters: unknown[]) => unknown).bind(port);
      const route = { server, access: access as Access };
      return [name, (...parameters: unknown[]): Promise<unknown> => this.call(route, () => method(...parameters))];
    });
    return Object.fromEntries(calls);
  }
}

function adapterFailure({ server, access }: Route): (mayHaveLanded: boolean) => KucunError {
  return (mayHaveLanded) =>
    new KucunError(mayHaveLanded && access === 'write' ? 'OUTCOME_UNKNOWN' : 'UNAVAILABLE', `${server.name} failed.`);
}
