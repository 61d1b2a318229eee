import { locationPrefix, parseLevelKey, recordKey } from '../store/keys.ts';
import type { Books, Decision, LedgerStore, LevelChange, Operation, View } from '../store/port.ts';
import { KucunError } from '../support/errors.ts';
import { chunks, groupBy } from '../support/pages.ts';
import { type Account, disagreesWithJournal, examine, FIELDS } from './audit.ts';
import { change, type Heading, keysOf, posting } from './posting.ts';

const KIND = 'rebuild';
const CHUNK_SIZE = 1000;
const ATTEMPTS_MAX = 5;

/** Moves a level by what it was off at the audit, which stays right however much has sold since. */
function corrected(view: View, { key, row, journal, link }: Account): LevelChange {
  const untouched = change(view, key, 0, 0);
  const after = { ...untouched.after, link: row.version === view.level(key).version ? link : untouched.after.link };
  for (const field of FIELDS) after[field] += journal[field] - row[field];
  return { ...untouched, after };
}

/** Each location counts its corrections in a record, so that of two rebuilds at once only one applies its own. */
function correction(accounts: readonly Account[], counters: Map<string, number>): Operation<boolean> {
  const { owner, location } = parseLevelKey(accounts[0]?.key ?? '');
  const key = recordKey(KIND, owner, KIND, location);
  const version = (counters.get(key) ?? 0) + 1;
  counters.set(key, version);
  const heading: Heading = { kind: KIND, id: String(version), owner, location, notes: undefined };
  return {
    location,
    levels: keysOf(accounts),
    records: [key],
    repairsRecord: true,
    decide(view: View): Decision<boolean> {
      if ((view.record(key)?.version ?? 0) !== version - 1) return { result: false };
      const changes = accounts.map((account) => corrected(view, account));
      return { result: true, posting: posting(heading, view, changes, [{ key, version, dueAt: null, body: [] }]) };
    },
  };
}

async function planCorrections(books: Books): Promise<Operation<boolean>[]> {
  const counters = new Map<string, number>();
  for await (const page of books.records(`${KIND}|`)) for (const { key, version } of page) counters.set(key, version);
  const { suspects } = await examine(books);
  const byLocation = groupBy(suspects.filter(disagreesWithJournal), ({ key }) => {
    const { owner, location } = parseLevelKey(key);
    return locationPrefix(owner, location);
  });
  return [...byLocation.values()].flatMap((all) => chunks(all, CHUNK_SIZE)).map((some) => correction(some, counters));
}

/** Makes every level the sum of its journal, while selling goes on. Returns how many it changed. */
export async function rebuildLevels(
  store: LedgerStore,
  apply: (operation: Operation<boolean>) => Promise<boolean>,
): Promise<number> {
  let corrected = 0;
  for (let attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
    const corrections = await store.audit(planCorrections);
    let applied = 0;
    for (const operation of corrections) {
      if (!(await apply(operation))) break;
      applied++;
      corrected += operation.levels.length;
    }
    if (applied === corrections.length) return corrected;
  }
  throw new KucunError('UNAVAILABLE', 'Another rebuild keeps getting ahead of this one. Let it finish, then verify.');
}
