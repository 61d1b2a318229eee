import { locationOfLevel } from '../store/keys.ts';
import {
  JOURNAL_START,
  type PlacedPosting,
  type Posting,
  type PostingPage,
  type Routing,
  type StoreJournal,
} from '../store/port.ts';
import { invalidInput, isKucunError } from '../support/errors.ts';
import { placesIn } from './routed-cursor.ts';

/** The next posting is the earliest among each list's first, so that every list keeps its order. */
function* inTimeOrder(lists: readonly (readonly PlacedPosting[])[]): Generator<[list: number, placed: PlacedPosting]> {
  const taken = lists.map(() => 0);
  for (;;) {
    const heads = lists.map((list, index) => list[taken[index] as number]);
    const times = heads.map((head) => head?.posting.at ?? Infinity);
    const earliest = times.indexOf(Math.min(...times));
    const placed = heads[earliest];
    if (!placed) return;
    taken[earliest] = (taken[earliest] as number) + 1;
    yield [earliest, placed];
  }
}

/** The members' journals as one. A cursor is `name=cursor` for each; a store that it does not name is read from its start. */
export class RoutedJournal implements StoreJournal {
  readonly #routing: Routing;
  readonly #names: readonly string[];
  readonly #journals: readonly StoreJournal[];

  constructor(routing: Routing) {
    this.#routing = routing;
    this.#names = [...routing.stores.keys()].map(encodeURIComponent);
    this.#journals = [...routing.stores.values()].map(({ journal }) => journal);
  }

  /** A store that is down holds back only its own entries. The read fails once the others have none left to give. */
  async read(after: string, limit: number): Promise<PostingPage> {
    const places = await this.#placesOf(after);
    const share = Math.ceil(limit / places.length);
    const reads = await Promise.allSettled(
      this.#journals.map((journal, index) => journal.read(places[index] as string, share)),
    );
    const lists = reads.map((read) => (read.status === 'fulfilled' ? read.value.postings : []));
    for (const read of reads) {
      if (read.status === 'fulfilled') continue;
      if (!isKucunError(read.reason, 'UNAVAILABLE') || lists.every((list) => list.length === 0)) throw read.reason;
    }
    const postings: PlacedPosting[] = [];
    for (const [index, placed] of inTimeOrder(lists)) {
      places[index] = placed.cursor;
      if (postings.push({ ...placed, cursor: this.#format(places) }) === limit) break;
    }
    return { postings, cursor: postings.at(-1)?.cursor ?? after };
  }

  async head(): Promise<string> {
    return this.#format(await Promise.all(this.#journals.map((journal) => journal.head())));
  }

  history(key: string): AsyncIterable<Posting> {
    return this.#routing.storeOf(locationOfLevel(key)).journal.history(key);
  }

  async loadCursor(reader: string): Promise<string | undefined> {
    const places = await Promise.all(this.#journals.map((journal) => journal.loadCursor(reader)));
    return places.some(Boolean) ? this.#format(places.map((place) => place ?? JOURNAL_START)) : undefined;
  }

  /** Each store keeps its own part, so that it knows how far its readers are. */
  async saveCursor(reader: string, cursor: string | undefined): Promise<void> {
    const places = cursor === undefined ? [] : await this.#placesOf(cursor);
    await Promise.all(this.#journals.map((journal, index) => journal.saveCursor(reader, places[index])));
  }

  #format(places: readonly string[]): string {
    if (places.every((place) => place === JOURNAL_START)) return JOURNAL_START;
    return places.map((place, index) => `${this.#names[index]}=${place}`).join('&');
  }

  /** A cursor from before there was a router names no store. It belongs to the one whose journal has its entry. */
  async #placesOf(cursor: string): Promise<string[]> {
    if (cursor === JOURNAL_START || cursor.includes('=')) return this.#parse(cursor);
    const reads = this.#journals.map((journal, index) => journal.read(cursor, 1).then(() => index));
    const owner = await Promise.any(reads).catch(({ errors }: AggregateError) => {
      throw errors.find((error) => !isKucunError(error, 'JOURNAL_REWOUND')) ?? errors[0];
    });
    return this.#parse(JOURNAL_START).with(owner, cursor);
  }

  #parse(cursor: string): string[] {
    const places = this.#names.map(() => JOURNAL_START);
    for (const [name = '', place] of cursor === JOURNAL_START ? [] : placesIn(cursor)) {
      const index = this.#names.indexOf(name);
      if (index < 0 || !place) throw invalidInput('after must be a cursor that this journal gave out.');
      places[index] = place;
    }
    return places;
  }
}
