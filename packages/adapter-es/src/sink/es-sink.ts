import { randomBytes } from 'node:crypto';
import {
  type Fields,
  input,
  invalidInput,
  type Rejection,
  type Sink,
  type SinkDraft,
  type StoredRow,
  type Write,
} from '@kucun/core/adapter';
import type { EsOptions } from '../cluster/client.ts';
import { Cluster, type Coverage, checkedIndexName, undefinedIfAbsent, whole } from '../cluster/cluster.ts';
import { failure, failureOf } from '../cluster/errors.ts';
import { type Found, getDocuments, LONG_ID, MOVED, storedRow, writeRows } from './documents.ts';
import { isGuessed, type Mappings, mappingsOf, propertiesOf } from './mappings.ts';
import { Tombstones } from './tombstones.ts';

const PAGE_SIZE = 1000;
const SCROLL = '10m';
const IS_MOVED = { term: { [MOVED]: true } };

export interface EsSinkOptions extends EsOptions {
  /** Made if it is missing. After a rebuild it is an alias. */
  index: string;
  /** For a new index, over the mappings that the columns give. */
  mappings?: object;
  /** The index's settings, such as `number_of_shards`. They apply when it is made or rebuilt. */
  settings?: object;
}

interface IndexInfo {
  readonly aliases: object;
  readonly mappings: Mappings;
  readonly settings: { readonly index: { readonly uuid: string } };
}

interface ScrollReply extends Coverage {
  readonly _scroll_id: string;
  readonly hits: { readonly hits: readonly Found[] };
}

/** A rebuilt index bears that of the one it replaced. */
function identityOf({ mappings, settings }: IndexInfo): string {
  return String(mappings._meta?.kucun_identity ?? settings.index.uuid);
}

class EsSink implements Sink {
  readonly #cluster: Cluster;
  readonly #index: string;
  readonly #mappings: Mappings;
  readonly #settings: object;
  readonly #tombstones: Tombstones;
  #hasTombstones = false;
  #hadIndex = false;

  constructor(options: EsSinkOptions) {
    this.#cluster = new Cluster(options);
    this.#index = checkedIndexName(options.index, 'index');
    this.#mappings = input.object(options.mappings ?? {}, 'mappings');
    this.#settings = input.object(options.settings ?? {}, 'settings');
    this.#tombstones = new Tombstones(this.#cluster, `${this.#index}.tombstones`);
  }

  async prepare(fields: Fields): Promise<string> {
    if (!this.#hasTombstones) await this.#tombstones.create();
    // If anything below fails, it may be because that index is gone.
    this.#hasTombstones = false;
    const [name, info] = await this.#usable(fields);
    const { properties: known = {}, dynamic } = info.mappings;
    const wanted = Object.entries(propertiesOf(fields, { ...this.#mappings, dynamic }));
    const properties = Object.fromEntries(wanted.filter(([field]) => !Object.hasOwn(known, field.split('.')[0] ?? '')));
    if (Object.keys(properties).length > 0) {
      await this.#cluster.request({ method: 'PUT', path: `/${name}/_mapping`, body: { properties } });
    }
    await this.#tombstones.pruneIfDue();
    this.#hasTombstones = this.#hadIndex = true;
    return identityOf(info);
  }

  async write(writes: readonly Write[]): Promise<Rejection[]> {
    try {
      return await this.#write(writes);
    } catch (error) {
      if (failureOf(error).type !== 'index_not_found_exception') throw error;
      // Either the tombstones are gone, or a rebuild has just removed the index that the write was on its way to.
      await this.#tombstones.create();
      return this.#write(writes);
    }
  }

  async get(ids: readonly string[]): Promise<StoredRow[]> {
    const documents = await getDocuments(this.#cluster, this.#index, ids);
    return documents.flatMap((document, at) => (document.found ? storedRow(ids[at] as string, document) : []));
  }

  async *ids(): AsyncGenerator<string[]> {
    for await (const hits of this.#scroll({ _source: [LONG_ID], query: { bool: { must_not: IS_MOVED } } })) {
      yield hits.map(({ _id, _source }) => String(_source?.[LONG_ID] ?? _id));
    }
  }

  async draft(fields: Fields): Promise<SinkDraft> {
    const [old, info] = (await this.#current()) ?? (await this.#createFirst(fields));
    const drafts = await this.#cluster.request<Record<string, IndexInfo>>({
      method: 'GET',
      path: `/${this.#index}.v-*`,
    });
    for (const [name, draft] of Object.entries(drafts)) {
      const isOurs = draft.mappings._meta?.kucun_draft_of === this.#index;
      if (isOurs && name !== old)
        await this.#cluster.request({ method: 'DELETE', path: `/${name}` }).catch(undefinedIfAbsent);
    }
    const name = `${this.#index}.v-${randomBytes(4).toString('hex')}`;
    await this.#create(name, fields, { kucun_identity: identityOf(info), kucun_draft_of: this.#index });
    await this.#carryMoved(name);
    return { write: (writes) => writeRows(this.#cluster, name, writes), publish: () => this.#publish(name, old, info) };
  }

  async #write(writes: readonly Write[]): Promise<Rejection[]> {
    const buried = await this.#tombstones.newerThan(writes, false);
    const live = buried.size > 0 ? writes.filter(({ id }) => !buried.has(id)) : writes;
    const rejections = await writeRows(this.#cluster, this.#index, live, this.#tombstones.actions(live));
    // This process may have stood still between the look and the write.
    const revived = await this.#tombstones.newerThan(live, true);
    await writeRows(this.#cluster, this.#index, [...buried.values(), ...revived.values()]);
    return rejections;
  }

  /** A write to a deleted index makes the server create one, with none of our mappings and settings. */
  async #usable(fields: Fields): Promise<[string, IndexInfo]> {
    let current = await this.#current();
    if (current && this.#hadIndex && isGuessed(current[1].mappings)) {
      // In one step, or the next write would make another.
      await (await this.draft(fields)).publish();
      current = await this.#current();
    }
    return current ?? this.#createFirst(fields);
  }

  /** The old index may be their only copy within reach, so none may be left behind. */
  async #carryMoved(draft: string): Promise<void> {
    for await (const hits of this.#scroll({ version: true, query: IS_MOVED })) {
      const rows = hits.map((hit) => storedRow(String(hit._source[LONG_ID] ?? hit._id), hit));
      const [rejection] = await writeRows(this.#cluster, draft, rows);
      if (rejection) throw invalidInput(`The new index rejects the moved row ${rejection.id}: ${rejection.cause}`);
    }
  }

  async #publish(draft: string, old: string, { aliases }: IndexInfo): Promise<void> {
    await this.#cluster.refresh(draft);
    const names = Object.entries({ [this.#index]: {}, ...aliases });
    const adds = names.map(([alias, terms]) => ({ add: { ...terms, index: draft, alias } }));
    const body = { actions: [...adds, { remove_index: { index: old } }] };
    // Sent again after its reply was lost, it fails although all is well.
    await this.#cluster.request({ method: 'POST', path: '/_aliases', body }).catch(async (error: unknown) => {
      if ((await this.#current())?.[0] !== draft) throw error;
    });
  }

  async #current(): Promise<[string, IndexInfo] | undefined> {
    const reply = this.#cluster.request<Record<string, IndexInfo>>({ method: 'GET', path: `/${this.#index}` });
    const indexes = Object.entries((await reply.catch(undefinedIfAbsent)) ?? {});
    if (indexes.length > 1) throw invalidInput(`${this.#index} is an alias of several indexes, and a sink needs one.`);
    return indexes[0];
  }

  async #createFirst(fields: Fields): Promise<[string, IndexInfo]> {
    await this.#create(this.#index, fields, {});
    return (await this.#current()) ?? Promise.reject(failure(`${this.#index} was deleted as it was made`, {}));
  }

  #create(name: string, fields: Fields, meta: object): Promise<void> {
    // A set interval also keeps the server from putting off refreshes while nobody searches.
    const isSet = JSON.stringify(this.#settings).includes('refresh_interval');
    const settings = isSet ? this.#settings : { ...this.#settings, refresh_interval: '1s' };
    return this.#cluster.createIndex(name, { settings, mappings: mappingsOf(fields, this.#mappings, meta) });
  }

  /** Not tried again: a scroll moves on even if its reply is lost. */
  async *#scroll(search: object): AsyncGenerator<readonly Found[]> {
    await this.#cluster.refresh(this.#index);
    const body = { ...search, size: PAGE_SIZE, sort: ['_doc'] };
    let reply = await this.#cluster.send<ScrollReply>({
      method: 'POST',
      path: `/${this.#index}/_search`,
      query: { scroll: SCROLL },
      body,
    });
    try {
      for (;;) {
        if (whole(reply).hits.hits.length === 0) return;
        yield reply.hits.hits;
        const next = { scroll: SCROLL, scroll_id: reply._scroll_id };
        reply = await this.#cluster.send<ScrollReply>({ method: 'POST', path: '/_search/scroll', body: next });
      }
    } finally {
      await this.#cluster
        .send({ method: 'DELETE', path: '/_search/scroll', body: { scroll_id: reply._scroll_id } })
        .catch(() => {});
    }
  }
}

/** A replicator's sink: one document for each row, under the row's id. */
export function esSink(options: EsSinkOptions): Sink {
  return new EsSink(options);
}
