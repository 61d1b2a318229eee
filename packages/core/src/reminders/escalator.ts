import { KucunError } from '../support/errors.ts';
import { chunks } from '../support/pages.ts';
import { atMost } from '../support/waiting.ts';
import type { Lease } from '../tasks/lease.ts';
import type { TaskState } from '../tasks/state.ts';
import type { ShopStatus, Shops } from './survey.ts';

const AT_ONCE = 20;
/** How long other shops wait for the calls before theirs. */
const PATIENCE_MS = 1000;
/** Then a call counts as failed. */
const TIMEOUT_MS = 300_000;
const GRACE_MS = 10_000;

export interface EscalatorParts {
  readonly state: TaskState;
  readonly prefix: string;
  readonly lease: Lease;
  escalate(status: ShopStatus): unknown;
  failed(shop: string, error: unknown): void;
}

/** Escalates a shop once for the orders that it has at that moment, and again when a later one is overdue in its turn. */
export class Escalator {
  readonly #parts: EscalatorParts;
  /** For each shop, when the newest order that has been escalated was placed. */
  readonly #covered: Map<string, number> = new Map();
  readonly #underWay: Map<string, Promise<unknown>> = new Map();

  constructor(parts: EscalatorParts) {
    this.#parts = parts;
  }

  async load(): Promise<void> {
    const { state, prefix } = this.#parts;
    for await (const { key, value } of state.list<number>({ prefix }))
      this.#covered.set(key.slice(prefix.length), value);
  }

  async pass(shops: Shops): Promise<void> {
    const isDue = ({ shop, oldestAt, overdue }: ShopStatus): boolean =>
      overdue && !this.#underWay.has(shop) && Number(oldestAt) > (this.#covered.get(shop) ?? Number.NEGATIVE_INFINITY);
    for (const some of chunks([...shops.values()].filter(isDue), AT_ONCE)) {
      if (this.#parts.lease.signal.aborted) return;
      await atMost(PATIENCE_MS, Promise.all(some.map((status) => this.#begin(status))));
    }
  }

  /** Lets the calls under way end and be noted, so that the next leader does not make them again. */
  async settled(): Promise<void> {
    await atMost(GRACE_MS, Promise.all(this.#underWay.values()));
  }

  #begin(status: ShopStatus): Promise<unknown> {
    const { shop } = status;
    const call = this.#escalate(status)
      .catch((error: unknown) => this.#parts.failed(shop, error))
      .finally(() => this.#underWay.delete(shop));
    this.#underWay.set(shop, call);
    return call;
  }

  async #escalate(status: ShopStatus): Promise<void> {
    const { state, prefix, lease, escalate } = this.#parts;
    const answer = await atMost(TIMEOUT_MS, Promise.all([escalate(status)]));
    if (!answer) throw new KucunError('UNAVAILABLE', `escalate did not return within ${TIMEOUT_MS} ms.`);
    this.#covered.set(status.shop, Number(status.newestAt));
    await state.set(prefix + status.shop, status.newestAt, { lease });
  }
}
