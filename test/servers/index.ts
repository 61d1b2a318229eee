import type { ServerOptions } from './kind.ts';
import { kinds } from './kinds.ts';
import { PrivateServer } from './process.ts';
import { TcpProxy } from './proxy.ts';

export { createDatabase, type Database } from './database.ts';
export { describeWith } from './describe-with.ts';
export { type KafkaMock, startKafkaMock } from './kafka-mock.ts';
export type { KindName } from './kinds.ts';
export { type Need, serverUrl } from './needs.ts';
export { obtainServer, type Server } from './obtain.ts';
export { freePort } from './system.ts';
export type { PrivateServer, ServerOptions, TcpProxy };

/** Durable, with GTIDs, full row metadata and its own server id. In tests, use under `describeWith('private mysql')`. */
export function startMysql(options?: ServerOptions): Promise<PrivateServer> {
  return PrivateServer.start(kinds.mysql, options);
}

/** With `appendonly yes`. For a Sentinel: `{ args: ['--sentinel'], config: 'sentinel monitor ...' }`. */
export function startRedis(options?: ServerOptions): Promise<PrivateServer> {
  return PrivateServer.start(kinds.redis, options);
}

export function startSearch(options?: ServerOptions): Promise<PrivateServer> {
  return PrivateServer.start(kinds.search, options);
}

export function startProxy(targetUrl: string): Promise<TcpProxy> {
  return TcpProxy.start(targetUrl);
}
