import { randomInt } from 'node:crypto';
import pRetry from 'p-retry';
import { checkedValue } from '../platform/changes.ts';
import type { Gateway } from '../platform/gateway.ts';
import { fromHost } from '../platform/host.ts';
import type { Value } from '../platform/protocol.ts';
import { type Parcel, parcelOf, Shipment } from '../platform/shipment.ts';
import { messageOf } from '../support/errors.ts';
import { allEnded, pause } from '../support/waiting.ts';
import type { Connections } from './connections.ts';
import type { Context } from './context.ts';
import { toFailure } from './failures.ts';
import {
  atRest,
  awaitsRetry,
  boarded,
  type Flight,
  isLive,
  landed,
  nextCheckAt,
  overwritten,
  parked,
  type Slot,
  slotKey,
} from './slot.ts';
import type { Valuer } from './valuer.ts';

/** Values that are older than this when their request may leave are read again. */
const FRESH_FOR_MS = 400;
/** If the process of a call dies, the worker sends the call's values after this long. */
const CALL_DEADLINE_MS = 120_000;
const TEND_EVERY_MS = 1000;
const RECORDING = { retries: 4, minTimeout: 100 };

/** A slot as it was read, and the value to send for it. */
export interface Load {
  readonly slot: Slot;
  readonly value: Value;
  /** The host could not say what the value is now. */
  readonly hostError?: string;
}

export interface DeliveryOptions {
  /** The worker's signal. Without it, this is a call that the host is waiting for. */
  readonly signal?: AbortSignal;
  readonly tries?: number;
  /** What a call changes in each slot as it boards. */
  amend?(slot: Slot, value: Value): Slot;
  /** The first request is leaving, or has failed before it could. */
  onDeparture?(): void;
}

/** One `deliver`. */
interface Trip {
  readonly flightId: number;
  readonly begunAt: number;
  readonly loads: readonly Load[];
  /** Those whose outcome is not yet recorded. */
  readonly parcels: Map<Slot, Parcel>;
}

/** Sends loads, and keeps their slots true before and after. */
export class Deliveries {
  /** The flights of this process. */
  readonly flying: Set<number> = new Set();
  readonly #context: Context;
  readonly #connections: Connections;
  readonly #valuer: Valuer;

  constructor(context: Context, connections: Connections, valuer: Valuer) {
    this.#context = context;
    this.#connections = connections;
    this.#valuer = valuer;
  }

  /** Those of the queued slots that have something to send. The others leave their queue. */
  async loadsOf(gateway: Gateway, slots: readonly Slot[], now: number): Promise<Load[]> {
    const linked = slots.filter(({ source }) => source !== undefined);
    const stocks = await this.#valuer.stocks(gateway, linked);
    const idle = new Map<string, { stamp: number; value?: Value }>();
    const loads: Load[] = [];
    for (const [index, slot] of linked.entries()) {
      const value = stocks[index];
      if (value !== undefined && this.#needsSending(slot, value, now)) loads.push({ slot, value });
      else idle.set(slot.key, { stamp: slot.stamp, value });
    }
    const others = slots.filter(({ source }) => source === undefined);
    for (const [index, load] of (await Promise.all(others.map((slot) => this.#askHost(slot)))).entries()) {
      const { key, stamp } = others[index] as Slot;
      if (load) loads.push(load);
      else idle.set(key, { stamp });
    }
    const rested = await this.#context.slots.update(
      slots.filter(({ key }) => idle.has(key)),
      (slot) => {
        const { stamp, value } = idle.get(slot.key) ?? {};
        if (slot.stamp !== stamp) return undefined;
        return awaitsRetry(slot, value, now) ? parked(slot) : atRest(slot, value, this.#context.settings);
      },
    );
    if (rested[0]) this.#context.count(rested[0].platform, 'skipped', rested.length);
    return loads;
  }

  #needsSending(slot: Slot, value: number, now: number): boolean {
    if (awaitsRetry(slot, value, now)) return false;
    return value !== slot.known || (nextCheckAt(slot, value, this.#context.settings) ?? Infinity) <= now;
  }

  /** For one operation of one shop. */
  async deliver(gateway: Gateway, loads: readonly Load[], options: DeliveryOptions = {}): Promise<Parcel[]> {
    const flightId = randomInt(2 ** 48 - 1);
    this.flying.add(flightId);
    try {
      const begunAt = await this.#context.now();
      const parcels = await this.#board(loads, flightId, begunAt, options);
      const trip: Trip = { flightId, begunAt, loads, parcels: new Map(parcels) };
      const shipping = this.#ship(gateway, parcels, flightId, options);
      await (options.signal ? shipping : this.#tendDuring(shipping, trip));
      await this.#settle(trip, trip.parcels);
      return [...parcels.values()];
    } finally {
      this.flying.delete(flightId);
    }
  }

  /**
   * A call may wait for the quota far longer than its deadline. What has arrived is recorded meanwhile, and the deadline
   * of the rest is put off, or the worker would send them all a second time.
   */
  async #tendDuring(shipping: Promise<void>, trip: Trip): Promise<void> {
    const shipped = new AbortController();
    const { signal } = shipped;
    const tend = async (): Promise<void> => {
      let renewedAt = trip.begunAt;
      for (await pause(TEND_EVERY_MS, signal); !signal.aborted; await pause(TEND_EVERY_MS, signal)) {
        try {
          await this.#settle(trip, new Map([...trip.parcels].filter(([, { state }]) => state !== 'open')));
          const now = await this.#context.now();
          if (now - renewedAt < CALL_DEADLINE_MS / 3) continue;
          await this.#putOff(trip, now + CALL_DEADLINE_MS);
          renewedAt = now;
        } catch (error) {
          this.#context.report('recording how far a call has come', error);
        }
      }
    };
    await allEnded([shipping.finally(() => shipped.abort()), tend()]);
  }

  async #putOff({ flightId, parcels }: Trip, dueAt: number): Promise<void> {
    await this.#context.slots.change(
      Array.from(parcels.keys(), ({ key }) => key),
      (slot) => (slot?.flight?.id === flightId && slot.lane === 'later' ? { ...slot, dueAt } : undefined),
    );
  }

  async #settle({ flightId, begunAt, loads, parcels }: Trip, ended: Map<Slot, Parcel>): Promise<void> {
    // First, so that a crash between the two leaves the creation to be done again.
    await pRetry(() => this.#restoreNewProducts(ended), RECORDING);
    await pRetry(() => this.#land(ended, flightId, begunAt), RECORDING);
    await this.#announce(ended, loads);
    for (const slot of ended.keys()) parcels.delete(slot);
  }

  async #askHost(slot: Slot): Promise<Load | undefined> {
    const { platform, shop, operation, itemId, wanted } = slot;
    if (wanted === undefined) return undefined;
    try {
      const asking = this.#context.settings.currentValue?.({ platform, shop, operation, itemId, value: wanted });
      const value = await fromHost('currentValue', asking);
      if (value === null) return undefined;
      return { slot, value: value === undefined ? wanted : checkedValue(operation, value) };
    } catch (error) {
      return { slot, value: wanted, hostError: `currentValue failed: ${messageOf(error)}` };
    }
  }

  async #board(
    loads: readonly Load[],
    id: number,
    now: number,
    { signal, amend }: DeliveryOptions,
  ): Promise<Map<Slot, Parcel>> {
    const byKey = new Map(loads.map((load) => [load.slot.key, load]));
    const board = (current: Slot): Slot | undefined => {
      const { slot: read, value } = byKey.get(current.key) as Load;
      const slot = amend?.(current, value) ?? current;
      const isSameItem = slot.productId === read.productId || amend !== undefined;
      // A value of the host's that has been replaced since it was read is left to whoever replaced it.
      const isReplaced = !amend && slot.source === undefined && slot.stamp !== read.stamp && slot.flight?.id !== id;
      if (!isLive(slot) || !isSameItem || isReplaced) return undefined;
      const flight: Flight =
        amend || slot.stamp === read.stamp ? { id } : { id, againAt: Math.min(slot.dueAt ?? now, now), spoiled: true };
      if (signal) return boarded(slot, flight, 'flying', slot.lane === 'later' ? now : (slot.dueAt ?? now), now);
      return boarded(slot, flight, slot.once ? undefined : 'later', now + CALL_DEADLINE_MS, now);
    };
    const slots = await this.#context.slots.update(
      loads.map(({ slot }) => slot),
      board,
    );
    return new Map(slots.map((slot) => [slot, parcelFor(slot, byKey.get(slot.key) as Load, amend !== undefined)]));
  }

  async #ship(gateway: Gateway, parcels: Map<Slot, Parcel>, flightId: number, options: DeliveryOptions): Promise<void> {
    const [first] = parcels.keys();
    if (!first) return;
    const slots = new Map([...parcels].map(([slot, parcel]) => [parcel, slot]));
    const readAt = performance.now();
    const revise = async (open: readonly Parcel[]): Promise<void> => {
      options.onDeparture?.();
      if (performance.now() - readAt < FRESH_FOR_MS && open.every(({ log }) => log.length === 0)) return;
      await this.#revise(gateway, new Map(open.map((parcel) => [(slots.get(parcel) as Slot).key, parcel])), flightId);
    };
    const { tries, signal, onDeparture: onTried } = options;
    await new Shipment(gateway, first.operation, first.shop, { tries, signal, revise, onTried }).send([
      ...parcels.values(),
    ]);
  }

  /** A retry carries the newest stock, and drops an item that has been unlinked or that another sender has taken. */
  async #revise(gateway: Gateway, parcels: Map<string, Parcel>, flightId: number): Promise<void> {
    const slots = (await this.#context.slots.read([...parcels.keys()])).filter(({ flight }) => flight?.id === flightId);
    const kept = new Set(slots.map(({ key }) => key));
    for (const [key, parcel] of parcels) if (!kept.has(key)) parcel.state = 'superseded';
    const moved = slots.filter(({ source, flight }) => source !== undefined && flight?.againAt !== undefined);
    for (const [index, stock] of (await this.#valuer.stocks(gateway, moved)).entries()) {
      if (stock !== undefined) (parcels.get((moved[index] as Slot).key) as Parcel).value = stock;
    }
  }

  async #land(parcels: Map<Slot, Parcel>, flightId: number, begunAt: number): Promise<void> {
    const byKey = new Map([...parcels].map(([{ key }, parcel]) => [key, parcel]));
    const landing = { flightId, begunAt, now: await this.#context.now(), timing: this.#context.settings };
    const land = (slot: Slot): Slot | undefined => landed(slot, byKey.get(slot.key) as Parcel, landing);
    for (const slot of await this.#context.slots.update([...parcels.keys()], land)) {
      if (byKey.get(slot.key)?.state !== 'failed' || slot.failure?.at !== landing.now) continue;
      const failure = toFailure(slot);
      this.#context.count(slot.platform, 'failed');
      this.#context.emit('failure', failure);
      this.#connections.alertRefusal(slot.platform, slot.shop, failure.cause);
    }
  }

  /** Creating a product sets its stock, price, listing and fields anew, even where it exists, and even if no answer comes. */
  async #restoreNewProducts(parcels: Map<Slot, Parcel>): Promise<void> {
    for (const [slot, { state, unanswered }] of parcels) {
      if (slot.operation !== 'create' || (state !== 'delivered' && unanswered.length === 0)) continue;
      const now = await this.#context.now();
      // Of the host's own values, those that it gave after it asked for the product.
      const isOwed = ({ source, wantedAt = 0 }: Slot): boolean =>
        source !== undefined || wantedAt > (slot.wantedAt ?? now);
      await this.#context.slots.change(
        (['stock', 'price', 'listing', 'update'] as const).map((operation) => slotKey({ ...slot, operation })),
        (other) => (other && isOwed(other) ? overwritten(other, unanswered.length > 0, now) : undefined),
      );
    }
  }

  async #announce(parcels: Map<Slot, Parcel>, loads: readonly Load[]): Promise<void> {
    const items = [...parcels.values()].filter(({ state }) => state === 'delivered').length;
    if (items === 0) return;
    const { platform, shop, operation } = (loads[0] as Load).slot;
    const now = await this.#context.now();
    const oldestAt = loads.reduce((oldest, { slot }) => Math.min(oldest, slot.dueAt ?? now), now);
    this.#context.count(platform, 'delivered', items);
    this.#context.emit('delivered', { platform, shop, operation, items, lagMs: now - oldestAt });
  }
}

function parcelFor(slot: Slot, { value, hostError }: Load, isCall: boolean): Parcel {
  const { itemId, productId = itemId, wanted = value, failure } = slot;
  const parcel = parcelOf({ itemId, productId, value: isCall ? wanted : value });
  parcel.suspect = failure?.log.at(-1)?.kind === 'item';
  if (hostError === undefined) return parcel;
  parcel.log.push({ at: Date.now(), kind: 'passing', code: 'HOST_FAILED', message: hostError });
  parcel.state = 'failed';
  return parcel;
}
