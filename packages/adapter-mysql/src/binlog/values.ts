// Each column type has one form, whether its row comes from a query or from the binlog.
import type { FieldType } from '@kucun/core/adapter';
import { exactNumber, parseJsonBinary, parseJsonText, timeText } from './json.ts';

export type Convert = (value: never) => unknown;

export interface ColumnKind {
  readonly field: FieldType;
  /** What to select, if not the column itself. */
  readonly select?: (column: string) => string;
  readonly convert?: Convert;
  /** How it is written in SQL. Without it, the column cannot be part of the key. */
  readonly key?: 'number' | 'text' | 'time' | 'binary' | 'enum';
}

/** The binlog reader's description of a column. It decodes by `type`, `metadata` and `charset`. */
export interface LoggedColumn {
  name: string;
  type: number;
  charset: string | null;
  metadata?: { decimals?: number; bits?: number };
}

const LOGGED = { float: 4, year: 13, varchar: 15, bit: 16, time: 19, json: 245, enum: 247, blob: 252, char: 254 };

/** MySQL's latin1 from 0x80 to 0x9f: Windows-1252, but the five bytes that it leaves out stand for themselves. */
const LATIN1_HIGH = '€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ';

function fromLatin1(bytes: string): string {
  return bytes.replace(/[\x80-\x9f]/g, (byte) => LATIN1_HIGH.charAt(byte.charCodeAt(0) - 0x80));
}

/** The reader takes gb2312 for GBK, which has another middle dot and another dash. */
function fromGb2312(text: string): string {
  return text.replaceAll('\u00b7', '\u30fb').replaceAll('\u2014', '\u2015');
}

function base64(bytes: Buffer): string {
  return bytes.toString('base64');
}

function bitsAsNumber(bytes: Buffer): number | string {
  return exactNumber(String(BigInt(`0x${bytes.toString('hex')}`)));
}

/** 0.1, not the 0.10000000149011612 that 32 bits make of it. */
function shortestFloat(value: number | string): number {
  const exact = Number(value);
  for (let digits = 6; ; digits++) {
    const short = Number(exact.toPrecision(digits));
    if (digits === 9 || Math.fround(short) === Math.fround(exact)) return short;
  }
}

/** A plain cast to text would round it to 22 characters. */
function asDouble(column: string): string {
  return `CAST(CAST(CAST(${column} AS DOUBLE) AS JSON) AS CHAR)`;
}

function each(types: string, kind: ColumnKind): [string, ColumnKind][] {
  return types.split(' ').map((type) => [type, kind]);
}

/** By `DATA_TYPE` in the information schema. */
export const COLUMN_KINDS: ReadonlyMap<string, ColumnKind> = new Map([
  ...each('tinyint smallint mediumint int year', { field: 'integer', key: 'number' }),
  ...each('bigint', { field: 'integer', key: 'number', select: (column) => `${column}+0`, convert: exactNumber }),
  ...each('bit', { field: 'unsigned', key: 'number', convert: bitsAsNumber }),
  // Adding nothing drops the padding of ZEROFILL.
  ...each('decimal', { field: 'number', key: 'number', select: (column) => `${column}+0` }),
  ...each('float', { field: 'number', select: asDouble, convert: shortestFloat }),
  ...each('double', { field: 'number', select: asDouble, convert: Number }),
  ...each('char varchar tinytext text mediumtext longtext', { field: 'text', key: 'text' }),
  // With the character set `binary`, a query gives bytes.
  ...each('enum', { field: 'text', key: 'enum', convert: String }),
  ...each('set', { field: 'text', convert: String }),
  ...each('time', { field: 'text', key: 'time' }),
  ...each('date datetime timestamp', { field: 'time', key: 'time' }),
  ...each('json', { field: 'json', select: (column) => `CAST(${column} AS CHAR)`, convert: parseJsonText }),
  ...each('binary varbinary tinyblob blob mediumblob longblob', { field: 'binary', key: 'binary', convert: base64 }),
  ...each('geometry point linestring polygon multipoint multilinestring multipolygon geomcollection', {
    field: 'json',
  }),
]);

/** Three bytes of clock and up to three of fraction, as one big-endian number with half its range added. */
function loggedTime(decimals: number): Convert {
  return (bytes: Buffer): string => {
    const fractionBits = BigInt(8 * (bytes.length - 3));
    const signed = BigInt(bytes.readUIntBE(0, bytes.length)) - (1n << (23n + fractionBits));
    const size = signed < 0n ? -signed : signed;
    const microseconds = (size & ((1n << fractionBits) - 1n)) * 100n ** BigInt(6 - bytes.length);
    const packed = ((size >> fractionBits) << 24n) + microseconds;
    return timeText(signed < 0n ? -packed : packed, decimals);
  };
}

/**
 * What brings the binlog reader's value into the one form. The reader turns a decimal within JSON into a string,
 * misreads negative times and loses five bytes of latin1, so those columns are changed here to make it hand over their bytes.
 */
export function adaptLoggedColumn(column: LoggedColumn): Convert | undefined {
  const { type, metadata: { decimals = 0 } = {} } = column;
  if (type === LOGGED.json) {
    Object.assign(column, { type: LOGGED.blob, charset: null });
    return parseJsonBinary;
  }
  if (type === LOGGED.time) {
    Object.assign(column, { type: LOGGED.bit, metadata: { bits: 8 * (3 + Math.ceil(decimals / 2)) } });
    return loggedTime(decimals);
  }
  if (type === LOGGED.float) return shortestFloat;
  if (type === LOGGED.bit) return bitsAsNumber;
  if (type === LOGGED.year) return (year: number): number => (year === 1900 ? 0 : year);
  if (type === LOGGED.enum) return (name: string | undefined): string => name ?? '';
  const isString = type === LOGGED.varchar || type === LOGGED.char || type === LOGGED.blob;
  if (!isString) return undefined;
  if (column.charset === 'latin1') {
    column.charset = 'iso-8859-1';
    return fromLatin1;
  }
  if (column.charset === 'gb2312') return fromGb2312;
  return column.charset === null ? base64 : undefined;
}

export type Conversions = readonly (readonly [column: string, convert: Convert])[];

export function convertRow(row: Record<string, unknown>, conversions: Conversions): Record<string, unknown> {
  for (const [column, convert] of conversions) if (row[column] !== null) row[column] = convert(row[column] as never);
  return row;
}
