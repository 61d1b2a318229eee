import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { Client, Transport } from '@elastic/elasticsearch';
import { openSearchTransport } from '@kucun/adapter-es';
import { onTestFinished } from 'vitest';
import { serverUrl } from '../../../test/servers/index.ts';

export const searchClient = (node = serverUrl('search')) =>
  new Client({ node, Transport: openSearchTransport(Transport) });

export async function dropIndexes(prefix: string, node = serverUrl('search')) {
  const indexes = await (await fetch(`${node}/*${prefix}*/_alias`)).json();
  for (const index of Object.keys(indexes as object)) await fetch(`${node}/${index}`, { method: 'DELETE' });
}

/** The indexes named with it are dropped after the test. */
export function indexPrefix() {
  const prefix = `kucun_test_${randomBytes(6).toString('hex')}`;
  onTestFinished(() => dropIndexes(prefix));
  return prefix;
}

export interface Exchange {
  method: string;
  url: string;
  body: string;
}
export interface Answer {
  status: number;
  // biome-ignore lint/suspicious/noExplicitAny: any reply of the server's
  body: any;
}
export type Meddler = (exchange: Exchange, forward: (body?: string) => Promise<Answer>) => Promise<Answer>;

/** Stands before the test server with Elasticsearch's product header, so a plain client takes it. Lets a test meddle. */
export async function startFront(meddle: Meddler = (_, forward) => forward()) {
  const server = createServer(async (request, response) => {
    const { method = '', url = '' } = request;
    const sent = (await buffer(request)).toString();
    const forward = async (body = sent) => {
      const headers = { 'content-type': request.headers['content-type'] ?? '', accept: request.headers.accept ?? '' };
      const reply = await fetch(serverUrl('search') + url, {
        method: body ? method.replace('GET', 'POST') : method,
        headers,
        body: body || undefined,
      });
      return { status: reply.status, body: await reply.json() };
    };
    const { status, body } = await meddle({ method, url, body: sent }, forward);
    response.writeHead(status, { 'content-type': 'application/json', 'x-elastic-product': 'Elasticsearch' });
    response.end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
