import { randomUUID } from 'node:crypto';
import type { LevelKey } from '../ledger/readings.ts';
import { levelKey } from '../store/keys.ts';
import { invalidInput } from '../support/errors.ts';
import { groupBy } from '../support/pages.ts';
import {
  type Group,
  type GroupTotal,
  type Manifest,
  matcherOf,
  NOTHING_SHOWN,
  type RowSelection,
  type RunName,
  runsOf,
  type Shown,
  type Snapshot,
  type Snapshots,
} from './port.ts';
import {
  compareRows,
  compareText,
  type GroupField,
  NO_ROWS,
  QUANTITY_FIELDS,
  roundQuantity,
  type SnapshotRow,
  type StockRow,
  type Tally,
  tallied,
} from './rows.ts';

interface Run {
  readonly rows: Map<string, StockRow>;
  sorted?: StockRow[];
  description?: Snapshot;
}

interface Day {
  manifest: Manifest;
  readonly runs: Map<string, Run>;
}

function firstAfter(rows: readonly StockRow[], after: LevelKey): number {
  let [low, high] = [0, rows.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (compareRows(rows[middle] as StockRow, after) <= 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

function totalOf(rows: readonly StockRow[], by: readonly GroupField[]): GroupTotal {
  const sums = QUANTITY_FIELDS.map((field) => [field, rows.reduce((sum, row) => roundQuantity(sum + row[field]), 0)]);
  return Object.fromEntries([...by.map((field) => [field, rows[0]?.[field]]), ['rows', rows.length], ...sums]);
}

class MemorySnapshots implements Snapshots {
  readonly #days: Map<string, Day> = new Map();

  async open(date: string): Promise<void> {
    if (!this.#days.has(date))
      this.#days.set(date, { manifest: { ...NOTHING_SHOWN, stamp: randomUUID() }, runs: new Map() });
  }

  async write(name: RunName, rows: readonly StockRow[]): Promise<void> {
    const run = this.#writable(name);
    for (const row of rows) run.rows.set(levelKey(row), { ...row });
    run.sorted = undefined;
  }

  async tally(name: RunName): Promise<Tally> {
    return tallied(NO_ROWS, [...(this.#run(name)?.rows.values() ?? [])]);
  }

  async find(name: RunName, keys: readonly LevelKey[]): Promise<(StockRow | undefined)[]> {
    return keys.map((key) => this.#run(name)?.rows.get(levelKey(key)));
  }

  async describe(snapshot: Snapshot): Promise<void> {
    this.#writable(snapshot).description ??= structuredClone(snapshot);
  }

  async descriptions(date: string, runs: readonly string[]): Promise<Snapshot[]> {
    return structuredClone(runs.flatMap((run) => this.#run({ date, run })?.description ?? []));
  }

  async manifest(date: string): Promise<Manifest | undefined> {
    return this.#days.get(date)?.manifest;
  }

  async swap(date: string, from: Manifest, { owners, all }: Shown): Promise<boolean> {
    const day = this.#days.get(date);
    if (day?.manifest.stamp !== from.stamp) return false;
    day.manifest = { owners, all, stamp: randomUUID() };
    return true;
  }

  async discard({ date, run }: RunName): Promise<void> {
    this.#days.get(date)?.runs.delete(run);
  }

  async drop(date: string): Promise<void> {
    this.#days.delete(date);
  }

  async dates(): Promise<string[]> {
    return [...this.#days.keys()].sort();
  }

  async search(selection: RowSelection, after?: LevelKey): Promise<SnapshotRow[]> {
    const { date, limit } = selection;
    return this.#select(selection, after)
      .sort(compareRows)
      .slice(0, limit)
      .map((row) => ({ ...row, date }));
  }

  async totals(selection: RowSelection, by: readonly GroupField[], after?: Group): Promise<GroupTotal[]> {
    const compare = (left: Group, right: Group): number =>
      by.map((field) => compareText(left[field] ?? '', right[field] ?? '')).find(Boolean) ?? 0;
    const rows = this.#select({ ...selection, limit: Infinity }).filter((row) => !after || compare(row, after) > 0);
    const groups = groupBy(rows, (row) => JSON.stringify(by.map((field) => row[field])));
    return Array.from(groups.values(), (some) => totalOf(some, by))
      .sort(compare)
      .slice(0, selection.limit);
  }

  /** Up to the limit from each run that is shown. */
  #select(selection: RowSelection, after?: LevelKey): StockRow[] {
    const { date, limit, shown = this.#days.get(date)?.manifest ?? NOTHING_SHOWN } = selection;
    const matches = matcherOf(selection);
    return runsOf(shown).flatMap((name) => {
      const run = this.#run({ date, run: name });
      if (!run) return [];
      run.sorted ??= [...run.rows.values()].sort(compareRows);
      const except = new Set(name === shown.all?.run ? shown.all.except : []);
      const found: StockRow[] = [];
      for (let at = after ? firstAfter(run.sorted, after) : 0; at < run.sorted.length && found.length < limit; at++) {
        const row = run.sorted[at] as StockRow;
        if (matches(row) && !except.has(row.owner)) found.push(row);
      }
      return found;
    });
  }

  #run({ date, run }: RunName): Run | undefined {
    return this.#days.get(date)?.runs.get(run);
  }

  #writable(name: RunName): Run {
    const day = this.#days.get(name.date);
    if (!day) throw invalidInput(`The snapshots of ${name.date} have been removed.`);
    const run = this.#run(name) ?? { rows: new Map() };
    day.runs.set(name.run, run);
    return run;
  }
}

/** Snapshots for unit tests and demos. Nothing outlives the process. */
export function memorySnapshots(): Snapshots {
  return new MemorySnapshots();
}
