import { OPERATIONS, type Operation, type PlatformFault, type Value } from '../platform/protocol.ts';
import type { FailedTry } from '../platform/shipment.ts';
import { parseLevelKey } from '../store/keys.ts';
import * as input from '../support/input.ts';
import type { Context } from './context.ts';
import { atRest, failuresOf, forgotten, isOnItsWay, type Slot, type StoredFailure } from './slot.ts';
import { PAGE_SIZE, prefixOf } from './table.ts';

const FILTER_FIELDS = ['platform', 'shop', 'operation', 'itemId'] as const;

export interface SyncFailure {
  /** Stays the same for one operation on one item of one shop. */
  id: string;
  platform: string;
  shop: string;
  operation: Operation;
  itemId: string;
  /** For a link. */
  sku?: string;
  /** The last that was tried. */
  value?: Value;
  firstAt: number;
  at: number;
  /** How often all of the tries were spent. */
  rounds: number;
  cause: PlatformFault;
  /** The last 12 tries, oldest first. */
  log: readonly FailedTry[];
  /** Absent if it is retried only by hand. */
  retryAt?: number;
}

/** Each field that is given narrows the choice. */
export interface FailureFilter {
  ids?: readonly string[];
  platform?: string;
  shop?: string;
  operation?: Operation;
  itemId?: string;
}

export interface FailureQuery extends FailureFilter {
  /** Default 100, at most 10,000. */
  limit?: number;
  /** The last failure of the page before. */
  after?: Pick<SyncFailure, 'id' | 'platform' | 'at'>;
}

export function toFailure(slot: Slot): SyncFailure {
  const { key, platform, shop, operation, itemId, source, lane, dueAt } = slot;
  const failure = slot.failure as StoredFailure;
  const { kind, code, message } = failure.log.at(-1) as FailedTry;
  const [id, sku] = [Buffer.from(key).toString('base64url'), source && parseLevelKey(source).sku];
  return {
    id,
    platform,
    shop,
    operation,
    itemId,
    sku,
    ...failure,
    cause: { kind, code, message },
    retryAt: lane && dueAt,
  };
}

function keyOf(id: string): string {
  return Buffer.from(input.text(id, 'A failure id', 8000), 'base64url').toString();
}

/** What could not be delivered. A later success clears a record by itself. */
export class Failures {
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
  }

  /** Account by account, and newest first within each. */
  async list(query: FailureQuery = {}): Promise<SyncFailure[]> {
    const limit = input.wholeNumber(input.object(query, 'The query').limit ?? 100, 'limit', 1, 10_000);
    const found: Slot[] = [];
    for await (const page of this.#find(query)) if (found.push(...page) >= limit) break;
    return found.slice(0, limit).map(toFailure);
  }

  /** Of one account, or of all. */
  count(platform?: string): Promise<number> {
    const prefix = platform === undefined ? prefixOf('failed') : failuresOf(input.name(platform, 'platform'));
    return this.#context.settings.store.count('list', prefix);
  }

  /** Queues them at once, with their current values, and gives how many. `idle()` waits for the outcome. */
  async retry(filter: FailureFilter = {}): Promise<number> {
    const now = await this.#context.now();
    return this.#change(filter, (slot) => forgotten(slot, 'fresh', now));
  }

  /** Removes the records and their retries, and gives how many. The item's next change is still sent. */
  dismiss(filter: FailureFilter): Promise<number> {
    return this.#change(filter, (slot) =>
      isOnItsWay(slot) ? { ...slot, failure: undefined } : atRest(slot, undefined, this.#context.settings),
    );
  }

  /** One that is still being retried is kept, however old: it stands for a change that is owed. */
  async purge(before: number): Promise<void> {
    const isOld = ({ failure, lane }: Slot): boolean => lane === undefined && (failure?.at ?? Infinity) <= before;
    await this.#change({}, (slot) => (isOld(slot) ? { ...slot, failure: undefined } : undefined));
  }

  async #change(filter: FailureFilter, change: (slot: Slot) => Slot | undefined): Promise<number> {
    let changed = 0;
    for await (const page of this.#find(input.object(filter, 'The filter'))) {
      changed += (await this.#context.slots.update(page, (slot) => slot.failure && change(slot))).length;
    }
    return changed;
  }

  async *#find({ ids, after, ...filter }: FailureQuery): AsyncGenerator<Slot[]> {
    const { slots, settings } = this.#context;
    // A misspelt field would otherwise choose every failure.
    input.onlyKnown(filter, [...FILTER_FIELDS, 'limit'], 'The filter');
    const fields = FILTER_FIELDS.filter((field) => filter[field] !== undefined);
    for (const field of fields)
      input.text(filter[field], field, field === 'platform' ? input.NAME_LENGTH_MAX : input.ID_LENGTH_MAX);
    if (filter.operation !== undefined && !OPERATIONS.includes(filter.operation)) {
      throw input.expected('operation', `one of ${OPERATIONS.join(', ')}`, filter.operation);
    }
    const fits = (slot: Slot): boolean =>
      slot.failure !== undefined && fields.every((field) => slot[field] === filter[field]);
    if (ids !== undefined) {
      if (!Array.isArray(ids) || ids.length > 10 * PAGE_SIZE)
        throw input.expected('ids', 'a list of up to 10,000', ids);
      const keys = [...new Set(Array.from(ids, keyOf))].filter((key) => key.startsWith(prefixOf('item')));
      yield (await slots.read(keys)).filter(fits);
      return;
    }
    const prefix = filter.platform === undefined ? prefixOf('failed') : failuresOf(filter.platform);
    const start = after ? failuresOf(input.name(after.platform, 'after.platform')) : '';
    const lines = (await settings.store.lines('list', prefix)).map(({ line }) => line).sort();
    for (const line of lines.filter((line) => line >= start)) {
      const last =
        after && line === start
          ? { at: -input.wholeNumber(after.at, 'after.at', 0, 2 ** 53), key: keyOf(after.id) }
          : undefined;
      for await (const page of slots.walk('list', { line, after: last })) yield page.filter(fits);
    }
  }
}
