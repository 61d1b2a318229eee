import type { HostTransaction } from '../ledger/commands.ts';
import { membersOf, storeOf, transactionAt } from '../routing/members.ts';
import type { Decision, LedgerStore, RecordQuery, StoredRecord } from './port.ts';
import { findLockedRecord } from './reading.ts';
import type { RecordStore } from './record-port.ts';

export type FindRecords = (query: RecordQuery) => Promise<readonly StoredRecord[]>;

export interface FirmRead<Found> {
  /** `undefined` for all. */
  readonly location: string | undefined;
  readonly transaction: HostTransaction | undefined;
  read(find: FindRecords): Promise<Found>;
  /** False if a command would be refused on it. */
  suffices(found: Found): boolean;
}

/** Throws if Redis decides there, and this store does not use it. Tells whether Redis ever has. */
async function checkSight(store: LedgerStore, location: string | undefined): Promise<boolean> {
  const handovers = (await ((store.uncached ?? store) as Partial<RecordStore>).handovers?.list(location)) ?? [];
  const live = handovers.find(({ state }) => state !== 'kept');
  const decide = (): Decision<void> => ({ result: undefined });
  if (live) await store.apply({ location: live.location, levels: [], records: [], decide });
  return handovers.length > 0;
}

function lockingFind(store: LedgerStore, transaction: HostTransaction): FindRecords {
  return async (query) => {
    if ('prefix' in query) return store.findRecords(query, transaction);
    const record = await findLockedRecord(store, query.key, query.location, transaction);
    return record ? [record] : [];
  };
}

/**
 * A read that a refusal may rest on. A transaction's snapshot may be older than the record. A store on MySQL alone lacks
 * what Redis has yet to drain, and must then fail rather than tell a paid order that it is `unknown`.
 */
export async function readFirmly<Found>(
  store: LedgerStore,
  { location, transaction, read, suffices }: FirmRead<Found>,
): Promise<Found> {
  const find: FindRecords = (query) => store.findRecords(query, transaction);
  const found = await read(find);
  if (suffices(found)) return found;
  if (transaction) {
    // A search of all locations has already looked past the snapshot, and another database has none.
    const mayBeOld = location !== undefined && (await transactionAt(store, location, transaction));
    return mayBeOld ? read(lockingFind(store, transaction)) : found;
  }
  const members = location === undefined ? membersOf(store) : [storeOf(store, location)];
  const wereHandedOver = await Promise.all(members.map((member) => checkSight(member, location)));
  // It may have been drained and taken back since the first read.
  return wereHandedOver.includes(true) ? read(find) : found;
}

export function findFirmly(
  store: LedgerStore,
  query: { readonly key: string; readonly location: string },
  transaction: HostTransaction | undefined,
  suffices: (record: StoredRecord) => boolean = () => true,
): Promise<StoredRecord | undefined> {
  return readFirmly(store, {
    location: query.location,
    transaction,
    read: async (find) => (await find(query))[0],
    suffices: (record) => record !== undefined && suffices(record),
  });
}
