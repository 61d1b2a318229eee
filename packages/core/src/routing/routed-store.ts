import { EVERYWHERE } from '../kits/recipe.ts';
import type { HostTransaction } from '../ledger/commands.ts';
import type { Copy } from '../reconciler/copy.ts';
import { locationOfLevel, parseRecordKey } from '../store/keys.ts';
import type {
  Applied,
  Books,
  DueRange,
  JoinedTransaction,
  KeyRange,
  LedgerStore,
  LevelState,
  Operation,
  RecordQuery,
  Routing,
  StoredLevel,
  StoredRecord,
  StoreJournal,
  StoreObserver,
} from '../store/port.ts';
import { invalidInput } from '../support/errors.ts';
import * as input from '../support/input.ts';
import { groupBy } from '../support/pages.ts';
import { allEnded } from '../support/waiting.ts';
import { identityOf, takesPart, transactionOn } from './members.ts';
import { RoutedJournal } from './routed-journal.ts';

/** The cursor of the journal names each store. */
const STORES_MAX = 100;

export interface RoutedStoreOptions<Name extends string = string> {
  /** Up to 100, each on a database of its own. Journal cursors carry the names, so keep them. */
  stores: Readonly<Record<Name, LedgerStore>>;
  /** Must give the same name for a location in every process, for good. */
  locate(location: string): NoInfer<Name>;
}

function locationOfRecord(key: string): string {
  return parseRecordKey(key).location;
}

async function* inTurn<Page>(all: readonly Books[], read: (books: Books) => AsyncIterable<Page>): AsyncGenerator<Page> {
  for (const books of all) yield* read(books);
}

class RoutedStore implements LedgerStore {
  readonly routing: Routing;
  readonly journal: StoreJournal;
  readonly copies: readonly Copy[];
  readonly #members: readonly LedgerStore[];

  constructor(routing: Routing) {
    this.routing = routing;
    this.journal = new RoutedJournal(routing);
    this.#members = [...routing.stores.values()];
    this.copies = [...routing.stores].flatMap(([name, { copies = [] }]) =>
      copies.map((copy): Copy => ({ name: `${copy.name} of ${name}`, compare: (options) => copy.compare(options) })),
    );
  }

  async apply<Result>(operation: Operation<Result>, joined?: JoinedTransaction): Promise<Applied<Result>> {
    const store = this.routing.storeOf(operation.location);
    if (joined && !(await takesPart(store, joined.transaction))) {
      throw invalidInput(`transaction must be on the database of the location ${JSON.stringify(operation.location)}.`);
    }
    return store.apply(operation, joined);
  }

  async levels(keys: readonly string[], transaction?: HostTransaction): Promise<readonly LevelState[]> {
    const levels = new Array<LevelState>(keys.length);
    const byStore = groupBy(keys.keys(), (index) => this.routing.storeOf(locationOfLevel(keys[index] as string)));
    const reads = [...byStore].map(async ([store, places]) => {
      const found = await store.levels(
        places.map((place) => keys[place] as string),
        await transactionOn(store, transaction),
      );
      for (const [index, place] of places.entries()) levels[place] = found[index] as LevelState;
    });
    await Promise.all(reads);
    return levels;
  }

  async findRecords(query: RecordQuery, transaction?: HostTransaction): Promise<readonly StoredRecord[]> {
    const stores = 'key' in query ? [this.routing.storeOf(query.location)] : this.#members;
    return (
      await Promise.all(stores.map(async (store) => store.findRecords(query, await transactionOn(store, transaction))))
    ).flat();
  }

  scanLevels({ prefix, after, limit }: KeyRange): Promise<readonly StoredLevel[]> {
    return this.#scan(after === undefined ? undefined : { key: after }, limit, locationOfLevel, (store, last, limit) =>
      store.scanLevels({ prefix, after: last?.key, limit }),
    );
  }

  scanRecords({ prefix, after, limit }: KeyRange): Promise<readonly StoredRecord[]> {
    return this.#scan(after === undefined ? undefined : { key: after }, limit, locationOfRecord, (store, last, limit) =>
      store.scanRecords({ prefix, after: last?.key, limit }),
    );
  }

  dueRecords(range: DueRange, transaction?: HostTransaction): Promise<readonly StoredRecord[]> {
    return this.#scan(range.after, range.limit, locationOfRecord, async (store, after, limit) =>
      store.dueRecords({ ...range, after, limit }, await transactionOn(store, transaction)),
    );
  }

  /** Each store's books are of one instant, which is all that a check of its levels needs. */
  audit<Result>(work: (books: Books) => Promise<Result>): Promise<Result> {
    const open = (all: readonly Books[]): Promise<Result> =>
      this.#members[all.length]?.audit((books) => open([...all, books])) ??
      work({
        levels: (prefix) => inTurn(all, (books) => books.levels(prefix)),
        records: (prefix) => inTurn(all, (books) => books.records(prefix)),
        postings: (since) => inTurn(all, (books) => books.postings(since)),
      });
    return open([]);
  }

  attach(observer: StoreObserver): () => Promise<void> {
    const detachers = this.#members.map((store) => store.attach(observer));
    // If a store is down or not migrated yet, the first transaction asks again.
    for (const store of this.#members) identityOf(store).catch(() => {});
    return async (): Promise<void> => void (await allEnded(detachers.map((detach) => detach())));
  }

  /** Store after store, each in its own order. The last row's location tells which store to go on in. */
  async #scan<Place extends { key: string }, Row extends Place>(
    after: Place | undefined,
    limit: number,
    locationOf: (key: string) => string,
    read: (store: LedgerStore, after: Place | undefined, limit: number) => Promise<readonly Row[]>,
  ): Promise<Row[]> {
    let rows: Row[] = [];
    let last = after;
    let index = after ? this.#members.indexOf(this.routing.storeOf(locationOf(after.key))) : 0;
    while (rows.length < limit && index < this.#members.length) {
      const store = this.#members[index] as LedgerStore;
      const wanted = limit - rows.length;
      const page = await read(store, last, wanted);
      // A row that is placed elsewhere, such as the copy of a recipe, would send the next page to the wrong store.
      rows = rows.concat(page.filter(({ key }) => this.routing.storeOf(locationOf(key)) === store));
      last = page.length < wanted ? undefined : page.at(-1);
      if (!last) index++;
    }
    return rows;
  }
}

function checkedStores(given: Readonly<Record<string, LedgerStore>>): Map<string, LedgerStore> {
  const entries = Object.entries(input.object(given, 'stores')).sort(([left], [right]) => (left < right ? -1 : 1));
  if (entries.length === 0 || entries.length > STORES_MAX)
    throw invalidInput(`stores must name 1 to ${STORES_MAX} stores.`);
  for (const [name, store] of entries) {
    input.name(name, 'The name of a store');
    if (typeof store?.apply !== 'function' || store.routing)
      throw input.expected(`stores.${name}`, 'a store, and no router', store);
  }
  if (new Set(Object.values(given)).size < entries.length) throw invalidInput('stores must not list one store twice.');
  return new Map(entries);
}

/** Places each location on one of several stores. */
export function routedStore<Name extends string>(options: RoutedStoreOptions<Name>): LedgerStore {
  const { locate } = input.object(options, 'The options');
  const stores = checkedStores(options.stores);
  input.callback(locate, 'locate');
  const [first = ''] = stores.keys();

  function storeOf(location: string): LedgerStore {
    const name = location === EVERYWHERE ? first : locate(location);
    const store = stores.get(name);
    if (store) return store;
    throw input.expected(`locate(${JSON.stringify(location)})`, `one of ${[...stores.keys()].join(', ')}`, name);
  }

  return new RoutedStore({ stores, storeOf });
}
