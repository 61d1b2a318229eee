import {
  decodedAgain,
  detailOf,
  fieldsIn,
  fieldsOut,
  isSameSignature,
  type Mapping,
  numberOf,
  type OrderLine,
  type OrderMessage,
  type OrderProtocol,
  recordsOf,
  textOf,
} from '@kucun/core/platform';
import { sign } from './sign.ts';

const BY_STATUS: Readonly<Record<string, OrderMessage['kind']>> = { 2: 'paid', 8: 'completed', 9: 'cancelled' };
const GRANTED = ['2', '4', '5', '6'];

/** A product with one variant may have no code for it. */
function linesOf(lines: unknown, itemId: string, quantity: string): OrderLine[] {
  return recordsOf(lines).map((line) => ({
    itemId: textOf(line[itemId]) ?? textOf(line.app_spu_code) ?? textOf(line.app_food_code) ?? '',
    quantity: numberOf(line[quantity]) ?? Number.NaN,
  }));
}

function messageOf({ sig: _, timestamp: _at, access_token: _token, ...payload }: Record<string, string>): OrderMessage {
  const { order_id: orderId = '', app_poi_code: shop, status = '', detail, food } = payload;
  const refundId = textOf(payload.refund_id);
  const message = { orderId, shop: shop || undefined, payload };
  if (orderId === '') return { ...message, kind: 'other' };
  if (refundId !== undefined || payload.notify_type) {
    if (!GRANTED.includes(payload.res_type ?? '')) return { ...message, kind: 'other' };
    // Lines that cannot be read must not turn a part into the whole order.
    const isPart = detailOf(food) !== undefined || payload.notify_type === 'part';
    return { ...message, kind: 'refunded', refundId, lines: isPart ? linesOf(food, 'sku_id', 'count') : undefined };
  }
  if (payload.reason_code) return { ...message, kind: 'cancelled' };
  // The push of a paid order may still have the status of one that is only placed.
  const kind = status === '1' && detail ? 'paid' : (BY_STATUS[Number(status)] ?? 'other');
  return { ...message, kind, lines: detail ? linesOf(detail, 'sku_id', 'quantity') : undefined };
}

export function ordersOf(secret: string): OrderProtocol {
  return {
    read({ url, params }) {
      if (Object.keys(params).length === 0) return null;
      // A POST is encoded twice and a GET once, and a refund's `food` may be the exception. The signature tells.
      const isSigned = (fields: Record<string, string>): boolean =>
        isSameSignature(fields.sig, sign({ url, secret, params: fields }));
      const [twice, { food }] = [decodedAgain(params), params];
      const signed = [twice, params, ...(food ? [{ ...twice, food }] : [])].find(isSigned);
      return signed && messageOf(signed);
    },
    answer: (_, outcome) => ({ data: outcome === 'accepted' ? 'ok' : 'ng' }),
    async order(caller, { orderId, shop }) {
      const mapping = caller.mappings.order as Mapping;
      const { fields } = mapping;
      const order = fieldsIn(
        fields,
        await caller.call(mapping, { method: 'GET', shop, params: fieldsOut(fields, { orderId }) }),
      );
      return {
        shop: textOf(order.shop) ?? '',
        lines: linesOf(order.lines, fields.itemId as string, fields.quantity as string),
      };
    },
  };
}
