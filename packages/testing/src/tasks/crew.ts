import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Lease, Tasks } from '@kucun/core';
import type { FakeClock } from '../fake-clock.ts';
import { eventually } from '../waiting.ts';

export type Cases = Record<string, (crew: Crew) => Promise<void>>;

/** Looks often, and loses no lease on a busy machine. */
export const BRISK = { pollMs: 10, ttlMs: 60_000 } as const;

interface Startable {
  start(): Promise<void>;
  stop(): Promise<void>;
}

/** Two processes' views of one server, and a name that no other case uses. */
export class Crew {
  readonly name: string = randomUUID();
  readonly a: Tasks;
  readonly b: Tasks;
  readonly #clock: FakeClock | undefined;
  readonly #workers: Startable[] = [];
  readonly #leases: Lease[] = [];

  constructor(a: Tasks, b: Tasks, clock: FakeClock | undefined) {
    this.a = a;
    this.b = b;
    this.#clock = clock;
  }

  async start<Worker extends Startable>(worker: Worker): Promise<Worker> {
    this.#workers.push(worker);
    await worker.start();
    return worker;
  }

  async acquire(tasks: Tasks, ttlMs: number = BRISK.ttlMs): Promise<Lease> {
    const lease = await tasks.acquire(this.name, { ttlMs });
    if (!lease) throw new Error('The lease should have been free.');
    this.#leases.push(lease);
    return lease;
  }

  async pass(durationMs: number): Promise<void> {
    if (this.#clock) this.#clock.advance(durationMs);
    else await sleep(durationMs);
  }

  /** Time passes while this process, and so its heartbeats, stand still. */
  freeze(durationMs: number): void {
    if (this.#clock) this.#clock.advance(durationMs);
    else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, durationMs);
  }

  /** Like `eventually`, and moves a fake clock on meanwhile. */
  inTime(check: () => void | Promise<void>): Promise<void> {
    return eventually(() => {
      this.#clock?.advance(25);
      return check();
    });
  }

  async close(): Promise<void> {
    await Promise.all(this.#workers.map((worker) => worker.stop()));
    await Promise.all(this.#leases.map((lease) => lease.release()));
  }
}
