import * as input from '../ledger/input.ts';
import { checkedUrl } from '../platform/options.ts';
import type { OrderMessage, OrderProtocol, Push } from '../platform/protocol.ts';
import type { Connections } from './connections.ts';
import type { Context } from './context.ts';
import type { Inbox } from './inbox.ts';

const BODY_BYTES_MAX = 1024 * 1024;
const ORDER_ID_LENGTH_MAX = 128;

export interface OrderHandlerOptions {
  /** The callback's address as it is registered, if a proxy changes it on the way. Meituan signs it. */
  url?: string;
}

export type OrderHandler = (request: Request) => Promise<Response>;

/** `undefined` if it is too long. */
async function bodyOf({ body }: Request): Promise<string | undefined> {
  const pieces: Uint8Array[] = [];
  let bytes = 0;
  for await (const piece of body ?? []) {
    bytes += piece.length;
    if (bytes > BODY_BYTES_MAX) return undefined;
    pieces.push(piece);
  }
  return Buffer.concat(pieces).toString();
}

async function pushOf(request: Request, registered: string | undefined): Promise<Push | undefined> {
  const body = await bodyOf(request);
  if (body === undefined) return undefined;
  const { origin, pathname, searchParams } = new URL(request.url);
  const params = Object.fromEntries([...searchParams, ...new URLSearchParams(body)]);
  return { method: request.method, url: registered ?? origin + pathname, params };
}

/** A push is answered as accepted only once it is stored. */
export function orderHandler(
  { context, connections, inbox }: { context: Context; connections: Connections; inbox: Inbox },
  platform: string,
  options: OrderHandlerOptions,
): OrderHandler {
  const { url } = input.object(options, 'The options');
  input.name(platform, 'platform');
  if (url !== undefined) checkedUrl(url, 'url');

  async function store(message: OrderMessage): Promise<void> {
    if (message.kind !== 'other' || message.orderId !== '')
      input.text(message.orderId, 'The order id', ORDER_ID_LENGTH_MAX);
    await inbox.add(platform, message);
    context.count(platform, 'ordersReceived');
  }

  return async (request: Request): Promise<Response> => {
    let push: Push | undefined;
    let orders: OrderProtocol | undefined;
    try {
      orders = (await connections.get(platform)).gateway.protocol.orders;
      if (!orders) return new Response(null, { status: 404 });
      push = await pushOf(request, url);
      if (!push) return new Response(null, { status: 413 });
      const message = orders.read(push);
      if (message === undefined) {
        context.count(platform, 'ordersRejected');
        return Response.json(orders.answer(push, 'rejected'), { status: 401 });
      }
      if (message) await store(message);
      return Response.json(orders.answer(push, 'accepted', message ?? undefined));
    } catch (error) {
      context.report(`receiving a push from ${platform}`, error);
      return Response.json(orders && push ? orders.answer(push, 'again') : {}, { status: 503 });
    }
  };
}
