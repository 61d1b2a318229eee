import {
  ask,
  decodedAgain,
  fieldsIn,
  isSameSignature,
  linesIn,
  type Mapping,
  type OrderMessage,
  type OrderProtocol,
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
      const { fields } = caller.mappings.order as Mapping;
      const result = recordOf(await ask(caller, 'order', { orderId }));
      const { shop, platformShopId, lines } = fieldsIn(fields, recordsOf(result.resultList)[0]);
      return { shop: textOf(shop) ?? textOf(platformShopId) ?? '', lines: linesIn(fields, lines) };
    },
    async refund(caller, { refundId }) {
      const { fields } = caller.mappings.refund as Mapping;
      const { orderId, lines } = fieldsIn(fields, await ask(caller, 'refund', { refundId }));
      return { orderId: textOf(orderId), lines: linesIn(fields, lines) };
    },
  };
}
