import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener } from '@hono/node-server';

/** Express's form parser may have read the body already. It gives a repeated field as a list. */
function restoreBody(request: IncomingMessage & { body?: unknown; rawBody?: unknown }): void {
  const { body } = request;
  if (!request.readableEnded || !body || Buffer.isBuffer(request.rawBody)) return;
  const pairsOf = ([name, value]: [string, unknown]): [string, string][] =>
    Object.values(typeof value === 'object' && value ? value : [value]).map((one) => [name, String(one)]);
  const isRaw = typeof body === 'string' || Buffer.isBuffer(body);
  request.rawBody = Buffer.from(String(isRaw ? body : new URLSearchParams(Object.entries(body).flatMap(pairsOf))));
}

export function nodeListener(
  handle: (request: Request, context: unknown) => Promise<Response>,
): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  const listener = getRequestListener((request, { incoming }) => handle(request, incoming), {
    overrideGlobalObjects: false,
  });
  return (request, response) => {
    restoreBody(request);
    return listener(request, response);
  };
}
