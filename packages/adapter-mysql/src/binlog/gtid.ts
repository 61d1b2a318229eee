import { expected } from '@kucun/core/adapter';

type Interval = [first: number, last: number];

const SET_ENTRY = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}((:[a-z_]\w{0,31})?:[1-9]\d{0,14}(-[1-9]\d{0,14})?)+$/;

/** Transactions by their origin: a server's UUID, with its tag if they have one. */
export class GtidSet {
  readonly #intervals: Map<string, Interval[]> = new Map();

  constructor(text: string) {
    for (const entry of text.replace(/\s/g, '').toLowerCase().split(',').filter(Boolean)) {
      if (!SET_ENTRY.test(entry)) throw expected('position', 'a GTID set', text);
      const [uuid = '', ...parts] = entry.split(':');
      let origin = uuid;
      for (const part of parts) {
        const [first = 0, last = first] = part.split('-').map(Number);
        if (Number.isNaN(first)) origin = `${uuid}:${part}`;
        else if (last < first) throw expected('position', 'a GTID set', text);
        else this.add(origin, first, last);
      }
    }
  }

  add(origin: string, first: number, last: number = first): void {
    const intervals = this.#intervals.get(origin) ?? [];
    const newest = intervals.at(-1);
    if (newest?.[1] === first - 1) {
      newest[1] = last;
      return;
    }
    const merged: Interval[] = [];
    for (const next of [...intervals, [first, last] as Interval].sort((left, right) => left[0] - right[0])) {
      const before = merged.at(-1);
      if (before && next[0] <= before[1] + 1) before[1] = Math.max(before[1], next[1]);
      else merged.push(next);
    }
    this.#intervals.set(origin, merged);
  }

  covers(other: GtidSet): boolean {
    return [...other.#intervals].every(([origin, intervals]) =>
      intervals.every(([first, last]) => this.#intervals.get(origin)?.some((own) => own[0] <= first && last <= own[1])),
    );
  }

  toString(): string {
    const range = ([first, last]: Interval): string => (first === last ? `${first}` : `${first}-${last}`);
    return Array.from(this.#intervals, ([origin, intervals]) => `${origin}:${intervals.map(range).join(':')}`).join();
  }
}

export function covers(position: string, other: string): boolean {
  return position === other || new GtidSet(position).covers(new GtidSet(other));
}
