import type { PlatformOptions, Product, ShelfItem, Token } from '@kucun/core';
import {
  ask,
  type Call,
  type Caller,
  type Change,
  detailOf,
  fieldsIn,
  fieldsOut,
  groupBy,
  type ItemComplaint,
  type Mapping,
  numberOf,
  type Params,
  type Protocol,
  pageOf,
  productOut,
  type Reply,
  recordOf,
  recordsOf,
  type ShopIds,
  type SignedRequest,
  textOf,
  tokenIn,
  type Write,
} from '@kucun/core/platform';
import { ordersOf } from './orders.ts';
import { sign } from './sign.ts';
import { CODES, MAPPINGS } from './tables.ts';

export interface MeituanOptions extends PlatformOptions {
  appId: string;
  secret: string;
}

type Fields = Mapping['fields'];

function yuanOf(fen: number): string {
  return `${Math.floor(fen / 100)}.${String(fen % 100).padStart(2, '0')}`;
}

function productOf({ productId, itemId, value }: Change, fields: Fields): Params {
  const { barcode, weightGrams, images, priceFen, ...product } = value as Product;
  const [price, stock] = priceFen === undefined ? [] : [yuanOf(priceFen), '0'];
  const variant = fieldsOut(fields, { itemId, barcode, weightGrams: textOf(weightGrams), price, stock });
  // A variant that names nothing but itself could be taken for one with no price and no stock.
  const variants = Object.keys(variant).length > 1 ? [variant] : undefined;
  return productOut(fields, product, { productId, price, images: images?.join(), variants });
}

function encode(write: Write, shop: string, changes: readonly Change[], fields: Fields): Params {
  if (write === 'create' || write === 'update') {
    return fieldsOut(fields, { shop, items: changes.map((change) => productOf(change, fields)) });
  }
  const isListing = write === 'list' || write === 'delist';
  const variantOf = ({ itemId, value }: Change): Params =>
    fieldsOut(fields, { itemId, value: write === 'price' ? yuanOf(value as number) : String(value) });
  const items = [...groupBy(changes, ({ productId }) => productId)].map(([productId, variants]) =>
    fieldsOut(fields, { productId, variants: isListing ? undefined : variants.map(variantOf) }),
  );
  return fieldsOut(fields, { shop, items, value: isListing ? Number(write === 'delist') : undefined });
}

function complaintOf(entry: Params, fields: Fields): ItemComplaint {
  return {
    itemId: textOf(entry[fields.itemId ?? 'sku_id']),
    productId: textOf(entry[fields.productId ?? 'app_spu_code'] ?? entry.app_food_code),
    code: textOf(entry.code) ?? 'ITEM_FAILED',
    message: textOf(entry.msg ?? entry.error_msg) ?? '',
  };
}

/** `"ok"` is not enough: a batch that is partly done says so only in `result_code`, `msg` or `error_list`. */
function read(body: unknown, fields: Fields, isWrite: boolean): Reply | undefined {
  const reply = recordOf(body);
  const { data } = reply;
  const [resultCode, msg, error] = [reply.result_code, reply.msg, reply.error].map(detailOf);
  if (data === undefined && resultCode === undefined && error === undefined)
    return isWrite ? undefined : readToken(reply);
  const listed = recordsOf(reply.error_list);
  const items = (listed.length > 0 ? listed : recordsOf(msg)).map((entry) => complaintOf(entry, fields));
  const details = msg ?? detailOf(reply.error_list);
  if (data === 'ng' || error !== undefined || !['1', '2'].includes(resultCode ?? '1')) {
    const { code, msg: message } = recordOf(reply.error);
    const fault = { code: textOf(code) ?? 'FAILED', message: textOf(message) ?? details ?? error ?? '' };
    return { fault, items, isRestUnconfirmed: true };
  }
  if (isWrite && data !== 'ok' && (textOf(data) !== undefined || resultCode === undefined)) return undefined;
  const isGarbled = listed.length === 0 && detailOf(reply.error_list) !== undefined;
  const isPartial = resultCode === '2' || ((isWrite || data === 'ok') && details !== undefined);
  return isPartial && (items.length === 0 || isGarbled)
    ? { items: [{ code: 'PARTLY_DONE', message: details ?? '' }] }
    : { data, items };
}

/** The one reply with no `data`. */
function readToken(reply: Params): Reply | undefined {
  if (reply.access_token) return { data: reply };
  const code = textOf(reply.status);
  return code === undefined ? undefined : { fault: { kind: 'account', code, message: textOf(reply.message) ?? '' } };
}

function shelfItemsOf(entry: Params, fields: Fields): ShelfItem[] {
  const product = fieldsIn(fields, entry);
  const productId = textOf(product.productId ?? entry.app_food_code) ?? '';
  const soldOut = numberOf(product.soldOut);
  return pageOf(product.variants).map((variant): ShelfItem => {
    const { itemId, stock, price } = fieldsIn(fields, variant);
    const yuan = numberOf(price);
    return {
      itemId: textOf(itemId) ?? productId,
      productId,
      name: textOf(product.name),
      stock: numberOf(stock),
      priceFen: yuan === undefined ? undefined : Math.round(yuan * 100),
      listed: soldOut === undefined ? undefined : soldOut === 0,
    };
  });
}

async function* catalogue(caller: Caller, { shop }: ShopIds): AsyncGenerator<ShelfItem[]> {
  const { fields, batchSize: limit = 1 } = caller.mappings.catalogue;
  for (let offset = 0, found = limit; found >= limit; offset += limit) {
    const params = { ...fieldsOut(fields, { shop }), offset, limit };
    const products = pageOf(await caller.call(caller.mappings.catalogue, { method: 'GET', shop, params }));
    yield products.flatMap((product) => shelfItemsOf(product, fields));
    found = products.length;
  }
}

async function refreshToken(caller: Caller, old: string): Promise<Token> {
  const reply = recordOf(await ask(caller, 'token', { refreshToken: old }));
  return {
    accessToken: '',
    ...tokenIn(reply.access_token, reply.expires_in),
    refreshToken: textOf(reply.refresh_token),
  };
}

export function protocolOf({ appId, secret }: MeituanOptions): Protocol {
  function signed(baseUrl: string, { endpoint, params = {}, method }: Call, token: string | undefined): SignedRequest {
    const url = baseUrl + endpoint;
    const own = Object.fromEntries(Object.entries(params).map(([key, value]) => [key, textOf(value) ?? '']));
    const common = {
      app_id: appId,
      timestamp: String(Math.floor(Date.now() / 1000)),
      ...(token && { access_token: token }),
    };
    const query = { ...common, sig: sign({ url, secret, params: { ...own, ...common } }) };
    if (method === 'GET') return { url: `${url}?${new URLSearchParams({ ...own, ...query })}` };
    return { url: `${url}?${new URLSearchParams(query)}`, body: new URLSearchParams(own) };
  }

  return {
    kind: 'meituan',
    credentials: { appId, secret },
    baseUrl: 'https://waimaiopen.meituan.com/api/v1/',
    mappings: MAPPINGS,
    codes: CODES,
    rateLimit: { requests: 20, perMs: 1000 },
    rateLimitScope: 'account',
    barMs: 1000,
    stockMax: 99_999,
    priceFenMax: 3_000_000,
    tokenPerShop: true,
    encode,
    sign: signed,
    read,
    catalogue,
    refreshToken,
    orders: ordersOf(secret),
  };
}
