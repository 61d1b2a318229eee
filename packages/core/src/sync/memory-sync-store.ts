import { OrderedMap } from '@js-sdsl/ordered-map';
import type { KeyRange } from '../store/port.ts';
import { SortedKeys } from '../store/sorted-keys.ts';
import type { LineIndex, LinePlace, LineRange, SyncRow, SyncStore, SyncWrite } from './port.ts';

interface Spot {
  readonly at: number;
  readonly key: string;
}

type Line = OrderedMap<Spot, SyncRow>;

function compareSpots(left: Spot, right: Spot): number {
  return left.at - right.at || (left.key < right.key ? -1 : Number(left.key > right.key));
}

class MemorySyncStore implements SyncStore {
  readonly volatile: boolean = true;
  readonly #rows: Map<string, SyncRow> = new Map();
  readonly #keys: SortedKeys = new SortedKeys();
  readonly #followers: Map<string, string[]> = new Map();
  readonly #lines: Record<LineIndex, Map<string, Line>> = { queue: new Map(), list: new Map() };

  async read(keys: readonly string[]): Promise<SyncRow[]> {
    return this.#get(keys);
  }

  async scan(range: KeyRange): Promise<SyncRow[]> {
    return this.#get(this.#keys.within(range));
  }

  async following(sources: readonly string[]): Promise<SyncRow[]> {
    return this.#get(sources.flatMap((source) => this.#followers.get(source) ?? []));
  }

  async line(index: LineIndex, { line: name, after, until = Infinity, limit }: LineRange): Promise<SyncRow[]> {
    const line = this.#lines[index].get(name);
    if (!line) return [];
    const rows: SyncRow[] = [];
    const [place, end] = [after ? line.upperBound(after) : line.begin(), line.end()];
    for (; rows.length < limit && !place.equals(end) && place.pointer[0].at <= until; place.next()) {
      rows.push(place.pointer[1]);
    }
    return rows;
  }

  async lines(index: LineIndex, prefix: string): Promise<LinePlace[]> {
    return this.#within(index, prefix).map(([name, line]) => ({ line: name, at: line.front()?.[0].at ?? 0 }));
  }

  async count(index: LineIndex, prefix: string): Promise<number> {
    return this.#within(index, prefix).reduce((sum, [, line]) => sum + line.size(), 0);
  }

  async write(writes: readonly SyncWrite[]): Promise<string[]> {
    const refused: string[] = [];
    for (const { expected, key, stamp, source, queue, list, value } of writes) {
      const old = this.#rows.get(key);
      if ((old?.stamp ?? 0) !== expected) refused.push(key);
      else this.#replace(old?.key ?? key, old, { key: old?.key ?? key, stamp, source, queue, list, value });
    }
    return refused;
  }

  async remove(rows: readonly Pick<SyncRow, 'key' | 'stamp'>[]): Promise<void> {
    for (const { key, stamp } of rows) {
      const old = this.#rows.get(key);
      if (old?.stamp === stamp) this.#replace(key, old, undefined);
    }
  }

  #get(keys: readonly string[]): SyncRow[] {
    return keys.map((key) => this.#rows.get(key)).filter((row) => row !== undefined);
  }

  #within(index: LineIndex, prefix: string): [string, Line][] {
    return [...this.#lines[index]].filter(([name]) => name.startsWith(prefix));
  }

  #replace(key: string, old: SyncRow | undefined, row: SyncRow | undefined): void {
    if (row) this.#rows.set(key, row);
    else this.#rows.delete(key);
    if (!old) this.#keys.add(key);
    if (!row) this.#keys.delete(key);
    if (old?.source !== row?.source) this.#refollow(key, old?.source, row?.source);
    for (const index of ['queue', 'list'] as const) {
      if (old?.[index]) this.#leave(this.#lines[index], old[index], key);
      if (row?.[index]) this.#join(this.#lines[index], row[index], row);
    }
  }

  #refollow(key: string, from: string | undefined, to: string | undefined): void {
    if (to !== undefined) this.#followers.set(to, (this.#followers.get(to) ?? []).concat(key));
    if (from === undefined) return;
    const rest = (this.#followers.get(from) ?? []).filter((other) => other !== key);
    if (rest.length > 0) this.#followers.set(from, rest);
    else this.#followers.delete(from);
  }

  #join(lines: Map<string, Line>, { line: name, at }: LinePlace, row: SyncRow): void {
    const line = lines.get(name) ?? new OrderedMap([], compareSpots);
    lines.set(name, line);
    line.setElement({ at, key: row.key }, row);
  }

  #leave(lines: Map<string, Line>, { line: name, at }: LinePlace, key: string): void {
    const line = lines.get(name);
    line?.eraseElementByKey({ at, key });
    if (line?.empty()) lines.delete(name);
  }
}

/** For one process. Nothing outlives it. */
export function memorySyncStore(): SyncStore {
  return new MemorySyncStore();
}
