import { checkedUrl } from '../platform/options.ts';
import type { OrderMessage, OrderProtocol, Push } from '../platform/protocol.ts';
import * as input from '../support/input.ts';
import type { Connections } from './connections.ts';
import type { Context } from './context.ts';
import type { Inbox } from './inbox.ts';
import { type PushHandler, pushOf } from './pushes.ts';

const ORDER_ID_LENGTH_MAX = 128;

export interface OrderHandlerOptions {
  /** The callback's address as it is registered, if a proxy changes it on the way. Meituan signs it. */
  url?: string;
}

function hasUsableId({ kind, orderId }: OrderMessage): boolean {
  return orderId === '' ? kind === 'other' : orderId.length <= ORDER_ID_LENGTH_MAX && orderId.isWellFormed();
}

/** A push is answered as accepted only once it is stored. */
export function orderHandler(
  { context, connections, inbox }: { context: Context; connections: Connections; inbox: Inbox },
  platform: string,
  options: OrderHandlerOptions,
): PushHandler {
  const { url } = input.object(options, 'The options');
  input.name(platform, 'platform');
  if (url !== undefined) checkedUrl(url, 'url');

  return async (request: Request): Promise<Response> => {
    let push: Push | undefined;
    let orders: OrderProtocol | undefined;
    try {
      orders = (await connections.get(platform)).gateway.protocol.orders;
      if (!orders) return new Response(null, { status: 404 });
      push = await pushOf(request, url);
      if (!push) return new Response(null, { status: 413 });
      const message = orders.read(push);
      if (message === undefined || (message && !hasUsableId(message))) {
        context.count(platform, 'ordersRejected');
        return Response.json(orders.answer(push, 'rejected'), { status: message ? 400 : 401 });
      }
      if (message) {
        await inbox.add(platform, message);
        context.count(platform, 'ordersReceived');
      }
      return Response.json(orders.answer(push, 'accepted', message ?? undefined));
    } catch (error) {
      context.report(`receiving a push from ${platform}`, error);
      return Response.json(orders && push ? orders.answer(push, 'again') : {}, { status: 503 });
    }
  };
}
