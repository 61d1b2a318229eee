import { availableOf, fromScaled } from '../ledger/quantity.ts';
import { ownerPrefixes } from '../ledger/scan.ts';
import type { StockLedger } from '../ledger/stock-ledger.ts';
import { databasesOf } from '../routing/members.ts';
import { parseCursor } from '../store/cursor.ts';
import { locationOfLevel, locationPart, ownerPrefix, parseLevelKey } from '../store/keys.ts';
import type { LedgerStore, StoredLevel } from '../store/port.ts';
import { invalidInput } from '../support/errors.ts';
import { pages } from '../support/pages.ts';
import { atMost } from '../support/waiting.ts';
import { Rewinder } from './rewinder.ts';
import { added, compareText, NO_ROWS, type StockRow, type Tally, tallied } from './rows.ts';
import type { Cut, CutPoint, PinRequest, SnapshotSource, SourcePage, SourceRequest } from './source.ts';

/** Clocks differ, so an instant this near is taken as the present. */
const CLOCK_SKEW_MS_MAX = 60_000;
/** Each is a range with two wide ends, in one statement. */
const PREFIXES_SUMMED_MAX = 500;

/** The last key read, within one prefix of one database. */
type Cursor = [database: string | null, prefix: string, key: string];

function toRow({ key, level }: StoredLevel): StockRow {
  const { owner, location, sku, grade, type, status } = parseLevelKey(key);
  return {
    owner,
    seller: null,
    location,
    sku,
    grade,
    type,
    status,
    onHand: fromScaled(level.onHand),
    reserved: fromScaled(level.reserved),
    available: fromScaled(availableOf(level)),
    incoming: fromScaled(level.incoming),
    updatedAt: level.updatedAt || null,
  };
}

async function prefixesOf(store: LedgerStore, { owner, locations, query }: SourceRequest): Promise<string[]> {
  const everyOwner = async (): Promise<string[]> => {
    const found: string[] = [];
    for await (const prefix of ownerPrefixes(store)) found.push(prefix);
    return found;
  };
  if (!locations) return [owner === null ? '' : ownerPrefix(owner)];
  const owners = owner === null ? await query(everyOwner, { long: true }) : [ownerPrefix(owner)];
  return owners.flatMap((prefix) => locations.map((location) => prefix + locationPart(location))).sort(compareText);
}

function keyFilter({ owner, locations }: SourceRequest): (key: string) => boolean {
  const prefix = owner === null ? '' : ownerPrefix(owner);
  const wanted = locations && new Set(locations);
  return (key: string): boolean => key.startsWith(prefix) && (!wanted || wanted.has(locationOfLevel(key)));
}

async function cursorAt({ journal }: LedgerStore, { at, now, query }: PinRequest): Promise<string> {
  const head = await query(() => journal.head());
  if (at === null) return head;
  const { past } = journal;
  if (!past) throw invalidInput('This store cannot tell what its journal held at an instant. Leave out at.');
  const cursor = await query(() => past.cursorAt(at), { long: true });
  if (cursor === head && at > now + CLOCK_SKEW_MS_MAX) throw invalidInput('at must not be in the future.');
  return cursor;
}

/** The ledger's levels at a cut. It takes no lock and opens no transaction. */
export class LedgerSource implements SnapshotSource {
  readonly name: string = 'ledger';
  readonly cuts: SnapshotSource['cuts'] = {
    pin: (request) => this.#pin(this.#counted(request)),
    release: (run) => this.#release(run),
  };
  readonly #ledger: StockLedger;
  readonly #stores: ReadonlyMap<string | null, LedgerStore>;

  constructor(ledger: StockLedger) {
    this.#ledger = ledger;
    this.#stores = databasesOf(ledger.store);
  }

  /** A reading of its own, so that it also shows what the copy has got wrong. */
  async tally(given: SourceRequest): Promise<Tally> {
    const request = this.#counted(given);
    const tallies = await Promise.all((request.cut ?? []).map((point) => this.#tallyAt(point, request)));
    return tallies.reduce(added, NO_ROWS);
  }

  async *pages(given: SourceRequest, cursor?: unknown): AsyncGenerator<SourcePage> {
    const request = this.#counted(given);
    const points = request.cut ?? [];
    const after = cursor as Cursor | undefined;
    const first = after ? points.findIndex(({ database }) => database === after[0]) : 0;
    for (const [index, point] of points.slice(first).entries())
      yield* this.#pagesAt(point, request, index === 0 ? after : undefined);
  }

  /** A query goes on when its run is stopped, so closing the ledger waits for it, up to its timeout. */
  #counted<Request extends Pick<SourceRequest, 'query'>>(request: Request): Request {
    const query: SourceRequest['query'] = (send, options) =>
      request.query((terms) => {
        const reading = send(terms);
        void this.#ledger.calls.count(() => atMost(terms.timeoutMs, Promise.allSettled([reading])));
        return reading;
      }, options);
    return { ...request, query };
  }

  async #tallyAt(point: CutPoint, request: SourceRequest): Promise<Tally> {
    const store = this.#storeOf(point);
    const { journal } = store;
    const prefixes = await prefixesOf(store, request);
    const sums = journal.past?.sums?.bind(journal.past);
    if (sums && prefixes.length <= PREFIXES_SUMMED_MAX) {
      // Asking for the head leaves few postings without a position.
      const now = await request.query(({ timeoutMs }) => journal.head().then(() => sums(prefixes, timeoutMs)), {
        long: true,
      });
      return new Rewinder(journal, point.cursor, request.query, keyFilter(request)).rewindSums(now);
    }
    let tally = NO_ROWS;
    for await (const { rows } of this.#pagesAt(point, request)) tally = tallied(tally, rows);
    return tally;
  }

  async *#pagesAt(point: CutPoint, request: SourceRequest, after?: Cursor): AsyncGenerator<SourcePage> {
    const { query, pageSize } = request;
    const store = this.#storeOf(point);
    const rewinder = new Rewinder(store.journal, point.cursor, query, keyFilter(request));
    for (const prefix of await prefixesOf(store, request)) {
      if (after && compareText(prefix, after[1]) < 0) continue;
      let passed = prefix === after?.[1] ? after[2] : undefined;
      const read = (_: unknown, limit: number): Promise<readonly StoredLevel[]> =>
        query(() => store.scanLevels({ prefix, after: passed, limit }));
      for await (const page of pages(pageSize, read)) {
        const levels = await rewinder.rewind(page, passed ?? prefix);
        passed = (page.at(-1) as StoredLevel).key;
        yield { rows: levels.map(toRow), cursor: [point.database, prefix, passed] satisfies Cursor };
      }
    }
  }

  #storeOf({ database }: CutPoint): LedgerStore {
    const store = this.#stores.get(database);
    if (!store) throw invalidInput('The cut was taken on other databases than this ledger has.');
    return store;
  }

  async #pin(request: PinRequest): Promise<Cut> {
    // Any read first frees the holds that are due.
    await request.query(() => this.#ledger.levels([]));
    const pin = async ([database, store]: [string | null, LedgerStore]): Promise<CutPoint> => {
      const cursor = await cursorAt(store, request);
      await request.query(() => store.journal.saveCursor(`snapshot:${request.run}`, cursor));
      return { database, position: parseCursor(cursor).position, cursor };
    };
    return Promise.all(Array.from(this.#stores, pin));
  }

  async #release(run: string): Promise<void> {
    await Promise.all(
      Array.from(this.#stores.values(), ({ journal }) => journal.saveCursor(`snapshot:${run}`, undefined)),
    );
  }
}
