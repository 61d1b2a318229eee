import type { HostTransaction } from '../ledger/commands.ts';
import type { LedgerStore } from '../store/port.ts';

/** The stores behind a router, or else the store itself. Each has a journal and an instant of its own. */
export function membersOf(store: LedgerStore): [LedgerStore, ...LedgerStore[]] {
  return store.routing ? ([...store.routing.stores.values()] as [LedgerStore, ...LedgerStore[]]) : [store];
}

/** As `membersOf`, by their names; `null` where there is no router. */
export function databasesOf(store: LedgerStore): ReadonlyMap<string | null, LedgerStore> {
  return store.routing?.stores ?? new Map([[null, store]]);
}

export function storeOf(store: LedgerStore, location: string): LedgerStore {
  return store.routing?.storeOf(location) ?? store;
}

const identities: WeakMap<LedgerStore, string> = new WeakMap();

/** Remembered, so that a host whose transaction has the pool's last connection is not kept waiting for another. */
export async function identityOf(store: LedgerStore): Promise<string | undefined> {
  const identity = identities.get(store) ?? (await store.identity?.());
  if (identity !== undefined) identities.set(store, identity);
  return identity;
}

/** Whether a host's transaction is on this store's database. */
export async function takesPart(store: LedgerStore, transaction: HostTransaction): Promise<boolean> {
  return (await store.identity?.(transaction)) === (await identityOf(store));
}

/** A read of another database goes on outside the transaction. */
export async function transactionOn(
  store: LedgerStore,
  transaction: HostTransaction | undefined,
): Promise<HostTransaction | undefined> {
  return transaction && (await takesPart(store, transaction)) ? transaction : undefined;
}

/** The transaction, unless it is on another database than the location's. */
export async function transactionAt(
  store: LedgerStore,
  location: string,
  transaction: HostTransaction,
): Promise<HostTransaction | undefined> {
  return store.routing ? transactionOn(store.routing.storeOf(location), transaction) : transaction;
}
