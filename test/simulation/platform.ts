import { EventEmitter } from 'node:events';
import http from 'node:http';
import type { PlatformClient } from '@kucun/core';
import type { Simulator } from '@kucun/core/simulator';
import { eleme } from '@kucun/platform-eleme';
import { elemeSimulator } from '@kucun/platform-eleme/simulator';
import { jd } from '@kucun/platform-jd';
import { jdSimulator } from '@kucun/platform-jd/simulator';
import { meituan } from '@kucun/platform-meituan';
import { meituanSimulator } from '@kucun/platform-meituan/simulator';
import { type Network, Server, TIMEOUT_MS } from './network.ts';
import type { Replacement } from './runtime/globals.ts';
import type { Scheduler } from './runtime/scheduler.ts';

const PORT = 8080;
const APP = { appId: '1000', appKey: 'example-app-key', source: '10001', token: undefined };
const TERMS = { secret: 'EXAMPLEexample00SECRETsecret1111', rateLimit: { requests: 100, perMs: 1000 }, barMs: 300 };
const PACKAGES = {
  meituan: { client: meituan, simulator: meituanSimulator },
  jd: { client: jd, simulator: jdSimulator },
  eleme: { client: eleme, simulator: elemeSimulator },
};

export type PlatformName = keyof typeof PACKAGES;
export const PLATFORM_NAMES = Object.keys(PACKAGES) as PlatformName[];

type Listener = (request: object, response: object) => void;

/** A platform package's own client and simulator. They exchange signed requests as ever, but through no socket. */
export class Platform extends Server {
  override readonly name: PlatformName;
  simulator!: Simulator;
  readonly #network: Network;
  readonly #scheduler: Scheduler;
  #listener: Listener = () => {};

  constructor(name: PlatformName, network: Network, scheduler: Scheduler) {
    super(name);
    this.name = name;
    this.#network = network;
    this.#scheduler = scheduler;
  }

  get replacements(): Replacement[] {
    return [
      [http, { createServer: this.#createServer.bind(this) }],
      [globalThis, { fetch: this.#fetch.bind(this) }],
    ];
  }

  async open(): Promise<void> {
    this.simulator = await PACKAGES[this.name].simulator({ ...APP, ...TERMS });
  }

  client(): PlatformClient {
    const { baseUrl } = this.simulator;
    return PACKAGES[this.name].client({ ...APP, ...TERMS, token: 'example-token', baseUrl, timeoutMs: TIMEOUT_MS });
  }

  #createServer(listener: Listener): object {
    const server = new EventEmitter();
    const listen = (): EventEmitter => {
      queueMicrotask(() => server.emit('listening'));
      return server;
    };
    this.#listener = listener;
    return Object.assign(server, { listen, address: () => ({ port: PORT }) });
  }

  #fetch(url: string, { body }: { body?: unknown }): Promise<Response> {
    const failure = (mayHaveLanded: boolean): Error =>
      new TypeError('fetch failed', { cause: { code: mayHaveLanded ? 'ECONNRESET' : 'ECONNREFUSED' } });
    return this.#network.call({ server: this, access: 'write', failure }, () => this.#serve(url, String(body ?? '')));
  }

  #serve(url: string, body: string): Promise<Response> {
    const { host, pathname, search } = new URL(url);
    async function* chunks(): AsyncGenerator<string> {
      yield body;
    }
    return new Promise((resolve) => {
      let status = 0;
      const writeHead = (given: number): void => {
        status = given;
      };
      const end = (text: string): void => {
        const { operation, shop, changes = [], outcome } = this.simulator.requests.at(-1) ?? {};
        const stocks = changes.map(({ itemId, stock }) => `${itemId}=${stock}`);
        this.#scheduler.trace(`${this.name}: ${operation} ${shop} ${stocks.join(' ')} ${outcome}`);
        resolve(new Response(text, { status }));
      };
      this.#listener(Object.assign(chunks(), { url: pathname + search, headers: { host } }), { writeHead, end });
    });
  }
}
