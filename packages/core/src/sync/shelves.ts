import { setTimeout as sleep } from 'node:timers/promises';
import { cataloguePages } from '../platform/catalogue.ts';
import type { Gateway } from '../platform/gateway.ts';
import type { CompareOptions, Comparison, Copy, Difference } from '../reconciler/copy.ts';
import { parseLevelKey } from '../store/keys.ts';
import { chunks } from '../support/pages.ts';
import type { Connections } from './connections.ts';
import type { Context } from './context.ts';
import type { Deliveries } from './delivery.ts';
import { type LinkCommand, type Links, plannedLinks, relinked, type Shop, type ShopFilter } from './links.ts';
import type { Progress, WaitOptions } from './progress.ts';
import { failuresOf, isOnItsWay, queueOf, resent, type Slot } from './slot.ts';
import { PAGE_SIZE } from './table.ts';
import type { Valuer } from './valuer.ts';

export interface PlannedPush {
  platform: string;
  shop: string;
  itemId: string;
  sku: string;
  stock: number;
  /** What the platform is known to have. */
  known?: number;
}

export interface FullSyncProgress {
  total: number;
  done: number;
}

export interface FullSyncOptions extends ShopFilter, WaitOptions {
  onProgress?(progress: FullSyncProgress): unknown;
}

export interface ShelvesParts {
  readonly context: Context;
  readonly connections: Connections;
  readonly links: Links;
  readonly valuer: Valuer;
  readonly deliveries: Deliveries;
  readonly progress: Progress;
}

interface Suspect {
  readonly slot: Slot;
  readonly value: number;
  readonly actual: number | null;
}

/** Work on whole shops: dry runs, full syncs and reading back. */
export class Shelves {
  readonly #parts: ShelvesParts;

  constructor(parts: ShelvesParts) {
    this.#parts = parts;
  }

  async *dryRun(filter: ShopFilter | undefined): AsyncGenerator<PlannedPush> {
    const { links } = this.#parts;
    for (const shop of await links.shops(filter))
      for await (const page of links.slotsOf(shop)) yield* await this.#plan(shop, page);
  }

  async dryRunLink(command: LinkCommand): Promise<PlannedPush[]> {
    const { shop, slots } = plannedLinks(command);
    const pushes: PlannedPush[] = [];
    for (const some of chunks(slots, PAGE_SIZE)) {
      const stored = await this.#parts.links.find(
        shop,
        some.map(({ itemId }) => itemId),
      );
      const next = some.map((slot) => relinked(stored.get(slot.itemId), slot, 0) ?? (stored.get(slot.itemId) as Slot));
      pushes.push(...(await this.#plan(shop, next)));
    }
    return pushes;
  }

  /** Once they are queued, the pushes go on even if the caller stops waiting. */
  async fullSync({ onProgress, signal, ...filter }: FullSyncOptions): Promise<{ total: number; failed: number }> {
    const { links, progress } = this.#parts;
    const shops = await links.shops(filter);
    const totals = new Map<Shop, number>();
    for (const shop of shops) totals.set(shop, await this.#queueAll(shop, signal));
    const total = [...totals.values()].reduce((sum, count) => sum + count, 0);
    let told = -1;
    const tell = async (done: number): Promise<void> => {
      if (done > told) await onProgress?.({ total, done });
      told = Math.max(told, done);
    };
    await progress.until(
      async () => {
        const left = await this.#leftOf(totals, onProgress !== undefined);
        if (left > 0) await tell(Math.max(0, total - left));
        return left === 0;
      },
      { signal },
    );
    await progress.sent({ signal }, shops);
    await tell(total);
    return { total, failed: await this.#failedOf(shops) };
  }

  copy(filter: ShopFilter = {}): Copy {
    return { name: this.#parts.context.settings.name, compare: (options) => this.#compare(filter, options) };
  }

  async #plan({ platform, shop }: Shop, slots: readonly Slot[]): Promise<PlannedPush[]> {
    const { connections, valuer } = this.#parts;
    const stocks = await valuer.stocks((await connections.get(platform)).gateway, slots);
    return slots.flatMap(({ itemId, source = '', known }, index) => {
      const stock = stocks[index];
      if (stock === undefined || stock === known) return [];
      return { platform, shop, itemId, sku: parseLevelKey(source).sku, stock, known };
    });
  }

  async #queueAll(shop: Shop, signal: AbortSignal | undefined): Promise<number> {
    const { context, links } = this.#parts;
    const now = await context.now();
    let count = 0;
    for await (const page of links.slotsOf(shop)) {
      signal?.throwIfAborted();
      count += (await context.slots.update(page, resent('bulk', now))).length;
    }
    return count;
  }

  /** Forgets each shop that is done. Unless it is exact, it tells only whether any is left. */
  async #leftOf(shops: Map<Shop, number>, isExact: boolean): Promise<number> {
    const { store } = this.#parts.context.settings;
    let left = 0;
    for (const shop of shops.keys()) {
      const line = queueOf('bulk', { ...shop, operation: 'stock' });
      const count = isExact ? await store.count('queue', line) : (await store.line('queue', { line, limit: 1 })).length;
      if (count === 0) shops.delete(shop);
      else if (!isExact) return count;
      left += count;
    }
    return left;
  }

  async #failedOf(shops: readonly Shop[]): Promise<number> {
    const names = new Set(shops.map(({ platform, shop }) => JSON.stringify([platform, shop])));
    let failed = 0;
    for (const platform of new Set(shops.map((shop) => shop.platform))) {
      for await (const page of this.#parts.context.slots.walk('list', { line: failuresOf(platform) })) {
        failed += page.filter(({ source, shop }) => source && names.has(JSON.stringify([platform, shop]))).length;
      }
    }
    return failed;
  }

  /** A shop that cannot be read keeps none of the others from being checked. */
  async *#compare(filter: ShopFilter, options: CompareOptions): AsyncGenerator<Comparison> {
    const errors: unknown[] = [];
    for (const shop of await this.#parts.links.shops(filter)) {
      try {
        yield await this.#compareShop(shop, options);
      } catch (error) {
        options.signal.throwIfAborted();
        errors.push(error);
      }
    }
    if (errors.length > 0) throw errors[0];
  }

  async #compareShop(shop: Shop, { repair, signal }: CompareOptions): Promise<Comparison> {
    const { context, connections, links, valuer } = this.#parts;
    const { gateway } = await connections.get(shop.platform);
    // Read before the shelves, so that any push in between shows as a changed stamp.
    const expected: Omit<Suspect, 'actual'>[] = [];
    for await (const page of links.slotsOf(shop)) {
      const stocks = await valuer.stocks(gateway, page);
      expected.push(
        ...page.flatMap((slot, index) => (stocks[index] === undefined ? [] : { slot, value: stocks[index] })),
      );
    }
    const shelf = new Map<string, number | undefined>();
    for await (const page of cataloguePages(gateway.protocol, gateway.caller({ signal }), {
      ...shop,
      stockOnly: true,
    })) {
      for (const { itemId, stock } of page) shelf.set(itemId, stock);
    }
    const suspects = expected
      .map((item): Suspect => ({ ...item, actual: shelf.get(item.slot.itemId) ?? null }))
      .filter(({ slot, value, actual }) => actual !== value && !isOnItsWay(slot));
    if (suspects.length === 0) return { checked: expected.length, differences: [] };
    // A sale whose push is still on its way has lowered the shelf; raising it again would sell those goods twice.
    await sleep(context.settings.settleMs, undefined, { signal });
    if (await this.#parts.progress.isActive()) await this.#parts.progress.queued({ signal });
    const drift = await this.#unmoved(gateway, suspects);
    const parcels = repair && drift.length > 0 ? await this.#parts.deliveries.deliver(gateway, drift) : [];
    const repaired = new Set(parcels.filter(({ state }) => state === 'delivered').map(({ itemId }) => itemId));
    const differenceOf = ({ slot: { platform, itemId, source = '' }, value, actual }: Suspect): Difference => ({
      subject: { platform, shop: shop.shop, itemId, location: shop.location, sku: parseLevelKey(source).sku },
      expected: value,
      actual,
      repaired: repaired.has(itemId),
    });
    return { checked: expected.length, differences: drift.map(differenceOf) };
  }

  async #unmoved(gateway: Gateway, suspects: readonly Suspect[]): Promise<Suspect[]> {
    const unmoved: Suspect[] = [];
    for (const some of chunks(suspects, PAGE_SIZE)) {
      const slots = some.map(({ slot }) => slot);
      const stamps = new Map(
        (await this.#parts.context.slots.read(slots.map(({ key }) => key))).map(({ key, stamp }) => [key, stamp]),
      );
      const stocks = await this.#parts.valuer.stocks(gateway, slots);
      unmoved.push(
        ...some.filter(({ slot, value }, index) => stamps.get(slot.key) === slot.stamp && stocks[index] === value),
      );
    }
    return unmoved;
  }
}
