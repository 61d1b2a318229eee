import type { Client } from '@elastic/elasticsearch';
import type { Logger } from '@kucun/core';
import { invalidInput, messageOf } from '@kucun/core/adapter';
import type { Redis } from 'ioredis';
import type { Pool } from 'mysql2/promise';
import { warn } from '../terminal.ts';
import type { Host } from './config.ts';

const LOOPBACK = /^(localhost|127\.0\.0\.1|\[::1\])$/;

export type Server = { address: string } & (
  | { kind: 'mysql'; client: Pool }
  | { kind: 'redis'; client: Redis; failure: unknown }
  | { kind: 'search'; client: Client }
);

function checkedUrl(url: string | undefined, form: string, fits: (parsed: URL) => boolean): URL {
  const parsed = url !== undefined && URL.canParse(url) ? new URL(url) : undefined;
  if (parsed?.hostname && !parsed.hash && fits(parsed)) return parsed;
  throw invalidInput(`${form} ${url ? 'Percent-encode a password.' : 'None was given: is its variable set?'}`);
}

async function loadDriver<Driver>(name: string, server: string, load: () => Promise<Driver>): Promise<Driver> {
  try {
    return await load();
  } catch (cause) {
    if (!(cause as NodeJS.ErrnoException).code?.endsWith('MODULE_NOT_FOUND')) throw cause;
    throw new Error(`${server} needs the package ${name}. Install it beside kucun: npm install ${name}`, { cause });
  }
}

let justLogged: string | undefined;

/** A part tells its logger and then its listeners, and both may lead here. */
function log(message: string): void {
  if (message !== justLogged) warn(message);
  justLogged = message;
  queueMicrotask(() => {
    justLogged = undefined;
  });
}

/** Opens the servers of one command, and closes them. Its methods may be called unbound. */
export class Servers implements Host {
  readonly opened: Server[] = [];
  readonly logger: Logger = { info: log, warn: log, error: log };
  readonly #closers: (() => unknown)[] = [];

  readonly onClose = (close: () => unknown): void => void this.#closers.push(close);

  readonly mysql = async (uri: string | undefined): Promise<Pool> => {
    const { host, hostname, pathname } = checkedUrl(
      uri,
      "MySQL's URL is mysql://USER@HOST:PORT/DATABASE.",
      ({ protocol, pathname }) => protocol === 'mysql:' && /^\/[^/@]+$/.test(pathname),
    );
    const { createPool } = await loadDriver('mysql2', 'MySQL', () => import('mysql2/promise'));
    // MySQL 8's login needs the server's key unless there is TLS. Asking for it is safe only with no network in between.
    const client = createPool(LOOPBACK.test(hostname) ? { uri, allowPublicKeyRetrieval: true } : { uri });
    this.onClose(() => client.end());
    this.opened.push({ kind: 'mysql', address: host + pathname, client });
    return client;
  };

  /** One that cannot be reached is still given, and keeps trying: a ledger works without its cache. */
  readonly redis = async (url: string | undefined): Promise<Redis> => {
    const { host, href } = checkedUrl(
      url,
      "Redis's URL is redis://HOST:PORT, or rediss:// for TLS.",
      ({ protocol, pathname }) => /^rediss?:$/.test(protocol) && /^(\/\d*)?$/.test(pathname),
    );
    const { Redis } = await loadDriver('ioredis', 'Redis', () => import('ioredis'));
    const client = new Redis(href, { lazyConnect: true });
    this.onClose(() => client.disconnect());
    // The promise only says that the connection closed; the event says why.
    let failure: unknown;
    const note = (error: unknown): void => {
      failure ??= error;
    };
    await client.on('error', note).connect().catch(note);
    this.opened.push({ kind: 'redis', address: host, client, failure });
    return client;
  };

  readonly search = async (url: string | undefined): Promise<Client> => {
    const { host } = checkedUrl(
      url,
      "The search server's URL is http://HOST:PORT or https://HOST:PORT.",
      ({ protocol }) => /^https?:$/.test(protocol),
    );
    const name = '@elastic/elasticsearch';
    const { Client, Transport } = await loadDriver(name, 'A search server', () => import('@elastic/elasticsearch'));
    const { openSearchTransport } = await import('@kucun/adapter-es');
    // It suits Elasticsearch too.
    const client = new Client({ node: url, Transport: openSearchTransport(Transport) });
    this.onClose(() => client.close());
    this.opened.push({ kind: 'search', address: host, client });
    return client;
  };

  /** Why each Redis that did not answer could not be reached. */
  outages(): string[] {
    return this.opened.flatMap((server) =>
      server.kind === 'redis' && server.failure ? [`Redis cannot be reached: ${messageOf(server.failure)}`] : [],
    );
  }

  async close(): Promise<void> {
    for (const close of this.#closers.splice(0).reverse()) {
      // A connection that is already lost fails to close, which must not hide the error that matters.
      await Promise.resolve()
        .then(close)
        .catch(() => undefined);
    }
  }
}
