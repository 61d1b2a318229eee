import type { Gateway } from '../platform/gateway.ts';
import type { Mapping, Operation } from '../platform/protocol.ts';
import { pause } from '../support/waiting.ts';
import type { Connections } from './connections.ts';
import { Alarm, type Context, repeat } from './context.ts';
import type { Deliveries, Load } from './delivery.ts';
import { type Lane, queueOf } from './slot.ts';

export type WaitingLane = Exclude<Lane, 'flying'>;

/** How long a change waits for others to share its request; longer while the journal has more to read. */
const LINGER_MS = { usual: 40, catchingUp: 400 };
const IN_FLIGHT_MAX = 64;
/** Under a fast quota, a batch is begun this long before its turn. A change that comes meanwhile waits behind it. */
const LEAD_MS = 150;
const BOARDING_MAX = 4;
/** So that changes which fill the quota cannot keep retries and full syncs waiting for ever. */
const SLOW_TURN_EVERY = 10;
/** For each turn, so that a shop whose changes all come to nothing cannot keep the others waiting. */
const READS_MAX = 20;
const IDLE_MS = 60_000;

interface Turn {
  readonly shop: string;
  /** In the order that they fill the batch. */
  readonly lanes: readonly WaitingLane[];
}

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
  readonly #activity: string;
  readonly #alarm: Alarm = new Alarm();
  /** The shops with work, in the order of their turns, and the time of the earliest that each has. */
  readonly #lanes: Record<WaitingLane, Map<string, number>> = { fresh: new Map(), later: new Map(), bulk: new Map() };
  readonly #inFlight: Set<Promise<unknown>> = new Set();
  /** By shop: the batches whose first request has not left. A second for the same shop would read the same slots. */
  readonly #boarding: Map<string, Turn> = new Map();
  #turns = 0;

  constructor(parts: SenderParts, platform: string, operation: Operation) {
    this.#parts = parts;
    this.#platform = platform;
    this.#operation = operation;
    this.#activity = `sending ${operation} to ${platform}`;
  }

  note(lane: WaitingLane, shop: string, at: number): void {
    const shops = this.#lanes[lane];
    if (at >= (shops.get(shop) ?? Infinity)) return;
    shops.set(shop, at);
    this.#alarm.ring();
  }

  async run(signal: AbortSignal): Promise<void> {
    await repeat(this.#parts.context, this.#activity, signal, () => this.#turn(signal), this.#alarm);
    await Promise.all(this.#inFlight);
  }

  async #turn(signal: AbortSignal): Promise<number> {
    const lanes = Object.values(this.#lanes);
    if (this.#inFlight.size >= IN_FLIGHT_MAX || lanes.every(({ size }) => size === 0)) return IDLE_MS;
    const { gateway } = await this.#parts.connections.get(this.#platform).catch((error: unknown) => {
      // The next poll brings back what is still queued, so an account that is gone is reported only until it is unlinked.
      for (const shops of lanes) shops.clear();
      throw error;
    });
    const mapping: Mapping = gateway.mappings[this.#operation === 'listing' ? 'list' : this.#operation];
    const { requests, perMs } = mapping.rateLimit ?? gateway.settings.rateLimit;
    const ahead = (requests * LEAD_MS) / perMs;
    if (this.#boarding.size >= Math.min(BOARDING_MAX, ahead)) return IDLE_MS;
    // The choice is made as late as the quota allows, so that a change which comes meanwhile goes first.
    const waitMs = gateway.waitMs(mapping) - (ahead > 1 ? LEAD_MS : 0);
    if (waitMs > 0) await pause(Math.ceil(waitMs), signal);
    const now = await this.#parts.context.now();
    const next = this.#next(now);
    if (typeof next === 'number') return next;
    const flight = this.#fly(gateway, next, mapping.batchSize ?? 1, now, signal).finally(() => {
      this.#inFlight.delete(flight);
      this.#alarm.ring();
    });
    this.#inFlight.add(flight);
    return 0;
  }

  async #fly(gateway: Gateway, turn: Turn, batchSize: number, now: number, signal: AbortSignal): Promise<void> {
    const { context, deliveries, onBreak } = this.#parts;
    const onDeparture = (): void => {
      if (this.#boarding.get(turn.shop) !== turn) return;
      this.#boarding.delete(turn.shop);
      this.#alarm.ring();
    };
    this.#boarding.set(turn.shop, turn);
    try {
      const loads = await this.#gather(gateway, turn, batchSize, now);
      if (loads.length > 0 && !signal.aborted) await deliveries.deliver(gateway, loads, { signal, onDeparture });
    } catch (error) {
      context.report(this.#activity, error);
      onBreak();
    } finally {
      onDeparture();
    }
  }

  /** The shop whose turn it is, or how long until there is one. */
  #next(now: number): Turn | number {
    const isCatchingUp = this.#parts.isCatchingUp();
    const lingerMs = isCatchingUp ? LINGER_MS.catchingUp : LINGER_MS.usual;
    const lanes: WaitingLane[] = ['fresh', 'later', 'bulk'];
    if (this.#turns % SLOW_TURN_EVERY === SLOW_TURN_EVERY - 1) lanes.push(lanes.shift() as WaitingLane);
    let waitMs = isCatchingUp ? LINGER_MS.usual : IDLE_MS;
    for (const lane of lanes) {
      for (const [shop, at] of this.#lanes[lane]) {
        if (this.#boarding.has(shop)) continue;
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
  async #gather(gateway: Gateway, { shop, lanes }: Turn, batchSize: number, now: number): Promise<Load[]> {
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
