import { type ShopStatus, type Shops, statusIn } from './survey.ts';

export interface Reminder extends ShopStatus {
  /** `new`: an order has come. `repeat`: some still wait. `overdue`: the deadline has just passed. `cleared`: none is left. */
  readonly reason: 'new' | 'repeat' | 'overdue' | 'cleared';
}

interface Seen {
  readonly status: ShopStatus;
  readonly remindedAt: number;
}

/** What one subscriber has been told, and so what it is to be told next. */
export class Chimes {
  /** `undefined` for all. */
  readonly #shop: string | undefined;
  readonly #repeatMs: number;
  readonly #seen: Map<string, Seen> = new Map();

  constructor(shop: string | undefined, repeatMs: number) {
    this.#shop = shop;
    this.#repeatMs = repeatMs;
  }

  *due(shops: Shops, now: number): Generator<Reminder> {
    for (const shop of this.#shop === undefined ? new Set([...this.#seen.keys(), ...shops.keys()]) : [this.#shop]) {
      const status = statusIn(shops, shop);
      const seen = this.#seen.get(shop);
      const reason = this.#reason(status, seen, now);
      if (status.count === 0) this.#seen.delete(shop);
      else this.#seen.set(shop, { status, remindedAt: reason || !seen ? now : seen.remindedAt });
      if (reason) yield { ...status, reason };
    }
  }

  #reason(status: ShopStatus, seen: Seen | undefined, now: number): Reminder['reason'] | undefined {
    if (status.count === 0) return seen && 'cleared';
    if (status.overdue && !seen?.status.overdue) return 'overdue';
    // One order may have been confirmed and another placed between two looks.
    if (!seen || status.count > seen.status.count || Number(status.newestAt) > Number(seen.status.newestAt))
      return 'new';
    return now - seen.remindedAt >= this.#repeatMs ? 'repeat' : undefined;
  }
}
