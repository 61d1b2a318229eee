import type { HostTransaction } from '../ledger/commands.ts';
import type { Decision, LedgerStore, LevelChange, Posting, StoredRecord, View } from './port.ts';

export async function findRecord(
  store: LedgerStore,
  key: string,
  location: string,
  transaction?: HostTransaction,
): Promise<StoredRecord | undefined> {
  return (await store.findRecords({ key, location }, transaction))[0];
}

/** The time by the clock that decides for a location. */
export async function storeTime(store: LedgerStore, location: string): Promise<number> {
  const decide = ({ now }: View): Decision<number> => ({ result: now });
  return (await store.apply({ location, levels: [], records: [], additive: true, decide })).decision.result;
}

const SEARCHED_CHANGES_MAX = 32;
const indexes: WeakMap<Posting, ReadonlyMap<string, LevelChange>> = new WeakMap();

/** A large posting is indexed, because a stocktake asks it for each of its levels. */
export function changeOf(posting: Posting, key: string): LevelChange | undefined {
  const { changes } = posting;
  if (changes.length <= SEARCHED_CHANGES_MAX) return changes.find((change) => change.key === key);
  const index = indexes.get(posting) ?? new Map(changes.map((change) => [change.key, change]));
  indexes.set(posting, index);
  return index.get(key);
}
