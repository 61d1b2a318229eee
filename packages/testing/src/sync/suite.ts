import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import type { SyncStore } from '@kucun/core';
import type { LinePlace, SyncRow, SyncWrite } from '@kucun/core/adapter';
import type { ConformanceCase } from '../conformance-case.ts';
import { Random } from '../random.ts';

export interface SyncStoreConformanceOptions {
  /** Called once for each case. It may give the same store every time: each case keeps to names of its own. */
  store(): SyncStore | Promise<SyncStore>;
  /** Of the random run. Default 1. */
  seed?: number;
}

/** `own` starts every key, source and line of one case. */
type Check = (store: SyncStore, own: string, random: Random) => Promise<void>;

const AWKWARD = [
  'a1',
  'A1',
  'A1 ',
  '01',
  '1',
  '__proto__',
  "it's",
  '\\',
  '?',
  ':x',
  '%',
  '"',
  '\u0000',
  '茶🍵',
  'é'.repeat(980),
];

function write(key: string, fields: Partial<SyncWrite> = {}): SyncWrite {
  return { key, stamp: 1, expected: 0, source: undefined, queue: undefined, list: undefined, value: '', ...fields };
}

function sorted(rows: readonly (SyncRow | SyncWrite)[]): SyncRow[] {
  return rows
    .map(({ key, stamp, source, queue, list, value }) => ({ key, stamp, source, queue, list, value }))
    .sort((left, right) => (left.key < right.key ? -1 : 1));
}

const keysOf = (rows: readonly SyncRow[]): string[] => rows.map(({ key }) => key);
const byLine = (left: LinePlace, right: LinePlace): number => (left.line < right.line ? -1 : 1);

const checks: Record<string, Check> = {
  async 'keeps exact text and large numbers'(store, own) {
    const place = (text: string): LinePlace => ({ line: own + text.slice(0, 400), at: -(2 ** 45) });
    const rows = AWKWARD.map((text) =>
      write(own + text, { stamp: 2 ** 48, source: own + text, queue: place(text), list: place(text), value: text }),
    );
    assert.deepEqual(await store.write(rows), []);
    assert.deepEqual(sorted(await store.read([...keysOf(rows), `${own}absent`])), sorted(rows));
    for (const row of rows) {
      assert.deepEqual(keysOf(await store.following([row.key])), [row.key]);
      assert.deepEqual(keysOf(await store.line('list', { line: row.list?.line ?? '', limit: 9 })), [row.key]);
    }
  },

  async 'takes empty lists'(store) {
    assert.deepEqual([await store.read([]), await store.following([]), await store.write([])], [[], [], []]);
    await store.remove([]);
  },

  async 'writes only the rows whose stamps are as expected'(store, own) {
    await store.write(['a', 'b', 'c'].map((name) => write(own + name)));
    const change = { stamp: 2, value: 'new', source: own, queue: { line: own, at: 1 }, list: { line: own, at: 1 } };
    const expected = { a: 1, b: 7, c: 0, d: 0 };
    const rows = Object.entries(expected).map(([name, stamp]) => write(own + name, { ...change, expected: stamp }));
    assert.deepEqual([...(await store.write(rows))].sort(), [`${own}b`, `${own}c`]);
    const wanted = [write(`${own}a`, change), write(`${own}b`), write(`${own}c`), write(`${own}d`, change)];
    assert.deepEqual(sorted(await store.read(keysOf(rows))), sorted(wanted));
  },

  async 'lets one of many writers win each row'(store, own) {
    const keys = Array.from({ length: 30 }, (_, index) => own + index);
    for (const round of [0, 1]) {
      const before = new Map((await store.read(keys)).map(({ key, stamp }) => [key, stamp]));
      const race = (writer: number): Promise<readonly string[]> =>
        store.write(
          (writer % 2 ? keys : keys.toReversed()).map((key) =>
            write(key, { stamp: round * 10 + writer + 1, expected: before.get(key) ?? 0 }),
          ),
        );
      const refusals = await Promise.all([0, 1, 2, 3, 4, 5].map(race));
      for (const { key, stamp } of await store.read(keys)) {
        assert.deepEqual(
          refusals.flatMap((refused, writer) => (refused.includes(key) ? [] : round * 10 + writer + 1)),
          [stamp],
        );
      }
    }
  },

  async 'writes many large rows in one call'(store, own) {
    const rows = Array.from({ length: 1000 }, (_, index) => write(own + index, { value: '茶'.repeat(500) }));
    assert.deepEqual(await store.write(rows), []);
    assert.deepEqual(sorted(await store.read(keysOf(rows))), sorted(rows));
  },

  async 'pages through keys, and through a line by time and key'(store, own) {
    const times = [5, -3, 5, 5, 9, 0];
    await store.write(times.map((at, index) => write(`${own}k${index}`, { queue: { line: own, at } })));
    await store.write([write(`${own}l`, { queue: { line: `${own}x`, at: 1 } })]);
    const numbers = (rows: readonly SyncRow[]): string => rows.map(({ key }) => key.at(-1)).join('');
    assert.equal(numbers(await store.scan({ prefix: `${own}k`, after: `${own}k1`, limit: 3 })), '234');
    assert.equal(numbers(await store.scan({ prefix: `${own}k`, after: `${own}k4`, limit: 3 })), '5');
    assert.equal(numbers(await store.line('queue', { line: own, limit: 4 })), '1502');
    assert.equal(numbers(await store.line('queue', { line: own, after: { at: 5, key: `${own}k2` }, limit: 9 })), '34');
    assert.equal(numbers(await store.line('queue', { line: own, until: 5, limit: 9 })), '15023');
  },

  async 'keeps its indexes equal to a model through random writes and removals'(store, own, random) {
    const model = new Map<string, SyncRow>();
    const name = (): string | undefined => random.pick([undefined, `${own}x`, `${own}y`]);
    const place = (line: string | undefined): LinePlace | undefined =>
      line ? { line, at: random.between(-5, 5) } : undefined;
    for (let stamp = 1; stamp <= 80; stamp++) {
      const key = own + random.between(1, 8);
      const old = model.get(key);
      const isStale = old !== undefined && random.chance(25);
      const expected = isStale ? 999 : (old?.stamp ?? 0);
      const row = write(key, { stamp, expected, source: name(), queue: place(name()), list: place(name()) });
      const isRemoval = random.chance(25);
      if (isRemoval) await store.remove([{ key, stamp: expected }]);
      else assert.deepEqual(await store.write([row]), isStale ? [key] : []);
      if (!isStale && isRemoval) model.delete(key);
      else if (!isStale) model.set(key, row);
      await compare(store, own, sorted([...model.values()]));
    }
  },
};

async function compare(store: SyncStore, own: string, rows: readonly SyncRow[]): Promise<void> {
  assert.deepEqual(sorted(await store.scan({ prefix: own, limit: 99 })), rows);
  assert.deepEqual(
    sorted(await store.following([`${own}x`])),
    rows.filter(({ source }) => source === `${own}x`),
  );
  for (const index of ['queue', 'list'] as const) {
    const places = rows.flatMap((row) => row[index] ?? []).sort((left, right) => right.at - left.at);
    const earliest = [...new Map(places.map((place) => [place.line, place])).values()];
    assert.deepEqual((await store.lines(index, own)).toSorted(byLine), earliest.sort(byLine));
    assert.equal(await store.count(index, own), places.length);
  }
}

/**
 * What every sync store must do.
 *
 *     for (const { name, run } of syncStoreConformance({ store: () => memorySyncStore() })) test(name, run);
 */
export function syncStoreConformance({ store, seed = 1 }: SyncStoreConformanceOptions): ConformanceCase[] {
  return Object.entries(checks).map(([name, check]) => ({
    name,
    run: async (): Promise<void> => check(await store(), `${randomUUID()} `, new Random(seed)),
  }));
}
