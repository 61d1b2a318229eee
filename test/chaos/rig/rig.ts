import { randomBytes } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { mysqlStore, mysqlSyncStore, mysqlTasks } from '@kucun/adapter-mysql';
import type { Simulator } from '@kucun/core/simulator';
import { elemeSimulator } from '@kucun/platform-eleme/simulator';
import { jdSimulator } from '@kucun/platform-jd/simulator';
import { meituanSimulator } from '@kucun/platform-meituan/simulator';
import { createPool } from 'mysql2/promise';
import { type PrivateServer, startMysql, startProxy, startRedis, startSearch } from '../../servers/index.ts';
import { execute } from '../../servers/mysql.ts';
import { BOOKS, type Book, KIT } from '../checker/evidence.ts';
import { Caller, CallLog } from '../shop/caller.ts';
import { Parts } from '../shop/parts.ts';
import * as plan from '../shop/plan.ts';
import { bundleProcess } from './bundle.ts';
import type { Guard } from './guards.ts';
import { Member } from './member.ts';

export interface RigOptions extends plan.Load {
  seed: number;
  /** An empty directory for the evidence. */
  directory: string;
  /** A running search server, which is then only cut off. Default: a private one, which is also killed and paused. */
  searchUrl?: string;
  without?: Guard;
}

const SIMULATORS = { meituan: meituanSimulator, jd: jdSimulator, eleme: elemeSimulator };

/** Servers, simulators and the processes under test, and the conductor's own way to them, past the proxies. */
export class Rig {
  servers!: { mysql: PrivateServer; redis: PrivateServer; search?: PrivateServer };
  posting!: plan.Posting;
  parts!: Parts;
  callers!: Record<Book, Caller>;
  readonly simulators = {} as Record<plan.Platform, Simulator>;
  readonly members: Member[] = [];
  readonly skus: string[];
  readonly #cleanups: (() => Promise<unknown>)[] = [];
  #crashed!: (error: Error) => void;
  readonly #crash: Promise<never> = new Promise((_, reject) => {
    this.#crashed = reject;
  });
  #processes = 0;

  private constructor(readonly options: RigOptions) {
    const seasonal = Array.from({ length: options.seasons }, (_, season) => plan.seasonalSkus(season));
    this.skus = [plan.CANARY_SKU, ...plan.HOT_SKUS, ...seasonal.flat()];
    this.#crash.catch(() => {});
  }

  /** Fails as soon as a process ends unasked. Whatever happens, nothing is left running. */
  static async run<Result>(options: RigOptions, work: (rig: Rig) => Promise<Result>): Promise<Result> {
    const rig = new Rig(options);
    try {
      await rig.#start();
      return await Promise.race([work(rig), rig.#crash]);
    } finally {
      for (const cleanup of rig.#cleanups.reverse()) await cleanup().catch(() => {});
    }
  }

  /** Adds a line to a file of the evidence. */
  record(file: string, value: unknown): void {
    appendFileSync(join(this.options.directory, `${file}.ndjson`), `${JSON.stringify(value)}\n`);
  }

  async #start(): Promise<void> {
    const { searchUrl, without } = this.options;
    const starting = [
      this.#own(startMysql({ args: ['--innodb-buffer-pool-size=512M', '--performance-schema=OFF'] })),
      this.#own(startRedis({ config: 'auto-aof-rewrite-min-size 16mb' })),
      searchUrl ? undefined : this.#own(startSearch()),
      this.#bundle(without),
    ] as const;
    await Promise.allSettled(starting);
    const [mysql, redis, search, program] = await Promise.all(starting);
    this.servers = { mysql, redis, search };
    const urls = { mysql: mysql.url, redis: redis.url, search: searchUrl ?? (search?.url as string) };
    const name = `chaos_${randomBytes(4).toString('hex')}`;
    this.posting = { ...this.options, name, number: 0, startedAt: 0, urls: { ...urls, ...(await this.#simulate()) } };
    this.#cleanups.push(() => fetch(`${urls.search}/*${name}*`, { method: 'DELETE' }));
    await this.#migrate();
    await this.#stock();
    this.posting.startedAt = Date.now();
    await Promise.all(Array.from({ length: this.options.processes }, () => this.#join(program)));
  }

  async #own<Stoppable extends { stop(): Promise<void> }>(starting: Promise<Stoppable>): Promise<Stoppable> {
    const started = await starting;
    this.#cleanups.push(() => started.stop());
    return started;
  }

  async #bundle(without: Guard | undefined): Promise<string> {
    const program = await bundleProcess(without);
    this.#cleanups.push(() => rm(dirname(program), { recursive: true }));
    return program;
  }

  async #simulate(): Promise<Record<plan.Platform, string>> {
    const urls = {} as Record<plan.Platform, string>;
    for (const platform of Object.keys(SIMULATORS) as plan.Platform[]) {
      const terms = { rateLimit: plan.PLATFORM_QUOTA, barMs: 0, latencyMs: 300, seed: this.options.seed };
      const simulator = await SIMULATORS[platform]({ ...plan.PLATFORM_APP, ...terms });
      this.#cleanups.push(() => simulator.close());
      this.simulators[platform] = simulator;
      urls[platform] = simulator.baseUrl;
    }
    return urls;
  }

  async #migrate(): Promise<void> {
    const { urls, name } = this.posting;
    for (const book of BOOKS) {
      await execute(urls.mysql, `CREATE DATABASE ${name}_${book}`);
      const pool = createPool(`${urls.mysql}/${name}_${book}`);
      for (const part of book === 'flash' ? [mysqlStore] : [mysqlStore, mysqlTasks, mysqlSyncStore])
        await part({ pool }).migrate();
      if (book === 'default') await pool.query('CREATE TABLE orders (id VARCHAR(32) PRIMARY KEY)');
      await pool.end();
    }
  }

  async #stock(): Promise<void> {
    const parts = new Parts(this.posting, { direct: true });
    this.#cleanups.push(() => parts.close());
    const log = new CallLog(this.options.directory, 'conductor');
    const callerOf = (book: Book): Caller => new Caller(book, parts.ledgers[book], parts.pools[book], log);
    [this.parts, this.callers] = [parts, { default: callerOf('default'), flash: callerOf('flash') }];
    for (const book of BOOKS) await parts.ledgers[book].on('error', () => {}).kits.define(KIT);
    const items = this.skus.map((sku) => ({ sku }));
    for (const [platform, location] of Object.entries(plan.SHOPS))
      await parts.sync.link({ platform, location, shop: location, items });
  }

  async #join(program: string): Promise<void> {
    const { urls } = this.posting;
    const proxies = {
      mysql: await this.#own(startProxy(urls.mysql)),
      redis: await this.#own(startProxy(urls.redis)),
      search: await this.#own(startProxy(urls.search)),
    };
    const member = new Member(proxies, program, () => ({ ...this.posting, number: ++this.#processes }), this.#crashed);
    this.members.push(member);
    this.#cleanups.push(() => member.kill());
    await member.start();
  }
}
