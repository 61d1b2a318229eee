import { randomUUID } from 'node:crypto';
import pRetry from 'p-retry';
import { isKucunError, KucunError, messageOf } from '../support/errors.ts';
import { pages } from '../support/pages.ts';
import { type Claimed, type Fence, leaseLost, standingClaim } from './claim.ts';
import type { TaskRow, TaskRows, TaskStore } from './port.ts';

/** A write that is held up for longer than this after its read is refused, so none lands long after its caller left. */
const WRITE_WINDOW_MS = 15_000;
const RACE_RETRIES = { retries: 100, minTimeout: 1, maxTimeout: 50, randomize: true, maxRetryTime: 10_000 };
const PAGE_SIZE = 100;
const SPENT = 'x';

export interface Placed<Value> {
  readonly place: string;
  readonly value: Value;
}

/** Gives the row's new content, null to delete it, or undefined to leave it. Runs again after each lost race. */
export type Decide<Value> = (current: Value | undefined, now: number) => Placed<Value> | null | undefined;

export interface Changed<Value> {
  readonly written: boolean;
  /** What the row holds now. */
  readonly value: Value | undefined;
}

/** Sorts by time within a prefix. */
export function timedPlace(prefix: string, time: number, rest: string): string {
  return prefix + String(Math.floor(time)).padStart(16, '0') + rest;
}

export function timeOfPlace(prefix: string, place: string): number {
  return Number(place.slice(prefix.length, prefix.length + 16));
}

/** The place of a row that `sweep` deletes after a time. */
export function spentPlace(time: number, key: string): string {
  return timedPlace(SPENT, time, key);
}

export function parsed<Value>(row: TaskRow | undefined): Value | undefined {
  return row && JSON.parse(row.value);
}

/** JSON rows that change atomically: read, decide, compare and set. */
export class Rows {
  readonly store: TaskStore;
  readonly #lastChanges: Map<string, Promise<unknown>> = new Map();

  constructor(store: TaskStore) {
    this.store = store;
  }

  async get<Value>(key: string): Promise<{ now: number; value: Value | undefined }> {
    const { now, rows } = await this.store.read([key]);
    return { now, value: parsed(rows[0]) };
  }

  async *scan(prefix: string, after?: string, limit = Number.POSITIVE_INFINITY): AsyncGenerator<TaskRow> {
    const read = async (last: TaskRow | undefined, size: number): Promise<readonly TaskRow[]> =>
      (await this.store.scan({ prefix, after: last?.place ?? after, limit: size })).rows;
    let left = limit;
    for await (const page of pages(Math.min(limit, PAGE_SIZE), read)) {
      for (const row of page) {
        yield row;
        if (--left === 0) return;
      }
    }
  }

  /** Changes to one key from this process take turns, so they race only with other processes. */
  change<Value>(key: string, decide: Decide<Value>, fence?: Fence): Promise<Changed<Value>> {
    const run = (): Promise<Changed<Value>> => this.#race(key, decide, fence);
    const change = this.#lastChanges.get(key)?.then(run, (error) => failBehind(error) ?? run()) ?? run();
    const forget = (): unknown => this.#lastChanges.get(key) === change && this.#lastChanges.delete(key);
    this.#lastChanges.set(key, change);
    change.then(forget, forget);
    return change;
  }

  /** One try, on rows that were just read. Undefined if another writer came first. */
  async attempt<Value>(
    key: string,
    decide: Decide<Value>,
    { now, rows }: TaskRows,
    fence?: Fence,
  ): Promise<Changed<Value> | undefined> {
    const guard = fence && rows.find((row) => row.key === fence.key);
    const claim = fence && standingClaim(parsed<Claimed>(guard), now, fence);
    if (fence && !claim) throw leaseLost(fence.name);
    const row = rows.find((row) => row.key === key);
    const next = decide(parsed(row), now);
    if (next === undefined || (next === null && !row)) return { written: false, value: parsed(row) };
    const written = await this.store.write({
      key,
      expected: row?.stamp,
      guard: guard === row ? undefined : guard,
      before: Math.min(Math.floor(now) + WRITE_WINDOW_MS, claim?.expiresAt ?? Number.POSITIVE_INFINITY),
      stamp: randomUUID(),
      next: next ? { place: next.place, value: JSON.stringify(next.value) } : undefined,
    });
    return written ? { written, value: next?.value } : undefined;
  }

  /** Deletes a page of the rows that have been kept long enough, and tells whether there may be more. */
  async sweep(): Promise<boolean> {
    const { now, rows } = await this.store.scan({ prefix: SPENT, limit: PAGE_SIZE });
    const spent = rows.filter(({ place }) => timeOfPlace(SPENT, place) <= now);
    await Promise.all(spent.map((row) => this.attempt(row.key, () => null, { now, rows: [row] })));
    return spent.length === PAGE_SIZE;
  }

  async #race<Value>(key: string, decide: Decide<Value>, fence?: Fence): Promise<Changed<Value>> {
    const keys = fence && fence.key !== key ? [key, fence.key] : [key];
    const once = async (): Promise<Changed<Value> | undefined> =>
      this.attempt(key, decide, await this.store.read(keys), fence);
    const again = async (): Promise<Changed<Value>> => (await once()) ?? Promise.reject(contended());
    const shouldRetry = ({ error }: { error: Error }): boolean => isKucunError(error, 'OVERLOADED');
    return (await once()) ?? pRetry(again, { ...RACE_RETRIES, shouldRetry });
  }
}

function contended(): KucunError {
  return new KucunError('OVERLOADED', 'Other processes keep changing this key. Nothing was written; try again.');
}

/** Those behind have waited through an outage; letting each fail in turn would multiply their wait. */
function failBehind(cause: unknown): Promise<never> | undefined {
  if (!isKucunError(cause) || !['UNAVAILABLE', 'OUTCOME_UNKNOWN', 'OVERLOADED'].includes(cause.code)) return undefined;
  const first = messageOf(cause.cause ?? cause);
  const message = `The change before this one failed (${first}). Nothing was written; try again.`;
  return Promise.reject(new KucunError('UNAVAILABLE', message, { cause: cause.cause }));
}
