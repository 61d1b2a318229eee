import { setTimeout as sleep } from 'node:timers/promises';
import {
  JOURNAL_START,
  type LedgerStore,
  type PlacedPosting,
  type StoreJournal,
  type StoreObserver,
} from '../store/port.ts';
import { missingFrom, type Witness, witnessOf } from '../store/witness.ts';
import { isKucunError } from '../support/errors.ts';
import type { Calls } from './calls.ts';
import * as input from './input.ts';
import { toEntry } from './present.ts';
import type { JournalEntry, JournalPage } from './readings.ts';

const PAGE_SIZE = 1000;
const PAGE_SIZE_MAX = 10_000;
const CURSOR_LENGTH_MAX = 16_384;
const SEEN_KEPT = 20_000;
const POLL_MS = 50;

export interface JournalQuery {
  /** A cursor. Default: the journal's start. */
  after?: string;
  /** Default 1,000, at most 10,000. A page of very large entries may be shorter. */
  limit?: number;
}

export interface FollowOptions {
  /** A cursor. Default: the journal's start. */
  after?: string;
  /** Ends the loop, as does closing the ledger. */
  signal?: AbortSignal;
}

/** A place in the journal that is kept in the store under a name. */
export interface JournalReader {
  /** `undefined` until one is saved, which `after` takes as the journal's start. */
  cursor(): Promise<string | undefined>;
  save(cursor: string): Promise<void>;
  remove(): Promise<void>;
}

function toJournalEntry({ posting, position, cursor }: PlacedPosting): JournalEntry {
  const entry = toEntry(posting) as JournalEntry;
  entry.position = position;
  entry.cursor = cursor;
  return entry;
}

/** Every change that any process has made. A reader sees each entry once, and each level's entries in order. */
export class Journal {
  readonly #store: LedgerStore;
  readonly #journal: StoreJournal;
  readonly #calls: Calls;
  readonly #observer: StoreObserver;
  /** The last entries read, to name those that are gone if the database goes back in time. */
  #seen: Witness[] = [];

  constructor(store: LedgerStore, calls: Calls, observer: StoreObserver) {
    this.#store = store;
    this.#journal = store.journal;
    this.#observer = observer;
    this.#calls = calls;
  }

  /** The next entries. A page is empty only when all that was committed before the call has been read. */
  read(query: JournalQuery = {}): Promise<JournalPage> {
    return this.#calls.run(async () => {
      const { after = JOURNAL_START, limit = PAGE_SIZE } = input.object(query, 'The query');
      const { postings, cursor } = await this.#journal
        .read(input.text(after, 'after', CURSOR_LENGTH_MAX), input.wholeNumber(limit, 'limit', 1, PAGE_SIZE_MAX))
        .catch((error: unknown) => this.#explain(error));
      if (this.#seen.length > 2 * SEEN_KEPT) this.#seen = this.#seen.slice(-SEEN_KEPT);
      for (const { posting } of postings) this.#seen.push(witnessOf(posting));
      return { entries: postings.map(toJournalEntry), cursor };
    });
  }

  /** The cursor behind all that was committed before the call. */
  head(): Promise<string> {
    return this.#calls.run(() => this.#journal.head());
  }

  /** Yields entries as they come. If it throws, start again behind the last entry's cursor. */
  async *follow(options: FollowOptions = {}): AsyncGenerator<JournalEntry> {
    const signal = input.signal(options);
    let cursor = options.after;
    do {
      const page = await this.read({ after: cursor });
      for (const entry of page.entries) {
        if (signal?.aborted) return;
        yield entry;
      }
      cursor = page.cursor;
      if (page.entries.length === 0) await sleep(POLL_MS);
    } while (!signal?.aborted && !this.#calls.closed);
  }

  /** A named place. Nothing is archived past it, so `remove()` one that is no longer read. */
  reader(name: string): JournalReader {
    input.id(name, 'The name of a reader');
    return {
      cursor: () => this.#calls.run(() => this.#journal.loadCursor(name)),
      save: (cursor) =>
        this.#calls.run(() => this.#journal.saveCursor(name, input.text(cursor, 'cursor', CURSOR_LENGTH_MAX))),
      remove: () => this.#calls.run(() => this.#journal.saveCursor(name, undefined)),
    };
  }

  async #explain(error: unknown): Promise<never> {
    if (!isKucunError(error, 'JOURNAL_REWOUND')) throw error;
    const missing = await missingFrom(this.#store, this.#seen);
    this.#seen = [];
    this.#observer.notify('store:lost', { from: 'record', missing });
    throw Object.assign(error, { missing });
  }
}
