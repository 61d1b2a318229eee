import { storeOf } from '../routing/members.ts';
import { locationPart, locationPrefix, ownerPrefix } from '../store/keys.ts';
import type { LedgerStore, StoredLevel } from '../store/port.ts';
import { pages } from '../support/pages.ts';
import * as input from './input.ts';
import { toLevelRow } from './present.ts';
import type { LevelFilter, LevelKey, LevelRow } from './readings.ts';

const PAGE_SIZE = 2000;
const FILTER_FIELDS = ['owner', 'location', 'sku', 'grade', 'type', 'status'] as const;

function narrowestPrefix({ owner, location }: LevelFilter): string {
  if (owner === undefined) return '';
  return location === undefined ? ownerPrefix(owner) : locationPrefix(owner, location);
}

/** Keys start with the owner, so each one costs a single look. */
export async function* ownerPrefixes(store: LedgerStore): AsyncGenerator<string> {
  for (let after: string | undefined; ; ) {
    const [first] = await store.scanLevels({ prefix: '', after, limit: 1 });
    if (!first) return;
    const prefix = first.key.slice(0, first.key.indexOf('|') + 1);
    yield prefix;
    // `}` follows `|`, so this is behind all of the owner's keys and before any other's.
    after = `${prefix.slice(0, -1)}}`;
  }
}

async function* prefixesOf(store: LedgerStore, filter: LevelFilter): AsyncGenerator<string> {
  if (filter.owner !== undefined || filter.location === undefined) return yield narrowestPrefix(filter);
  for await (const prefix of ownerPrefixes(store)) yield prefix + locationPart(filter.location);
}

/** Checks a filter, and gives its test. */
export function levelTest(filter: LevelFilter): (level: LevelKey) => boolean {
  const given = FILTER_FIELDS.filter((field) => input.object(filter, 'The filter')[field] !== undefined);
  for (const field of given)
    input.text(filter[field], field, field === 'sku' ? input.ID_LENGTH_MAX : input.NAME_LENGTH_MAX);
  return (level) => given.every((field) => level[field] === filter[field]);
}

export async function* scanLevels(whole: LedgerStore, filter: LevelFilter): AsyncGenerator<LevelRow[]> {
  const wanted = levelTest(filter);
  const store = filter.location === undefined ? whole : storeOf(whole, filter.location);
  for await (const prefix of prefixesOf(store, filter)) {
    const read = (last: StoredLevel | undefined, limit: number): Promise<readonly StoredLevel[]> =>
      store.scanLevels({ prefix, after: last?.key, limit });
    for await (const page of pages(PAGE_SIZE, read))
      yield page.map(({ key, level }) => toLevelRow(key, level)).filter(wanted);
  }
}
