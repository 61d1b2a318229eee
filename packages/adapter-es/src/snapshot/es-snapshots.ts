import { randomBytes } from 'node:crypto';
import type { GroupTotal, LevelKey, Snapshot, SnapshotRow, Snapshots, StockRow } from '@kucun/core';
import {
  type Group,
  type GroupField,
  input,
  invalidInput,
  type Manifest,
  NOTHING_SHOWN,
  QUANTITY_FIELDS,
  ROW_ORDER,
  type RowSelection,
  type RunName,
  roundQuantity,
  runsOf,
  type Shown,
  type Tally,
} from '@kucun/core/adapter';
import { bulk } from '../cluster/bulk.ts';
import type { EsOptions } from '../cluster/client.ts';
import { Cluster, checkedIndexName, type SearchReply, undefinedIfAbsent } from '../cluster/cluster.ts';
import { failure, reasonOf, type ServerError } from '../cluster/errors.ts';
import { descriptionId, indexActions, MAPPINGS, type RowDocument, rowId, toRow } from './documents.ts';
import { filterOf, queryOf, SALEABLE_ROWS, type ShownFilter, shownBy } from './filters.ts';
import { tallyOf } from './tally.ts';

export interface EsSnapshotsOptions extends EsOptions {
  /** A day is read as `PREFIX_YYYYMMDD`. Default `warehouse_stock_snapshot`. */
  prefix?: string;
  /** For each day's index, such as `{ number_of_shards: 3 }`. */
  settings?: Readonly<Record<string, unknown>>;
}

type Aliases = Record<string, { aliases: Record<string, { filter?: ShownFilter }> }>;
type Bucket = Record<(typeof QUANTITY_FIELDS)[number], { value: number }> & { key: Group; doc_count: number };

/** Well over a minute, so that a run outlasts a restart of the server. */
const WRITE_TRIES = 21;
const DISCARD_TIMEOUT_MS = 3_600_000;
const SUMS = Object.fromEntries(QUANTITY_FIELDS.map((field) => [field, { sum: { field } }]));

function totalOf(bucket: Bucket, by: readonly GroupField[]): GroupTotal {
  const sums = QUANTITY_FIELDS.map((field) => [field, roundQuantity(bucket[field].value)]);
  return Object.fromEntries([...by.map((field) => [field, bucket.key[field]]), ['rows', bucket.doc_count], ...sums]);
}

/**
 * A day is one index with three aliases: the filtered one for readers, one for writing, so that a late write cannot bring
 * a removed index back, and one that is renamed by each swap, which makes the swap a compare-and-set. Only the readers'
 * name starts with the prefix, so that no pattern of theirs takes in the others.
 */
class EsSnapshots implements Snapshots {
  readonly #cluster: Cluster;
  readonly #prefix: string;
  readonly #settings: object;
  readonly #writeTries: number;

  constructor(options: EsSnapshotsOptions) {
    this.#cluster = new Cluster(options);
    this.#prefix = checkedIndexName(options.prefix ?? 'warehouse_stock_snapshot', 'prefix');
    this.#writeTries = options.tries ?? WRITE_TRIES;
    // Nobody reads a run before it is whole.
    this.#settings = { refresh_interval: -1, ...input.object(options.settings ?? {}, 'settings') };
  }

  async open(date: string): Promise<void> {
    const aliases = { [this.#name('write-', date)]: {}, [this.#newStamp(date)]: {} };
    await this.#cluster.createIndex(this.#index(date), { settings: this.#settings, mappings: MAPPINGS, aliases });
  }

  write(name: RunName, rows: readonly StockRow[], signal?: AbortSignal): Promise<void> {
    return this.#bulk(name.date, indexActions(name, rows), signal);
  }

  async tally({ date, run }: RunName): Promise<Tally> {
    const index = this.#index(date);
    await this.#cluster.refresh(index);
    return tallyOf(this.#cluster, index, { query: { term: { run } }, saleable: SALEABLE_ROWS, onHandField: 'onHand' });
  }

  async find({ date, run }: RunName, keys: readonly LevelKey[]): Promise<(StockRow | undefined)[]> {
    const documents = await this.#get<RowDocument>(
      date,
      keys.map((key) => rowId(run, key)),
    );
    return documents.map((document) => (document?.run === run ? toRow(document) : undefined));
  }

  describe(snapshot: Snapshot): Promise<void> {
    const lines = [{ create: { _id: descriptionId(snapshot.run) } }, { snapshot }].map(
      (line) => `${JSON.stringify(line)}\n`,
    );
    return this.#bulk(snapshot.date, [lines.join('')]);
  }

  async descriptions(date: string, runs: readonly string[]): Promise<Snapshot[]> {
    return (await this.#get<{ snapshot: Snapshot }>(date, runs.map(descriptionId))).flatMap(
      (found) => found?.snapshot ?? [],
    );
  }

  async manifest(date: string): Promise<Manifest | undefined> {
    const index = this.#index(date);
    const aliases = (
      await this.#cluster.request<Aliases>({ method: 'GET', path: `/${index}/_alias` }).catch(undefinedIfAbsent)
    )?.[index]?.aliases;
    if (!aliases) return undefined;
    const stamp = Object.keys(aliases).find((alias) => alias.startsWith(this.#name('stamp-', date)));
    if (!stamp) throw invalidInput(`The index ${index} has lost its aliases. Delete it, and take the snapshot again.`);
    const filter = aliases[this.#name('', date)]?.filter;
    return { ...(filter ? shownBy(filter) : NOTHING_SHOWN), stamp };
  }

  async swap(date: string, from: Manifest, to: Shown): Promise<boolean> {
    const [index, alias] = [this.#index(date), this.#name('', date)];
    const actions: object[] = [
      { remove: { index, alias: from.stamp, must_exist: true } },
      { add: { index, alias: this.#newStamp(date) } },
    ];
    if (runsOf(to).length > 0) actions.push({ add: { index, alias, filter: filterOf(to) } });
    else if (runsOf(from).length > 0) actions.push({ remove: { index, alias } });
    return (
      (await this.#cluster
        .request({ method: 'POST', path: '/_aliases', body: { actions } })
        .catch(undefinedIfAbsent)) !== undefined
    );
  }

  async discard({ date, run }: RunName): Promise<void> {
    const index = this.#index(date);
    if (!(await this.manifest(date))) return;
    await this.#bulk(date, [`${JSON.stringify({ delete: { _id: descriptionId(run) } })}\n`]);
    await this.#cluster.refresh(index);
    const query = { conflicts: 'proceed', refresh: true, scroll_size: 5000 };
    const path = `/${index}/_delete_by_query`;
    await this.#cluster.request({
      method: 'POST',
      path,
      query,
      body: { query: { term: { run } } },
      timeoutMs: DISCARD_TIMEOUT_MS,
    });
  }

  async drop(date: string): Promise<void> {
    await this.#cluster.request({ method: 'DELETE', path: `/${this.#index(date)}` }).catch(undefinedIfAbsent);
  }

  async dates(): Promise<string[]> {
    const start = this.#index('');
    const query = { format: 'json', h: 'index' };
    const found = await this.#cluster.request<{ index: string }[]>({
      method: 'GET',
      path: `/_cat/aliases/${this.#name('write-', '*')}`,
      query,
    });
    const days = found.map(({ index }) => index.slice(start.length)).filter((day) => /^\d{8}$/.test(day));
    return days.sort().map((day) => day.replace(/(....)(..)/, '$1-$2-'));
  }

  async search(selection: RowSelection, after?: LevelKey): Promise<SnapshotRow[]> {
    const query = queryOf(selection);
    const search_after = after && ROW_ORDER.map((field) => after[field]);
    const sort = selection.anyOrder ? undefined : ROW_ORDER;
    const reply = await this.#search<never>(selection, { size: selection.limit, query, sort, search_after });
    return reply?.hits.hits.map((hit) => toRow(hit._source)) ?? [];
  }

  async totals(selection: RowSelection, by: readonly GroupField[], after?: Group): Promise<GroupTotal[]> {
    // With no field, every row falls in the group of the one date.
    const sources = (by.length > 0 ? by : ['date']).map((field) => ({
      [field]: { terms: { field, missing_bucket: true } },
    }));
    const composite = {
      size: selection.limit,
      sources,
      after: after && Object.fromEntries(by.map((field) => [field, after[field]])),
    };
    const body = { size: 0, query: queryOf(selection), aggs: { groups: { composite, aggs: SUMS } } };
    const reply = await this.#search<{ groups: { buckets: Bucket[] } }>(selection, body);
    return reply?.aggregations?.groups.buckets.map((bucket) => totalOf(bucket, by)) ?? [];
  }

  #search<Aggregations>(
    { date, shown }: RowSelection,
    body: object,
  ): Promise<SearchReply<RowDocument, Aggregations> | undefined> {
    const index = shown ? this.#index(date) : this.#name('', date);
    return this.#cluster
      .search<RowDocument, Aggregations>(index, { track_total_hits: false, ...body })
      .catch(undefinedIfAbsent);
  }

  /** Not `async`, which would keep the actions' text until the server has answered. */
  #bulk(date: string, actions: readonly string[], signal?: AbortSignal): Promise<void> {
    const options = {
      index: this.#name('write-', date),
      query: { require_alias: true },
      tries: this.#writeTries,
      signal,
    };
    return bulk(this.#cluster, actions, options).then((rejections) => {
      const [first, ...others] = rejections.filter(({ status }) => status !== 409);
      if (!first) return;
      throw invalidInput(
        `The search server rejected ${others.length + 1} rows of the snapshot of ${date} (${first.reason}).`,
      );
    });
  }

  #get<Source>(date: string, ids: readonly string[]): Promise<(Source | undefined)[]> {
    return this.#cluster.retrying(async () => {
      if (ids.length === 0) return [];
      const path = `/${this.#index(date)}/_mget`;
      const { docs } = await this.#cluster.send<{ docs: { _source?: Source; error?: ServerError }[] }>({
        method: 'POST',
        path,
        body: { ids },
      });
      const error = docs.find((found) => found.error && found.error.type !== 'index_not_found_exception')?.error;
      if (error) throw failure(reasonOf(error), { passing: true });
      return docs.map((found) => found._source);
    });
  }

  #name(role: string, date: string): string {
    return `${role}${this.#prefix}_${date.replaceAll('-', '')}`;
  }

  #index(date: string): string {
    return this.#name('runs-', date);
  }

  #newStamp(date: string): string {
    return `${this.#name('stamp-', date)}-${randomBytes(8).toString('hex')}`;
  }
}

/** Snapshots in Elasticsearch or OpenSearch, one index a day. */
export function esSnapshots(options: EsSnapshotsOptions): Snapshots {
  return new EsSnapshots(options);
}
