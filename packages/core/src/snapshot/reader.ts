import { createHash } from 'node:crypto';
import type { LevelKey } from '../ledger/readings.ts';
import { invalidInput, KucunError } from '../support/errors.ts';
import * as input from '../support/input.ts';
import { chunks, pages, readAhead } from '../support/pages.ts';
import { checkedDate } from './dates.ts';
import {
  type GroupTotal,
  NOTHING_SHOWN,
  type RowSelection,
  runsOf,
  type Shown,
  type Snapshot,
  type Snapshots,
} from './port.ts';
import {
  compareRows,
  GROUP_FIELDS,
  type GroupField,
  ROW_ORDER,
  type SnapshotRow,
  type StockQuantities,
} from './rows.ts';

const PAGE_SIZE = 5000;
const LOOKUP_SIZE = 1000;
const DAYS_AT_ONCE = 8;

/** Each field that is given narrows the rows, to one value or any of a list. */
export interface SnapshotFilter extends Partial<Record<GroupField, string | readonly string[]>> {
  /** True for the status `saleable` alone, false for all others. */
  saleable?: boolean;
}

export interface SnapshotQuery extends SnapshotFilter {
  date: string;
}

export interface SnapshotPageQuery extends SnapshotQuery {
  /** The `next` of the page before. */
  after?: string;
  /** Default 100, at most 5,000. */
  limit?: number;
}

export interface SnapshotPage {
  rows: SnapshotRow[];
  /** Undefined on the last page. */
  next: string | undefined;
}

export interface SnapshotTotalsQuery extends SnapshotQuery {
  /** Default: one total of all the rows. */
  by?: GroupField | readonly GroupField[];
}

export interface DateRange {
  /** Both included. Default: all that are kept. */
  from?: string;
  to?: string;
}

export interface SkuHistoryQuery extends SnapshotFilter, DateRange {
  sku: string;
}

export interface DayTotal extends StockQuantities {
  date: string;
  rows: number;
}

export function selectionOf(query: SnapshotFilter, date: unknown, field?: string): RowSelection {
  const values: Partial<Record<GroupField, string[]>> = {};
  for (const name of GROUP_FIELDS) {
    const given = query[name];
    if (given === undefined) continue;
    values[name] = [given].flat().map((value) => input.id(value, name));
    if (values[name].length > input.LINES_MAX) throw input.expected(name, `a list of up to ${input.LINES_MAX}`, given);
  }
  const saleable = query.saleable === undefined ? undefined : input.flag(query.saleable, 'saleable');
  return { date: checkedDate(date, field), values, saleable, limit: PAGE_SIZE };
}

function checkedGroups(by: SnapshotTotalsQuery['by'] = []): GroupField[] {
  const fields = [...new Set([by].flat())];
  const unknown = fields.find((field) => !GROUP_FIELDS.includes(field));
  if (unknown !== undefined) throw input.expected('by', `among ${GROUP_FIELDS.join(', ')}`, unknown);
  return fields;
}

/** Changes when the rows of these owners do. */
function editionOf({ owners, all }: Shown, wanted: readonly string[] | undefined): string {
  const isWanted = (owner: string): boolean => wanted?.includes(owner) ?? true;
  const parts = [owners.filter(({ owner }) => isWanted(owner)), all?.run, all?.except.filter(isWanted)];
  return createHash('sha256').update(JSON.stringify(parts)).digest('base64url').slice(0, 12);
}

function readPageCursor(cursor: string): [edition: string, last: LevelKey] {
  try {
    const [edition, ...values] = JSON.parse(Buffer.from(cursor, 'base64url').toString());
    const last = ROW_ORDER.map((field, index) => [field, input.id(values[index], field)]);
    return [edition, Object.fromEntries(last)];
  } catch {
    throw invalidInput('after must be the next of an earlier page.');
  }
}

/** Reads what is published. A reading keeps to the runs that it began with. */
export class Reader {
  readonly #snapshots: Snapshots;

  constructor(snapshots: Snapshots) {
    this.#snapshots = snapshots;
  }

  async *rows(query: SnapshotQuery): AsyncGenerator<SnapshotRow> {
    const selection = selectionOf(input.object(query, 'The query'), query.date);
    // One request sees one manifest, so a short answer needs no look at it.
    const found =
      selection.values.sku && (await this.#snapshots.search({ ...selection, limit: LOOKUP_SIZE, anyOrder: true }));
    if (found && found.length < LOOKUP_SIZE) return yield* found.sort(compareRows);
    for await (const page of this.pages({ ...selection, shown: await this.shown(selection.date) })) yield* page;
  }

  async *pages(selection: RowSelection & { shown: Shown }): AsyncGenerator<readonly SnapshotRow[]> {
    const read = (last: SnapshotRow | undefined): Promise<SnapshotRow[]> =>
      this.#whole(selection, this.#snapshots.search(selection, last));
    if (runsOf(selection.shown).length > 0) yield* readAhead(pages(selection.limit, read));
  }

  async page(query: SnapshotPageQuery): Promise<SnapshotPage> {
    const selection = selectionOf(input.object(query, 'The query'), query.date);
    const limit = input.wholeNumber(query.limit ?? 100, 'limit', 1, PAGE_SIZE);
    const [earlier, after] = query.after === undefined ? [] : readPageCursor(query.after);
    const shown = await this.shown(selection.date);
    const edition = editionOf(shown, selection.values.owner);
    if (after && earlier !== edition)
      throw invalidInput('The snapshot has been replaced since the page before. Start again.');
    const rows = await this.#snapshots.search({ ...selection, shown, limit: limit + 1 }, after);
    const last = rows.length > limit ? rows[limit - 1] : undefined;
    const next =
      last && Buffer.from(JSON.stringify([edition, ...ROW_ORDER.map((field) => last[field])])).toString('base64url');
    return { rows: rows.slice(0, limit), next };
  }

  async totals(query: SnapshotTotalsQuery): Promise<GroupTotal[]> {
    const selection = selectionOf(input.object(query, 'The query'), query.date);
    const by = checkedGroups(query.by);
    const pinned = { ...selection, shown: await this.shown(selection.date) };
    const totals: GroupTotal[] = [];
    const read = (last: GroupTotal | undefined): Promise<GroupTotal[]> =>
      this.#whole(pinned, this.#snapshots.totals(pinned, by, last));
    for await (const page of pages(selection.limit, read)) totals.push(...page);
    return totals;
  }

  async history(query: SkuHistoryQuery): Promise<DayTotal[]> {
    input.id(input.object(query, 'The query').sku, 'sku');
    return this.#eachDate(query, async (date) => {
      const totals = await this.#snapshots.totals(selectionOf(query, date), []);
      return totals.map((total) => ({ date, ...total }));
    });
  }

  list(range: DateRange = {}): Promise<Snapshot[]> {
    return this.#eachDate(range, async (date) => this.#snapshots.descriptions(date, runsOf(await this.shown(date))));
  }

  async shown(date: string): Promise<Shown> {
    return (await this.#snapshots.manifest(date)) ?? NOTHING_SHOWN;
  }

  async #eachDate<Result>({ from, to }: DateRange, read: (date: string) => Promise<Result[]>): Promise<Result[]> {
    const first = from === undefined ? '' : checkedDate(from, 'from');
    const last = to === undefined ? '~' : checkedDate(to, 'to');
    const dates = (await this.#snapshots.dates()).filter((date) => date >= first && date <= last);
    const results: Result[][] = [];
    for (const some of chunks(dates, DAYS_AT_ONCE)) results.push(...(await Promise.all(some.map(read))));
    return results.flat();
  }

  /** A run's description goes before its rows, so one that is there after a page shows that the page was whole. */
  async #whole<Page>({ date, shown }: RowSelection & { shown: Shown }, reading: Promise<Page>): Promise<Page> {
    const page = await reading;
    const current = new Set(runsOf(await this.shown(date)));
    const replaced = runsOf(shown).filter((run) => !current.has(run));
    if ((await this.#snapshots.descriptions(date, replaced)).length === replaced.length) return page;
    throw new KucunError(
      'UNAVAILABLE',
      `The snapshot of ${date} was replaced or removed while it was read. Read it again.`,
    );
  }
}
