import { createHash, timingSafeEqual } from 'node:crypto';
import { DAY_MS } from '../support/clock.ts';
import { nestsTooDeep } from '../support/nesting.ts';
import { PlatformError, UNREADABLE } from './errors.ts';
import type { Caller, Mapping, OrderLine, Params, ProductChanges } from './protocol.ts';
import { SECRET_LENGTH_MAX, type Token } from './tokens.ts';

// What every platform's format needs.

/** A pattern for a whole string would overflow on a long one that is full of escapes. */
const ESCAPE_QUOTE_OR_LONG_INTEGER = /\\.|"|(?<![\d.eE+-])-?\d{16,}(?![\d.eE])/g;
const DECIMAL = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i;
const TOKEN_LIFE_MS_MAX = 100 * 365 * DAY_MS;

function withLongIntegersQuoted(json: string): string {
  let isInString = false;
  return json.replace(ESCAPE_QUOTE_OR_LONG_INTEGER, (token) => {
    if (token === '"') isInString = !isInString;
    return isInString || token === '"' ? token : `"${token}"`;
  });
}

/** JSON whose long integers, such as order ids, become strings. `undefined` if it is not JSON, or too deep. */
export function parseJson(text: string): unknown {
  if (nestsTooDeep(text)) return undefined;
  try {
    const plain = JSON.parse(text);
    return /\d{16}/.test(text) ? JSON.parse(withLongIntegersQuoted(text)) : plain;
  } catch {
    return undefined;
  }
}

/** Platforms nest JSON as text in some replies and not in others. */
export function unwrap(value: unknown): unknown {
  return typeof value === 'string' && /^\s*[[{]/.test(value) ? (parseJson(value) ?? value) : value;
}

export function recordOf(value: unknown): Params {
  const inner = unwrap(value);
  return typeof inner === 'object' && inner !== null && !Array.isArray(inner) ? (inner as Params) : {};
}

export function recordsOf(value: unknown): Params[] {
  const inner = unwrap(value);
  return Array.isArray(inner) ? inner.flat().map(recordOf) : [];
}

/** As `recordsOf`, for a page of a read, or its `field`: a list that is garbled must not pass for an empty one. */
export function pageOf(value: unknown, field?: string): Params[] {
  const inner = unwrap(value) ?? '';
  if (inner === '' || Array.isArray(inner)) return recordsOf(inner);
  if (field !== undefined && typeof inner === 'object') return pageOf(recordOf(inner)[field]);
  throw new PlatformError('Reading a page', UNREADABLE);
}

/** `undefined` for what is absent or empty. */
export function textOf(value: unknown): string | undefined {
  if (value === undefined || value === null || value === '') return undefined;
  return typeof value === 'object' ? JSON.stringify(value) : String(value);
}

/** As `textOf`, for the field of a reply that is empty if all is well, in any of its spellings. */
export function detailOf(value: unknown): string | undefined {
  const text = textOf(value);
  return text === '[]' || text === '{}' || text === 'null' ? undefined : text;
}

export function numberOf(value: unknown): number | undefined {
  const number = typeof value === 'string' && DECIMAL.test(value.trim()) ? Number(value) : value;
  return Number.isFinite(number) ? (number as number) : undefined;
}

/** `undefined` if there is no token. A life that makes no sense is left out, since the token may be the only one. */
export function tokenIn(accessToken: unknown, lifeS: unknown, madeAt: number = Date.now()): Token | undefined {
  if (typeof accessToken !== 'string' || accessToken === '' || accessToken.length > SECRET_LENGTH_MAX) return undefined;
  const expiresAt = madeAt + (numberOf(lifeS) ?? Number.NaN) * 1000;
  const isLikely = expiresAt > madeAt && madeAt > 1e11 && expiresAt < Date.now() + TOKEN_LIFE_MS_MAX;
  return { accessToken, expiresAt: isLikely ? expiresAt : undefined };
}

/** From our names to the platform's. What is undefined, or has no name there, is left out. */
export function fieldsOut(fields: Mapping['fields'], values: Params): Params {
  const named: Params = {};
  for (const name in values) {
    const field = fields[name];
    if (field && values[name] !== undefined) named[field] = values[name];
  }
  return named;
}

/** From the platform's names to ours. */
export function fieldsIn(fields: Mapping['fields'], source: unknown): Params {
  const record = recordOf(source);
  return Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, record[field]]));
}

/** Calls an operation with values under our names, and gives the reply's data. */
export function ask(caller: Caller, operation: string, values: Params): Promise<unknown> {
  const mapping = caller.mappings[operation] as Mapping;
  return caller.call(mapping, { params: fieldsOut(mapping.fields, values) });
}

export function linesIn(fields: Mapping['fields'], lines: unknown): OrderLine[] {
  return recordsOf(lines).map((line) => {
    const { itemId, quantity } = fieldsIn(fields, line);
    return { itemId: textOf(itemId) ?? '', quantity: numberOf(quantity) ?? Number.NaN };
  });
}

export function productOut(fields: Mapping['fields'], { extra, ...product }: ProductChanges, own: Params): Params {
  return { ...extra, ...fieldsOut(fields, { ...product, ...own }) };
}

export function md5(text: string): string {
  return createHash('md5').update(text).digest('hex');
}

/** Sorted by the keys' code units, and raw: encoding is for the wire only. */
export function sortedPairs(params: Readonly<Record<string, string>>, between: string, joiner: string): string {
  return Object.keys(params)
    .sort()
    .map((key) => key + between + params[key])
    .join(joiner);
}

export function isSameSignature(given: string | undefined, expected: string): boolean {
  const [left, right] = [Buffer.from((given ?? '').toLowerCase()), Buffer.from(expected.toLowerCase())];
  return left.length === right.length && timingSafeEqual(left, right);
}

/** Undoes one more layer of form encoding. A value that is not so encoded stays as it is. */
export function decodedAgain(params: Readonly<Record<string, string>>): Record<string, string> {
  const decode = (value: string): string => new URLSearchParams(`v=${value.replaceAll('&', '%26')}`).get('v') ?? '';
  return Object.fromEntries(Object.entries(params).map(([key, value]) => [key, decode(value)]));
}

export interface SignInput {
  /** Only Meituan signs it. */
  url?: string;
  secret: string;
  params: Readonly<Record<string, string>>;
}
