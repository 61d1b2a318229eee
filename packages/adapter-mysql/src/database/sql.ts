import { expected } from '@kucun/core/adapter';

/** Printable ASCII without the characters that a `sql_mode`, a driver's placeholders or an ORM's may give a meaning. */
const PLAIN = /^[ !"#%&(-9;->@-[\]-~]*$/;

/** Exact bytes whatever the connection's character set and `sql_mode`. For binary columns. */
export function literal(text: string): string {
  return PLAIN.test(text) ? `'${text}'` : `x'${Buffer.from(text).toString('hex')}'`;
}

export function literals(texts: readonly string[]): string {
  return texts.map(literal).join();
}

export function startsWith(column: string, prefix: string): string {
  // No UTF-8 text holds the byte FF.
  return `${column} BETWEEN ${literal(prefix)} AND x'${Buffer.from(prefix).toString('hex')}ff'`;
}

/** Milliseconds since 1970 by the server's clock, in any session time zone. */
export const NOW_MS = "TIMESTAMPDIFF(MICROSECOND,'1970-01-01',UTC_TIMESTAMP(3)) DIV 1000";

export function checkedTablePrefix(prefix: unknown = 'kucun_'): string {
  if (typeof prefix === 'string' && /^[A-Za-z0-9_]{0,40}$/.test(prefix)) return prefix;
  throw expected('tablePrefix', 'up to 40 letters, digits and underscores', prefix);
}
