import type { HostTransaction } from '../ledger/commands.ts';
import { membersOf, storeOf } from '../routing/members.ts';
import type { Decision, LedgerStore } from './port.ts';
import type { RecordStore } from './record-port.ts';

export interface FirmRead<Found> {
  /** `undefined` for all. */
  readonly location: string | undefined;
  readonly transaction: HostTransaction | undefined;
  read(): Promise<Found>;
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

/**
 * A read that a refusal may rest on. A store on MySQL alone lacks what Redis has yet to drain, and must then fail rather than
 * tell a paid order that it is `unknown`.
 */
export async function readFirmly<Found>(
  store: LedgerStore,
  { location, transaction, read, suffices }: FirmRead<Found>,
): Promise<Found> {
  const found = await read();
  // A transaction may have the pool's last connection, and has no part in such a location anyway.
  if (transaction || suffices(found)) return found;
  const members = location === undefined ? membersOf(store) : [storeOf(store, location)];
  const wereHandedOver = await Promise.all(members.map((member) => checkSight(member, location)));
  // It may have been drained and taken back since the first read.
  return wereHandedOver.includes(true) ? read() : found;
}
