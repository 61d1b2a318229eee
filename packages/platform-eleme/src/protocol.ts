import type { PlatformOptions, Product, ShelfItem } from '@kucun/core';
import {
  type Caller,
  type Change,
  detailOf,
  fieldsIn,
  fieldsOut,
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
  textOf,
  type Write,
} from '@kucun/core/platform';
import { ordersOf } from './orders.ts';
import { type Credentials, envelope } from './sign.ts';
import { CODES, MAPPINGS } from './tables.ts';

export interface ElemeOptions extends PlatformOptions, Credentials {}

type Fields = Mapping['fields'];

/** Batches are delimited text with no escape, so such a code would change another item. */
function refuse(_: Write, { itemId }: Change): string | undefined {
  return /[:;,]/.test(itemId)
    ? 'Ele.me cannot take a code with a colon, semicolon or comma. Link it under another itemId.'
    : undefined;
}

function encode(write: Write, shop: string, changes: readonly Change[], fields: Fields): Params {
  if (write === 'list' || write === 'delist')
    return fieldsOut(fields, { shop, items: changes.map(({ itemId }) => itemId).join() });
  if (write === 'stock' || write === 'price') {
    return fieldsOut(fields, { shop, items: changes.map(({ itemId, value }) => `${itemId}:${value}`).join(';') });
  }
  const { itemId, value } = changes[0] as Change<Product>;
  const images = value.images?.map((url, index) => ({ url, is_master: Number(index === 0) }));
  return productOut(fields, value, { shop, itemId, images });
}

/** A list that cannot be read stands for a failure that names no item. */
function failuresIn(place: unknown): Params[] {
  const list = recordOf(place).failed_list;
  const entries = recordsOf(list);
  const isGarbled = list === undefined ? textOf(place)?.includes('failed_list') : detailOf(list) !== undefined;
  return entries.length === 0 && isGarbled ? [{ error_msg: 'Its list of failures could not be read.' }] : entries;
}

/** Failed items are listed inside the text of `error`, or under `data`, even beside an `errno` of 0. */
function read(reply: unknown, fields: Fields): Reply | undefined {
  const { errno, error, data } = recordOf(recordOf(reply).body);
  const code = textOf(errno);
  if (code === undefined) return undefined;
  const items = [error, data].flatMap(failuresIn).map((entry): ItemComplaint => {
    const message = textOf(entry.error_msg) ?? '';
    const kind = message.includes('不存在') ? 'item' : undefined;
    return {
      itemId: textOf(entry[fields.itemId ?? 'custom_sku_id']),
      kind,
      code: textOf(entry.error_no) ?? 'ITEM_FAILED',
      message,
    };
  });
  return {
    data,
    items,
    fault: code === '0' ? undefined : { code, message: textOf(error) ?? '' },
    // Only under these two is it known that what is not listed was done.
    isRestUnconfirmed: code !== '0' && code !== '500001',
  };
}

async function* catalogue(caller: Caller, { shop }: ShopIds): AsyncGenerator<ShelfItem[]> {
  const { fields, batchSize: pagesize = 1 } = caller.mappings.catalogue;
  for (let page = 1, more = true; more; page++) {
    const params = { ...fieldsOut(fields, { shop }), page, pagesize };
    const data = await caller.call(caller.mappings.catalogue, { shop, params });
    const { pages } = recordOf(data);
    const rows = pageOf(data, 'list').map((row) => fieldsIn(fields, row));
    more = rows.length > 0 && page < (numberOf(pages) ?? (rows.length < pagesize ? 0 : Infinity));
    yield rows.flatMap(({ itemId: code, name, stock, priceFen, status }): ShelfItem[] => {
      const itemId = textOf(code);
      if (itemId === undefined) return [];
      const listed = status === undefined ? undefined : numberOf(status) === 1;
      return [
        { itemId, productId: itemId, name: textOf(name), stock: numberOf(stock), priceFen: numberOf(priceFen), listed },
      ];
    });
  }
}

export function protocolOf({ source, secret }: ElemeOptions): Protocol {
  const credentials = { source, secret };
  return {
    kind: 'eleme',
    credentials,
    baseUrl: 'https://api-be.ele.me/',
    mappings: MAPPINGS,
    codes: CODES,
    rateLimit: { requests: 10, perMs: 1000 },
    rateLimitScope: 'account',
    barMs: 1000,
    stockMax: 99_999,
    priceFenMax: 99_999_900,
    refuse,
    encode,
    sign: (url, { endpoint, params = {} }, token) => ({
      url,
      body: new URLSearchParams(envelope(credentials, endpoint, params, token)),
    }),
    read,
    catalogue,
    orders: ordersOf(credentials),
  };
}
