import { storeOf } from '../routing/members.ts';
import { behind, itemOfLevel, locationPart, locationPrefix, ownerPrefix, partPrefix } from '../store/keys.ts';
import type { LedgerStore, StoredLevel } from '../store/port.ts';
import { pages } from '../support/pages.ts';
import * as input from './input.ts';
import { toLevelRow } from './present.ts';
import type { LevelFilter, LevelKey, LevelRow } from './readings.ts';

const PAGE_SIZE = 2000;
/** Reading this many levels costs about as much as a round trip. */
const GLANCE_SIZE = 100;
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
    after = behind(prefix);
  }
}

/** Prefixes under which are all the levels of the filter's owner and location. */
export async function* prefixesOf(store: LedgerStore, filter: LevelFilter): AsyncGenerator<string> {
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

function under(store: LedgerStore, prefix: string): AsyncGenerator<readonly StoredLevel[]> {
  return pages<StoredLevel>(PAGE_SIZE, (last, limit) => store.scanLevels({ prefix, after: last?.key, limit }));
}

/** Levels among which are all of the SKU's. Small locations are read whole; in a large one it seeks the SKU. */
async function* aroundSku(store: LedgerStore, prefix: string, sku: string): AsyncGenerator<readonly StoredLevel[]> {
  for (let after: string | undefined; ; ) {
    const page = await store.scanLevels({ prefix, after, limit: GLANCE_SIZE });
    const lastKey = page[GLANCE_SIZE - 1]?.key;
    if (lastKey === undefined) return yield page;
    const unfinished = lastKey.slice(0, -itemOfLevel(lastKey).length);
    yield page.filter(({ key }) => !key.startsWith(unfinished));
    yield* under(store, unfinished + partPrefix(sku));
    after = behind(unfinished);
  }
}

export async function* scanLevels(whole: LedgerStore, filter: LevelFilter): AsyncGenerator<LevelRow[]> {
  const wanted = levelTest(filter);
  const { location, sku } = filter;
  const store = location === undefined ? whole : storeOf(whole, location);
  for await (const prefix of prefixesOf(store, filter)) {
    for await (const page of sku === undefined ? under(store, prefix) : aroundSku(store, prefix, sku))
      yield page.map(({ key, level }) => toLevelRow(key, level)).filter(wanted);
  }
}
