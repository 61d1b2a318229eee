import { expected, input, wholeNumber } from '@kucun/core/adapter';
import pRetry from 'p-retry';
import type { Driver, EsOptions } from './client.ts';
import { failure, failureOf, fromDriver } from './errors.ts';

export interface CallOptions {
  signal?: AbortSignal;
  /** Instead of the cluster's own. */
  timeoutMs?: number;
  tries?: number;
}

export interface Request extends CallOptions {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  /** Names in it are checked with `checkedIndexName`, or else encoded. */
  path: string;
  query?: Readonly<Record<string, string | number | boolean | undefined>>;
  body?: object;
  /** Lines of JSON, instead of `body`. */
  lines?: string | Buffer;
}

export interface Hit<Source> {
  readonly _id: string;
  readonly _source: Source;
  readonly sort: readonly unknown[];
}

export interface Coverage {
  readonly timed_out: boolean;
  readonly _shards: { readonly total: number; readonly successful: number };
}

export interface SearchReply<Source, Aggregations> extends Coverage {
  readonly hits: { readonly total?: { readonly value: number }; readonly hits: readonly Hit<Source>[] };
  readonly aggregations?: Aggregations;
}

/** Narrower than the servers' rule, so that a name is never a pattern, a list or part of a path. */
export function checkedIndexName(name: unknown, field: string, lengthMax = 200): string {
  if (typeof name === 'string' && name.length <= lengthMax && /^[a-z0-9][a-z0-9_.-]*$/.test(name)) return name;
  throw expected(field, `up to ${lengthMax} small letters, digits, dots, dashes and underscores`, name);
}

const ABSENT = ['index_not_found_exception', 'aliases_not_found_exception', 'resource_not_found_exception'];

/** For a call whose index or alias may not exist. Any other 404, such as a gateway's, says nothing about that. */
export function undefinedIfAbsent(error: unknown): undefined {
  if (ABSENT.includes(failureOf(error).type ?? '')) return undefined;
  throw error;
}

/** The servers' default is to give a part of a result as if it were all. */
export function whole<Reply extends Coverage>(reply: Reply): Reply {
  if (!reply.timed_out && reply._shards.successful === reply._shards.total) return reply;
  throw failure('some shards did not answer', { passing: true });
}

/** The host's client, with a deadline and retries on every request, and the driver's errors turned into ours. */
export class Cluster {
  readonly #driver: Driver;
  readonly #timeoutMs: number;
  readonly #tries: number;

  constructor(options: EsOptions) {
    const { client, timeoutMs = 30_000, tries = 7 } = input.object(options, 'The options');
    if (typeof client?.transport?.request !== 'function')
      throw expected('client', 'a Client from @elastic/elasticsearch', client);
    this.#driver = client.transport as Driver;
    this.#timeoutMs = wholeNumber(timeoutMs, 'timeoutMs', 1, 3_600_000);
    this.#tries = wholeNumber(tries, 'tries', 1, 1000);
  }

  /** It may be sent again, so it must be safe to repeat. */
  request<Reply>(request: Request): Promise<Reply> {
    return this.retrying(() => this.send<Reply>(request), request);
  }

  /** All shards have answered. */
  search<Source, Aggregations = never>(
    index: string,
    body: object,
    options: CallOptions = {},
  ): Promise<SearchReply<Source, Aggregations>> {
    const query = { allow_partial_search_results: false };
    const request: Request = { ...options, method: 'POST', path: `/${index}/_search`, query, body };
    return this.retrying(() => this.send<SearchReply<Source, Aggregations>>(request).then(whole), options);
  }

  /** Resolves once searches see every write that has been answered. */
  refresh(index: string): Promise<void> {
    return this.retrying(async () => {
      const request: Request = { method: 'POST', path: `/${index}/_refresh` };
      // The total also counts replicas that no node holds.
      const { _shards } = await this.send<{ _shards: { successful: number; failed: number } }>(request);
      if (_shards.failed > 0 || _shards.successful === 0)
        throw failure('some shards were not refreshed', { passing: true });
    });
  }

  /** Resolves once it takes writes, whoever made it. */
  async createIndex(index: string, body: object, options?: CallOptions): Promise<void> {
    await this.request({ ...options, method: 'PUT', path: `/${index}`, body }).catch((error: unknown) => {
      if (failureOf(error).type !== 'resource_already_exists_exception') throw error;
    });
  }

  /** Runs the work again while it fails in a way that may pass. */
  retrying<Result>(work: () => Promise<Result>, { tries = this.#tries, signal }: CallOptions = {}): Promise<Result> {
    const shouldRetry = ({ error }: { error: Error }): boolean => failureOf(error).passing === true;
    return pRetry(work, {
      retries: tries - 1,
      minTimeout: 100,
      maxTimeout: 5000,
      randomize: true,
      signal,
      shouldRetry,
    });
  }

  /** One try. */
  async send<Reply>({
    method,
    path,
    query,
    body,
    lines,
    signal,
    timeoutMs = this.#timeoutMs,
  }: Request): Promise<Reply> {
    // Every version of both servers takes these, and Elasticsearch insists that the two are of one kind.
    const headers = { accept: 'application/json', 'content-type': lines ? 'application/x-ndjson' : 'application/json' };
    // The driver's own timeout does not count the wait for a connection.
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), timeoutMs);
    const abort = (): void => late.abort();
    signal?.addEventListener('abort', abort);
    try {
      signal?.throwIfAborted();
      const options = { headers, meta: true, maxRetries: 0, requestTimeout: timeoutMs, signal: late.signal };
      const reply = await this.#driver.request({ method, path, querystring: query, body, bulkBody: lines }, options);
      return reply.body as Reply;
    } catch (error) {
      signal?.throwIfAborted();
      throw late.signal.aborted ? failure(`no answer within ${timeoutMs} ms`, { passing: true }) : fromDriver(error);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
    }
  }
}
