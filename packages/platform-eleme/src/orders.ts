import {
  ask,
  fieldsIn,
  isSameSignature,
  linesIn,
  type Mapping,
  numberOf,
  type OrderMessage,
  type OrderProtocol,
  type Params,
  recordOf,
  recordsOf,
  textOf,
} from '@kucun/core/platform';
import { type Credentials, envelope, sign } from './sign.ts';

const BY_STATUS: Readonly<Record<string, OrderMessage['kind']>> = { 8: 'dispatched', 9: 'completed', 10: 'cancelled' };

function kindOf(cmd: string | undefined, body: Params): OrderMessage['kind'] {
  if (cmd === 'order.create') return 'paid';
  if (cmd === 'order.status.push') return BY_STATUS[numberOf(body.status) ?? 0] ?? 'other';
  if (cmd === 'order.user.cancel') return [40, 60].includes(numberOf(body.type) ?? 0) ? 'cancelled' : 'other';
  return cmd === 'order.reverse.push' && numberOf(recordOf(body.cur_reverse_event).refund_status) === 50
    ? 'refunded'
    : 'other';
}

export function ordersOf(credentials: Credentials): OrderProtocol {
  return {
    read({ params }) {
      if (!isSameSignature(params.sign, sign({ secret: credentials.secret, params }))) return undefined;
      const body = recordOf(params.body);
      const orderId = textOf(body.order_id) ?? '';
      const kind = orderId ? kindOf(params.cmd, body) : 'other';
      const refundId = kind === 'refunded' ? textOf(body.refund_order_id) : undefined;
      return { kind, orderId, refundId, payload: { cmd: params.cmd, ...body } };
    },
    answer({ params: { cmd = '' } }, outcome, message) {
      // Signing a reply to a stranger would sign text of the stranger's choice.
      if (outcome === 'rejected') return { body: { errno: 20114, error: 'bad signature', data: '' } };
      const data = cmd === 'order.create' ? { source_order_id: message?.orderId } : true;
      const body =
        outcome === 'accepted' ? { errno: 0, error: 'success', data } : { errno: 1, error: 'try again', data: '' };
      return { ...envelope(credentials, `resp.${cmd}`, body), body };
    },
    async order(caller, { orderId }) {
      const { fields } = caller.mappings.order as Mapping;
      const order = recordOf(await ask(caller, 'order', { orderId }));
      const shop = recordOf(order.shop);
      const lines = linesIn(fields, fieldsIn(fields, order).lines);
      return { shop: textOf(shop.id) ?? textOf(shop.baidu_shop_id) ?? '', lines };
    },
    async refund(caller, { orderId, refundId }) {
      const { fields } = caller.mappings.refund as Mapping;
      const { lines } = fieldsIn(fields, await ask(caller, 'refund', { orderId }));
      const isThis = (line: Params): boolean => (textOf(fieldsIn(fields, line).refundId) ?? refundId) === refundId;
      return { lines: linesIn(fields, recordsOf(lines).filter(isThis)) };
    },
  };
}
