import * as input from '../support/input.ts';
import type { Fence } from './claim.ts';
import { checkedKey } from './input.ts';
import type { Lease } from './lease.ts';
import { type Placed, parsed, type Rows } from './rows.ts';

const STATE = 's';

export interface Fenced {
  /** The write is refused with `LEASE_LOST` unless this lease is still in force. */
  lease?: Lease;
}

export interface StateQuery {
  prefix?: string;
  /** The last key of the page before. */
  after?: string;
  limit?: number;
}

export interface StateEntry<Value> {
  key: string;
  value: Value;
}

export function fenceOf({ lease }: Fenced = {}): Fence | undefined {
  if (lease !== undefined && typeof lease?.fence?.key !== 'string') throw input.expected('lease', 'a lease', lease);
  return lease?.fence;
}

export function checkedLimit(limit: unknown): number | undefined {
  return limit === undefined ? undefined : input.wholeNumber(limit, 'limit', 1, Number.MAX_SAFE_INTEGER);
}

/** Small JSON values that every process shares. */
export class TaskState {
  readonly #rows: Rows;

  constructor(rows: Rows) {
    this.#rows = rows;
  }

  /** `undefined` if the key has no value. */
  async get<Value = unknown>(key: string): Promise<Value | undefined> {
    return (await this.#rows.get<Value>(STATE + checkedKey(key, 'key'))).value;
  }

  /** The value is up to 1 MiB of JSON. */
  async set(key: string, value: unknown, options?: Fenced): Promise<void> {
    const copy = input.json(value, 'value');
    await this.update(key, () => copy, options);
  }

  /**
   * Atomic across processes. `change` gets the value and the server's time, and gives the new value, or undefined to
   * leave things as they are. It runs again if another process writes first. Resolves to the value that stands.
   */
  async update<Value>(
    key: string,
    change: (current: Value | undefined, now: number) => Value | undefined,
    options?: Fenced,
  ): Promise<Value | undefined> {
    const place = STATE + checkedKey(key, 'key');
    input.callback(change, 'change');
    const decide = (current: Value | undefined, now: number): Placed<Value> | undefined => {
      const value = change(current, Math.floor(now));
      return value === undefined ? undefined : { place, value: input.json(value, 'value') };
    };
    return (await this.#rows.change(place, decide, fenceOf(options))).value;
  }

  /** Whether there was a value. */
  async delete(key: string, options?: Fenced): Promise<boolean> {
    return (await this.#rows.change(STATE + checkedKey(key, 'key'), () => null, fenceOf(options))).written;
  }

  /** In the order of the keys' code points, read a page at a time. */
  async *list<Value = unknown>({ prefix = '', after, limit }: StateQuery = {}): AsyncGenerator<StateEntry<Value>> {
    const start = STATE + (prefix === '' ? '' : checkedKey(prefix, 'prefix'));
    const last = after === undefined ? '' : STATE + checkedKey(after, 'after');
    const from = Buffer.compare(Buffer.from(last), Buffer.from(start)) < 0 ? undefined : last;
    for await (const row of this.#rows.scan(start, from, checkedLimit(limit))) {
      yield { key: row.key.slice(STATE.length), value: parsed(row) as Value };
    }
  }
}
