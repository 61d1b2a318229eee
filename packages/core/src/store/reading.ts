import type { HostTransaction } from '../ledger/commands.ts';
import type { Decision, LedgerStore, LevelChange, Operation, Posting, StoredRecord, View } from './port.ts';

export async function findRecord(
  store: LedgerStore,
  key: string,
  location: string,
  transaction?: HostTransaction,
): Promise<StoredRecord | undefined> {
  return (await store.findRecords({ key, location }, transaction))[0];
}

/** Sees past a transaction's snapshot. What it reads stays locked until the transaction ends. */
export async function readLocked<Result>(
  store: LedgerStore,
  keys: Pick<Operation, 'location' | 'levels' | 'records'>,
  transaction: HostTransaction,
  look: (view: View) => Result,
): Promise<Result> {
  const decide = (view: View): Decision<Result> => ({ result: look(view) });
  return (await store.apply({ ...keys, decide }, { transaction })).decision.result;
}

export function findLockedRecord(
  store: LedgerStore,
  key: string,
  location: string,
  transaction: HostTransaction,
): Promise<StoredRecord | undefined> {
  return readLocked(store, { location, levels: [], records: [key] }, transaction, (view) => view.record(key));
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
