import type { IncomingMessage, ServerResponse } from 'node:http';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { Desk } from './desk.ts';
import { nodeListener } from './node.ts';
import type { ConsoleOptions } from './options.ts';

const BODY_BYTES_MAX = 1024 * 1024;

/** A standard handler. It looks only at the query, so it works under any path. */
export interface ConsoleHandler<Context = unknown> {
  (request: Request, context?: Context): Promise<Response>;
  /** The same for `node:http`, Express and Fastify. */
  node(request: IncomingMessage, response: ServerResponse): Promise<void>;
  /** Samples the overview's charts while nobody is looking, until `stop()`. Pages need no start. */
  start(): Promise<void>;
  stop(): Promise<void>;
}

/** The operators' console, showing the parts that it is given. Throws unless it has `authorize` or a token. */
export function createConsole<Context = unknown>(options: ConsoleOptions<Context>): ConsoleHandler<Context> {
  const desk = new Desk(options as ConsoleOptions);
  const app = new Hono<{ Bindings: { context: unknown } }>()
    .use(bodyLimit({ maxSize: BODY_BYTES_MAX }))
    .all('*', (http) => desk.answer(http, http.env.context));
  const handle = async (request: Request, context?: unknown): Promise<Response> => app.fetch(request, { context });
  const { pulse } = desk.site;
  return Object.assign(handle, { node: nodeListener(handle), start: () => pulse.start(), stop: () => pulse.stop() });
}
