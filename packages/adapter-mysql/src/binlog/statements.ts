import type { TableName } from './table.ts';

const NAME = '(?:`(?:[^`]|``)+`|"(?:[^"]|"")+"|[\\w$\\u0080-\\uffff]+)';
const REFERENCE = new RegExp(`(${NAME})(?:\\s*\\.\\s*(${NAME}))?`, 'g');
/** Quoted names are matched only to be kept whole. A comment that begins with `!` is code. */
const NOISE = /(`(?:[^`]|``)*`)|'(?:[^'\\]+|\\.)*'|\/\*(?!!)[\s\S]*?\*\/|\/\*!\d*|\*\/|(?:--\s|#)[^\n]*/g;
const MAY_CHANGE_ROWS = /^(INSERT|REPLACE|UPDATE|DELETE|LOAD|WITH|TRUNCATE|(ALTER|DROP|RENAME)\s+TABLES?)\b/i;
const CREATED = new RegExp(`^CREATE\\s+TABLE\\s+(?:IF\\s+NOT\\s+EXISTS\\s+)?(${REFERENCE.source})`, 'i');
const DROPPED_DATABASE = new RegExp(`^DROP\\s+(?:DATABASE|SCHEMA)\\s+(?:IF\\s+EXISTS\\s+)?(${NAME})`, 'i');
const FOREIGN_TABLE = new RegExp(`\\bREFERENCES\\s+${REFERENCE.source}`, 'gi');
const ALTERED = new RegExp(`^ALTER\\s+TABLE\\s+${REFERENCE.source}`, 'i');
const HARMLESS_CLAUSE =
  /^\s*((ADD|DROP|RENAME|ALTER)\s+((UNIQUE|FULLTEXT|SPATIAL)\s+)?(INDEX|KEY)\b|(ALGORITHM|LOCK|COMMENT|AUTO_INCREMENT)\b[\s=\w]*$)/i;

function unquoted(name: string): string {
  const [quote = ''] = name;
  return ('`"'.includes(quote) ? name.slice(1, -1).replaceAll(quote + quote, quote) : name).toLowerCase();
}

function onlyIndexes(sql: string): boolean {
  const clauses = sql
    .replace(ALTERED, '')
    .replace(/\((?:[^()]|\([^()]*\))*\)/g, '')
    .split(',');
  return ALTERED.test(sql) && clauses.every((clause) => HARMLESS_CLAUSE.test(clause));
}

/**
 * Whether a statement that was logged as text may have changed the table's rows or columns. A false yes costs a copy,
 * and a false no would leave the sink wrong, so any mention counts.
 */
export function mayChange(statement: string, usedDatabase: string, name: TableName): boolean {
  const [database, table] = [name.database.toLowerCase(), name.table.toLowerCase()];
  const sql = statement.replace(NOISE, (_, kept?: string) => kept ?? ' ').trim();
  const dropped = DROPPED_DATABASE.exec(sql)?.[1];
  if (dropped !== undefined) return unquoted(dropped) === database;
  const mentions = CREATED.exec(sql)?.[1] ?? (MAY_CHANGE_ROWS.test(sql) && !onlyIndexes(sql) ? sql : '');
  return Array.from(mentions.replace(FOREIGN_TABLE, '').matchAll(REFERENCE)).some(([, first = '', second]) =>
    second === undefined
      ? unquoted(first) === table && usedDatabase.toLowerCase() === database
      : unquoted(second) === table && unquoted(first) === database,
  );
}
