import { isDeepStrictEqual } from 'node:util';
import type { CompareOptions, Comparison, Copy, Difference } from '../reconciler/copy.ts';
import { chunks } from '../support/pages.ts';
import { belonging, type Entry } from './entries.ts';
import type { Lane } from './lane.ts';
import type { StoredRow } from './sink.ts';
import type { SourceSession } from './source.ts';

const SUSPECTS_MAX = 1000;
/** An order is a stored value, and a key can have 3 KB. */
export const REFRESH_IDS_MAX = 200;

interface Pair {
  readonly id: string;
  readonly expected: Entry | undefined;
  readonly actual: StoredRow | undefined;
}

function differs({ expected, actual }: Pair): boolean {
  if (expected?.fault !== undefined) return true;
  if (!expected || !actual) return expected !== undefined || (actual !== undefined && !actual.moved);
  if (isDeepStrictEqual(expected.row, actual.row)) return false;
  // A mapped row may hold what JSON changes, such as a Date.
  return !isDeepStrictEqual(JSON.parse(JSON.stringify(expected.row)), JSON.parse(JSON.stringify(actual.row)));
}

/** One comparison of a sink with its source. */
class Comparer {
  readonly #lane: Lane;
  readonly #session: SourceSession;
  readonly #options: CompareOptions;
  #suspects: Pair[] = [];

  constructor(lane: Lane, session: SourceSession, options: CompareOptions) {
    this.#lane = lane;
    this.#session = session;
    this.#options = options;
  }

  async *compare(): AsyncGenerator<Comparison> {
    const { route } = this.#lane;
    for (let cursor: string | undefined, more = true; more; more = cursor !== undefined) {
      const page = await this.#session.scan(cursor, route.keepMoved);
      const rows = belonging(route, page.rows);
      const pairs = await this.#pairs(
        rows.map(({ id }) => id),
        rows,
      );
      yield { checked: rows.length, differences: await this.#suspect(pairs, SUSPECTS_MAX) };
      cursor = page.cursor;
    }
    for await (const ids of route.sink.ids()) {
      const known = new Set((await this.#fetch(ids)).map(({ id }) => id));
      const pairs = await this.#pairs(
        ids.filter((id) => !known.has(id)),
        [],
      );
      yield { checked: pairs.length, differences: await this.#suspect(pairs, SUSPECTS_MAX) };
    }
    yield { checked: 0, differences: await this.#suspect([], 1) };
  }

  async #fetch(ids: readonly string[]): Promise<Entry[]> {
    const { route } = this.#lane;
    return belonging(route, await this.#session.fetch(ids, route.keepMoved));
  }

  async #pairs(ids: readonly string[], rows: readonly Entry[]): Promise<Pair[]> {
    if (ids.length === 0) return [];
    const expected = new Map(rows.map((row) => [row.id, row]));
    const actual = new Map((await this.#lane.route.sink.get(ids)).map((row) => [row.id, row]));
    return ids.map((id) => ({ id, expected: expected.get(id), actual: actual.get(id) }));
  }

  async #look(pairs: readonly Pair[]): Promise<Pair[]> {
    const ids = pairs.map(({ id }) => id);
    return ids.length > 0 ? this.#pairs(ids, await this.#fetch(ids)) : [];
  }

  /** Gathers them, since each look waits for the replicator. */
  async #suspect(pairs: readonly Pair[], enough: number): Promise<Difference[]> {
    this.#suspects.push(...pairs.filter(differs));
    if (this.#suspects.length < enough) return [];
    const suspects = this.#suspects.splice(0);
    const { repair, signal } = this.#options;
    await this.#lane.refresh([], { signal });
    // What was only on its way has arrived. If either side has moved since, the replicator is dealing with the row.
    const isUnmoved = (pair: Pair, index: number): boolean =>
      pair.actual?.version === suspects[index]?.actual?.version &&
      isDeepStrictEqual(pair.expected?.row, suspects[index]?.expected?.row);
    const drifted = (await this.#look(suspects)).filter((pair, index) => isUnmoved(pair, index) && differs(pair));
    const repaired = repair ? await this.#repair(drifted) : [];
    return drifted.map(({ id, expected, actual }, index) => ({
      subject: { id },
      expected: expected?.row ?? expected?.fault ?? null,
      actual: actual?.row ?? null,
      repaired: repaired[index] === true,
    }));
  }

  /** Through the active process, which alone can number a write. */
  async #repair(drifted: readonly Pair[]): Promise<boolean[]> {
    for (const some of chunks(drifted, REFRESH_IDS_MAX)) {
      await this.#lane.refresh(
        some.map(({ id }) => id),
        { signal: this.#options.signal },
      );
    }
    const isNewer = (pair: Pair, index: number): boolean =>
      (pair.actual?.version ?? 0) > (drifted[index]?.actual?.version ?? 0);
    return (await this.#look(drifted)).map((pair, index) => !differs(pair) || isNewer(pair, index));
  }
}

/** Finds missing, stale and extra rows. */
export function sinkCopy(lane: Lane): Copy {
  async function* compare(options: CompareOptions): AsyncGenerator<Comparison> {
    const session = await lane.route.source.connect();
    try {
      yield* new Comparer(lane, session, options).compare();
    } finally {
      await session.close();
    }
  }
  return { name: `replica ${lane.route.replicator}/${lane.route.name}`, compare };
}
