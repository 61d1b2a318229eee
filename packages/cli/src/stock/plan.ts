import type { StockLedger } from '@kucun/core';
import { fromScaled, parseItemKey } from '@kucun/core/adapter';
import { checkDefaultLocation, checkNewCodes, checkRows } from './checks.ts';
import { markApplied, type Portion, portionsOf, type Terms } from './portions.ts';
import type { Site, StockFile } from './stock-file.ts';
import { Survey } from './survey.ts';

export interface PlanFlags {
  location?: string;
  allowLookalikes?: boolean;
}

export interface Change {
  line: number;
  owner: string;
  location: string;
  sku: string;
  grade?: string;
  type?: string;
  status?: string;
  /** On hand; `null` for a new level. */
  before: number | null;
  after: number;
  reserved: number;
}

export interface Totals {
  /** Levels that the file names. It is the sum of the next four. */
  levels: number;
  created: number;
  changed: number;
  unchanged: number;
  alreadyApplied: number;
  /** Levels that would have less on hand than is held. */
  belowReserved: number;
  unitsAdded: number;
  unitsRemoved: number;
}

/** What an import would do, as of the moment it was planned. */
export class Plan {
  readonly id: string;
  readonly file: StockFile;
  readonly terms: Terms;
  readonly #survey: Survey;
  readonly #portions: readonly Portion[];

  constructor(file: StockFile, terms: Terms) {
    this.file = file;
    this.terms = terms;
    ({ id: this.id, portions: this.#portions } = portionsOf(file, terms));
    this.#survey = new Survey(file);
  }

  get pending(): Portion[] {
    return this.#portions.filter(({ isApplied }) => !isApplied);
  }

  /** Adds the rows that are bad in the ledger's light to the file's problems. No ledger stands for an empty one. */
  async check(ledger: StockLedger | undefined, { location, allowLookalikes }: PlanFlags): Promise<void> {
    const [file, survey] = [this.file, this.#survey];
    if (ledger) await markApplied(ledger, this.#portions, this.terms);
    const { pending } = this;
    if (ledger && pending.length > 0) await survey.read(ledger);
    for (const { site, items } of pending) checkRows(file, survey, site, items, this.terms.kind === 'receive');
    // A run that was interrupted has passed these, and has since made some of its own codes known.
    if (pending.length < this.#portions.length) return;
    if (location === undefined && !file.keyed.has('location')) checkDefaultLocation(file, survey);
    if (!allowLookalikes) checkNewCodes(file, survey);
  }

  isNew(index: number): boolean {
    return Number.isNaN(this.#survey.onHand[index]);
  }

  changes(index: number): boolean {
    if (this.terms.kind === 'receive') return this.file.quantities[index] !== 0;
    return this.file.quantities[index] !== this.#survey.onHand[index];
  }

  totals(): Totals {
    const levels = this.file.lines.length;
    let [pending, created, changed, belowReserved, added, removed] = [0, 0, 0, 0, 0, 0];
    for (const { items } of this.pending) pending += items.length;
    for (const [, , index] of this.#changing()) {
      const [before, after] = [this.#survey.onHand[index] || 0, this.#after(index)];
      if (this.isNew(index)) created++;
      else changed++;
      if (after > before) added += after - before;
      else removed += before - after;
      if (after < (this.#survey.reserved[index] as number)) belowReserved++;
    }
    const [unchanged, alreadyApplied] = [pending - created - changed, levels - pending];
    const units = { unitsAdded: fromScaled(added), unitsRemoved: fromScaled(removed) };
    return { levels, created, changed, unchanged, alreadyApplied, belowReserved, ...units };
  }

  /** By owner, location and SKU. */
  *list(): Generator<Change> {
    for (const [{ owner, location }, item, index] of this.#changing()) {
      yield {
        line: this.file.lines[index] as number,
        owner,
        location,
        ...parseItemKey(item),
        before: this.isNew(index) ? null : fromScaled(this.#survey.onHand[index] as number),
        after: fromScaled(this.#after(index)),
        reserved: fromScaled(this.#survey.reserved[index] as number),
      };
    }
  }

  #after(index: number): number {
    return (
      (this.file.quantities[index] as number) + ((this.terms.kind === 'receive' && this.#survey.onHand[index]) || 0)
    );
  }

  *#changing(): Generator<[site: Site, item: string, index: number]> {
    for (const { site, items } of this.pending) {
      for (const item of items) {
        const index = site.items.get(item) as number;
        if (this.changes(index)) yield [site, item, index];
      }
    }
  }
}
