import type { LedgerStore, StoredRecord } from '../store/port.ts';
import { pages } from '../support/pages.ts';

const NEVER_DUE = 4e15;
const PAGE_SIZE = 1000;

/** Values of `dueAt` that never come. The store's index then lists their records, at no cost to expiry. They are stored. */
export const TRAYS = {
  /** Has yet to reach another location. */
  unfinished: NEVER_DUE + 1,
  prepared: NEVER_DUE + 2,
  inTransit: NEVER_DUE + 3,
  purchased: NEVER_DUE + 4,
} as const;

/** With `fresh`, it shows the caller's own steps. Background work can do without that, and so without the wait. */
export function inTray(
  store: LedgerStore,
  tray: number,
  { fresh = false } = {},
): AsyncIterable<readonly StoredRecord[]> {
  return pages<StoredRecord>(PAGE_SIZE, (after, limit) =>
    store.dueRecords({ tray, after, limit, fresh: fresh && !after }),
  );
}
