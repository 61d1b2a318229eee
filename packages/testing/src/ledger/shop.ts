import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Answer,
  createLedger,
  type JournalEntry,
  type LedgerOptions,
  type LedgerStore,
  type LevelKey,
  type LevelQuery,
  type Line,
  type Reservation,
  type ReserveCommand,
  type StockLedger,
} from '@kucun/core';
import type { FakeClock } from '../fake-clock.ts';
import { eventually } from '../waiting.ts';
import { accepts } from './answers.ts';

export type Cases = Record<string, (shop: Shop) => Promise<void>>;

/** Quantities by SKU. */
export type Basket = Record<string, number>;

export function linesOf(basket: Basket): Line[] {
  return Object.entries(basket).map(([sku, quantity]) => ({ sku, quantity }));
}

/** One case's corner of a store: a ledger, and names that no other case uses. */
export class Shop {
  readonly ledger: StockLedger;
  readonly location: string;
  /** A second location. */
  readonly depot: string;
  /** The journal's cursor before the case wrote anything. */
  start: string = '';
  readonly #prefix: string = randomBytes(5).toString('hex');
  readonly #peer: LedgerStore;
  readonly #clock: FakeClock | undefined;
  readonly #ledgers: StockLedger[] = [];
  #receipts: number = 0;

  private constructor(store: LedgerStore, peer: LedgerStore, clock: FakeClock | undefined) {
    this.#peer = peer;
    this.#clock = clock;
    this.location = this.name('shop');
    this.depot = this.name('depot');
    this.ledger = createLedger({ store });
    this.#ledgers.push(this.ledger);
  }

  static async open(store: LedgerStore, peer: LedgerStore, clock: FakeClock | undefined): Promise<Shop> {
    const shop = new Shop(store, peer, clock);
    shop.start = await shop.ledger.journal.head();
    return shop;
  }

  /** One more ledger on the same data. */
  openLedger(options: Omit<LedgerOptions, 'store'> = {}, wrap?: (store: LedgerStore) => LedgerStore): StockLedger {
    const ledger = createLedger({ ...options, store: wrap?.(this.#peer) ?? this.#peer });
    this.#ledgers.push(ledger);
    return ledger;
  }

  async close(): Promise<void> {
    await Promise.all(this.#ledgers.map((ledger) => ledger.close()));
  }

  name(text: string): string {
    return `${this.#prefix}-${text}`;
  }

  owns({ location }: { location: string }): boolean {
    return location.startsWith(this.#prefix);
  }

  command(id: string, basket: Basket): { id: string; location: string; lines: Line[] } {
    return { id: this.name(id), location: this.location, lines: linesOf(basket) };
  }

  /** Names a whole hold. */
  order(id: string): { reservation: string; location: string } {
    return { reservation: this.name(id), location: this.location };
  }

  /** Names a step on some lines of a hold. */
  part(
    order: string,
    id: string,
    basket: Basket,
  ): { reservation: string; id: string; location: string; lines: Line[] } {
    return { ...this.order(order), ...this.command(id, basket) };
  }

  stock(basket: Basket, where: { location?: string; owner?: string } = {}): Promise<void> {
    return accepts(this.ledger.receive({ ...this.command(`stock-${this.#receipts++}`, basket), ...where }));
  }

  reserve(id: string, basket: Basket, options: Partial<ReserveCommand> = {}): Promise<Answer> {
    return this.ledger.reserve({ ...this.command(id, basket), ...options });
  }

  /** Makes a hold and lets its time run out, without waiting for anything to notice. */
  async reserveAndLapse(id: string, basket: Basket): Promise<void> {
    await accepts(this.reserve(id, basket, { ttlMs: 20 }));
    await this.elapse(20);
  }

  async elapse(durationMs: number): Promise<void> {
    if (this.#clock) this.#clock.advance(durationMs + 1);
    else await sleep(durationMs + 5);
  }

  async reservation(id: string): Promise<Reservation> {
    const found = await this.ledger.reservation(this.order(id));
    assert.ok(found, `reservation ${id} is missing`);
    return found;
  }

  async expectLevel(sku: string, onHand: number, reserved: number, where: Partial<LevelQuery> = {}): Promise<void> {
    const level = await this.ledger.level({ location: this.location, sku, ...where });
    assert.deepEqual(
      { sku, onHand: level.onHand, reserved: level.reserved, available: level.available },
      { sku, onHand, reserved, available: (thousandths(onHand) - thousandths(reserved)) / 1000 },
    );
  }

  /** This case's entries that the journal shows so far. */
  async journal(after: string = this.start, ledger: StockLedger = this.ledger): Promise<JournalEntry[]> {
    const entries: JournalEntry[] = [];
    for (let cursor = after; ; ) {
      const page = await ledger.journal.read({ after: cursor });
      if (page.entries.length === 0) return entries;
      entries.push(...page.entries.filter((entry) => this.owns(entry)));
      cursor = page.cursor;
    }
  }

  /** This case's entries, once there are exactly `count`. */
  entries(count: number): Promise<JournalEntry[]> {
    return eventually(async () => {
      const entries = await this.journal();
      assert.equal(entries.length, count, `the journal has ${entries.map((entry) => entry.kind)}`);
      return entries;
    });
  }

  /** Adds up the journal here, so that a store's own `verify` is not the only witness. */
  async expectBalancedBooks(): Promise<void> {
    const reader = this.openLedger();
    await this.ledger.close();
    await eventually(async () => {
      const sums = await sumJournal(this, reader);
      const keys = [...sums.keys()].map((key) => JSON.parse(key) as LevelKey);
      for (let from = 0; from < keys.length; from += 5000) {
        const levels = await reader.levels(keys.slice(from, from + 5000));
        levels.forEach((level, index) => {
          const key = JSON.stringify(keys[from + index]);
          assert.deepEqual(
            [key, thousandths(level.onHand), thousandths(level.reserved)],
            [key, ...(sums.get(key) ?? [])],
          );
        });
      }
    });
  }
}

function thousandths(quantity: number): number {
  return Math.round(quantity * 1000);
}

async function sumJournal(shop: Shop, ledger: StockLedger): Promise<Map<string, [onHand: number, reserved: number]>> {
  const sums = new Map<string, [number, number]>();
  for (const { owner, location, changes } of await shop.journal(shop.start, ledger)) {
    for (const { sku, grade, type, status, delta } of changes) {
      const key = JSON.stringify({ owner, location, sku, grade, type, status });
      const [onHand, reserved] = sums.get(key) ?? [0, 0];
      sums.set(key, [onHand + thousandths(delta.onHand), reserved + thousandths(delta.reserved)]);
    }
  }
  return sums;
}
