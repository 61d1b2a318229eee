import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { serve } from '@hono/node-server';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { HTTPException } from 'hono/http-exception';
import { isKucunError } from 'kucun';

const GRACE_MS = 20_000;

export function badRequest(message: string): HTTPException {
  return new HTTPException(400, { message });
}

export function createApp(): Hono {
  return new Hono().use(bodyLimit({ maxSize: 1024 * 1024 })).onError((error, c) => {
    if (error instanceof HTTPException) return c.json({ error: error.message }, error.status);
    if (error instanceof SyntaxError || isKucunError(error, 'INVALID_INPUT'))
      return c.json({ error: error.message }, 400);
    console.error(error);
    // Never "it failed": the write may have happened. Every request here is safe to repeat.
    return c.json({ error: 'The outcome is not known. Send the same request again.' }, 503, { 'Retry-After': '1' });
  });
}

/** Serves until SIGINT or SIGTERM. `closed` resolves once the requests under way have been answered. */
export async function listen(app: Hono): Promise<{ origin: string; closed: Promise<void> }> {
  const server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port: Number(process.env.PORT ?? 3000) }) as Server;
  await once(server, 'listening');
  // Not `once`: under npm, Ctrl-C arrives twice, and the second would end the process.
  const signalled = new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  console.log(`Listening on ${origin}`);
  return { origin, closed: signalled.then(() => drain(server)) };
}

async function drain(server: Server): Promise<void> {
  console.log('Stopping');
  const sweep = setInterval(() => server.closeIdleConnections(), 50);
  const deadline = setTimeout(() => server.closeAllConnections(), GRACE_MS);
  await once(server.close(), 'close');
  clearInterval(sweep);
  clearTimeout(deadline);
}
