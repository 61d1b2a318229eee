import {
  type Complaint,
  type ItemComplaint,
  type Mapping,
  type Params,
  type Reply,
  recordOf,
  recordsOf,
  textOf,
  unwrap,
} from '@kucun/core/platform';
import { decrypt } from './sign.ts';

const CODE_FIELDS = ['retCode', 'code', 'resultCode', 'errorCode'];
/** How far below the service's reply an item's outcome is looked for. */
const DEPTH_MAX = 4;

function codesOf(layer: Params): string[] {
  return CODE_FIELDS.flatMap((field) => textOf(layer[field]) ?? []);
}

function complaintOf(layer: Params): Complaint | undefined {
  const code = codesOf(layer).find((code) => code !== '0');
  if (code === undefined) return undefined;
  const message = textOf(layer.retMsg ?? layer.msg ?? layer.failedDetail ?? layer.resultMsg ?? layer.errorMessage);
  return { code, message: message ?? '' };
}

/** Where a write lists its failures is not known, so they are looked for everywhere. JSON that is cut short is one. */
function failuresIn(value: unknown, itemField: string, depth: number): ItemComplaint[] {
  const inner = unwrap(value);
  if (typeof inner === 'string' && /^\s*(\{\s*"|\[\s*\{)/.test(inner)) {
    return [{ code: 'BAD_REPLY', message: "The items' outcomes could not be read." }];
  }
  if (typeof inner !== 'object' || inner === null || depth > DEPTH_MAX) return [];
  const complaint = complaintOf(recordOf(inner));
  const below = Object.values(inner).flatMap((part) => failuresIn(part, itemField, depth + 1));
  return complaint ? [{ ...complaint, itemId: textOf(recordOf(inner)[itemField]) }, ...below] : below;
}

/** Three layers each have a code: the gateway, the service, and the item. */
export function read(body: unknown, fields: Mapping['fields'], isWrite: boolean, secret: string): Reply | undefined {
  const outer = recordOf(body);
  if (textOf(outer.code) === undefined) return undefined;
  const refused = complaintOf(outer);
  if (refused) return { fault: refused };
  const encrypted = textOf(outer.encryptData)?.trim();
  const inner = recordOf(encrypted ? decrypt(encrypted, secret) : outer.data);
  if (textOf(inner.retCode ?? inner.code) === undefined) return undefined;
  const data = unwrap(inner.data ?? inner.result);
  const itemField = fields.itemId ?? 'outSkuId';
  const items = isWrite
    ? [inner.data, inner.result].flatMap((part) => failuresIn(part, itemField, 1))
    : (Array.isArray(data) ? recordsOf(data) : [recordOf(data)]).flatMap((entry) => complaintOf(entry) ?? []);
  const fault = complaintOf(inner);
  // Under a code that is not 0, nothing says that the items which are not listed were done.
  return { data, fault, items, isRestUnconfirmed: fault !== undefined };
}
