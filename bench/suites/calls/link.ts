import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import type { Bench } from '../../harness/suite.ts';

/** A URL that leads to the same server, and holds each request back for 1 ms. */
export async function distant(bench: Bench, serverUrl: string): Promise<string> {
  const url = new URL(serverUrl);
  const target = { host: url.hostname, port: Number(url.port), noDelay: true };
  const relay = createServer({ noDelay: true }, (client: Socket): void => {
    const server = connect(target);
    client.on('data', (chunk: Buffer) => void setTimeout(() => server.write(chunk), 1));
    server.pipe(client);
    for (const socket of [client, server]) socket.on('error', () => {});
    client.on('close', () => server.destroy());
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  bench.defer(() => void relay.close());
  url.host = `127.0.0.1:${(relay.address() as AddressInfo).port}`;
  return url.href;
}
