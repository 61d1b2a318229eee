import * as input from '../ledger/input.ts';
import { checkedValue, VALUE_FIELDS } from '../platform/changes.ts';
import { type ItemResult, resultOf, type SendResult, type TryOptions, triesOf } from '../platform/client.ts';
import type { Operation, ProductChanges, Value } from '../platform/protocol.ts';
import { invalidInput } from '../support/errors.ts';
import { groupBy } from '../support/pages.ts';
import type { Connections } from './connections.ts';
import type { Context } from './context.ts';
import type { Deliveries, Load } from './delivery.ts';
import type { Links, Shop, ShopFilter } from './links.ts';
import { emptySlot, type Slot, slotKey } from './slot.ts';

/** An item by its SKU, or by the platform's codes. */
export interface CallItem {
  sku?: string;
  itemId?: string;
  productId?: string;
}

/** Goes to every linked shop that fits. A shop that is named with its platform need not be linked. */
export interface SyncCall<Fields = unknown> extends ShopFilter {
  items: readonly (CallItem & Fields)[];
}

export interface SyncCallOptions extends TryOptions {
  /** False records a failure, but leaves its retry to you. Default true. */
  retryLater?: boolean;
}

export interface SyncItemResult extends ItemResult {
  platform: string;
  shop: string;
}

type Target = Pick<Shop, 'platform' | 'shop'> & Partial<Shop>;

interface Wish extends CallItem {
  readonly value: Value;
}

interface Placed extends Load {
  readonly productId: string | undefined;
}

function wishesOf(operation: Operation, items: readonly CallItem[], fixed: Value | undefined): Wish[] {
  const wishes: Wish[] = [];
  input.each(items, 'items', (item) => {
    const { sku, itemId, productId } = item;
    for (const [field, code] of Object.entries({ sku, itemId, productId })) {
      if (code !== undefined || (field === 'sku' && itemId === undefined)) input.id(code, field);
    }
    wishes.push({
      sku,
      itemId,
      productId,
      value: fixed ?? checkedValue(operation, Reflect.get(item, VALUE_FIELDS[operation])),
    });
  });
  return wishes;
}

/** Sends the host's own values at once, from the calling process, with the same durability as the ledger's. */
export class HostCalls {
  readonly #context: Context;
  readonly #connections: Connections;
  readonly #links: Links;
  readonly #deliveries: Deliveries;

  constructor(context: Context, connections: Connections, links: Links, deliveries: Deliveries) {
    this.#context = context;
    this.#connections = connections;
    this.#links = links;
    this.#deliveries = deliveries;
  }

  async send(
    operation: Operation,
    call: SyncCall,
    options: SyncCallOptions = {},
    fixed?: Value,
  ): Promise<SendResult<SyncItemResult>> {
    const { items, ...filter } = input.object(call, 'The call');
    const wishes = wishesOf(operation, items, fixed);
    const tries = triesOf(options);
    const once = input.flag(options.retryLater ?? true, 'retryLater') ? undefined : true;
    const isNamed = filter.platform !== undefined && filter.shop !== undefined;
    const shops: Target[] = await this.#links.shops(filter);
    if (shops.length === 0 && isNamed && filter.location === undefined) shops.push(filter as Target);
    const unplaced = new Set(wishes);
    const loads: Placed[][] = [];
    for (const shop of shops) loads.push(await this.#place(operation, shop, wishes, isNamed, unplaced));
    for (const { sku, itemId } of unplaced) {
      throw invalidInput(
        `${JSON.stringify(itemId ?? sku)} is linked to no shop that fits. Link it, or name a platform and shop.`,
      );
    }
    const results = (await Promise.all(loads.map((some) => this.#deliver(operation, some, tries, once)))).flat();
    return { ok: results.every(({ state }) => state !== 'failed'), items: results };
  }

  async #place(
    operation: Operation,
    target: Target,
    wishes: Wish[],
    isNamed: boolean,
    unplaced: Set<Wish>,
  ): Promise<Placed[]> {
    const { platform, shop } = target;
    const linksOf = await this.#linksOf(target, wishes);
    const loads = new Map<string, Placed>();
    for (const wish of wishes) {
      const links = linksOf(wish);
      const named = `${JSON.stringify(wish.itemId ?? wish.sku)} in ${platform}'s shop ${JSON.stringify(shop)}`;
      if (operation === 'stock' && links.length > 0)
        throw invalidInput(`The stock of ${named} follows the ledger. Change it there.`);
      if (operation !== 'listing' && links.length > 1)
        throw invalidInput(`${named} has several listings. Name the itemId.`);
      const own = { itemId: (wish.itemId ?? wish.sku) as string, productId: wish.sku };
      for (const { itemId, productId } of links.length > 0 || !isNamed ? links : [own]) {
        const key = slotKey({ platform, shop, operation, itemId });
        if (loads.has(key)) throw invalidInput(`${named} is given twice.`);
        loads.set(key, { slot: emptySlot(key), value: wish.value, productId: wish.productId ?? productId });
        unplaced.delete(wish);
      }
    }
    return [...loads.values()];
  }

  async #linksOf({ platform, shop, owner, location }: Target, wishes: Wish[]): Promise<(wish: Wish) => Slot[]> {
    const sourceOf = ({ sku = '' }: Wish): string =>
      location === undefined ? '' : input.level({ owner, location, sku });
    const sources = new Set(wishes.filter(({ itemId }) => itemId === undefined).map(sourceOf));
    const following = (await this.#context.slots.following([...sources])).filter(
      (slot) => slot.platform === platform && slot.shop === shop,
    );
    const bySource = groupBy(following, ({ source }) => source);
    const byItem = await this.#links.find(
      { platform, shop },
      wishes.map(({ itemId, sku }) => itemId ?? (sku as string)),
    );
    return (wish: Wish): Slot[] => {
      if (wish.itemId !== undefined) return [byItem.get(wish.itemId) ?? []].flat();
      const links = bySource.get(sourceOf(wish)) ?? [];
      if (links.length > 0 || !byItem.has(wish.sku as string)) return links;
      throw invalidInput(
        `${JSON.stringify(wish.sku)} is the itemId of another SKU in ${platform}'s shop ${JSON.stringify(shop)}.`,
      );
    };
  }

  async #deliver(
    operation: Operation,
    loads: Placed[],
    tries: number | undefined,
    once: true | undefined,
  ): Promise<SyncItemResult[]> {
    if (!loads[0]) return [];
    const { platform, shop } = loads[0].slot;
    const productIds = new Map(loads.map(({ slot, productId }) => [slot.key, productId]));
    const wantedAt = await this.#context.now();
    const creations = operation === 'update' ? await this.#owedCreations(loads) : undefined;
    const amend = (slot: Slot, value: Value): Slot => {
      // An update holds only some fields, so those of an earlier one must go with it if that is still owed, or will be
      // once a creation has overwritten it.
      const isOwed = creations && (isOpen(slot) || (slot.wantedAt ?? 0) > (creations.get(slot.itemId) ?? Infinity));
      const wanted = isOwed ? mergedChanges(slot.wanted as ProductChanges, value as ProductChanges) : value;
      return { ...slot, wanted, wantedAt, once, productId: productIds.get(slot.key), unlinkedAt: undefined };
    };
    const { gateway } = await this.#connections.get(platform);
    const parcels = await this.#deliveries.deliver(gateway, loads, { tries, amend });
    return parcels.map((parcel) => ({ platform, shop, ...resultOf(parcel) }));
  }

  /** When each was asked for, by item id. */
  async #owedCreations(loads: readonly Load[]): Promise<Map<string, number | undefined>> {
    const slots = await this.#context.slots.read(loads.map(({ slot }) => slotKey({ ...slot, operation: 'create' })));
    return new Map(slots.filter(isOpen).map(({ itemId, wantedAt }) => [itemId, wantedAt]));
  }
}

function isOpen({ lane, flight }: Slot): boolean {
  return lane !== undefined || flight !== undefined;
}

function mergedChanges(earlier: ProductChanges, later: ProductChanges): ProductChanges {
  return { ...earlier, ...later, extra: { ...earlier.extra, ...later.extra } };
}
