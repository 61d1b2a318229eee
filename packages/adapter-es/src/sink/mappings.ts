import { isDeepStrictEqual } from 'node:util';
import type { Fields, FieldType } from '@kucun/core/adapter';
import { LONG_ID, MOVED } from './documents.ts';

export interface Mappings {
  properties?: Readonly<Record<string, object>>;
  _meta?: Readonly<Record<string, unknown>>;
  dynamic?: unknown;
}

/** A term has at most 32,766 bytes. Longer text is stored, but not found. */
const KEYWORD = { type: 'keyword', ignore_above: 8191 };
const STORED_ONLY = { type: 'object', enabled: false };
const TIME_FORMATS = [
  ...['.SSSSSS', '', '.SSS', '.S', '.SS', '.SSSS', '.SSSSS'].map((fraction) => `uuuu-MM-dd HH:mm:ss${fraction}`),
  'strict_date_optional_time',
  'epoch_millis',
];

/** Nothing that the column can hold is rejected: a zero date is stored, and left out of searches. */
const BY_TYPE: Readonly<Record<FieldType, object>> = {
  integer: { type: 'long' },
  unsigned: { type: 'unsigned_long' },
  number: { type: 'double' },
  text: KEYWORD,
  binary: KEYWORD,
  time: { type: 'date', format: TIME_FORMATS.join('||'), ignore_malformed: true },
  json: STORED_ONLY,
};

/** For fields that no column describes. The server's own guesses would reject later rows, or round them. */
const GUESSES = {
  date_detection: false,
  dynamic_templates: [
    { text: { match_mapping_type: 'string', mapping: KEYWORD } },
    { fractions: { match_mapping_type: 'double', mapping: { type: 'double' } } },
  ],
};

const SERVER_GUESSES: readonly object[] = [
  {},
  ...['long', 'float', 'boolean', 'date', 'object'].map((type) => ({ type })),
  { type: 'text', fields: { keyword: { type: 'keyword', ignore_above: 256 } } },
];

/** Whether it holds nothing but what a server makes up from values. */
export function isGuessed({ properties = {}, ...mapping }: Mappings & { format?: string }): boolean {
  const isOfSlashedDate = mapping.format?.startsWith('yyyy/MM/dd HH:mm:ss||');
  const isGuess = isOfSlashedDate || SERVER_GUESSES.some((guess) => isDeepStrictEqual(guess, mapping));
  return isGuess && Object.values(properties).every(isGuessed);
}

/** The host's own mappings win. If they say that there are no other fields, none are added. */
export function propertiesOf(fields: Fields, own: Mappings): Record<string, object> {
  const isClosed = own.dynamic !== undefined && String(own.dynamic) !== 'true';
  const columns = isClosed ? [] : Object.entries(fields).map(([name, type]) => [name, BY_TYPE[type]]);
  return { ...Object.fromEntries(columns), [MOVED]: { type: 'boolean' }, [LONG_ID]: STORED_ONLY, ...own.properties };
}

export function mappingsOf(fields: Fields, own: Mappings, meta: object): object {
  return { ...GUESSES, ...own, properties: propertiesOf(fields, own), _meta: { ...own._meta, ...meta } };
}
