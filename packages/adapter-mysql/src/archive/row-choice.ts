import type { FieldValues } from '@kucun/core';
import { expected, input, invalidInput } from '@kucun/core/adapter';
import { NOW_MS, quoted, textLiteral } from '../database/sql.ts';
import { type Column, columnNamed } from './table-shape.ts';

const NUMBERS = /^(\w*int|decimal)$/;
const TEXTS = /^(var)?(char|binary)$/;
const DATES = /^date(time)?$/;

export interface RowChoice {
  /** For each column, the values that mean finished: `{ status: ['done', 'cancelled'] }`. With `{}`, age alone counts. */
  finished: FieldValues;
  /** The column that a row's age is counted from. A `DATETIME` is read in the session's time zone. */
  timeColumn: string;
  /** Needed if that column is a number since 1970. */
  timeUnit?: 'seconds' | 'milliseconds';
  olderThanMs: number;
}

export function requiredColumn(columns: readonly Column[], name: unknown, table: string): Column {
  const column = columnNamed(columns, input.text(name, 'The name of a column', 64));
  if (!column) throw invalidInput(`${table} has no column ${JSON.stringify(name)}.`);
  return column;
}

export function isNumber({ kind }: Column): boolean {
  return NUMBERS.test(kind);
}

/** Text and numbers are compared as doubles, which cannot tell long ids apart, nor `01` from `1`. */
export function tellsApart(column: Column, key: Column): boolean {
  const foldsCase = ({ collation }: Column): boolean => collation?.endsWith('_ci') === true;
  return isNumber(column) === isNumber(key) && (foldsCase(key) || !foldsCase(column));
}

/** MySQL finds 0 equal to any word, so a value must be of its column's kind. */
function valueSql(column: Column, value: unknown): string {
  const field = `A value of ${column.name}`;
  if (!isNumber(column) && column.kind !== 'bit') {
    if (typeof value === 'string' || typeof value === 'number') return textLiteral(String(value));
    throw expected(field, 'text', value);
  }
  const digits = String(typeof value === 'boolean' ? Number(value) : value);
  if (/^-?\d+(\.\d+)?$/.test(digits)) return digits;
  throw expected(field, 'a number', value);
}

/** A zero stands for a time that was never set, which is not old. */
function oldSql(column: Column, { timeUnit, olderThanMs }: RowChoice): string {
  const name = quoted(column.name);
  if (DATES.test(column.kind) || column.kind === 'timestamp') {
    return `${name}>'1000-01-01' AND ${name}<NOW(3)-INTERVAL ${olderThanMs / 1000} SECOND`;
  }
  if (!isNumber(column)) throw invalidInput(`timeColumn must hold a date or a number, not ${column.type}.`);
  if (timeUnit !== 'seconds' && timeUnit !== 'milliseconds') {
    throw expected('timeUnit', `"seconds" or "milliseconds", since ${column.name} is a number`, timeUnit);
  }
  // Seconds that were taken for milliseconds would all be in 1970.
  const [min, msPerUnit] = timeUnit === 'seconds' ? [0, 1000] : [10 ** 11, 1];
  return `${name}>${min} AND ${name}<(${NOW_MS}-${olderThanMs}) DIV ${msPerUnit}`;
}

/** A test for each column. */
export function valuesSql(columns: readonly Column[], wanted: FieldValues, table: string): string[] {
  return Object.entries(wanted).map(([name, values]) => {
    const column = requiredColumn(columns, name, table);
    return `${quoted(column.name)} IN (${values.map((value) => valueSql(column, value)).join()})`;
  });
}

/** The condition for rows that are finished and old enough. */
export function choiceSql(columns: readonly Column[], choice: RowChoice, table: string): string {
  const old = oldSql(requiredColumn(columns, choice.timeColumn, table), choice);
  return [...valuesSql(columns, choice.finished, table), old].join(' AND ');
}

/** A table's primary key. A row's key is its parts as SQL, which the server itself writes, so that they are exact. */
export class PrimaryKey {
  readonly names: readonly string[];
  /** What to select, for `parse`. */
  readonly selected: string;

  constructor(columns: readonly Column[], table: string) {
    const parts = columns.filter(({ keyPlace }) => keyPlace).sort((a, b) => Number(a.keyPlace) - Number(b.keyPlace));
    if (parts.length === 0) throw invalidInput(`${table} needs a primary key to be archived.`);
    this.names = parts.map(({ name }) => quoted(name));
    this.selected = parts.map((part) => `CAST(${asSql(part, table)} AS BINARY)`).join();
  }

  parse(row: string): string[] {
    return row.split('\n');
  }

  among(keys: readonly string[][], names: readonly string[] = this.names): string {
    return `(${names.join()}) IN (${keys.map((key) => `(${key.join()})`).join()})`;
  }
}

function asSql({ name, kind, type, charset }: Column, table: string): string {
  if (NUMBERS.test(kind)) return quoted(name);
  if (TEXTS.test(kind)) return `CONCAT('${charset ? `_${charset} ` : ''}x''',HEX(${quoted(name)}),'''')`;
  if (DATES.test(kind)) return `QUOTE(${quoted(name)})`;
  throw invalidInput(`${table} cannot be archived, since its primary key has a part of the type ${type}.`);
}
