import { randomUUID } from 'node:crypto';
import type { PlatformOptions, Product } from '@kucun/core';
import {
  type Call,
  type Change,
  fieldsOut,
  input,
  type Mapping,
  type Params,
  type Protocol,
  productOut,
  type SignedRequest,
  type Write,
} from '@kucun/core/platform';
import { catalogue } from './catalogue.ts';
import { type OrderStatuses, ordersOf } from './orders.ts';
import { read } from './replies.ts';
import { sign } from './sign.ts';
import { CODES, MAPPINGS } from './tables.ts';
import { tokenPushOf } from './token-push.ts';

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
    read: (body, fields, isWrite) => read(body, fields, isWrite, secret),
    catalogue,
    orders: ordersOf(secret, orderStatuses),
    tokenPush: tokenPushOf(appKey),
  };
}
