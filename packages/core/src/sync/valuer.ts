import { mayBeKit } from '../kits/recipe.ts';
import { RecipeBook } from '../kits/recipe-book.ts';
import type { Line } from '../ledger/commands.ts';
import * as input from '../ledger/input.ts';
import type { LevelRow } from '../ledger/readings.ts';
import { shelfStock } from '../platform/changes.ts';
import type { Gateway } from '../platform/gateway.ts';
import { storeOf } from '../routing/members.ts';
import { itemOfLevel, levelKey, locationOfLevel, ownerPrefix } from '../store/keys.ts';
import type { LedgerStore, LevelState } from '../store/port.ts';
import { Cached, type Context } from './context.ts';
import { OpenHolds } from './open-holds.ts';
import { type BookedOrder, orderBook, orderKey } from './order-book.ts';
import type { Slot } from './slot.ts';
import type { Table } from './table.ts';

/** The worker hears of each new recipe from the journal. This is for the other processes. */
const KITS_CACHE_MS = 60_000;

export interface KitIndex {
  /** By `withoutLocation` of the kit. */
  readonly parts: ReadonlyMap<string, readonly Line[]>;
  /** The SKUs of the kits that a part is in, by `withoutLocation` of the part. */
  readonly kits: ReadonlyMap<string, readonly string[]>;
}

function withoutLocation(owner: string, item: Omit<Line, 'quantity'>): string {
  return ownerPrefix(owner) + input.item(item);
}

/** Works out what each link's shelf should show. */
export class Valuer {
  readonly holds: OpenHolds;
  readonly kits: Cached<KitIndex>;
  readonly #context: Context;
  readonly #books: Map<LedgerStore, RecipeBook> = new Map();
  readonly #orders: Table<BookedOrder>;

  constructor(context: Context) {
    this.#context = context;
    this.holds = new OpenHolds(context.settings.ledger);
    this.kits = new Cached(KITS_CACHE_MS, () => this.#readKits());
    this.#orders = orderBook(context.settings.store);
  }

  /** In the order of the slots, which are of one shop. `undefined` where the ledger has never seen the level. */
  async stocks({ protocol, settings }: Gateway, slots: readonly Slot[]): Promise<(number | undefined)[]> {
    const levels = await this.#levels(slots.map(({ source }) => source as string));
    const own = protocol.subtractsOpenOrders
      ? await Promise.all(slots.map((slot, index) => this.#heldByPlatform(slot, levels[index] as LevelRow)))
      : [];
    return slots.map(({ terms = {}, sentAt }, index): number | undefined => {
      const { sellable, updatedAt } = levels[index] as LevelRow;
      // A level that was pushed and is now unseen was lost with a database's last writes.
      if (updatedAt === 0 && sentAt === undefined) return undefined;
      const { share = 1, buffer = 0, unitsPerPack = 1 } = terms;
      const offered = sellable < 0 ? sellable : Math.max(0, sellable * share - buffer);
      return shelfStock((offered + (own[index] ?? 0)) / unitsPerPack, settings.stockMax);
    });
  }

  /** After the journal has told of a recipe, a rebuild or a loss. */
  forget(): void {
    this.kits.forget();
    this.holds.forget();
    this.#books.clear();
  }

  /** A cache may not yet have the change that the journal has told of, and nothing would tell again. */
  #recordOf(key: string): LedgerStore {
    const member = storeOf(this.#context.settings.ledger.store, locationOfLevel(key));
    return member.uncached ?? member;
  }

  /** For one location. */
  async #levels(keys: readonly string[]): Promise<LevelRow[]> {
    if (!keys[0]) return [];
    const record = this.#recordOf(keys[0]);
    const book = this.#books.get(record) ?? new RecipeBook(record);
    this.#books.set(record, book);
    return book.rows(keys);
  }

  /** A kit with stock of its own is held as that, and not as its parts. */
  async #isReadyMade(key: string): Promise<boolean> {
    const [own] = await this.#recordOf(key).levels([key]);
    return !mayBeKit(itemOfLevel(key), own as LevelState);
  }

  /** The units in the platform's open orders for this very listing, which the platform will take off again. */
  async #heldByPlatform(slot: Slot, level: LevelRow): Promise<number> {
    const parts = (await this.kits.get()).parts.get(withoutLocation(level.owner, level));
    const whole = !parts || (await this.#isReadyMade(levelKey(level))) ? await this.holds.of(level, slot.platform) : [];
    const held = await this.#heldOf(slot, whole, 1);
    if (!parts) return held;
    const { owner, location } = level;
    const rows = await this.#levels(parts.map((part) => input.level({ ...part, owner, location })));
    const counted = new Map(whole);
    const kitsIn = async ({ quantity }: Line, index: number): Promise<number> => {
      const holds = await this.holds.of(rows[index] as LevelRow, slot.platform);
      const others = holds.filter(([reservation]) => !counted.has(reservation));
      return Math.floor((await this.#heldOf(slot, others, quantity)) / quantity + 1e-9);
    };
    return held + Math.min(...(await Promise.all(parts.map(kitsIn))));
  }

  async #heldOf({ shop, itemId }: Slot, holds: readonly [string, number][], perUnit: number): Promise<number> {
    if (holds.length === 0) return 0;
    const booked = await this.#orders.read(holds.map(([reservation]) => orderKey(reservation)));
    const orders = new Map(booked.map((order) => [order.key, order]));
    return holds.reduce((sum, [reservation, units]) => {
      const order = orders.get(orderKey(reservation));
      // Of a hold that the host made, only the channel is known.
      if (!order?.lines) return sum + units;
      const lines = order.shop === shop ? order.lines.filter((line) => line.itemId === itemId) : [];
      const ordered = lines.reduce((all, { quantity, pack }) => all + quantity * (pack?.quantity ?? 0), 0);
      return sum + Math.min(units, ordered * perUnit);
    }, 0);
  }

  /** The levels whose shelves depend on this one: itself, and the kits that it is in. */
  static dependents({ kits }: KitIndex, level: Parameters<typeof levelKey>[0]): string[] {
    const { owner, location } = level;
    const skus = kits.size > 0 ? (kits.get(withoutLocation(owner, level)) ?? []) : [];
    return [levelKey(level), ...skus.map((sku) => input.level({ owner, location, sku }))];
  }

  async #readKits(): Promise<KitIndex> {
    const index = { parts: new Map<string, readonly Line[]>(), kits: new Map<string, string[]>() };
    for await (const { owner, sku, parts } of this.#context.settings.ledger.kits.list()) {
      index.parts.set(withoutLocation(owner, { sku }), parts);
      for (const part of parts) {
        const key = withoutLocation(owner, part);
        index.kits.set(key, [...(index.kits.get(key) ?? []), sku]);
      }
    }
    return index;
  }
}
