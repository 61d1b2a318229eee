import { randomInt } from 'node:crypto';
import pRetry from 'p-retry';
import { invalidInput, KucunError } from '../support/errors.ts';
import { chunks, pages } from '../support/pages.ts';
import type { LineIndex, LinePlace, LineRange, SyncRow, SyncStore, SyncWrite } from './port.ts';

export const PAGE_SIZE = 1000;
/** The line of rows that are purged once they are old. */
export const SPENT = 'spent';

/** The place of a row that is purged some time after it has ended. */
export function spentAt(at: number | undefined): LinePlace | undefined {
  return at === undefined ? undefined : { line: SPENT, at };
}
const KEY_BYTES_MAX = 2000;
const CONTESTED = { retries: 30, minTimeout: 1, maxTimeout: 100, randomize: true };

/** Keys and lines are JSON lists, so that no part can run into the next. */
export function nameOf(...parts: string[]): string {
  const name = JSON.stringify(parts);
  if (name.length * 3 <= KEY_BYTES_MAX || Buffer.byteLength(name) <= KEY_BYTES_MAX) return name;
  throw invalidInput('These codes are too long to store: a control character takes six bytes.');
}

export function prefixOf(...parts: string[]): string {
  return `${JSON.stringify(parts).slice(0, -1)},`;
}

export function partsOf(name: string): string[] {
  return JSON.parse(name);
}

export interface Stamped {
  readonly key: string;
  /** 0 until it is written. */
  readonly stamp: number;
}

export interface Codec<Entry> {
  decode(row: SyncRow): Entry;
  encode(entry: Entry): Omit<SyncRow, 'key' | 'stamp'>;
}

/** Gives the next entry, or `undefined` to leave things as they are. It may run again, even on its own result. */
export type Decide<Entry> = (current: Entry | undefined, key: string) => Entry | undefined;

/** For entries that are kept as JSON, with the places that `placesOf` gives them. */
export function jsonCodec<Entry extends Stamped>(
  placesOf: (entry: Entry) => Pick<SyncRow, 'queue' | 'list'> = () => ({}),
): Codec<Entry> {
  return {
    decode: ({ key, stamp, value }) => ({ ...JSON.parse(value), key, stamp }),
    encode: (entry) => ({ ...placesOf(entry), value: JSON.stringify({ ...entry, key: undefined, stamp: undefined }) }),
  };
}

/** One kind of row in a sync store. */
export class Table<Entry extends Stamped> {
  readonly store: SyncStore;
  /** Told of each write that this process makes. */
  onWritten: ((entries: readonly Entry[]) => void) | undefined;
  readonly #codec: Codec<Entry>;

  constructor(store: SyncStore, codec: Codec<Entry>) {
    this.store = store;
    this.#codec = codec;
  }

  async get(key: string): Promise<Entry | undefined> {
    return (await this.read([key]))[0];
  }

  read(keys: readonly string[]): Promise<Entry[]> {
    return this.#inChunks(keys, (some) => this.store.read(some));
  }

  following(sources: readonly string[]): Promise<Entry[]> {
    return this.#inChunks(sources, (some) => this.store.following(some));
  }

  async *scan(prefix: string, after?: string): AsyncGenerator<Entry[]> {
    const read = (last: SyncRow | undefined, limit: number): Promise<readonly SyncRow[]> =>
      this.store.scan({ prefix, after: last?.key ?? after, limit });
    for await (const page of pages(PAGE_SIZE, read)) yield page.map(this.#codec.decode);
  }

  async all(prefix: string): Promise<Entry[]> {
    const entries: Entry[] = [];
    for await (const page of this.scan(prefix)) entries.push(...page);
    return entries;
  }

  async line(index: LineIndex, range: LineRange): Promise<Entry[]> {
    return (await this.store.line(index, range)).map(this.#codec.decode);
  }

  async *walk(index: LineIndex, range: Omit<LineRange, 'limit'>): AsyncGenerator<Entry[]> {
    const read = (last: SyncRow | undefined, limit: number): Promise<readonly SyncRow[]> =>
      this.store.line(index, {
        ...range,
        limit,
        after: last ? { at: last[index]?.at ?? 0, key: last.key } : range.after,
      });
    for await (const page of pages(PAGE_SIZE, read)) yield page.map(this.#codec.decode);
  }

  /** Atomic for each row. Gives the entries that were written. */
  async change(keys: readonly string[], decide: Decide<Entry>): Promise<Entry[]> {
    const written: Entry[] = [];
    for (const some of chunks(keys, PAGE_SIZE)) written.push(...(await this.#change(some, undefined, decide)));
    return written;
  }

  /** As `change`, for entries that were just read. */
  async update(entries: readonly Entry[], decide: (current: Entry) => Entry | undefined): Promise<Entry[]> {
    const written: Entry[] = [];
    for (const some of chunks(entries, PAGE_SIZE)) {
      const keys = some.map(({ key }) => key);
      written.push(...(await this.#change(keys, some, (current) => current && decide(current))));
    }
    return written;
  }

  async #change(keys: readonly string[], read: readonly Entry[] | undefined, decide: Decide<Entry>): Promise<Entry[]> {
    const written: Entry[] = [];
    let left = await this.#write(keys, read, decide, written);
    if (left.length > 0) {
      let contested: Error | undefined;
      const again = async (): Promise<void> => {
        left = await this.#write(left, undefined, decide, written);
        if (left.length === 0) return;
        contested = new KucunError('OVERLOADED', 'Other processes keep changing these sync rows. Try again.');
        throw contested;
      };
      await pRetry(again, { ...CONTESTED, shouldRetry: ({ error }) => error === contested });
    }
    this.onWritten?.(written);
    return written;
  }

  /** Gives the keys that another writer got to first. */
  async #write(
    keys: readonly string[],
    read: readonly Entry[] | undefined,
    decide: Decide<Entry>,
    written: Entry[],
  ): Promise<readonly string[]> {
    const found = new Map((read ?? (await this.read(keys))).map((entry) => [entry.key, entry]));
    const stamp = randomInt(1, 2 ** 48);
    const entries: Entry[] = [];
    const writes: SyncWrite[] = [];
    for (const key of keys) {
      const current = found.get(key);
      const next = decide(current, key);
      if (!next) continue;
      const { source, queue, list, value } = this.#codec.encode(next);
      entries.push({ ...next, stamp });
      writes.push({ key, stamp, expected: current?.stamp ?? 0, source, queue, list, value });
    }
    const refused = new Set(writes.length > 0 ? await this.store.write(writes) : []);
    for (const entry of entries) if (!refused.has(entry.key)) written.push(entry);
    return [...refused];
  }

  async #inChunks(
    names: readonly string[],
    read: (some: readonly string[]) => Promise<readonly SyncRow[]>,
  ): Promise<Entry[]> {
    const entries: Entry[] = [];
    for (const some of chunks(names, PAGE_SIZE))
      for (const row of await read(some)) entries.push(this.#codec.decode(row));
    return entries;
  }
}
