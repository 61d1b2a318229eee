import { Client, Transport } from '@elastic/elasticsearch';
import { esSink, openSearchTransport } from '@kucun/adapter-es';
import { mysqlBinlog, mysqlTasks } from '@kucun/adapter-mysql';
import { redisQueue } from '@kucun/adapter-redis';
import { createReplicator, type Replicator, type Sink } from '@kucun/core';
import { Redis } from 'ioredis';
import { createPool, type Pool } from 'mysql2/promise';
import { peakRssBytes } from '../../harness/processes.ts';
import type { RedisSpace } from '../../harness/suite.ts';

export interface Site {
  mysql: string;
  search: string;
  redis?: RedisSpace;
}

/** The same in every process of one machine. */
export function clockMs(): number {
  return Number(process.hrtime.bigint() / 1000n) / 1000;
}

export function searchClient(node: string): Client {
  return new Client({ node, Transport: openSearchTransport(Transport) });
}

/** A replicator with default settings, in a process of its own. */
export default class Worker {
  readonly #site: Site;
  readonly #pool: Pool;
  readonly #client: Client;
  #replicator: Replicator | undefined;
  #latenciesMs: number[] = [];

  constructor(site: Site) {
    this.#site = site;
    this.#pool = createPool(site.mysql);
    this.#client = searchClient(site.search);
  }

  /** From `start()` until all is in the index. */
  async catchUp(index: string, timed = false): Promise<number> {
    const { mysql, redis } = this.#site;
    const sink = esSink({ client: this.#client, index });
    const startedAt = clockMs();
    this.#replicator = createReplicator({
      name: index,
      tasks: mysqlTasks({ pool: this.#pool }),
      queue: redis && redisQueue({ client: new Redis(redis.url, { keyPrefix: redis.prefix }) }),
      source: mysqlBinlog({ connection: mysql, tables: [`${new URL(mysql).pathname.slice(1)}.orders`] }),
      sink: timed ? this.#timed(sink) : sink,
      logger: console,
    });
    await this.#replicator.start();
    await this.#replicator.idle({ timeoutMs: 600_000 });
    return clockMs() - startedAt;
  }

  async stop(): Promise<void> {
    await this.#replicator?.stop();
  }

  /** Of each row since the last call. */
  async latenciesMs(): Promise<number[]> {
    await this.#replicator?.idle();
    return this.#latenciesMs.splice(0);
  }

  async about(): Promise<{ pid: number; peakBytes: number }> {
    return { pid: process.pid, peakBytes: peakRssBytes() };
  }

  #timed(sink: Sink): Sink {
    const write = sink.write.bind(sink);
    sink.write = async (writes): ReturnType<Sink['write']> => {
      const rejections = await write(writes);
      const now = clockMs();
      for (const { row } of writes) this.#latenciesMs.push(now - Number(row?.sent_ms));
      return rejections;
    };
    return sink;
  }
}
