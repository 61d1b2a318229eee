import { DAY_MS } from '../support/clock.ts';
import { invalidInput } from '../support/errors.ts';
import * as input from '../support/input.ts';
import { atMost } from '../support/waiting.ts';
import { fromHost } from './host.ts';

export interface Token {
  accessToken: string;
  refreshToken?: string;
  /** Milliseconds since 1970. */
  expiresAt?: number;
}

/** A function is asked for the first token and for each next one. */
export type TokenOption = string | Token | ((shop: string | undefined) => string | Token | Promise<string | Token>);

export interface KeptToken extends Token {
  obtainedAt: number;
}

/** Where an account's tokens are kept. The shop `''` is the whole account. */
export interface TokenVault {
  get(shop: string): Promise<KeptToken | undefined>;
  set(shop: string, token: KeptToken): Promise<void>;
  /** One process at a time. */
  exclusively<Result>(shop: string, work: () => Promise<Result>): Promise<Result>;
}

type Refresh = (refreshToken: string) => Promise<Token>;

interface Renewal {
  readonly stale: string | undefined;
  readonly done: Promise<void>;
  /** No other is begun for the same token before this, by `performance.now()`. */
  until: number;
  /** What requests wait for while the old token still works. It never rejects. */
  early?: Promise<void>;
}

export const SECRET_LENGTH_MAX = 8192;
/** How long before its end a token that cannot renew itself needs a person. */
export const TOKEN_WARNING_MS = 7 * DAY_MS;
const CACHE_MS = 2000;
/** After a renewal that failed or changed nothing. */
const REST_MS = 5000;
/** How long the host's function may hold up requests whose token still works. */
const EARLY_WAIT_MS = 250;

export function memoryVault(): TokenVault {
  const tokens = new Map<string, KeptToken>();
  return {
    get: async (shop) => tokens.get(shop),
    set: async (shop, token) => void tokens.set(shop, token),
    exclusively: (_, work) => work(),
  };
}

/** Its errors never show the value. */
export function checkedSecret(value: unknown, field: string): string {
  if (typeof value === 'string' && value !== '' && value.length <= SECRET_LENGTH_MAX) return value;
  throw invalidInput(`${field} must be a string of 1 to ${SECRET_LENGTH_MAX} characters.`);
}

export function keptToken(given: string | Token): KeptToken {
  const token = typeof given === 'string' ? { accessToken: given } : given;
  if (typeof token !== 'object' || token === null)
    throw input.expected('token', 'a string or { accessToken }', typeof token);
  const { accessToken, refreshToken, expiresAt } = token as Token;
  return {
    accessToken: checkedSecret(accessToken, 'accessToken'),
    refreshToken: refreshToken === undefined ? undefined : checkedSecret(refreshToken, 'refreshToken'),
    expiresAt: expiresAt === undefined ? undefined : input.time(expiresAt, 'expiresAt'),
    obtainedAt: Date.now(),
  };
}

/** In the last fifth of its life, and at most a day early. */
function isDue({ expiresAt, obtainedAt }: KeptToken): boolean {
  return expiresAt !== undefined && Date.now() >= expiresAt - Math.min(DAY_MS, (expiresAt - obtainedAt) / 5);
}

/** The tokens of one account: a shop's own, else the account's, else the one in its options. */
export class Tokens {
  /** The one in the options. */
  readonly first: KeptToken | undefined;
  readonly #vault: TokenVault;
  readonly #ask: Extract<TokenOption, (shop: never) => unknown> | undefined;
  readonly #refresh: Refresh | undefined;
  readonly #cache: Map<string, { until: number; token: Promise<KeptToken | undefined> }> = new Map();
  readonly #renewals: Map<string, Renewal> = new Map();
  /** By the refresh token that was spent on them: tokens that the vault has not taken yet. */
  readonly #unsaved: Map<string, KeptToken> = new Map();

  constructor(vault: TokenVault, option: TokenOption | undefined, refresh: Refresh | undefined) {
    this.#vault = vault;
    this.#ask = typeof option === 'function' ? option : undefined;
    this.first = typeof option === 'function' || option === undefined ? undefined : keptToken(option);
    this.#refresh = refresh;
  }

  /** Renewed first if it is near its end. While it still works, a renewal that fails is only reported. */
  async current(shop: string, report: (error: unknown) => void): Promise<KeptToken | undefined> {
    const [owner, token] = await this.#find(shop);
    if (token ? !isDue(token) || !this.canRenew(token) : !this.#ask) return token;
    const renewal = this.#renewOnce(owner, token?.accessToken);
    if ((token?.expiresAt ?? 0) <= Date.now()) await renewal.done;
    else {
      // A refresh is waited for: it spends the refresh token, so a process must not end before it has stored the next.
      renewal.early ??= this.#ask ? atMost(EARLY_WAIT_MS, renewal.done.catch(report)) : renewal.done.catch(report);
      await renewal.early;
    }
    return (await this.#find(shop))[1];
  }

  /** After the platform has refused a token. True if there is another to try. */
  async replace(shop: string, refused: string | undefined): Promise<boolean> {
    await this.#renewOnce((await this.#find(shop))[0], refused).done;
    return (await this.#find(shop))[1]?.accessToken !== refused;
  }

  canRenew(token: KeptToken): boolean {
    return this.#ask !== undefined || (this.#refresh !== undefined && token.refreshToken !== undefined);
  }

  forget(): void {
    this.#cache.clear();
  }

  async #find(shop: string): Promise<[owner: string, token: KeptToken | undefined]> {
    const own = await this.#cached(shop);
    if (own || this.#ask) return [shop, own];
    return ['', (await this.#cached('')) ?? this.first];
  }

  #cached(shop: string): Promise<KeptToken | undefined> {
    const cached = this.#cache.get(shop);
    if (cached && cached.until > performance.now()) return cached.token;
    const token = this.#vault.get(shop);
    this.#cache.set(shop, { until: performance.now() + CACHE_MS, token });
    token.catch(() => this.#cache.delete(shop));
    return token;
  }

  #renewOnce(shop: string, stale: string | undefined): Renewal {
    const last = this.#renewals.get(shop);
    if (last && last.stale === stale && last.until > performance.now()) return last;
    const renewing = this.#vault.exclusively(shop, () => this.#renew(shop, stale));
    const done = renewing.finally(() => {
      renewal.until = performance.now() + REST_MS;
      this.#cache.delete(shop);
    });
    const renewal: Renewal = { stale, until: Number.POSITIVE_INFINITY, done };
    this.#renewals.set(shop, renewal);
    return renewal;
  }

  async #renew(shop: string, stale: string | undefined): Promise<void> {
    const token = (await this.#vault.get(shop)) ?? this.first;
    if (token?.accessToken !== stale) return;
    if (this.#ask) return this.#vault.set(shop, keptToken(await fromHost('token', this.#ask(shop || undefined))));
    if (!this.#refresh || !token?.refreshToken) return;
    const { refreshToken } = token;
    const next = this.#unsaved.get(refreshToken) ?? keptToken(await this.#refresh(refreshToken));
    this.#unsaved.set(refreshToken, next);
    await this.#vault.set(shop, { ...next, refreshToken: next.refreshToken ?? refreshToken });
    this.#unsaved.delete(refreshToken);
  }
}
