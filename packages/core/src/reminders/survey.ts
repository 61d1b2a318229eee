import type { Clock } from '../support/clock.ts';
import { KucunError } from '../support/errors.ts';
import * as input from '../support/input.ts';
import { atMost } from '../support/waiting.ts';
import type { WaitingQuery } from './port.ts';

const TIMEOUT_MS = 10_000;

/** A shop at the last look. */
export interface ShopStatus {
  readonly shop: string;
  /** Unconfirmed orders. */
  readonly count: number;
  /** When the oldest and the newest were placed; `null` with no orders. */
  readonly oldestAt: number | null;
  readonly newestAt: number | null;
  /** The oldest has waited past the deadline. */
  readonly overdue: boolean;
}

export type Shops = ReadonlyMap<string, ShopStatus>;

export function statusIn(shops: Shops, shop: string): ShopStatus {
  return shops.get(shop) ?? { shop, count: 0, oldestAt: null, newestAt: null, overdue: false };
}

/** The one query that all callers share. A failure is shared too, so that an outage brings no storm of queries. */
export class Survey {
  readonly #query: WaitingQuery;
  readonly #refreshMs: number;
  readonly #deadlineMs: number;
  readonly #clock: Clock;
  #last: Promise<Shops> | undefined;
  /** By `performance.now()`. */
  #askedAt = Number.NEGATIVE_INFINITY;
  #asking = false;

  constructor(query: WaitingQuery, refreshMs: number, deadlineMs: number, clock: Clock) {
    this.#query = query;
    this.#refreshMs = refreshMs;
    this.#deadlineMs = deadlineMs;
    this.#clock = clock;
  }

  /** Until `shops()` asks anew. */
  get freshMs(): number {
    return Math.ceil(this.#askedAt + this.#refreshMs - performance.now());
  }

  shops(): Promise<Shops> {
    if (!this.#last || (!this.#asking && this.freshMs <= 0)) this.#last = this.#ask();
    return this.#last;
  }

  async #ask(): Promise<Shops> {
    this.#asking = true;
    this.#askedAt = performance.now();

    try {
      const answer = await atMost(TIMEOUT_MS, Promise.all([this.#query()]));
      if (!answer) throw new KucunError('UNAVAILABLE', `The query for orders took over ${TIMEOUT_MS} ms.`);
      return this.#shopsOf(answer[0]);
    } finally {
      this.#asking = false;
    }
  }

  #shopsOf(rows: Awaited<ReturnType<WaitingQuery>>): Shops {
    if (!Array.isArray(rows)) throw input.expected('The answer of waiting', 'a list', rows);
    const dueBy = this.#clock.now() - this.#deadlineMs;
    const shops = new Map<string, ShopStatus>();
    for (const { shop, count, oldestAt, newestAt } of rows) {
      const status = { shop: String(shop), count, oldestAt, newestAt, overdue: oldestAt <= dueBy };
      if (count > 0) shops.set(status.shop, Object.freeze(status));
    }
    return shops;
  }
}
