import { membersOf } from '../routing/members.ts';
import { behind, locationPart, ownerPrefix, parseLevelKey, partPrefix } from '../store/keys.ts';
import type { LedgerStore, StoredLevel } from '../store/port.ts';
import { HOLD_KIND, isWithdrawn, toReservation } from './hold.ts';
import * as input from './input.ts';
import type { LevelKey, Reservation } from './readings.ts';

export interface Found<Row> {
  rows: Row[];
  /** The `after` that goes on. Undefined at the end. */
  next: string | undefined;
}

export interface LevelSearch {
  /** What the SKU starts with. */
  sku?: string;
  location?: string;
  owner?: string;
  after?: string;
  limit: number;
  /** After this long it gives what it has, which may be nothing, and a `next`. */
  budgetMs: number;
}

/** The next owner's location that may match, as the start of its keys. With a location it steps from owner to owner. */
async function nextShelf(store: LedgerStore, search: LevelSearch, last: string): Promise<string | undefined> {
  const { owner, location } = search;
  const after = last && behind(location === undefined ? last : last.slice(0, last.indexOf('|') + 1));
  const prefix = owner === undefined ? '' : ownerPrefix(owner);
  const [first] = await store.scanLevels({ prefix, after: after > prefix ? after : undefined, limit: 1 });
  if (!first) return undefined;
  const [ownerKey, locationKey] = first.key.split('|');
  return `${ownerKey}|${location === undefined ? `${locationKey}|` : locationPart(location)}`;
}

/**
 * Levels by the start of their SKU. Keys begin with owner and location, and an index by SKU would slow every order,
 * so it seeks once in each location. A cursor is a store's number and then a key, or the start of a location's keys.
 */
export async function searchLevels(whole: LedgerStore, search: LevelSearch): Promise<Found<LevelKey>> {
  const { sku = '', limit, budgetMs } = search;
  const [, member = '0', place = ''] = /^(\d+):(.*)$/s.exec(search.after ?? '') ?? [];
  const endAt = performance.now() + budgetMs;
  const found: StoredLevel[] = [];
  const page = (next?: string): Found<LevelKey> => ({ rows: found.map(({ key }) => parseLevelKey(key)), next });
  for (const [index, store] of [...membersOf(whole).entries()].slice(Number(member))) {
    const from = index === Number(member) ? place : '';
    let shelf = /^[^|]*\|[^|]*\|/.exec(from)?.[0] ?? (await nextShelf(store, search, ''));
    while (shelf !== undefined) {
      const [prefix, room] = [shelf + partPrefix(sku), limit - found.length];
      const [levels, following] = await Promise.all([
        store.scanLevels({
          prefix,
          after: from > prefix || (sku && from === prefix) ? from : undefined,
          limit: room + 1,
        }),
        nextShelf(store, search, shelf),
      ]);
      found.push(...levels.slice(0, room));
      if (levels.length > room) return page(`${index}:${levels[room - 1]?.key ?? shelf}`);
      shelf = following;
      if (shelf !== undefined && performance.now() >= endAt) return page(`${index}:${shelf}`);
    }
  }
  return page();
}

/** One owner's reservations by the start of their id. */
export async function searchReservations(
  store: LedgerStore,
  { id = '', owner, after, limit }: { id?: string; owner?: string; after?: string; limit: number },
): Promise<Found<Reservation>> {
  const prefix = `${HOLD_KIND}|${ownerPrefix(input.owner(owner))}${partPrefix(id)}`;
  const records = await store.scanRecords({ prefix, after, limit: limit + 1 });
  const kept = records.slice(0, limit).filter((record) => !isWithdrawn(record));
  return { rows: kept.map(toReservation), next: records.length > limit ? records[limit - 1]?.key : undefined };
}
