import { type FieldValues, KucunError, type WaitingOrders, type WaitingQuery } from '@kucun/core';
import { checkedFieldValues, input, invalidInput, TimeZone } from '@kucun/core/adapter';
import type { EsOptions } from '../cluster/client.ts';
import { Cluster, checkedIndexName } from '../cluster/cluster.ts';

/** Under the 65,535 buckets that the servers allow a reply. */
const SHOPS_MAX = 60_000;
const TIMEOUT_MS = 5000;

export interface EsWaitingOrdersOptions extends Omit<EsOptions, 'tries'> {
  index: string;
  shopField: string;
  /** When the order was placed: a date, or seconds or milliseconds since 1970. */
  timeField: string;
  /** The zone of times that name none, as those of a `DATETIME` column. Default `UTC`. */
  timeZone?: string;
  /** Such as `{ status: ['new'] }`; `{}` if the index holds no others. */
  unconfirmed: FieldValues;
}

interface Bucket {
  readonly key: string | number;
  readonly key_as_string?: string;
  readonly doc_count: number;
  readonly oldestAt: { readonly value: number | null };
  readonly newestAt: { readonly value: number | null };
}

interface Aggregations {
  readonly all?: {
    readonly doc_count: number;
    readonly fields: { readonly buckets: Readonly<Record<string, { readonly doc_count: number }>> };
  };
  readonly shops: { readonly sum_other_doc_count: number; readonly buckets: readonly Bucket[] };
}

class OrderIndex {
  readonly #cluster: Cluster;
  readonly #index: string;
  readonly #shopField: string;
  readonly #timeField: string;
  readonly #unconfirmed: FieldValues;
  /** The index takes times that name no zone for UTC. */
  readonly #zone: TimeZone;
  /** JSON rounds a shop's number past 2^53, and only a numeric field may be asked for its digits. */
  #asksDigits = false;
  #fieldsSeen = false;

  constructor(options: EsWaitingOrdersOptions) {
    // The next look is the retry.
    this.#cluster = new Cluster({ timeoutMs: TIMEOUT_MS, ...input.object(options, 'The options'), tries: 1 });
    this.#index = checkedIndexName(options.index, 'index');
    this.#shopField = input.id(options.shopField, 'shopField');
    this.#timeField = input.id(options.timeField, 'timeField');
    this.#zone = new TimeZone(options.timeZone ?? 'UTC');
    this.#unconfirmed = checkedFieldValues(options.unconfirmed, 'unconfirmed');
  }

  async waiting(): Promise<WaitingOrders[]> {
    const { aggregations } = await this.#cluster.search<never, Aggregations>(this.#index, this.#search());
    const { buckets = [], sum_other_doc_count: leftOut = 0 } = aggregations?.shops ?? {};
    if (leftOut > 0) throw new KucunError('OVERLOADED', `More than ${SHOPS_MAX} shops have unconfirmed orders.`);
    if (aggregations?.all?.doc_count) this.#checkFields(aggregations.all.fields.buckets);
    if (!this.#asksDigits && buckets.some(({ key }) => typeof key === 'number' && !Number.isSafeInteger(key))) {
      this.#asksDigits = true;
      return this.waiting();
    }
    // Orders with no time count as long overdue.
    const instantOf = ({ value }: Bucket['oldestAt']): number =>
      value === null ? 0 : this.#zone.instant(input.storedTime(value));
    return buckets.map(({ key, key_as_string, doc_count, oldestAt, newestAt }) => ({
      shop: key_as_string ?? String(key),
      count: doc_count,
      oldestAt: instantOf(oldestAt),
      newestAt: instantOf(newestAt),
    }));
  }

  #search(): object {
    const time = { field: this.#timeField };
    const terms = { field: this.#shopField, size: SHOPS_MAX, ...(this.#asksDigits && { format: '0' }) };
    const shops = { terms, aggs: { oldestAt: { min: time }, newestAt: { max: time } } };
    const filter = Object.entries(this.#unconfirmed).map(([field, values]) => ({ terms: { [field]: values } }));
    const fields = [this.#shopField, this.#timeField, ...Object.keys(this.#unconfirmed)];
    const filters = Object.fromEntries(fields.map((field) => [field, { exists: { field } }]));
    const all = { global: {}, aggs: { fields: { filters: { filters } } } };
    return { size: 0, query: { bool: { filter } }, aggs: this.#fieldsSeen ? { shops } : { shops, all } };
  }

  /** To a search server a misspelt field is no error, and the shops would never hear a chime. */
  #checkFields(counts: Readonly<Record<string, { readonly doc_count: number }>>): void {
    const lacking = Object.keys(counts).find((field) => counts[field]?.doc_count === 0);
    if (lacking) throw invalidInput(`No order in ${this.#index} has the field ${JSON.stringify(lacking)}.`);
    this.#fieldsSeen = true;
  }
}

/** For `createReminders`: one aggregation over an index of orders. */
export function esWaitingOrders(options: EsWaitingOrdersOptions): WaitingQuery {
  const index = new OrderIndex(options);
  return (): Promise<WaitingOrders[]> => index.waiting();
}
