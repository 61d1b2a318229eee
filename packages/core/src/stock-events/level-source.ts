import { toLevelRow } from '../ledger/present.ts';
import type { StockLedger } from '../ledger/stock-ledger.ts';
import type { Change, ChangeBatch, Fields, RowPage, Shape, Source, SourceSession } from '../replication/source.ts';
import { membersOf } from '../routing/members.ts';
import { parseCursor } from '../store/cursor.ts';
import { locationOfLevel } from '../store/keys.ts';
import type { LedgerStore } from '../store/port.ts';
import { isKucunError } from '../support/errors.ts';
import * as input from '../support/input.ts';
import { chunks, groupBy } from '../support/pages.ts';
import { pause } from '../support/waiting.ts';

const PAGE_SIZE = 2000;
const POLL_MS = 50;

const FIELDS: Fields = {
  owner: 'text',
  location: 'text',
  sku: 'text',
  grade: 'text',
  type: 'text',
  status: 'text',
  onHand: 'number',
  reserved: 'number',
  available: 'number',
  sellable: 'number',
  incoming: 'number',
  safety: 'number',
  allowance: 'number',
  version: 'integer',
  updatedAt: 'time',
};

export interface LedgerLevelsOptions extends Shape {
  ledger: StockLedger;
}

async function rowsOf(store: LedgerStore, keys: readonly string[]): Promise<Change[]> {
  const rows: Change[] = [];
  for (const some of chunks(keys, PAGE_SIZE)) {
    for (const [index, level] of (await (store.uncached ?? store).levels(some)).entries()) {
      const id = some[index] as string;
      if (level.version > 0) rows.push({ op: 'upsert', id, row: { ...toLevelRow(id, level) } });
    }
  }
  return rows;
}

function isRewound(error: unknown): true {
  if (isKucunError(error, 'JOURNAL_REWOUND')) return true;
  throw error;
}

/** A position is the cursor of each database's journal, with spaces between. The journal only tells which levels to read. */
class LevelSession implements SourceSession {
  readonly origin: string = 'ledger';
  readonly fields: Fields = FIELDS;
  readonly #store: LedgerStore;
  readonly #members: readonly LedgerStore[];

  constructor(store: LedgerStore) {
    this.#store = store;
    this.#members = membersOf(store);
  }

  async head(): Promise<string> {
    return (await Promise.all(this.#members.map(({ journal }) => journal.head()))).join(' ');
  }

  covers(position: string, other: string): boolean {
    const places = (cursors: string): number[] => cursors.split(' ').map((cursor) => parseCursor(cursor).position);
    const reached = places(position);
    return places(other).every((place, index) => (reached[index] ?? 0) >= place);
  }

  async canFollow(position: string): Promise<boolean> {
    const cursors = position.split(' ');
    if (cursors.length !== this.#members.length) return false;
    const reads = this.#members.map(({ journal }, index) => journal.read(cursors[index] as string, 1));
    return (await Promise.all(reads).catch(isRewound)) !== true;
  }

  async *follow(position: string, signal: AbortSignal): AsyncGenerator<ChangeBatch> {
    const cursors = position.split(' ');
    while (!signal.aborted) {
      let more = false;
      for (const [index, store] of this.#members.entries()) {
        const page = await store.journal.read(cursors[index] as string, PAGE_SIZE).catch(isRewound);
        if (page === true) return yield { changes: [], outdated: "the ledger's database went back in time" };
        if (page.postings.length === 0) continue;
        more ||= page.postings.length === PAGE_SIZE;
        cursors[index] = page.cursor;
        const keys = new Set(page.postings.flatMap(({ posting }) => posting.changes.map(({ key }) => key)));
        yield { changes: await rowsOf(store, [...keys]), position: cursors.join(' ') };
      }
      await pause(more ? 0 : POLL_MS, signal);
    }
  }

  async scan(after: string | undefined): Promise<RowPage> {
    const keys = (await this.#store.scanLevels({ prefix: '', after, limit: PAGE_SIZE })).map(({ key }) => key);
    return { rows: await this.fetch(keys), cursor: keys.length === PAGE_SIZE ? keys.at(-1) : undefined };
  }

  async fetch(ids: readonly string[]): Promise<Change[]> {
    const { routing } = this.#store;
    // The index may hold documents that are none of ours.
    const keys = ids.filter((id) => id.split('|').length >= 3);
    const byStore = groupBy(keys, (key) => routing?.storeOf(locationOfLevel(key)) ?? this.#store);
    return (await Promise.all(Array.from(byStore, ([store, some]) => rowsOf(store, some)))).flat();
  }

  async close(): Promise<void> {}
}

/** A replicator's source with a row for each level, as `ledger.scan()` gives it. It needs no binlog. */
export function ledgerLevels(options: LedgerLevelsOptions): Source {
  const { ledger, filter, map } = input.object(options, 'The options');
  input.part(ledger, 'ledger');
  return { shape: { filter, map }, connect: async (): Promise<SourceSession> => new LevelSession(ledger.store) };
}
