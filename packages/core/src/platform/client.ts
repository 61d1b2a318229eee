import * as input from '../support/input.ts';
import { memoryTasks } from '../tasks/memory-tasks.ts';
import { cataloguePages } from './catalogue.ts';
import { checkedChanges, type ItemIds } from './changes.ts';
import { Gateway, type Surroundings } from './gateway.ts';
import { checkedEndpoint } from './mappings.ts';
import { checkedTries, type PlatformOptions, settingsOf } from './options.ts';
import type {
  Call,
  CatalogueQuery,
  Operation,
  PlatformFault,
  Product,
  ProductChanges,
  Protocol,
  ShelfItem,
  Value,
} from './protocol.ts';
import { type FailedTry, type Parcel, parcelOf, Shipment } from './shipment.ts';
import { memoryVault } from './tokens.ts';

export interface ShopItems<Fields = unknown> {
  shop: string;
  /** Up to 10,000, which are sent in batches. */
  items: readonly (ItemIds & Fields)[];
}

export interface TryOptions {
  /** Including the first. */
  tries?: number;
}

export interface ItemResult {
  itemId: string;
  /** `superseded`: a later call for the same item took its place. */
  state: 'delivered' | 'failed' | 'superseded';
  /** Why it failed. */
  cause?: PlatformFault;
  log: FailedTry[];
}

export interface SendResult<Item = ItemResult> {
  /** No item failed. */
  ok: boolean;
  items: Item[];
}

export function resultOf({ itemId, state, log }: Parcel): ItemResult {
  const last = log.at(-1);
  if (state === 'delivered' || state === 'superseded') return { itemId, state, log };
  return { itemId, state: 'failed', cause: last && { kind: last.kind, code: last.code, message: last.message }, log };
}

export function triesOf(options: TryOptions): number | undefined {
  return input.object(options, 'The options').tries === undefined ? undefined : checkedTries(options.tries);
}

/** Makes an account's gateway, with other credentials if any are given. */
export type Connect = (
  surroundings: Surroundings,
  account?: { credentials: Readonly<Record<string, string>>; keepsToken: boolean },
) => Gateway;

/** One account on one platform. Writes answer for each item; only bad input, reads and raw calls throw. */
export class PlatformClient {
  /** Such as `meituan`. */
  readonly kind: string;
  /** @internal For the sync client. */
  readonly connect: Connect;
  readonly #gateway: Gateway;
  readonly #latest: Map<string, Parcel> = new Map();

  constructor(gateway: Gateway, connect: Connect) {
    this.kind = gateway.protocol.kind;
    this.connect = connect;
    this.#gateway = gateway;
  }

  /** Each quantity is rounded down, and kept between 0 and the platform's maximum. */
  setStock(call: ShopItems<{ quantity: number }>, options?: TryOptions): Promise<SendResult> {
    return this.#send('stock', call, options);
  }

  setPrice(call: ShopItems<{ priceFen: number }>, options?: TryOptions): Promise<SendResult> {
    return this.#send('price', call, options);
  }

  /** Puts items on sale. */
  list(call: ShopItems, options?: TryOptions): Promise<SendResult> {
    return this.#send('listing', call, options, true);
  }

  /** Takes items off sale. */
  delist(call: ShopItems, options?: TryOptions): Promise<SendResult> {
    return this.#send('listing', call, options, false);
  }

  /** A new product starts with no stock. */
  createProducts(call: ShopItems<{ product: Product }>, options?: TryOptions): Promise<SendResult> {
    return this.#send('create', call, options);
  }

  updateProducts(call: ShopItems<{ product: ProductChanges }>, options?: TryOptions): Promise<SendResult> {
    return this.#send('update', call, options);
  }

  /** Every item of a shop, read a page at a time. */
  async *catalogue(query: CatalogueQuery, options: TryOptions = {}): AsyncGenerator<ShelfItem> {
    input.id(input.object(query, 'The query').shop, 'shop');
    if (query.platformShopId !== undefined) input.id(query.platformShopId, 'platformShopId');
    input.flag(query.stockOnly, 'stockOnly');
    const caller = this.#gateway.caller({ tries: triesOf(options) });
    for await (const page of cataloguePages(this.#gateway.protocol, caller, query)) yield* page;
  }

  /** Any other endpoint, signed and within the quota. It may not be safe to repeat, so by default it has one try. */
  async call<Data = unknown>(call: Call, options: TryOptions = {}): Promise<Data> {
    const { endpoint, shop, method = 'POST', params = {} } = input.object(call, 'The call');
    if (shop !== undefined) input.id(shop, 'shop');
    if (method !== 'GET' && method !== 'POST') throw input.expected('method', '"GET" or "POST"', method);
    const known = Object.values(this.#gateway.mappings).find((mapping) => mapping.endpoint === endpoint);
    const mapping = { endpoint: checkedEndpoint(endpoint, 'endpoint'), rateLimit: known?.rateLimit, fields: {} };
    const rest = { shop, method, params: input.json(input.object(params, 'params'), 'params') };
    return (await this.#gateway.caller({ tries: triesOf(options) ?? 1 }).call(mapping, rest)) as Data;
  }

  async #send(operation: Operation, call: ShopItems, options: TryOptions = {}, fixed?: Value): Promise<SendResult> {
    const shop = input.id(input.object(call, 'The call').shop, 'shop');
    const parcels = checkedChanges(operation, call.items, fixed).map(parcelOf);
    const tries = triesOf(options);
    const keyOf = ({ itemId }: Parcel): string => JSON.stringify([operation, shop, itemId]);
    // The retry of an older value must not follow a newer one. An update holds only some fields, so none replaces it.
    const tracked = operation === 'update' ? [] : parcels;
    for (const parcel of tracked) this.#latest.set(keyOf(parcel), parcel);
    const revise = (open: readonly Parcel[]): void => {
      if (tracked.length === 0) return;
      for (const parcel of open) if (this.#latest.get(keyOf(parcel)) !== parcel) parcel.state = 'superseded';
    };
    try {
      await new Shipment(this.#gateway, operation, shop, { tries, revise }).send(parcels);
    } finally {
      for (const parcel of tracked) if (this.#latest.get(keyOf(parcel)) === parcel) this.#latest.delete(keyOf(parcel));
    }
    return { ok: parcels.every(({ state }) => state !== 'failed'), items: parcels.map(resultOf) };
  }
}

/** What a platform package's factory calls. */
export function createPlatformClient<Options extends PlatformOptions>(
  protocolOf: (options: Options) => Protocol,
  options: Options,
): PlatformClient {
  input.object(options, 'The options');
  const connect: Connect = (surroundings, account) => {
    if (account) input.onlyKnown(account.credentials, Object.keys(protocolOf(options).credentials), 'credentials');
    const merged = { ...options, ...account?.credentials };
    const protocol = protocolOf(merged);
    const token = account?.keepsToken === false ? undefined : options.token;
    return new Gateway(protocol, settingsOf(protocol, merged), token, surroundings);
  };
  return new PlatformClient(connect({ tasks: options.tasks ?? memoryTasks(), vault: memoryVault() }), connect);
}
