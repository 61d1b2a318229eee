import type { Token } from './tokens.ts';

/**
 * - `passing`: may pass by itself; tried again.
 * - `timeout`: as `passing`, and the request may still take effect later.
 * - `rate`: over the quota; every process waits.
 * - `token`: the token is renewed once.
 * - `account`: credentials or rights; not tried again, and raises an alert.
 * - `request`: the whole request is wrong, such as its shop; not tried again.
 * - `item`: some item is wrong; the batch is halved until it is found.
 * - `unclear`: a code that is not in the table; tried again, then halved a few times.
 */
export const FAULT_KINDS = ['passing', 'timeout', 'rate', 'token', 'account', 'request', 'item', 'unclear'] as const;
export type FaultKind = (typeof FAULT_KINDS)[number];

export interface PlatformFault {
  kind: FaultKind;
  /** The platform's own, `HTTP_503`, `TIMEOUT`, a system error such as `ECONNREFUSED`, or `INVALID_ITEM`. */
  code: string;
  message: string;
}

/** What may be changed later. Price, stock and listing have calls of their own, so no retry can undo those. */
export interface ProductChanges {
  name?: string;
  description?: string;
  barcode?: string;
  categoryId?: string;
  brandId?: string;
  weightGrams?: number;
  images?: readonly string[];
  /** Sent as they are, under the platform's own names. */
  extra?: Record<string, unknown>;
}

/** It starts with no stock. */
export interface Product extends ProductChanges {
  name: string;
  priceFen: number;
}

export interface OperationValues {
  stock: number;
  price: number;
  listing: boolean;
  create: Product;
  update: ProductChanges;
}

export type Operation = keyof OperationValues;
export type Value = OperationValues[Operation];
export const OPERATIONS: readonly Operation[] = ['stock', 'price', 'listing', 'create', 'update'];

/** An operation's name in the mappings, where listing is two. */
export type Write = Exclude<Operation, 'listing'> | 'list' | 'delist';

export interface Change<Of extends Value = Value> {
  readonly itemId: string;
  readonly productId: string;
  readonly value: Of;
}

export interface RateLimit {
  requests: number;
  perMs: number;
}

/** How one operation is spoken. Plain JSON. */
export interface Mapping {
  /** A path below `baseUrl`, or a command's name. */
  endpoint: string;
  /** Items in a request, or in a page. */
  batchSize?: number;
  rateLimit?: RateLimit;
  /** Our name for a field, and the platform's. */
  fields: Record<string, string>;
  /** Constants that are added to each request. */
  params?: Record<string, unknown>;
}

export type Mappings = Record<Write | 'catalogue', Mapping> & Record<string, Mapping>;
export type Params = Record<string, unknown>;

export interface Call {
  endpoint: string;
  params?: Params;
  /** Chooses the token, where each shop has its own. */
  shop?: string;
  /** Default `POST`. */
  method?: 'GET' | 'POST';
}

export interface SignedRequest {
  url: string;
  /** A form. Without one, the request is a GET. */
  body?: URLSearchParams;
}

/** Without a `kind`, the table of codes gives it. */
export type Complaint = Omit<PlatformFault, 'kind'> & { kind?: FaultKind };

export interface ItemComplaint extends Complaint {
  itemId?: string;
  productId?: string;
}

export interface Reply {
  data?: unknown;
  /** Of the whole request. It gives way to `items` if each of those names an item that was sent. */
  fault?: Complaint;
  items?: readonly ItemComplaint[];
  /** The items that are not listed as failed are not confirmed either, and go again without those. */
  isRestUnconfirmed?: boolean;
}

/** An item as a platform has it. A field that the platform does not tell is absent. */
export interface ShelfItem {
  itemId: string;
  productId: string;
  name?: string;
  /** Comparable with what was pushed. */
  stock?: number;
  priceFen?: number;
  listed?: boolean;
}

export interface ShopIds {
  shop: string;
  /** The platform's own id for the shop, where a call needs it and it differs. */
  platformShopId?: string;
}

export interface CatalogueQuery extends ShopIds {
  /** Leaves out what would cost further requests, such as JD's prices. */
  stockOnly?: boolean;
}

/** The pipeline, for the reads that a protocol makes itself. */
export interface Caller {
  readonly mappings: Mappings;
  /** Gives the reply's data, or throws. */
  call(mapping: Mapping, call: Omit<Call, 'endpoint'>): Promise<unknown>;
}

export interface OrderLine {
  itemId: string;
  /** Listed packs. NaN if it could not be read. */
  quantity: number;
}

export interface OrderMessage {
  kind: 'paid' | 'dispatched' | 'completed' | 'cancelled' | 'refunded' | 'other';
  /** Empty for a message that is about no order. */
  orderId: string;
  shop?: string;
  /** For a refund, what is refunded; absent if that is the whole order. */
  lines?: OrderLine[];
  refundId?: string;
  /** The platform's own fields, less signatures and tokens. Integers past 2^53 are strings. */
  payload: Record<string, unknown>;
}

export interface Push {
  method: string;
  /** The callback's address as the platform knows it, with no query. */
  url: string;
  /** The query and the form, decoded once. */
  params: Record<string, string>;
}

export type PushOutcome = 'accepted' | 'rejected' | 'again';

export interface OrderProtocol {
  /** `undefined` if the signature is wrong; `null` for a probe, which only needs its answer. */
  read(push: Push): OrderMessage | null | undefined;
  /** The JSON to answer with. */
  answer(push: Push, outcome: PushOutcome, message?: OrderMessage): unknown;
  /** Asks for the shop and lines of an order whose message had none. */
  order(caller: Caller, message: OrderMessage): Promise<{ shop: string; lines: OrderLine[] }>;
  /** Where a refund's message has no lines, asks for them, and for its order if the message does not name that. */
  refund?(caller: Caller, message: OrderMessage): Promise<{ orderId?: string; lines: OrderLine[] }>;
}

/** For a platform that pushes new tokens. Each `caller` has the new one. */
export interface TokenPushProtocol {
  /** `undefined` if it holds no token. */
  read(push: Push): { token: Token; merchantId: string } | undefined;
  answer(outcome: PushOutcome): unknown;
  /** Makes a call that changes nothing, and throws if that is refused. */
  prove(caller: Caller): Promise<void>;
  /** Tells the platform that the old one is no longer used. */
  confirm(caller: Caller, oldToken: string, newToken: string): Promise<void>;
}

/** All that is a platform's own, for one set of credentials. */
export interface Protocol {
  readonly kind: string;
  /** By the names of their options. The first names the account and is no secret. */
  readonly credentials: Readonly<Record<string, string>>;
  readonly baseUrl: string;
  readonly mappings: Mappings;
  readonly codes: Readonly<Record<string, FaultKind>>;
  /** For each mapping that names none. */
  readonly rateLimit: RateLimit;
  readonly rateLimitScope: 'account' | 'endpoint';
  /** How long to wait after being told that the quota is spent. */
  readonly barMs: number;
  readonly stockMax: number;
  readonly priceFenMax: number;
  /** The platform takes its own open orders off the stock that it is told. */
  readonly subtractsOpenOrders?: boolean;
  readonly tokenPerShop?: boolean;
  /** Why this item cannot be put in a request. */
  refuse?(write: Write, change: Change): string | undefined;
  encode(write: Write, shop: string, changes: readonly Change[], fields: Mapping['fields']): Params;
  sign(baseUrl: string, call: Call, token: string | undefined): SignedRequest;
  /**
   * `undefined` if the body is not one of this platform's replies. After a write, a reply with no complaint counts
   * as delivery, so give one only where the body says so.
   */
  read(body: unknown, fields: Mapping['fields'], isWrite: boolean): Reply | undefined;
  catalogue(caller: Caller, query: CatalogueQuery): AsyncIterable<ShelfItem[]>;
  refreshToken?(caller: Caller, refreshToken: string): Promise<Token>;
  readonly orders?: OrderProtocol;
  readonly tokenPush?: TokenPushProtocol;
}
