import {
  type Caller,
  decodedAgain,
  fieldsIn,
  fieldsOut,
  isSameSignature,
  type Mapping,
  numberOf,
  type OrderLine,
  type OrderMessage,
  type OrderProtocol,
  type Params,
  type PushOutcome,
  recordOf,
  recordsOf,
  textOf,
} from '@kucun/core/platform';
import { decrypt, sign } from './sign.ts';

export type OrderStatuses = Readonly<Record<string, OrderMessage['kind']>>;

// By status and never by the path, which is not signed.
const STATUSES: OrderStatuses = { 32000: 'paid', 20020: 'cancelled', 33060: 'completed' };
export const ANSWERS: Record<PushOutcome, object> = {
  accepted: { code: '0', msg: 'success', data: '' },
  rejected: { code: '10014', msg: 'bad signature', data: '' },
  again: { code: '-10000', msg: 'try again', data: '' },
};

function linesOf(lines: unknown, { fields }: Mapping): OrderLine[] {
  return recordsOf(lines).map((line) => {
    const { itemId, quantity } = fieldsIn(fields, line);
    return { itemId: textOf(itemId) ?? '', quantity: numberOf(quantity) ?? Number.NaN };
  });
}

async function readRefund(caller: Caller, refundId: string | undefined): Promise<Params> {
  const mapping = caller.mappings.refund as Mapping;
  return fieldsIn(mapping.fields, await caller.call(mapping, { params: fieldsOut(mapping.fields, { refundId }) }));
}

export function ordersOf(secret: string, statuses: OrderStatuses): OrderProtocol {
  const kinds = new Map(Object.entries({ ...STATUSES, ...statuses }));

  function verified(params: Record<string, string>): string | undefined {
    const { encrypt_jd_param_json: encrypted, jd_param_json: plain = '' } = params;
    const json = encrypted ? decrypt(encrypted, secret) : plain;
    if (json === undefined) return undefined;
    return isSameSignature(params.sign, sign({ secret, params: { ...params, jd_param_json: json } }))
      ? json
      : undefined;
  }

  return {
    read({ params }) {
      const json = verified(params) ?? verified(decodedAgain(params));
      if (json === undefined) return undefined;
      const payload = recordOf(json);
      const billId = textOf(payload.billId) ?? '';
      const kind = (billId && kinds.get(textOf(payload.statusId) ?? '')) || 'other';
      // A refund's bill is the refund itself; only JD knows its order.
      return { kind, orderId: billId, refundId: kind === 'refunded' ? billId : undefined, payload };
    },
    answer: (_, outcome) => ANSWERS[outcome],
    async order(caller, { orderId }) {
      const mapping = caller.mappings.order as Mapping;
      const result = recordOf(await caller.call(mapping, { params: fieldsOut(mapping.fields, { orderId }) }));
      const { shop, platformShopId, lines } = fieldsIn(mapping.fields, recordsOf(result.resultList)[0]);
      return { shop: textOf(shop) ?? textOf(platformShopId) ?? '', lines: linesOf(lines, mapping) };
    },
    async refund(caller, { refundId }) {
      const { orderId, lines } = await readRefund(caller, refundId);
      return { orderId: textOf(orderId), lines: linesOf(lines, caller.mappings.refund as Mapping) };
    },
  };
}
