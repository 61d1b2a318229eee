import type { CompareOptions, Comparison, Copy, Difference } from '../reconciler/copy.ts';
import { isAhead } from './dates.ts';
import type { Parts } from './parts.ts';
import { pipe } from './pipeline.ts';
import { runsOf, type Snapshot } from './port.ts';
import { newRun } from './publisher.ts';
import { requestOf } from './querying.ts';
import {
  compareRows,
  keyOfRow,
  NO_ROWS,
  QUANTITY_FIELDS,
  quantitiesOf,
  rowCount,
  type StockRow,
  totalsOf,
} from './rows.ts';
import type { SnapshotSource, SourceRequest } from './source.ts';
import { validate } from './validation.ts';

/** The latest exact snapshots, compared with the source at their own cuts. Later sales are no difference. */
export class SnapshotCopy implements Copy {
  readonly name: string = 'snapshot';
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async *compare(options: CompareOptions): AsyncGenerator<Comparison> {
    const { sources, snapshots, tasks } = this.#parts.context;
    const [dates, now] = await Promise.all([snapshots.dates(), tasks.now()]);
    // Labels of the future would otherwise be the latest until their day.
    const [come, ahead] = [dates.filter((date) => !isAhead(date, now)), dates.filter((date) => isAhead(date, now))];
    for (const snapshot of [...(await this.#latest(come)), ...(await this.#latest(ahead))]) {
      const source = sources.find(({ name, cuts }) => cuts && name === snapshot.source);
      if (source && snapshot.cut) yield* this.#compare(snapshot, source, options);
    }
  }

  /** Of the last two dates, since owners in other time zones are a date apart; for each owner only the newer. */
  async #latest(dates: readonly string[]): Promise<Snapshot[]> {
    const { snapshots } = this.#parts.context;
    const latest = new Map<string | null, Snapshot>();
    for (const date of dates.slice(-2)) {
      const manifest = await snapshots.manifest(date);
      for (const snapshot of manifest ? await snapshots.descriptions(date, runsOf(manifest)) : [])
        latest.set(snapshot.owner, snapshot);
    }
    return [...latest.values()];
  }

  async *#compare(
    snapshot: Snapshot,
    source: SnapshotSource,
    { repair, signal }: CompareOptions,
  ): AsyncGenerator<Comparison> {
    const { context } = this.#parts;
    const { date } = snapshot;
    const request = requestOf(context, snapshot, signal);
    let mending: Promise<void> | undefined;
    const settled = async (checked: number, found: Omit<Difference, 'repaired'>[]): Promise<Comparison> => {
      if (repair && found.length > 0) mending ??= this.#rewrite(snapshot, source, request, signal);
      await mending;
      return { checked, differences: found.map((difference) => ({ ...difference, repaired: repair })) };
    };
    const stored = rowCount(await context.snapshots.tally(snapshot));
    let present = 0;
    for await (const { rows } of source.pages(request)) {
      const copies = await context.snapshots.find(snapshot, rows);
      present += copies.filter(Boolean).length;
      const found = rows.flatMap((row, index) => differenceOf(date, row, copies[index]));
      if (found.length > 0 && !(await this.#isKept(snapshot))) return;
      yield await settled(rows.length, found);
    }
    if (stored > present)
      yield await settled(0, [
        { subject: { date, rows: 'unknown to the source' }, expected: 0, actual: stored - present },
      ]);
  }

  /** A run that was replaced meanwhile may be losing its rows. */
  async #isKept({ date, run }: Snapshot): Promise<boolean> {
    return (await this.#parts.context.snapshots.descriptions(date, [run])).length > 0;
  }

  /** As a new run at the same cut, so that readers go from the damaged rows to the right ones in one step. */
  async #rewrite(
    damaged: Snapshot,
    source: SnapshotSource,
    request: SourceRequest,
    signal: AbortSignal,
  ): Promise<void> {
    const { context, plans, publisher } = this.#parts;
    const snapshot: Snapshot = { ...damaged, run: newRun(damaged.date) };
    const nameSellers = await plans.sellerNamer(snapshot.owner);
    const write = (rows: StockRow[]): Promise<void> => {
      nameSellers(rows);
      return context.snapshots.write(snapshot, rows, signal);
    };
    try {
      const read = await pipe(source.pages(request), {
        writeConcurrency: context.writeConcurrency,
        before: NO_ROWS,
        write,
      });
      validate({ stored: await context.snapshots.tally(snapshot), read, source: read }, 0);
      await publisher.substitute(damaged.run, { ...snapshot, ...totalsOf(read) });
    } finally {
      // It stays if it is shown.
      await publisher.discardLater(snapshot);
    }
  }
}

function differenceOf(date: string, row: StockRow, copy: StockRow | undefined): Omit<Difference, 'repaired'>[] {
  if (copy && compareRows(row, copy) === 0 && QUANTITY_FIELDS.every((field) => row[field] === copy[field])) return [];
  return [
    { subject: { date, ...keyOfRow(row) }, expected: quantitiesOf(row), actual: copy ? quantitiesOf(copy) : null },
  ];
}
