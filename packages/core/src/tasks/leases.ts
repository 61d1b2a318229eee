import { DAY_MS } from '../support/clock.ts';
import { type Claimed, type LeaseHolder, newClaim, standingClaim } from './claim.ts';
import { HeldLease } from './lease.ts';
import { type Placed, type Rows, spentPlace } from './rows.ts';

/** Leases by name, within one space of keys. */
export class Leases {
  readonly #rows: Rows;
  readonly #space: string;

  constructor(rows: Rows, space: string) {
    this.#rows = rows;
    this.#space = space;
  }

  async acquire(name: string, ttlMs: number): Promise<HeldLease | undefined> {
    const key = this.#space + name;
    // The row outlasts its lease, or a slow rival that saw no row could still write an older token.
    const placed = (value: Claimed, now: number): Placed<Claimed> => ({
      place: spentPlace(now + ttlMs + DAY_MS, key),
      value,
    });
    const askedAt = performance.now();
    const { written, value } = await this.#rows.change<Claimed>(key, (current, now) =>
      standingClaim(current, now) ? undefined : placed({ claim: newClaim(current?.claim, now, ttlMs) }, now),
    );
    if (!written || !value?.claim) return undefined;
    return new HeldLease(this.#rows, { name, key, claim: value.claim, ttlMs, askedAt, placed });
  }

  async holder(name: string): Promise<LeaseHolder | undefined> {
    const { now, value } = await this.#rows.get<Claimed>(this.#space + name);
    const claim = standingClaim(value, now);
    if (!claim) return undefined;
    const { id: _, ...holder } = claim;
    return holder;
  }
}
