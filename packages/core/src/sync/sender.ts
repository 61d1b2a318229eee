import type { Gateway } from '../platform/gateway.ts';
import type { Mapping, Operation } from '../platform/protocol.ts';
import { pause } from '../tasks/worker.ts';
import type { Connections } from './connections.ts';
import { Bell, type Context, repeat } from './context.ts';
import type { Deliveries, Load } from './delivery.ts';
import { type Lane, queueOf } from './slot.ts';

export type WaitingLane = Exclude<Lane, 'flying'>;

/** How long a change waits for others to share its request; longer while the journal has more to read. */
const LINGER_MS = { usual: 40, catchingUp: 400 };
const IN_FLIGHT_MAX = 64;
/** So that changes which fill the quota cannot keep retries and full syncs waiting for ever. */
const SLOW_TURN_EVERY = 10;
/** For each turn, so that a shop whose changes all come to nothing cannot keep the others waiting. */
const READS_MAX = 20;
const IDLE_MS = 60_000;

export interface SenderParts {
  readonly context: Context;
  readonly connections: Connections;
  readonly deliveries: Deliveries;
  isCatchingUp(): boolean;
  /** A delivery broke off, and may have left its slots flying. */
  onBreak(): void;
}

/** Sends one operation of one account. Shops take turns, a request each, with fresh changes first. */
export class Sender {
  readonly #parts: SenderParts;
  readonly #platform: string;
  readonly #operation: Operation;
  readonly #bell: Bell = new Bell();
  /** The shops with work, in the order of their turns, and the time of the earliest that each has. */
  readonly #lanes: Record<WaitingLane, Map<string, number>> = { fresh: new Map(), later: new Map(), bulk: new Map() };
  readonly #inFlight: Set<Promise<unknown>> = new Set();
  #turns = 0;

  constructor(parts: SenderParts, platform: string, operation: Operation) {
    this.#parts = parts;
    this.#platform = platform;
    this.#operation = operation;
  }

  note(lane: WaitingLane, shop: string, at: number): void {
    const shops = this.#lanes[lane];
    if (at >= (shops.get(shop) ?? Infinity)) return;
    shops.set(shop, at);
    this.#bell.ring();
  }

  async run(signal: AbortSignal): Promise<void> {
    const during = `sending ${this.#operation} to ${this.#platform}`;
    await repeat(this.#parts.context, during, signal, () => this.#turn(during, signal), this.#bell);
    await Promise.all(this.#inFlight);
  }

  async #turn(during: string, signal: AbortSignal): Promise<number> {
    if (this.#inFlight.size >= IN_FLIGHT_MAX) return IDLE_MS;
    const { gateway } = await this.#parts.connections.get(this.#platform);
    const mapping: Mapping = gateway.mappings[this.#operation === 'listing' ? 'list' : this.#operation];
    // The choice is made only once the quota allows, so that a change which comes meanwhile goes first.
    const { waitMs } = gateway.limiter(mapping);
    if (waitMs > 0) await pause(Math.ceil(waitMs), signal);
    const now = await this.#parts.context.now();
    const next = this.#next(now);
    if (typeof next === 'number') return next;
    const loads = await this.#gather(gateway, next, mapping.batchSize ?? 1, now);
    if (loads.length === 0 || signal.aborted) return 0;
    await new Promise<void>((onDeparture) => {
      const flight = this.#parts.deliveries
        .deliver(gateway, loads, { signal, onDeparture })
        .catch((error: unknown) => {
          this.#parts.context.report(during, error);
          this.#parts.onBreak();
        })
        .finally(() => {
          this.#inFlight.delete(flight);
          this.#bell.ring();
          onDeparture();
        });
      this.#inFlight.add(flight);
    });
    return 0;
  }

  /** The shop whose turn it is, or how long until there is one. */
  #next(now: number): { shop: string; lanes: WaitingLane[] } | number {
    const isCatchingUp = this.#parts.isCatchingUp();
    const lingerMs = isCatchingUp ? LINGER_MS.catchingUp : LINGER_MS.usual;
    const lanes: WaitingLane[] = ['fresh', 'later', 'bulk'];
    if (this.#turns % SLOW_TURN_EVERY === SLOW_TURN_EVERY - 1) lanes.push(lanes.shift() as WaitingLane);
    let waitMs = isCatchingUp ? LINGER_MS.usual : IDLE_MS;
    for (const lane of lanes) {
      for (const [shop, at] of this.#lanes[lane]) {
        const dueInMs = at + (lane === 'fresh' ? lingerMs : 0) - now;
        if (lane !== 'bulk' && dueInMs > 0) waitMs = Math.min(waitMs, dueInMs);
        else {
          this.#turns++;
          return { shop, lanes };
        }
      }
    }
    return waitMs;
  }

  /** Fills one batch from the shop's lanes, and sends the shop to the back of each that has more. */
  async #gather(
    gateway: Gateway,
    { shop, lanes }: { shop: string; lanes: WaitingLane[] },
    batchSize: number,
    now: number,
  ): Promise<Load[]> {
    const { context, deliveries } = this.#parts;
    const loads = new Map<string, Load>();
    for (const lane of lanes) {
      const at = this.#lanes[lane].get(shop);
      if (at === undefined || loads.size === batchSize || (lane === 'later' && at > now)) continue;
      this.#lanes[lane].delete(shop);
      const line = queueOf(lane, { platform: this.#platform, operation: this.#operation, shop });
      const until = lane === 'later' ? now : undefined;
      let after: { at: number; key: string } | undefined;
      for (let reads = 0; reads < READS_MAX && loads.size < batchSize; reads++) {
        // Once some have come to nothing, more will: read a whole batch, and leave the surplus queued.
        const limit = reads === 0 ? batchSize - loads.size : batchSize;
        const slots = await context.slots.line('queue', { line, after, until, limit });
        for (const load of await deliveries.loadsOf(gateway, slots, now)) {
          if (loads.size < batchSize) loads.set(load.slot.key, load);
        }
        const last = slots.at(-1);
        after =
          last && (slots.length === limit || loads.size === batchSize)
            ? { at: last.dueAt ?? 0, key: last.key }
            : undefined;
        if (!after) break;
      }
      if (after) this.note(lane, shop, after.at);
    }
    return [...loads.values()];
  }
}
