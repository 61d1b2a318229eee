import { chunks } from '../support/pages.ts';
import type { Lease } from '../tasks/lease.ts';
import type { TaskState } from '../tasks/state.ts';
import type { ShopStatus, Shops } from './survey.ts';

const AT_ONCE = 20;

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
      overdue && Number(oldestAt) > (this.#covered.get(shop) ?? Number.NEGATIVE_INFINITY);
    for (const some of chunks([...shops.values()].filter(isDue), AT_ONCE)) {
      if (this.#parts.lease.signal.aborted) return;
      await Promise.all(some.map((status) => this.#escalate(status)));
    }
  }

  async #escalate(status: ShopStatus): Promise<void> {
    const { state, prefix, lease, escalate, failed } = this.#parts;
    try {
      await escalate(status);
      this.#covered.set(status.shop, Number(status.newestAt));
      await state.set(prefix + status.shop, status.newestAt, { lease });
    } catch (error) {
      failed(status.shop, error);
    }
  }
}
