import { type Clock, systemClock } from '../support/clock.ts';
import { Draft } from './draft.ts';
import { MemoryJournal } from './memory-journal.ts';
import {
  type Applied,
  type Books,
  type DueRange,
  type JoinedTransaction,
  type KeyRange,
  type LedgerStore,
  type LevelState,
  type Operation,
  type Posting,
  type RecordQuery,
  type StoredLevel,
  type StoredRecord,
  UNSEEN_LEVEL,
} from './port.ts';
import { SortedKeys } from './sorted-keys.ts';

export interface MemoryStoreOptions {
  /** Decides when holds expire. Default: the system's. */
  clock?: Clock;
}

/** Sorts by time, then by key. */
function dueKey({ dueAt, key }: StoredRecord): string {
  return timeKey(dueAt ?? 0) + key;
}

const TIME_KEY_LENGTH = 16;

function timeKey(time: number): string {
  return String(time).padStart(TIME_KEY_LENGTH, '0');
}

class MemoryStore implements LedgerStore {
  readonly journal: MemoryJournal = new MemoryJournal();
  readonly #clock: Clock;
  readonly #levels: Map<string, LevelState> = new Map();
  readonly #records: Map<string, StoredRecord> = new Map();
  readonly #levelKeys: SortedKeys = new SortedKeys();
  readonly #recordKeys: SortedKeys = new SortedKeys();
  readonly #dueKeys: SortedKeys = new SortedKeys();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  async apply<Result>(operation: Operation<Result>, joined?: JoinedTransaction): Promise<Applied<Result>> {
    const decision = operation.decide(new Draft(this.#now(), this.#levels, this.#records));
    if (decision.posting) {
      this.#post(decision.posting);
      // Memory has no transaction to join, so the posting is final at once.
      joined?.afterCommit?.(decision.posting);
    }
    return { decision, hasDue: decision.short !== undefined && this.hasDue() };
  }

  async levels(keys: readonly string[]): Promise<LevelState[]> {
    return keys.map((key) => this.#level(key));
  }

  async scanLevels(range: KeyRange): Promise<StoredLevel[]> {
    return this.#levelKeys.within(range).map((key) => ({ key, level: this.#level(key) }));
  }

  async findRecords(query: RecordQuery): Promise<StoredRecord[]> {
    return this.#recordsOf('key' in query ? [query.key] : this.#recordKeys.within({ ...query, limit: Infinity }));
  }

  async scanRecords(range: KeyRange): Promise<StoredRecord[]> {
    return this.#recordsOf(this.#recordKeys.within(range));
  }

  async dueRecords({ tray, after, limit }: DueRange): Promise<StoredRecord[]> {
    const behind = after && dueKey(after);
    const keys = tray
      ? this.#dueKeys.within({ prefix: timeKey(tray), after: behind, limit })
      : this.#due(behind, limit);
    return this.#recordsOf(keys.map((key) => key.slice(TIME_KEY_LENGTH)));
  }

  hasDue(): boolean {
    return this.#due(undefined, 1).length > 0;
  }

  audit<Result>(work: (books: Books) => Promise<Result>): Promise<Result> {
    const levels = Array.from(this.#levels, ([key, level]): StoredLevel => ({ key, level }));
    const records = [...this.#records.values()];
    const postings = this.journal.all();
    return work({
      levels: (prefix) => onePage(levels.filter(({ key }) => key.startsWith(prefix))),
      records: (prefix) => onePage(records.filter(({ key }) => key.startsWith(prefix))),
      postings: () => onePage({ postings, link: 0 }),
    });
  }

  attach(): () => Promise<void> {
    return async (): Promise<void> => {};
  }

  #now(): number {
    return Math.floor(this.#clock.now());
  }

  #level(key: string): LevelState {
    return this.#levels.get(key) ?? UNSEEN_LEVEL;
  }

  #recordsOf(keys: readonly string[]): StoredRecord[] {
    return keys.flatMap((key) => this.#records.get(key) ?? []);
  }

  #due(after: string | undefined, limit: number): string[] {
    const end = timeKey(this.#now() + 1);
    return this.#dueKeys.within({ prefix: '', after, limit }).filter((key) => key < end);
  }

  #post(posting: Posting): void {
    for (const { key, after } of posting.changes) {
      if (!this.#levels.has(key)) this.#levelKeys.add(key);
      this.#levels.set(key, after);
    }
    for (const record of posting.records) {
      const before = this.#records.get(record.key);
      if (!before) this.#recordKeys.add(record.key);
      else if (before.dueAt !== null) this.#dueKeys.delete(dueKey(before));
      if (record.dueAt !== null) this.#dueKeys.add(dueKey(record));
      this.#records.set(record.key, record);
    }
    this.journal.append(posting);
  }
}

async function* onePage<Page>(page: Page): AsyncGenerator<Page> {
  yield page;
}

/** A store for unit tests and demos. It keeps everything in this process and forgets it on exit. */
export function memoryStore({ clock = systemClock }: MemoryStoreOptions = {}): LedgerStore {
  return new MemoryStore(clock);
}
