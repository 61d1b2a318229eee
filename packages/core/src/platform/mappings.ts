import { DAY_MS } from '../support/clock.ts';
import * as input from '../support/input.ts';
import type { Mapping, Mappings, RateLimit } from './protocol.ts';

/** What differs from a platform's own mappings, by operation. */
export type MappingRules = Record<string, Partial<Mapping>>;

/** A signed request must never leave `baseUrl`. */
const ENDPOINT = /^\w[\w-]*(?:[./]\w[\w-]*)*$/;
const PARTS = ['endpoint', 'batchSize', 'rateLimit', 'fields', 'params'];

export function checkedEndpoint(value: unknown, field: string): string {
  if (ENDPOINT.test(input.text(value, field, 255))) return value as string;
  throw input.expected(field, 'a path or command such as "retail/sku/stock", with no host or query', value);
}

export function checkedRateLimit(limit: RateLimit, field: string): RateLimit {
  return {
    requests: input.wholeNumber(input.object(limit, field).requests, `${field}.requests`, 1, 1e9),
    perMs: input.wholeNumber(limit.perMs, `${field}.perMs`, 10, DAY_MS),
  };
}

function merged(base: Mapping, rule: Partial<Mapping>, field: string): Mapping {
  input.onlyKnown(rule, PARTS, field);
  const { endpoint = base.endpoint, batchSize = base.batchSize, rateLimit = base.rateLimit, fields = {} } = rule;
  input.onlyKnown(fields, Object.keys(base.fields), `${field}.fields`);
  for (const [name, theirs] of Object.entries(fields)) input.text(theirs, `${field}.fields.${name}`, 255);
  // An operation that takes one item has nowhere to put a second.
  const batchSizeMax = base.batchSize === undefined ? 1 : 10_000;
  return {
    endpoint: checkedEndpoint(endpoint, `${field}.endpoint`),
    batchSize:
      batchSize === undefined ? undefined : input.wholeNumber(batchSize, `${field}.batchSize`, 1, batchSizeMax),
    rateLimit: rateLimit === undefined ? undefined : checkedRateLimit(rateLimit, `${field}.rateLimit`),
    fields: { ...base.fields, ...fields },
    params: { ...base.params, ...input.json(input.object(rule.params ?? {}, `${field}.params`), `${field}.params`) },
  };
}

/** Throws `INVALID_INPUT`, naming the part, unless all of the rules are valid. */
export function withRules(base: Mappings, rules: MappingRules): Mappings {
  input.onlyKnown(rules, Object.keys(base), 'mappings');
  const mappings = { ...base };
  for (const [name, rule] of Object.entries(rules)) {
    mappings[name] = merged(base[name] as Mapping, rule, `mappings.${name}`);
  }
  return mappings;
}
