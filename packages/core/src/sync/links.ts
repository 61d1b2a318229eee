import * as input from '../ledger/input.ts';
import { requireOnce } from '../platform/changes.ts';
import { OPERATIONS, type ShopIds } from '../platform/protocol.ts';
import { storeOf } from '../routing/members.ts';
import { locationPrefix, parseLevelKey, STANDARD } from '../store/keys.ts';
import { invalidInput } from '../support/errors.ts';
import { chunks } from '../support/pages.ts';
import type { Connections } from './connections.ts';
import type { Context } from './context.ts';
import type { SyncRow } from './port.ts';
import { emptySlot, forgotten, isLive, type Slot, slotKey, stranded, type Terms, touched } from './slot.ts';
import { jsonCodec, nameOf, prefixOf, type Stamped, spentAt, Table } from './table.ts';

const ITEMS_MAX = 200_000;
const FILTER_FIELDS = ['platform', 'shop', 'location', 'owner'] as const;

/** How much of the stock a channel is offered. */
export interface Offer {
  /** From 0 to 1. Default 1. */
  share?: number;
  /** Units kept back, after the share. Default 0. */
  buffer?: number;
}

export interface LinkItem extends Offer {
  /** Plain stock or a kit. */
  sku: string;
  grade?: string;
  type?: string;
  /** Default: the SKU. */
  itemId?: string;
  /** Default: the SKU. */
  productId?: string;
  /** Units of the SKU in one listed pack. Default 1. */
  unitsPerPack?: number;
}

export interface Shop extends ShopIds {
  platform: string;
  location: string;
  owner: string;
}

/** Its `share` and `buffer` are for those of its items that name none. */
export interface LinkCommand extends Omit<Shop, 'owner'>, Offer {
  owner?: string;
  /** Up to 200,000. */
  items: readonly LinkItem[];
}

export interface UnlinkCommand {
  platform: string;
  shop: string;
  /** Default: the whole shop. */
  itemIds?: readonly string[];
}

/** Each field that is given narrows the choice. */
export interface ShopFilter {
  platform?: string;
  shop?: string;
  location?: string;
  owner?: string;
}

export interface Link extends Shop, Required<LinkItem> {
  /** The stock that the platform is known to have. */
  known?: number;
}

interface ShopRow extends Stamped, Shop {
  readonly unlinkedAt?: number;
}

/** A link whose `productId` changes. */
interface Correction {
  readonly was: Slot;
  readonly next: Slot;
}

function termsOf(item: LinkItem, offer: Offer): Terms | undefined {
  const { unitsPerPack = 1, share = offer.share ?? 1, buffer = offer.buffer ?? 0 } = item;
  input.quantity(unitsPerPack, 'unitsPerPack', 'above 0');
  input.quantity(buffer, 'buffer', '0 or above');
  input.share(share, 'share');
  const terms = {
    ...(unitsPerPack !== 1 && { unitsPerPack }),
    ...(share !== 1 && { share }),
    ...(buffer !== 0 && { buffer }),
  };
  return Object.keys(terms).length > 0 ? terms : undefined;
}

/** The whole command is checked before anything is stored. */
export function plannedLinks(command: LinkCommand): { shop: Shop; slots: Slot[] } {
  const { platformShopId, items } = input.object(command, 'The link');
  const shop: Shop = {
    platform: input.name(command.platform, 'platform'),
    shop: input.name(command.shop, 'shop'),
    platformShopId: platformShopId === undefined ? undefined : input.name(platformShopId, 'platformShopId'),
    location: input.name(command.location, 'location'),
    owner: input.owner(command.owner),
  };
  if (!Array.isArray(items) || items.length === 0 || items.length > ITEMS_MAX) {
    throw input.expected('items', `a list of 1 to ${ITEMS_MAX}`, items);
  }
  const [slots, seen, prefix] = [[] as Slot[], new Set<string>(), locationPrefix(shop.owner, shop.location)];
  const plan = (item: LinkItem): void => {
    const source = prefix + input.saleableItem(item);
    const itemId = input.id(item.itemId ?? item.sku, 'itemId');
    const productId = input.id(item.productId ?? item.sku, 'productId');
    requireOnce(seen, itemId);
    const address = { platform: shop.platform, shop: shop.shop, operation: 'stock', itemId } as const;
    const link = { source, productId: productId === itemId ? undefined : productId, terms: termsOf(item, command) };
    slots.push({ key: slotKey(address), stamp: 0, ...address, ...link });
  };
  for (const [index, some] of chunks<LinkItem>(items, input.LINES_MAX).entries()) {
    input.each(some, index === 0 ? 'items' : `items.slice(${index * input.LINES_MAX})`, plan);
  }
  return { shop, slots };
}

/** `undefined` if the link is as it was, so that linking at every start of the host sends nothing. */
export function relinked(current: Slot | undefined, planned: Slot, now: number): Slot | undefined {
  const { source, productId, terms } = planned;
  if (!current?.source) {
    // What the host has sent, or is sending, must not pass for a push of the level: the ledger may not have it yet.
    const start = {
      ...(current?.flight ? stranded(current, now) : (current ?? emptySlot(planned.key))),
      sentAt: undefined,
      source,
      productId,
      terms,
      wanted: undefined,
      wantedAt: undefined,
      once: undefined,
      unlinkedAt: undefined,
    };
    return forgotten(start, 'bulk', now);
  }
  const next = { ...current, source, productId, terms };
  if (productId !== current.productId) return forgotten(next, 'bulk', now);
  const isSame = source === current.source && JSON.stringify(terms) === JSON.stringify(current.terms);
  return isSame ? undefined : touched(next, 'bulk', now);
}

function toShop({ platform, shop, platformShopId, location, owner }: Shop): Shop {
  return { platform, shop, platformShopId, location, owner };
}

function toLink(shop: Shop, { source, itemId, productId = itemId, terms, known }: Slot): Link {
  const { sku, grade = STANDARD, type = STANDARD } = parseLevelKey(source as string);
  return { ...shop, sku, grade, type, itemId, productId, unitsPerPack: 1, share: 1, buffer: 0, ...terms, known };
}

/** Which shop follows which location, and which item which level. */
export class Links {
  readonly #context: Context;
  readonly #connections: Connections;
  readonly #shops: Table<ShopRow>;

  constructor(context: Context, connections: Connections) {
    this.#context = context;
    this.#connections = connections;
    const placesOf = ({ unlinkedAt }: ShopRow): Pick<SyncRow, 'list'> => ({ list: spentAt(unlinkedAt) });
    this.#shops = new Table(context.settings.store, jsonCodec(placesOf));
  }

  async link(command: LinkCommand): Promise<void> {
    const { shop, slots } = plannedLinks(command);
    await this.#connections.get(shop.platform);
    // A location that the router cannot place would fail at every turn of the worker instead.
    storeOf(this.#context.settings.ledger.store, shop.location);
    await this.#shops.change([nameOf('shop', shop.platform, shop.shop)], (row, key) => {
      const current = row?.unlinkedAt === undefined ? row : undefined;
      if (current && (current.location !== shop.location || current.owner !== shop.owner)) {
        const at = `${JSON.stringify(current.location)} of the owner ${JSON.stringify(current.owner)}`;
        throw invalidInput(`The shop ${JSON.stringify(shop.shop)} follows the location ${at}. Unlink it first.`);
      }
      const isSame = current && (shop.platformShopId ?? current.platformShopId) === current.platformShopId;
      return isSame ? undefined : { key, stamp: 0, ...shop };
    });
    const planned = new Map(slots.map((slot) => [slot.key, slot]));
    const now = await this.#context.now();
    const corrected = new Map<string, Correction>();
    await this.#context.slots.change([...planned.keys()], (slot, key) => {
      const next = planned.get(key) as Slot;
      if (slot?.source && slot.productId !== next.productId) corrected.set(slot.itemId, { was: slot, next });
      return relinked(slot, next, now);
    });
    await this.#correctProducts(corrected);
  }

  /** A price or listing took its `productId` from the link, and would be retried with the wrong one for ever. */
  async #correctProducts(byItem: ReadonlyMap<string, Correction>): Promise<void> {
    const others = OPERATIONS.filter((operation) => operation !== 'stock');
    const keys = [...byItem.values()].flatMap(({ was }) => others.map((operation) => slotKey({ ...was, operation })));
    await this.#context.slots.change(keys, (slot) => {
      if (!slot || !isLive(slot)) return undefined;
      const { was, next } = byItem.get(slot.itemId) as Correction;
      return slot.productId === was.productId ? { ...slot, productId: next.productId } : undefined;
    });
  }

  async unlink(command: UnlinkCommand): Promise<void> {
    // A misspelt `itemIds` would otherwise unlink the whole shop.
    input.onlyKnown(command, ['platform', 'shop', 'itemIds'], 'The command');
    const { itemIds } = command;
    const [platform, shop] = [input.name(command.platform, 'platform'), input.name(command.shop, 'shop')];
    const { slots } = this.#context;
    const unlinkedAt = await this.#context.now();
    const end = (slot: Slot | undefined): Slot | undefined =>
      slot && isLive(slot) ? { ...emptySlot(slot.key), unlinkedAt } : undefined;
    if (itemIds === undefined) {
      for await (const page of slots.scan(prefixOf('item', platform, shop))) await slots.update(page, end);
      await this.#shops.change([nameOf('shop', platform, shop)], (row) => row && { ...row, unlinkedAt });
      return;
    }
    if (!Array.isArray(itemIds) || itemIds.length > ITEMS_MAX)
      throw input.expected('itemIds', `a list of up to ${ITEMS_MAX}`, itemIds);
    const keysOf = (itemId: string): string[] =>
      OPERATIONS.map((operation) => slotKey({ platform, shop, operation, itemId: input.id(itemId, 'itemIds') }));
    await slots.change([...new Set(Array.from(itemIds, keysOf).flat())], end);
  }

  async shops(filter: ShopFilter = {}): Promise<Shop[]> {
    const { platform, shop } = input.object(filter, 'The filter');
    // A misspelt field would otherwise choose every shop.
    input.onlyKnown(filter, FILTER_FIELDS, 'The filter');
    const fields = FILTER_FIELDS.filter((field) => filter[field] !== undefined);
    for (const field of fields) input.name(filter[field], field);
    if (platform !== undefined) await this.#connections.get(platform);
    const rows =
      platform !== undefined && shop !== undefined
        ? await this.#shops.read([nameOf('shop', platform, shop)])
        : await this.#shops.all(platform === undefined ? prefixOf('shop') : prefixOf('shop', platform));
    const fits = (row: ShopRow): boolean => fields.every((field) => row[field] === filter[field]);
    return rows.filter((row) => row.unlinkedAt === undefined && fits(row)).map(toShop);
  }

  /** By either of its ids. */
  async shopNamed(platform: string, id: string): Promise<Shop | undefined> {
    const row = await this.#shops.get(nameOf('shop', platform, id));
    if (row && row.unlinkedAt === undefined) return toShop(row);
    return (await this.shops({ platform })).find(({ platformShopId }) => platformShopId === id);
  }

  async *slotsOf({ platform, shop }: Shop): AsyncGenerator<Slot[]> {
    for await (const page of this.#context.slots.scan(prefixOf('item', platform, shop, 'stock'))) {
      yield page.filter(({ source }) => source !== undefined);
    }
  }

  /** By item id. Items that are not linked are absent. */
  async find(
    { platform, shop }: Pick<Shop, 'platform' | 'shop'>,
    itemIds: readonly string[],
  ): Promise<Map<string, Slot>> {
    const keys = [...new Set(itemIds)].map((itemId) => slotKey({ platform, shop, operation: 'stock', itemId }));
    const slots = await this.#context.slots.read(keys);
    return new Map(slots.filter(({ source }) => source !== undefined).map((slot) => [slot.itemId, slot]));
  }

  async *list(filter?: ShopFilter): AsyncGenerator<Link> {
    for (const shop of await this.shops(filter)) {
      for await (const page of this.slotsOf(shop)) for (const slot of page) yield toLink(shop, slot);
    }
  }
}
