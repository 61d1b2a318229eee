import { expected } from '@kucun/core/adapter';

/** Printable ASCII without the characters that a `sql_mode`, a driver's placeholders or an ORM's may give a meaning. */
const PLAIN = /^[ !"#%&(-9;->@-[\]-~]*$/;

/** Exact bytes whatever the connection's character set and `sql_mode`. For binary columns. */
export function literal(text: string): string {
  return PLAIN.test(text) ? `'${text}'` : `x'${Buffer.from(text).toString('hex')}'`;
}

/** Text that is compared as text, in the collation of its column. */
export function textLiteral(text: string): string {
  return `_utf8mb4 x'${Buffer.from(text).toString('hex')}'`;
}

/** The name of a table or a column. */
export function quoted(name: string): string {
  return `\`${name.replaceAll('`', '``')}\``;
}

/** UTF-8 bytes, whatever the character sets of the column and the connection. */
export function bytesOf(sql: string): string {
  return `CAST(CONVERT(${sql} USING utf8mb4) AS BINARY)`;
}

/** The rows that follow a key. Spelled out, because MySQL uses no index for a comparison of rows. */
export function behindKey([column, ...columns]: readonly string[], [value, ...values]: readonly string[]): string {
  if (columns.length === 0) return `${column}>${value}`;
  return `(${column}>${value} OR ${column}=${value} AND ${behindKey(columns, values)})`;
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
