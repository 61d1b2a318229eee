import pRetry from 'p-retry';
import { messageOf } from '../support/errors.ts';
import type { Tasks } from '../tasks/tasks.ts';
import { PlatformError, UNREADABLE } from './errors.ts';
import { send } from './http.ts';
import type { Settings } from './options.ts';
import type {
  Call,
  Caller,
  Complaint,
  ItemComplaint,
  Mapping,
  Mappings,
  PlatformFault,
  Protocol,
  RateLimit,
} from './protocol.ts';
import { type Finish, RateLimiter } from './rate-limiter.ts';
import { type TokenOption, Tokens, type TokenVault } from './tokens.ts';

const MESSAGE_LENGTH_MAX = 500;
/** As many as the largest batch has items. */
const COMPLAINTS_MAX = 10_000;

type Quota = readonly [limiter: RateLimiter, limit: RateLimit];

/** What a gateway shares with other processes, and whom it tells. */
export interface Surroundings {
  readonly tasks: Tasks;
  readonly vault: TokenVault;
  requested?(endpoint: string, fault: PlatformFault | undefined): void;
  report?(during: string, error: unknown): void;
}

export interface Answered {
  data?: unknown;
  fault?: PlatformFault;
  items?: (ItemComplaint & PlatformFault)[];
  isRestUnconfirmed?: boolean;
}

/** For the calls that renew or prove a token. */
interface TokenChoice {
  /** Used in place of the account's. `null` for none. */
  readonly token?: string | null;
  /** One more to keep out of messages. */
  readonly secret?: string;
}

export interface Exchange extends TokenChoice {
  readonly mapping: Mapping;
  readonly shop?: string;
  readonly isWrite?: boolean;
  /** Ends waits, but not a request that has left. */
  readonly signal: AbortSignal;
  /** Called at the last moment, once the quota allows. `undefined` calls the request off. */
  build(): Promise<Omit<Call, 'endpoint' | 'shop'> | undefined>;
}

export function canPass({ kind }: PlatformFault): boolean {
  return kind === 'passing' || kind === 'timeout' || kind === 'rate' || kind === 'unclear';
}

/** One account's way to its platform: token, quota, signature, request and reply. */
export class Gateway {
  readonly protocol: Protocol;
  readonly settings: Settings;
  readonly tokens: Tokens;
  /** A sync client replaces them when its stored rules change. */
  mappings: Mappings;
  readonly #surroundings: Surroundings;
  readonly #limiters: Map<string, RateLimiter> = new Map();

  constructor(protocol: Protocol, settings: Settings, token: TokenOption | undefined, surroundings: Surroundings) {
    this.protocol = protocol;
    this.settings = settings;
    this.mappings = settings.mappings;
    this.#surroundings = surroundings;
    const refresh = protocol.refreshToken?.bind(protocol);
    this.tokens = new Tokens(
      surroundings.vault,
      token,
      refresh && ((old) => refresh(this.caller({ token: null, secret: old }), old)),
    );
  }

  /** How long a request would have to wait, as far as this process knows. */
  waitMs(mapping: Mapping): number {
    return Math.max(...this.#quotasOf(mapping).map(([limiter]) => limiter.waitMs));
  }

  /**
   * Two limits cannot count in one window, or the stricter would stop both. So an operation with a limit of its own has
   * a quota of its own, and uses up the account's too unless its limit is higher.
   */
  #quotasOf({ endpoint, rateLimit: own = this.settings.rateLimit }: Mapping): Quota[] {
    const { rateLimit: shared, rateLimitScope } = this.settings;
    const isHigher = own.requests / own.perMs > shared.requests / shared.perMs;
    if (rateLimitScope === 'endpoint' || isHigher) return [[this.#limiter(endpoint), own]];
    const account: Quota = [this.#limiter(''), shared];
    const isSame = own.requests === shared.requests && own.perMs === shared.perMs;
    return isSame ? [account] : [[this.#limiter(endpoint), own], account];
  }

  #limiter(scope: string): RateLimiter {
    const { kind, credentials } = this.protocol;
    const limiter =
      this.#limiters.get(scope) ??
      new RateLimiter(this.#surroundings.tasks.state, `quota ${kind} ${Object.values(credentials)[0]} ${scope}`);
    this.#limiters.set(scope, limiter);
    return limiter;
  }

  caller(options: { tries?: number; signal?: AbortSignal } & TokenChoice = {}): Caller {
    const { tries = this.settings.tries, signal = new AbortController().signal, token, secret } = options;
    const call: Caller['call'] = async (mapping, { shop, ...rest }) => {
      let answered: Answered = {};
      await this.retry(tries, signal, async () => {
        answered = await this.exchange({ mapping, shop, token, secret, signal, build: async () => rest });
        answered.fault = answered.items?.[0] ?? answered.fault;
        return !answered.fault || !canPass(answered.fault);
      });
      signal.throwIfAborted();
      if (answered.fault) throw new PlatformError(`${this.protocol.kind} ${mapping.endpoint}`, answered.fault);
      return answered.data;
    };
    return { mappings: this.mappings, call };
  }

  /** Repeats the attempt, with backoff, until it gives true, the tries are spent or the signal fires. */
  async retry(tries: number, signal: AbortSignal, attempt: () => Promise<boolean>): Promise<void> {
    let again: Error | undefined;
    const run = async (): Promise<void> => {
      if (await attempt()) return;
      again ??= new Error('Another try is needed.');
      throw again;
    };
    const backoff = { retries: tries - 1, minTimeout: this.settings.backoffMs, maxTimeout: 30_000, randomize: true };
    try {
      await pRetry(run, { ...backoff, signal, shouldRetry: ({ error }) => error === again });
    } catch (error) {
      if (error !== again && !signal.aborted) throw error;
    }
  }

  /** One try. A refused token is replaced and the request sent again within it. Throws only the signal's reason. */
  async exchange(exchange: Exchange): Promise<Answered> {
    const shop = this.protocol.tokenPerShop ? (exchange.shop ?? '') : '';
    const report = (error: unknown): void => this.#surroundings.report?.('renewing a token', error);
    const token = async (): Promise<string | undefined> => (await this.tokens.current(shop, report))?.accessToken;
    try {
      if (exchange.token !== undefined) return await this.#request(exchange, exchange.token ?? undefined);
      const first = await token();
      const answered = await this.#request(exchange, first);
      if (answered.fault?.kind !== 'token') return answered;
      return (await this.tokens.replace(shop, first)) ? await this.#request(exchange, await token()) : answered;
    } catch (error) {
      exchange.signal.throwIfAborted();
      if (error instanceof PlatformError)
        return { fault: { ...error.fault, kind: canPass(error.fault) ? 'passing' : 'account' } };
      return { fault: this.#faultOf({ kind: 'passing', code: 'NOT_SENT', message: messageOf(error) }, []) };
    }
  }

  async #request(exchange: Exchange, token: string | undefined): Promise<Answered> {
    const { mapping, signal, build } = exchange;
    const { baseUrl, timeoutMs, barMs } = this.settings;
    const quotas = this.#quotasOf(mapping);
    const finishes: Finish[] = [];
    for (const [limiter, limit] of quotas) finishes.push(await limiter.take(limit, signal, mapping.endpoint));
    const finish: Finish = (sent) => {
      for (const one of finishes) one(sent);
    };
    const call = await build();
    if (!call || signal.aborted) finish(false);
    signal.throwIfAborted();
    if (!call) return {};
    const whole = { ...call, endpoint: mapping.endpoint, params: { ...mapping.params, ...call.params } };
    const { body, fault } = await send(this.protocol.sign(baseUrl, whole, token), timeoutMs);
    finish(true);
    const answered = fault ? { fault } : this.#read(body, exchange, token);
    this.#surroundings.requested?.(mapping.endpoint, answered.fault);
    if (answered.fault?.kind === 'rate') await Promise.all(quotas.map(([limiter]) => limiter.bar(barMs)));
    return answered;
  }

  #read(body: unknown, { mapping, isWrite = false, secret }: Exchange, token: string | undefined): Answered {
    const reply = this.protocol.read(body, mapping.fields, isWrite);
    if (!reply || (reply.items?.length ?? 0) > COMPLAINTS_MAX) return { fault: UNREADABLE };
    const secrets = [token ?? [], secret ?? []].flat();
    return {
      ...reply,
      fault: reply.fault && this.#faultOf(reply.fault, secrets),
      items: reply.items?.map((item) => ({ ...item, ...this.#faultOf(item, secrets) })),
    };
  }

  /** A platform may quote the request in its message. */
  #faultOf({ kind, code, message }: Complaint, tokens: readonly string[]): PlatformFault {
    const lookUp = (codes: Protocol['codes']): PlatformFault['kind'] | undefined =>
      Object.hasOwn(codes, code) ? codes[code] : undefined;
    const secrets = [...Object.values(this.protocol.credentials).slice(1), ...tokens];
    return {
      kind: lookUp(this.settings.codes) ?? kind ?? lookUp(this.protocol.codes) ?? 'unclear',
      code: code.slice(0, 64),
      message: secrets
        .reduce((text, secret) => text.replaceAll(secret, '[secret]'), message)
        .slice(0, MESSAGE_LENGTH_MAX),
    };
  }
}
