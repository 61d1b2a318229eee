import type { Operation, Value } from '../platform/protocol.ts';
import type { FailedTry, Parcel } from '../platform/shipment.ts';
import type { SyncRow } from './port.ts';
import { type Codec, nameOf, partsOf, type Stamped, spentAt } from './table.ts';

/**
 * - `fresh`: a change, sent first.
 * - `bulk`: part of a full sync or of a new link.
 * - `later`: a retry or a second look, once its time has come.
 * - `flying`: the worker is sending it.
 */
export type Lane = 'fresh' | 'bulk' | 'later' | 'flying';

export interface SlotAddress {
  readonly platform: string;
  readonly shop: string;
  readonly operation: Operation;
  readonly itemId: string;
}

/** How a level becomes a listed quantity. What is absent has its default. */
export interface Terms {
  readonly unitsPerPack?: number;
  readonly share?: number;
  readonly buffer?: number;
}

export interface Flight {
  readonly id: number;
  /** Since when the value may have been another than the one that was read. */
  readonly againAt?: number;
  /** The platform has moved the shelf itself since then, so even a success leaves its value unknown. */
  readonly spoiled?: true;
}

/** A request got no answer, and may land after newer ones. */
interface Doubt {
  readonly since: number;
  /** As JSON, if every such request had the same. */
  readonly value?: string;
}

export interface StoredFailure {
  readonly firstAt: number;
  readonly at: number;
  readonly rounds: number;
  readonly value?: Value;
  readonly log: readonly FailedTry[];
  /** Absent if it is retried only by hand. */
  readonly retryAt?: number;
}

/** All that is kept about one operation on one item of one shop. */
export interface Slot extends Stamped, SlotAddress {
  readonly productId?: string;
  /** For a link: the key of its level. */
  readonly source?: string;
  readonly terms?: Terms;
  /** For the rest: the host's newest value. */
  readonly wanted?: Value;
  readonly wantedAt?: number;
  /** The host has opted out of later retries. */
  readonly once?: true;
  /** The stock that the platform is known to have. */
  readonly known?: number;
  /** When the last request that succeeded was begun. */
  readonly sentAt?: number;
  readonly lane?: Lane;
  readonly dueAt?: number;
  readonly flight?: Flight;
  readonly doubt?: Doubt;
  readonly failure?: StoredFailure;
  readonly unlinkedAt?: number;
}

export interface Timing {
  readonly retryAfterMs: number;
  readonly recheckAfterMs: readonly number[];
}

const LOG_LENGTH_MAX = 12;
const RETRY_AFTER_MS_MAX = 3_600_000;
/** What cannot pass by itself needs a person, who is slower than a network. */
const LASTING_FAULT_FACTOR = 10;

export function slotKey({ platform, shop, operation, itemId }: SlotAddress): string {
  return nameOf('item', platform, shop, operation, itemId);
}

export function emptySlot(key: string): Slot {
  const [, platform = '', shop = '', operation, itemId = ''] = partsOf(key);
  // With every field from the start, all slots have one shape, and copying one is several times faster.
  return {
    key,
    stamp: 0,
    platform,
    shop,
    operation: operation as Operation,
    itemId,
    productId: undefined,
    source: undefined,
    terms: undefined,
    wanted: undefined,
    wantedAt: undefined,
    once: undefined,
    known: undefined,
    sentAt: undefined,
    lane: undefined,
    dueAt: undefined,
    flight: undefined,
    doubt: undefined,
    failure: undefined,
    unlinkedAt: undefined,
  };
}

export function queueOf(lane: Lane, { platform, operation, shop }: Omit<SlotAddress, 'itemId'>): string {
  return nameOf('send', lane, platform, operation, shop);
}

export function failuresOf(platform: string): string {
  return nameOf('failed', platform);
}

export const slotCodec: Codec<Slot> = {
  decode({ key, stamp, source, queue, value }: SyncRow): Slot {
    return Object.assign(emptySlot(key), { stamp, source, dueAt: queue?.at }, JSON.parse(value));
  },
  encode(slot: Slot): Omit<SyncRow, 'key' | 'stamp'> {
    const { productId, terms, wanted, wantedAt, once, known, sentAt, lane, flight, doubt, failure, unlinkedAt } = slot;

    return {
      source: slot.source,
      queue: lane && { line: queueOf(lane, slot), at: Math.floor(slot.dueAt ?? 0) },
      // Negative, so that the newest comes first.
      list: failure ? { line: failuresOf(slot.platform), at: -failure.at } : spentAt(unlinkedAt),
      value: JSON.stringify({
        productId,
        terms,
        wanted,
        wantedAt,
        once,
        known,
        sentAt,
        lane,
        flight,
        doubt,
        failure,
        unlinkedAt,
      }),
    };
  },
};

export function isLive(slot: Slot): boolean {
  return slot.source !== undefined || slot.wanted !== undefined;
}

export function isOnItsWay({ lane, flight }: Slot): boolean {
  return flight !== undefined || (lane !== undefined && lane !== 'later');
}

/** Its value may have changed. It is always written, because that tells a sender who has read the old value. */
export function touched(slot: Slot, lane: 'fresh' | 'bulk', now: number): Slot {
  const flight = slot.flight && { againAt: now, ...slot.flight };
  if (slot.lane === 'flying' || slot.lane === 'fresh' || slot.lane === lane) return { ...slot, flight };
  return { ...slot, flight, lane, dueAt: now };
}

/** Nobody knows any more what the platform has. */
export function forgotten(slot: Slot, lane: 'fresh' | 'bulk', now: number): Slot {
  const flight = slot.flight && { ...slot.flight, spoiled: true as const };
  return touched(
    { ...slot, known: undefined, flight, failure: slot.failure && { ...slot.failure, retryAt: now } },
    lane,
    now,
  );
}

/** Has a link sent again, whatever the platform was known to have. */
export function resent(lane: 'fresh' | 'bulk', now: number): (slot: Slot | undefined) => Slot | undefined {
  return (slot) => (slot?.source === undefined ? undefined : forgotten(slot, lane, now));
}

/** Another operation's request has set this value, and may do so again if it got no answer. */
export function overwritten(slot: Slot, mayLandLate: boolean, now: number): Slot {
  return forgotten(mayLandLate ? { ...slot, doubt: { since: now } } : slot, 'fresh', now);
}

/** A change that comes to the very value that has failed gives no reason to try sooner. */
export function awaitsRetry({ failure }: Slot, value: Value | undefined, now: number): boolean {
  return value !== undefined && failure?.value === value && (failure.retryAt ?? Infinity) > now;
}

export function parked(slot: Slot): Slot {
  const dueAt = slot.failure?.retryAt;
  return { ...slot, flight: undefined, lane: dueAt === undefined ? undefined : 'later', dueAt };
}

/** Written before the request leaves, so that whoever finds it after a crash knows that it may have landed. */
export function boarded(slot: Slot, flight: Flight, lane: Lane | undefined, dueAt: number, now: number): Slot {
  const doubt = slot.flight && slot.flight.id !== flight.id ? { since: now } : slot.doubt;
  const failure = slot.failure && { ...slot.failure, retryAt: now };
  return { ...slot, known: undefined, flight, doubt, failure, lane, dueAt };
}

/** Its sender is gone. */
export function stranded(slot: Slot, now: number): Slot {
  return { ...slot, flight: undefined, doubt: { since: now }, lane: 'fresh' };
}

/** When to send this value again, in case a late request has replaced it. */
export function nextCheckAt(slot: Slot, value: Value, { recheckAfterMs }: Timing): number | undefined {
  const { doubt, sentAt = 0 } = slot;
  if (!doubt || slot.once || slot.operation === 'create' || doubt.value === JSON.stringify(value)) return undefined;
  return recheckAfterMs.map((afterMs) => doubt.since + afterMs).find((at) => at > sentAt);
}

/** The platform has this value, or there is none to send. */
export function atRest(slot: Slot, value: Value | undefined, timing: Timing): Slot {
  const dueAt = value === undefined ? undefined : nextCheckAt(slot, value, timing);
  const isPast = (slot.sentAt ?? 0) >= (slot.doubt?.since ?? 0) + (timing.recheckAfterMs.at(-1) ?? 0);
  const doubt = isPast ? undefined : slot.doubt;
  return {
    ...slot,
    flight: undefined,
    failure: undefined,
    doubt,
    lane: dueAt === undefined ? undefined : 'later',
    dueAt,
  };
}

function doubtAfter({ doubt }: Slot, { unanswered }: Parcel, now: number): Doubt | undefined {
  if (unanswered.length === 0) return doubt;
  const values = new Set([...unanswered.map((value) => JSON.stringify(value)), ...(doubt ? [doubt.value] : [])]);
  return { since: now, value: values.size === 1 ? [...values][0] : undefined };
}

function failed(slot: Slot, { value, log }: Parcel, now: number, { retryAfterMs }: Timing): Slot {
  const { firstAt = now, rounds = 0, log: earlier = [] } = slot.failure ?? {};
  const failure = { firstAt, at: now, rounds: rounds + 1, value, log: [...earlier, ...log].slice(-LOG_LENGTH_MAX) };
  const { kind, code } = log.at(-1) ?? {};
  if (slot.once || code === 'INVALID_ITEM') return parked({ ...slot, failure });
  const firstMs = retryAfterMs * (kind === 'item' || kind === 'request' ? LASTING_FAULT_FACTOR : 1);
  const waitMs = Math.min(firstMs * 2 ** rounds, Math.max(RETRY_AFTER_MS_MAX, retryAfterMs));
  return parked({ ...slot, failure: { ...failure, retryAt: now + waitMs } });
}

export interface Landing {
  readonly flightId: number;
  readonly begunAt: number;
  readonly now: number;
  readonly timing: Timing;
}

/** What a slot becomes when its parcel's journey is over. */
export function landed(current: Slot, parcel: Parcel, { flightId, begunAt, now, timing }: Landing): Slot | undefined {
  if (!isLive(current)) return undefined;
  const { flight } = current;
  const slot = { ...current, doubt: doubtAfter(current, parcel, now) };
  // Another sender has had the slot meanwhile, and nobody can tell whose request came last.
  if (flight?.id !== flightId) return slot.once ? undefined : forgotten(slot, 'fresh', now);
  const again = {
    flight: undefined,
    lane: 'fresh',
    dueAt: Math.min(flight.againAt ?? Infinity, parcel.state === 'open' ? (slot.dueAt ?? 0) : now),
  } as const;
  if (parcel.state === 'failed')
    return { ...failed(slot, parcel, now, timing), ...(flight.againAt !== undefined && again) };
  if (parcel.state !== 'delivered') return { ...slot, ...again };
  const known = slot.source !== undefined && !flight.spoiled ? (parcel.value as number) : undefined;
  return {
    ...atRest({ ...slot, known, sentAt: begunAt }, parcel.value, timing),
    ...(flight.againAt !== undefined && again),
  };
}
