import { expected, invalidInput, wholeNumber } from '@kucun/core/adapter';
import type { Argument, Driver, RedisOptions } from './client.ts';
import { isRefusal, isScriptMissing, outcomeUnknown, unavailable } from './errors.ts';
import readSource from './read.lua?raw';
import { Script } from './script.ts';

const READY_POLL_MS = 10;
const READ_ON_PRIMARY = new Script(readSource, { writes: false });

export interface CallOptions {
  /** Instead of the connection's own. */
  timeoutMs?: number;
}

/**
 * The host's client, with a deadline on every call and the driver's errors turned into ours: `UNAVAILABLE` if nothing
 * was written, else `OUTCOME_UNKNOWN`. It adds no command or listener to the client, and never closes it.
 *
 * Integer replies are strings under the client's `stringNumbers`, and maps may be objects under RESP3.
 */
export class Connection {
  readonly prefix: string;
  readonly timeoutMs: number;
  readonly #driver: Driver;
  /** Calls wait here, since ioredis's offline queue would send them long after their callers were told they failed. */
  readonly #waiting: Set<() => void> = new Set();
  #poll: NodeJS.Timeout | undefined;

  constructor({ client, prefix = 'kucun:', timeoutMs = 10_000 }: RedisOptions) {
    if (typeof client?.call !== 'function' || typeof client.status !== 'string') {
      throw expected('client', 'a Redis or Cluster from ioredis', client);
    }
    // Braces would choose the Cluster slot.
    if (typeof prefix !== 'string' || /[{}]/.test(prefix)) throw expected('prefix', 'a string without braces', prefix);
    this.#driver = client as unknown as Driver;
    if (this.#driver.options?.role?.startsWith('slave'))
      throw invalidInput("client asks Sentinel for a replica. Give kucun one with role: 'master'.");
    this.prefix = prefix;
    this.timeoutMs = wholeNumber(timeoutMs, 'timeoutMs', 1, 3_600_000);
  }

  /** Whether a call would be sent at once. Asking connects a `lazyConnect` client, as its first command would. */
  get isReady(): boolean {
    if (this.#driver.status === 'wait') this.#driver.connect().catch(() => {});
    return this.#driver.status === 'ready';
  }

  /** The host has closed its client, or the client has given up reconnecting. */
  get ended(): boolean {
    return this.#driver.status === 'end';
  }

  /** The first argument, if any, is the only key. */
  read<Reply>(command: string, args: readonly Argument[], options?: CallOptions): Promise<Reply> {
    // A Cluster with `scaleReads` sends reads to replicas, which lag, but never a script.
    if ((this.#driver.options?.scaleReads ?? 'master') !== 'master' && args.length > 0)
      return this.run(READ_ON_PRIMARY, [String(args[0])], [command, ...args.slice(1)], options);
    return this.#call(false, options, () => this.#send(command, args));
  }

  /** The driver may send it twice. */
  write<Reply>(command: string, args: readonly Argument[], options?: CallOptions): Promise<Reply> {
    return this.#call(true, options, () => this.#send(command, args));
  }

  run<Reply>(
    script: Script,
    keys: readonly string[],
    args: readonly Argument[],
    options?: CallOptions,
  ): Promise<Reply> {
    return this.#call(script.writes, options, (isOver) =>
      this.#send('evalsha', [script.sha, keys.length, ...keys, ...args]).catch((error: unknown) => {
        if (!isScriptMissing(error) || isOver()) throw error;
        return this.#send('eval', [script.source, keys.length, ...keys, ...args]);
      }),
    );
  }

  /** A hash's fields and values, in pages. One that is there throughout comes at least once. */
  async *scanHash(key: string, pageSize: number): AsyncGenerator<[field: string, value: string][]> {
    let cursor = '0';
    do {
      let flat: string[];
      [cursor, flat] = await this.read<[string, string[]]>('hscan', [key, cursor, 'COUNT', pageSize]);
      yield Array.from(
        { length: flat.length / 2 },
        (_, index) => flat.slice(2 * index, 2 * index + 2) as [string, string],
      );
    } while (cursor !== '0');
  }

  #send(command: string, args: readonly Argument[]): Promise<unknown> {
    const driver = this.#driver;
    if (!(driver.isCluster && driver.options?.enableAutoPipelining)) return driver.call(command, args);
    // Early ioredis 5 picks an automatic pipeline's node by the first argument, which for a script is not its key.
    return driver
      .pipeline([[command, ...args]])
      .exec()
      .then(([reply]) => (reply?.[0] ? Promise.reject(reply[0]) : reply?.[1]));
  }

  #call<Reply>(
    writes: boolean,
    { timeoutMs = this.timeoutMs }: CallOptions = {},
    send: (isOver: () => boolean) => Promise<unknown>,
  ): Promise<Reply> {
    return new Promise((resolve, reject) => {
      let stage: 'waiting' | 'sent' | 'over' = 'waiting';
      let socket: unknown;
      const fail = (error: unknown): void => {
        // On another socket, the refusal may answer a resend of what had already been applied.
        const refused = isRefusal(error) && socket !== undefined && socket === this.#driver.stream;
        reject(writes && stage === 'sent' && !refused ? outcomeUnknown(error) : unavailable(error));
        stage = 'over';
        clearTimeout(timer);
        this.#waiting.delete(begin);
      };
      const succeed = (reply: unknown): void => {
        clearTimeout(timer);
        resolve(reply as Reply);
      };
      const begin = (): void => {
        try {
          if (this.ended) throw new Error('the client is closed');
          stage = 'sent';
          socket = this.#driver.stream;
          send(() => stage === 'over').then(succeed, fail);
        } catch (error) {
          fail(error);
        }
      };
      const late = (): void =>
        fail(new Error(`no ${stage === 'sent' ? 'reply' : 'connection'} within ${timeoutMs} ms`));
      const timer = setTimeout(late, timeoutMs);
      this.#whenReady(begin);
    });
  }

  #whenReady(begin: () => void): void {
    if (this.#waiting.size === 0 && (this.isReady || this.ended)) return void begin();
    this.#waiting.add(begin);
    this.#poll ??= setInterval(() => this.#flush(), READY_POLL_MS);
  }

  #flush(): void {
    if (this.#waiting.size > 0 && !this.isReady && !this.ended) return;
    clearInterval(this.#poll);
    this.#poll = undefined;
    const waiting = [...this.#waiting];
    this.#waiting.clear();
    for (const begin of waiting) begin();
  }
}
