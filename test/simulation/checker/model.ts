import type { Amounts, Basket, Command, Entry } from './evidence.ts';

type Counts = Record<string, number>;
/** What a command does to each SKU, or why it should have been refused. */
export type Effect = Map<string, Amounts> | string;

export interface Hold {
  state: 'held' | 'committed' | 'released' | 'expired';
  readonly location: string;
  expiresAt: number;
  /** When it stopped being held. */
  endedAt?: number;
  hasExpired?: boolean;
  /** Held or, once it has expired, what a late commit may take. */
  open: Counts;
  readonly refundable: Counts;
}

interface Transfer {
  state: 'prepared' | 'shipped' | 'cancelled';
}

function effectOf(...parts: [basket: Basket, field: keyof Amounts, sign: 1 | -1][]): Effect {
  const effect = new Map<string, Amounts>();
  for (const [basket, field, sign] of parts) {
    for (const [sku, quantity] of Object.entries(basket)) {
      const amounts = effect.get(sku) ?? { onHand: 0, reserved: 0, incoming: 0 };
      amounts[field] += sign * quantity;
      effect.set(sku, amounts);
    }
  }
  return effect;
}

function add(counts: Counts, basket: Basket, sign: 1 | -1): void {
  for (const [sku, quantity] of Object.entries(basket)) counts[sku] = (counts[sku] ?? 0) + sign * quantity;
}

function exceeds(basket: Basket, counts: Counts): boolean {
  return Object.entries(basket).some(([sku, quantity]) => quantity > (counts[sku] ?? 0));
}

/** The manual's rules for holds and transfers, written a second time. It works from the callers' commands alone. */
export class Model {
  readonly holds: Map<string, Hold> = new Map();
  readonly transfers: Map<string, Transfer> = new Map();
  /** What is still to arrive, by transfer. */
  readonly arrivals: Map<string, Counts> = new Map();

  expire({ id, decidedAt }: Entry): Effect {
    const hold = this.holds.get(id);
    if (hold?.state !== 'held') return `its hold is ${hold?.state ?? 'unknown'}`;
    Object.assign(hold, { state: 'expired', endedAt: decidedAt, hasExpired: true });
    return decidedAt < hold.expiresAt ? 'its hold was not due' : effectOf([hold.open, 'reserved', -1]);
  }

  announce(id: string, goods: Basket): Effect {
    this.arrivals.set(id, { ...goods });
    return effectOf([goods, 'incoming', 1]);
  }

  /** `goods` are those of a transfer's `prepare`. */
  apply(command: Command, at: number, goods: Basket): Effect {
    const effect = this.#effectOf(command, at, goods);
    const hold = this.holds.get(command.reservation ?? command.id);
    if (hold && hold.state !== 'held') hold.endedAt ??= at;
    return effect;
  }

  #effectOf(command: Command, at: number, goods: Basket): Effect {
    const { kind, id, location, basket = {}, ttlMs } = command;
    if (kind === 'receive' || kind === 'adjust') return effectOf([basket, 'onHand', 1]);
    if (kind === 'transfer-receive' || kind === 'transfer-close') return this.#arrive(command);
    if (kind.startsWith('transfer-')) return this.#depart(command, goods);
    if (kind !== 'reserve' && kind !== 'deduct') return this.#step(command, at);
    if (this.holds.has(id)) return 'its id was barred';
    const expiresAt = at + (ttlMs ?? Infinity);
    if (kind === 'reserve')
      this.holds.set(id, { state: 'held', location, expiresAt, open: { ...basket }, refundable: {} });
    else this.holds.set(id, { state: 'committed', location, expiresAt, open: {}, refundable: { ...basket } });
    return kind === 'reserve' ? effectOf([basket, 'reserved', 1]) : effectOf([basket, 'onHand', -1]);
  }

  #step(command: Command, at: number): Effect {
    const { kind, reservation = '', location, basket, ttlMs, late, force } = command;
    const hold = this.holds.get(reservation);
    if (!hold && kind === 'release' && !basket) {
      this.holds.set(reservation, { state: 'released', location, expiresAt: Infinity, open: {}, refundable: {} });
      return effectOf();
    }
    if (!hold) return 'its hold is unknown';
    if (kind === 'refund') {
      const returned = { ...hold.refundable };
      add(hold.refundable, returned, -1);
      return effectOf([returned, 'onHand', 1]);
    }
    if (hold.state !== 'held' && !(hold.state === 'expired' && (late || force))) return `its hold is ${hold.state}`;
    if (hold.state === 'held' && at >= hold.expiresAt) return 'its hold was due';
    if (kind === 'commit' || kind === 'release')
      return this.#settle(hold, kind === 'commit', basket ?? { ...hold.open });
    const before = hold.open;
    if (kind === 'extend') hold.expiresAt = at + (ttlMs ?? Infinity);
    else hold.open = { ...basket };
    return effectOf([before, 'reserved', -1], [hold.open, 'reserved', 1]);
  }

  #settle(hold: Hold, sells: boolean, taken: Basket): Effect {
    if (exceeds(taken, hold.open)) return 'it takes more than is held';
    const effect = effectOf([sells ? taken : {}, 'onHand', -1], [hold.state === 'held' ? taken : {}, 'reserved', -1]);
    add(hold.open, taken, -1);
    if (sells) add(hold.refundable, taken, 1);
    if (Object.values(hold.open).every((quantity) => quantity === 0)) hold.state = sells ? 'committed' : 'released';
    return effect;
  }

  #depart({ kind, id }: Command, goods: Basket): Effect {
    const before = this.transfers.get(id)?.state;
    const isAllowed =
      kind === 'transfer-prepare' ? !before : before === 'prepared' || (!before && kind === 'transfer-cancel');
    if (!isAllowed) return `its transfer is ${before ?? 'unknown'}`;
    if (kind === 'transfer-prepare') {
      this.transfers.set(id, { state: 'prepared' });
      return effectOf([goods, 'reserved', 1]);
    }
    const ships = kind === 'transfer-ship';
    this.transfers.set(id, { state: ships ? 'shipped' : 'cancelled' });
    return effectOf([before ? goods : {}, 'reserved', -1], [ships ? goods : {}, 'onHand', -1]);
  }

  #arrive({ kind, id, basket }: Command): Effect {
    const expected = this.arrivals.get(id);
    if (!expected) return 'nothing is on its way';
    const taken = basket ?? { ...expected };
    if (exceeds(taken, expected)) return 'it takes more than is on its way';
    add(expected, taken, -1);
    return effectOf([taken, 'incoming', -1], [kind === 'transfer-receive' ? taken : {}, 'onHand', 1]);
  }
}
