import pRetry from 'p-retry';
import { isKucunError, messageOf } from '../support/errors.ts';
import { pause } from '../support/waiting.ts';
import type { Leader } from '../tasks/leader.ts';
import type { Lease } from '../tasks/lease.ts';
import type { Lane, SinkStatus } from './lane.ts';
import { consume } from './queue-way.ts';
import { CONTROL_LOOK_MS, Run } from './run.ts';

const AFTER_FAULTS = { retries: 8, minTimeout: 100, maxTimeout: 2000, randomize: true };
const ALERT_AGAIN_MS = 10 * 60_000;

/** What a started process does for one sink: it leads or stands by, consumes, and watches the lag. */
export class Duty {
  readonly #lane: Lane;
  readonly #leader: Leader;
  readonly #stop: AbortController = new AbortController();
  #background: Promise<unknown> | undefined;
  #lastFault: { message: string; at: number } | undefined;
  /** By this process's clock, so that the lag grows even while nothing can be asked. */
  #freshAt: number = performance.now();
  #paused = false;

  constructor(lane: Lane) {
    const { route, herald, leaseName } = lane;
    const pollMs = Math.min(500, route.ttlMs >> 2);
    this.#lane = lane;
    this.#leader = route.tasks.leader({
      name: leaseName,
      ttlMs: route.ttlMs,
      pollMs,
      run: (lease) => this.#lead(lease),
    });
    this.#leader.on('active', () => herald.tell('active')).on('standby', () => herald.tell('standby'));
    this.#leader.on('error', ({ error }) => this.#fault(error));
  }

  async start(): Promise<void> {
    await this.#leader.start();
    const { signal } = this.#stop;
    const consuming = consume(this.#lane, signal).catch((error: unknown) => this.#fault(error));
    this.#background = Promise.all([consuming, this.#measure(signal), this.#watch(signal)]);
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await Promise.all([this.#leader.stop(), this.#background]);
  }

  #fault(error: unknown): void {
    this.#lastFault = { message: messageOf(error), at: performance.now() };
    this.#lane.herald.fault('replicating', error);
  }

  /** After several faults in a row it gives up the lease, since another process may be better placed. */
  async #lead(lease: Lease): Promise<void> {
    const { signal } = lease;
    const onFailedAttempt = ({ error, retriesLeft }: { error: Error; retriesLeft: number }): void => {
      if (retriesLeft > 0 && !signal.aborted && !isKucunError(error, 'LEASE_LOST')) this.#fault(error);
    };
    const shouldRetry = ({ error }: { error: Error }): boolean => !isKucunError(error, 'LEASE_LOST');
    while (!signal.aborted)
      await pRetry(() => this.#turn(lease), { ...AFTER_FAULTS, signal, onFailedAttempt, shouldRetry });
  }

  async #turn(lease: Lease): Promise<void> {
    const lane = this.#lane;
    if (!(await lane.records.control()).paused) return lane.withSession((session) => Run.perform(lane, session, lease));
    const checkpoint = await lane.records.checkpoint();
    if (checkpoint?.running) await lane.records.save({ ...checkpoint, running: false }, lease);
    await lane.records.changed.nap(CONTROL_LOOK_MS, lease.signal);
  }

  async #measure(signal: AbortSignal): Promise<void> {
    for (; !signal.aborted; await pause(this.#lane.route.heartbeatMs, signal)) {
      const status: SinkStatus | undefined = await this.#lane.status().catch(() => undefined);
      if (status?.lagMs !== undefined) this.#freshAt = Math.max(this.#freshAt, performance.now() - status.lagMs);
      this.#paused = status?.paused ?? this.#paused;
    }
  }

  /** Every started process watches, because the one that should report a stall may be the one that is stalled. */
  async #watch(signal: AbortSignal): Promise<void> {
    const { route, herald } = this.#lane;
    for (let alertedAt: number | undefined; !signal.aborted; await pause(route.heartbeatMs, signal)) {
      const now = performance.now();
      if (now - this.#freshAt <= route.lagAlertMs) {
        if (alertedAt !== undefined) herald.tell('recovered');
        alertedAt = undefined;
      } else if (alertedAt === undefined || now - alertedAt > ALERT_AGAIN_MS) {
        alertedAt = now;
        herald.alert('lag', `is at least ${Math.round((now - this.#freshAt) / 100) / 10} s behind.${this.#cause()}`);
      }
    }
  }

  #cause(): string {
    if (this.#paused) return ' It is paused.';
    return this.#lastFault && this.#lastFault.at > this.#freshAt ? ` Its last fault: ${this.#lastFault.message}` : '';
  }
}
