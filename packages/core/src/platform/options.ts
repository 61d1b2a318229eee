import { invalidInput } from '../support/errors.ts';
import * as input from '../support/input.ts';
import type { Tasks } from '../tasks/tasks.ts';
import { checkedRateLimit, type MappingRules, withRules } from './mappings.ts';
import { FAULT_KINDS, type FaultKind, type Mappings, type Protocol, type RateLimit } from './protocol.ts';
import { checkedSecret, type TokenOption } from './tokens.ts';

/** What every platform takes beside its credentials. */
export interface PlatformOptions {
  /** With its path, such as `/api/v1/`. Default: the platform's own. */
  baseUrl?: string;
  /** The access token, or a function that is asked for each new one. */
  token?: TokenOption;
  /** Shares the rate limits with other processes. A sync client uses its own. */
  tasks?: Tasks;
  /** Including the first. Default 3. */
  tries?: number;
  /** The wait before the second try is once to twice this, and doubles after each. Default 200 ms. */
  backoffMs?: number;
  /** Of one request. Default 5 seconds. */
  timeoutMs?: number;
  /** For every operation. To set one, use `mappings`. */
  rateLimit?: RateLimit;
  /** Whether an account's endpoints share one quota. Default: the platform's own. */
  rateLimitScope?: 'account' | 'endpoint';
  /** How long to wait after being told that the quota is spent. */
  barMs?: number;
  /** For stock, price and listing. */
  batchSize?: number;
  /** A larger stock is sent as this. Default: the platform's own. */
  stockMax?: number;
  /** The highest price that it takes. Default: the platform's own. */
  priceFenMax?: number;
  mappings?: MappingRules;
  /** What the platform's error codes mean, beside those that are known. */
  codes?: Record<string, FaultKind>;
}

export type Settings = Required<Omit<PlatformOptions, 'token' | 'tasks' | 'batchSize' | 'mappings'>> & {
  mappings: Mappings;
};

export function checkedTries(tries: unknown): number {
  return input.wholeNumber(tries, 'tries', 1, 100);
}

export function checkedUrl(value: unknown, field: string): string {
  const url = typeof value === 'string' && URL.canParse(value) ? new URL(value) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !/[?#]/.test(value as string)) return value as string;
  throw invalidInput(`${field} must be an http or https URL, with no user, query or fragment.`);
}

function mappingsOf(protocol: Protocol, { rateLimit, batchSize, mappings = {} }: PlatformOptions): Mappings {
  const isBatched = (name: string): boolean => ['stock', 'price', 'list', 'delist'].includes(name);
  const general = Object.keys(protocol.mappings).map((name) => [
    name,
    { rateLimit, batchSize: isBatched(name) ? batchSize : undefined },
  ]);
  return withRules(withRules(protocol.mappings, Object.fromEntries(general)), mappings);
}

export function settingsOf(protocol: Protocol, options: PlatformOptions): Settings {
  for (const [name, value] of Object.entries(protocol.credentials)) checkedSecret(value, name);
  const { rateLimitScope = protocol.rateLimitScope, codes = {} } = options;
  if (rateLimitScope !== 'account' && rateLimitScope !== 'endpoint') {
    throw input.expected('rateLimitScope', '"account" or "endpoint"', rateLimitScope);
  }
  for (const [code, kind] of Object.entries(input.object(codes, 'codes'))) {
    if (!FAULT_KINDS.includes(kind)) throw input.expected(`codes.${code}`, `one of ${FAULT_KINDS.join(', ')}`, kind);
  }
  return {
    baseUrl: checkedUrl(options.baseUrl ?? protocol.baseUrl, 'baseUrl').replace(/\/?$/, '/'),
    tries: checkedTries(options.tries ?? 3),
    backoffMs: input.wait(options.backoffMs ?? 200, 'backoffMs', 0),
    timeoutMs: input.wait(options.timeoutMs ?? 5000, 'timeoutMs', 1),
    rateLimit: checkedRateLimit(options.rateLimit ?? protocol.rateLimit, 'rateLimit'),
    rateLimitScope,
    barMs: input.wait(options.barMs ?? protocol.barMs, 'barMs', 0),
    stockMax: input.wholeNumber(options.stockMax ?? protocol.stockMax, 'stockMax', 1, 1e12),
    priceFenMax: input.wholeNumber(options.priceFenMax ?? protocol.priceFenMax, 'priceFenMax', 1, 1e12),
    mappings: mappingsOf(protocol, options),
    codes,
  };
}
