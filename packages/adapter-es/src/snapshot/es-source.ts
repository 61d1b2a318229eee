import type { SnapshotSource } from '@kucun/core';
import {
  checkedHostFields,
  type HostField,
  hostRow,
  input,
  pages,
  ROW_ORDER,
  type SourcePage,
  type SourceRequest,
  type Tally,
} from '@kucun/core/adapter';
import type { EsOptions } from '../cluster/client.ts';
import { Cluster, checkedIndexName, type Hit } from '../cluster/cluster.ts';
import { tallyOf } from './tally.ts';

export interface EsSnapshotSourceOptions extends Pick<EsOptions, 'client'> {
  /** Has one document for each level. */
  index: string;
  /** Where a field has another name, such as `{ sku: 'item.code.keyword' }`. Those of the key must be sortable. */
  fields?: Partial<Record<HostField, string>>;
  /** What the status field holds for saleable stock. Default `saleable`. */
  saleable?: string;
}

type Document = Record<string, unknown>;

function isRounded(value: unknown): boolean {
  return typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER;
}

function valueAt(document: Document, field: string): unknown {
  if (field in document) return document[field];
  // Past a value, the rest of the path names a sub-field of its mapping, such as `keyword`.
  return field
    .split('.')
    .reduce<unknown>(
      (value, part) => (typeof value === 'object' ? (value as Document | null)?.[part] : value),
      document,
    );
}

/** Where a 64-bit field sorts the documents that lack it. */
const LAST_LONG = '9223372036854775807';

class EsSource implements SnapshotSource {
  readonly name: string = 'elasticsearch';
  readonly #cluster: Cluster;
  readonly #index: string;
  readonly #fields: Partial<Record<HostField, string>>;
  readonly #saleable: string;

  constructor(options: EsSnapshotSourceOptions) {
    // The job does the retrying.
    this.#cluster = new Cluster({ client: input.object(options, 'The options').client, tries: 1 });
    this.#index = checkedIndexName(options.index, 'index', 255);
    this.#fields = checkedHostFields(options.fields ?? {}, 'fields');
    this.#saleable = input.name(options.saleable, 'saleable', 'saleable');
  }

  tally(request: SourceRequest): Promise<Tally> {
    const saleable = this.#isUsual('status', this.#saleable);
    const query = { query: this.#scope(request), saleable, onHandField: this.#field('onHand') };
    return request.query((terms) => tallyOf(this.#cluster, this.#index, query, terms));
  }

  async *pages(request: SourceRequest): AsyncGenerator<SourcePage> {
    const sort = ROW_ORDER.map((field) => ({ [this.#field(field)]: { order: 'asc', unmapped_type: 'keyword' } }));
    const read = async (last: Hit<Document> | undefined, size: number): Promise<readonly Hit<Document>[]> => {
      const body = {
        size,
        track_total_hits: false,
        query: this.#scope(request),
        sort,
        search_after: last && this.#placeOf(last),
      };
      return (await request.query((terms) => this.#cluster.search<Document>(this.#index, body, terms))).hits.hits;
    };
    for await (const page of pages(request.pageSize, read)) {
      const rows = page.map(({ _id, _source }) => {
        const place = (): string => `the document ${JSON.stringify(_id)} of ${this.#index}`;
        const read = (field: HostField): unknown => {
          const value = valueAt(_source, this.#field(field));
          if (!isRounded(value)) return value;
          throw new Error(`${field} is a number that JSON rounds. Write it to the index as a string.`);
        };
        // Else a field under another name would give a snapshot of empty shelves that passes its validation.
        return hostRow((field) => read(field) ?? (field === 'onHand' ? 'missing' : undefined), this.#saleable, place);
      });
      yield { rows, cursor: null };
    }
  }

  /** JSON has rounded any sort value past 2^53, and a page that began at the rounded one would skip or repeat rows. */
  #placeOf({ sort, _source }: Hit<Document>): unknown[] {
    return sort.map((value, at) =>
      isRounded(value) ? (valueAt(_source, this.#field(ROW_ORDER[at] as HostField)) ?? LAST_LONG) : value,
    );
  }

  #scope({ owner, locations }: SourceRequest): object {
    const filter: object[] = locations ? [{ terms: { [this.#field('location')]: locations } }] : [];
    if (owner !== null)
      filter.push(owner === 'default' ? this.#isUsual('owner', owner) : { term: { [this.#field('owner')]: owner } });
    return { bool: { filter } };
  }

  /** A document without the field has the usual value too. */
  #isUsual(name: HostField, usual: string): object {
    const field = this.#field(name);
    // A numeric field would refuse a word.
    const named = [usual, ''].map((query) => ({ match: { [field]: { query, lenient: true } } }));
    return { bool: { should: [...named, { bool: { must_not: { exists: { field } } } }] } };
  }

  #field(field: HostField): string {
    return this.#fields[field] ?? field;
  }
}

/** An index of levels as a source of snapshots, usually the `fallback`. It has no cut, so the result is not exact. */
export function esSnapshotSource(options: EsSnapshotSourceOptions): SnapshotSource {
  return new EsSource(options);
}
