import { randomUUID } from 'node:crypto';
import type { PlatformOptions, Product, ShelfItem } from '@kucun/core';
import {
  type Call,
  type Caller,
  type Change,
  type Complaint,
  fieldsIn,
  fieldsOut,
  input,
  type Mapping,
  numberOf,
  type Params,
  type Protocol,
  productOut,
  type Reply,
  recordOf,
  recordsOf,
  type ShopIds,
  type SignedRequest,
  textOf,
  unwrap,
  type Write,
} from '@kucun/core/platform';
import { type OrderStatuses, ordersOf } from './orders.ts';
import { decrypt, sign } from './sign.ts';
import { CODES, MAPPINGS } from './tables.ts';

export interface JdOptions extends PlatformOptions {
  appKey: string;
  secret: string;
  /** What a push's `statusId` means, beside paid, cancelled and completed. No status of a granted refund is known. */
  orderStatuses?: OrderStatuses;
}

type Fields = Mapping['fields'];

const CHINA_OFFSET_MS = 8 * 3_600_000;
/** Well within the six minutes that JD allows. */
const STAMP_AHEAD_MS_MAX = 60_000;
const KINDS = ['paid', 'dispatched', 'completed', 'cancelled', 'refunded', 'other'];

function encode(write: Write, shop: string, changes: readonly Change[], fields: Fields): Params {
  if (write !== 'create' && write !== 'update') {
    return fieldsOut(fields, { shop, items: changes.map(({ itemId, value }) => fieldsOut(fields, { itemId, value })) });
  }
  const { itemId, value } = changes[0] as Change<Product>;
  const weightKg = value.weightGrams === undefined ? undefined : value.weightGrams / 1000;
  return productOut(fields, value, { traceId: randomUUID(), itemId, weightKg });
}

function complaintOf(layer: Params): Complaint | undefined {
  const code = textOf(layer.retCode ?? layer.code ?? layer.resultCode ?? layer.errorCode);
  const message = textOf(layer.retMsg ?? layer.msg ?? layer.failedDetail ?? layer.resultMsg ?? layer.errorMessage);
  return code === undefined || code === '0' ? undefined : { code, message: message ?? '' };
}

/** Three layers each have a code: the gateway, the service, and the item. */
function read(body: unknown, fields: Fields, secret: string): Reply | undefined {
  const outer = recordOf(body);
  if (outer.code === undefined) return undefined;
  const refused = complaintOf(outer);
  if (refused) return { fault: refused };
  const encrypted = textOf(outer.encryptData)?.trim();
  const inner = recordOf(encrypted ? decrypt(encrypted, secret) : outer.data);
  if ((inner.retCode ?? inner.code) === undefined) return undefined;
  const data = unwrap(inner.data ?? inner.result);
  const entries = Array.isArray(data) ? recordsOf(data) : [recordOf(data)];
  const itemOf = (entry: Params): string | undefined => textOf(entry[fields.itemId ?? 'outSkuId']);
  const fault = complaintOf(inner);
  const items = entries.flatMap((entry) => {
    const complaint = complaintOf(entry);
    return complaint ? { ...complaint, itemId: itemOf(entry) } : [];
  });
  // Under a code that is not 0, nothing says that the items which are not listed were done.
  return { data, fault, items, isRestUnconfirmed: fault !== undefined };
}

/** The catalogue is the merchant's, and has no stock: each page is followed by a read of the shop's. */
async function* catalogue(caller: Caller, { shop, platformShopId = shop }: ShopIds): AsyncGenerator<ShelfItem[]> {
  const { fields, batchSize: pageSize = 1 } = caller.mappings.catalogue;
  const mapping = caller.mappings.shelf as Mapping;
  for (let pageNo = 1, found = pageSize; found >= pageSize; pageNo++) {
    const page = recordOf(await caller.call(caller.mappings.catalogue, { params: { pageNo, pageSize } }));
    const skus = recordsOf(page.result).map((sku) => fieldsIn(fields, sku));
    found = skus.length;
    if (found === 0) return;
    const items = skus.map(({ platformId }) => fieldsOut(mapping.fields, { shop: platformShopId, platformId }));
    const rows = recordsOf(await caller.call(mapping, { params: fieldsOut(mapping.fields, { items }) }));
    const stocks = new Map(
      rows.map((row) => fieldsIn(mapping.fields, row)).map((row) => [textOf(row.platformId), row]),
    );
    yield skus.flatMap((sku): ShelfItem[] => {
      const [row, itemId] = [stocks.get(textOf(sku.platformId)), textOf(sku.itemId)];
      if (!row || itemId === undefined) return [];
      const stock = (numberOf(row.usable) ?? 0) + (numberOf(row.locked) ?? 0) + (numberOf(row.ordered) ?? 0);
      const listed = row.offSale === undefined ? undefined : numberOf(row.offSale) === 0;
      return [{ itemId, productId: itemId, name: textOf(sku.name), stock, listed }];
    });
  }
}

export function protocolOf({ appKey, secret, orderStatuses = {} }: JdOptions): Protocol {
  for (const [status, kind] of Object.entries(input.object(orderStatuses, 'orderStatuses'))) {
    if (!KINDS.includes(kind)) throw input.expected(`orderStatuses.${status}`, `one of ${KINDS.join(', ')}`, kind);
  }

  const used = new Map<string, number>();

  /** JD asks that no signed request comes twice, so a repeat within one second is stamped a second later. */
  function signed(baseUrl: string, { endpoint, params = {} }: Call, token: string | undefined): SignedRequest {
    const now = Date.now();
    const json = JSON.stringify(params);
    for (const [signature, at] of used) if (at < now - 1000) used.delete(signature);
    for (let at = now; ; at += 1000) {
      const timestamp = new Date(at + CHINA_OFFSET_MS).toISOString().slice(0, 19).replace('T', ' ');
      const form = {
        ...(token && { token }),
        app_key: appKey,
        timestamp,
        format: 'json',
        v: '1.0',
        jd_param_json: json,
      };
      const signature = sign({ secret, params: form });
      if (used.has(signature) && at - now < STAMP_AHEAD_MS_MAX) continue;
      used.set(signature, at);
      return { url: baseUrl + endpoint, body: new URLSearchParams({ ...form, sign: signature }) };
    }
  }

  return {
    kind: 'jd',
    credentials: { appKey, secret },
    baseUrl: 'https://openapi.jddj.com/djapi/',
    mappings: MAPPINGS,
    codes: CODES,
    rateLimit: { requests: 300, perMs: 60_000 },
    rateLimitScope: 'endpoint',
    barMs: 60_000,
    stockMax: 99_999,
    priceFenMax: 99_999_900,
    subtractsOpenOrders: true,
    encode,
    sign: signed,
    read: (body, fields) => read(body, fields, secret),
    catalogue,
    orders: ordersOf(secret, orderStatuses),
  };
}
