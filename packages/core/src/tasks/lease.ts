import { isKucunError } from '../support/errors.ts';
import { type Claim, type Claimed, ended, type Fence, leaseLost, term } from './claim.ts';
import type { Placed, Rows } from './rows.ts';

/** The sole right to some work, renewed in the background until it is released or lost. */
export interface Lease {
  /** Higher for each new holder. Hand it to whatever must refuse an earlier one. */
  readonly token: number;
  /** Fires when the work must end: the lease is lost or released, or its worker is stopping. */
  readonly signal: AbortSignal;
  /** What a write that is given this lease checks. */
  readonly fence: Fence;
  /** Safe to repeat. It never fails: if the server cannot be told, the lease runs out by itself. */
  release(): Promise<void>;
}

export interface LeaseTerms<Value> {
  readonly name: string;
  readonly key: string;
  readonly claim: Claim;
  readonly ttlMs: number;
  /** `performance.now()` from before the server's clock was read for the claim. */
  readonly askedAt: number;
  placed(value: Value, now: number): Placed<Value>;
}

type Held<Value> = Value & { readonly claim: Claim };

export class HeldLease<Value extends Claimed = Claimed> implements Lease {
  readonly token: number;
  readonly fence: Fence;
  readonly #rows: Rows;
  readonly #terms: LeaseTerms<Value>;
  readonly #controller: AbortController = new AbortController();
  #heartbeat: NodeJS.Timeout | undefined;
  #expiry: NodeJS.Timeout | undefined;
  #lastFailure: unknown;
  #over = false;
  #released: Promise<void> | undefined;

  constructor(rows: Rows, terms: LeaseTerms<Value>) {
    this.#rows = rows;
    this.#terms = terms;
    this.token = terms.claim.token;
    this.fence = { name: terms.name, key: terms.key, id: terms.claim.id };
    this.#heldFrom(terms.askedAt);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Asks the work to end, but keeps the lease so that it can still save its place. */
  interrupt(reason: unknown): void {
    this.#controller.abort(reason);
  }

  release(): Promise<void> {
    this.#released ??= this.end((value) => value).then(
      () => {},
      () => {},
    );
    return this.#released;
  }

  /** Ends the lease and changes its row, in one write. */
  async end(change: (value: Value, now: number) => Value): Promise<Value> {
    this.#finish();
    return this.#change((value, now) => ({ ...change(value, now), claim: ended(value.claim) }));
  }

  async #change(change: (value: Held<Value>, now: number) => Value): Promise<Value> {
    const { key, placed } = this.#terms;
    const decide = (value: Value | undefined, now: number): Placed<Value> =>
      placed(change(value as Held<Value>, now), now);
    return (await this.#rows.change(key, decide, this.fence)).value as Value;
  }

  /** Counted from before the request, and cut a little short, so that the signal fires before another can take over. */
  #heldFrom(askedAt: number): void {
    const { ttlMs } = this.#terms;
    const leftMs = (share: number): number => Math.max(0, askedAt + ttlMs * share - performance.now());
    clearTimeout(this.#expiry);
    this.#lastFailure = undefined;
    this.#expiry = setTimeout(() => this.#finish(), leftMs(0.95)).unref();
    this.#renewIn(leftMs(1 / 3));
  }

  #renewIn(waitMs: number): void {
    this.#heartbeat = setTimeout(() => void this.#renew(), waitMs).unref();
  }

  async #renew(): Promise<void> {
    const { ttlMs } = this.#terms;
    const askedAt = performance.now();
    try {
      await this.#change((value, now) => ({ ...value, claim: { ...value.claim, ...term(now, ttlMs) } }));
      if (!this.#over) this.#heldFrom(askedAt);
    } catch (error) {
      if (isKucunError(error, 'LEASE_LOST')) return this.#finish();
      this.#lastFailure = error;
      if (!this.#over) this.#renewIn(ttlMs / 10);
    }
  }

  #finish(): void {
    this.#over = true;
    clearTimeout(this.#heartbeat);
    clearTimeout(this.#expiry);
    if (!this.signal.aborted) this.#controller.abort(leaseLost(this.fence.name, this.#lastFailure));
  }
}
