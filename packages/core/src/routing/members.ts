import type { LedgerStore } from '../store/port.ts';

/** The stores behind a router, or else the store itself. Each has a journal and an instant of its own. */
export function membersOf(store: LedgerStore): [LedgerStore, ...LedgerStore[]] {
  return store.routing ? ([...store.routing.stores.values()] as [LedgerStore, ...LedgerStore[]]) : [store];
}

export function storeOf(store: LedgerStore, location: string): LedgerStore {
  return store.routing?.storeOf(location) ?? store;
}
