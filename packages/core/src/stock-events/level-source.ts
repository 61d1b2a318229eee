import { setMaxListeners } from 'node:events';
import { toLevelRow } from '../ledger/present.ts';
import type { StockLedger } from '../ledger/stock-ledger.ts';
import type { Change, ChangeBatch, Fields, RowPage, Shape, Source, SourceSession } from '../replication/source.ts';
import { membersOf, storeOf } from '../routing/members.ts';
import { parseCursor } from '../store/cursor.ts';
import { locationOfLevel } from '../store/keys.ts';
import type { LedgerStore } from '../store/port.ts';
import { isKucunError } from '../support/errors.ts';
import * as input from '../support/input.ts';
import { chunks, groupBy } from '../support/pages.ts';
import { pause } from '../support/waiting.ts';

const PAGE_SIZE = 2000;
const POLL_MS = 50;
const AFTER_OUTAGE_MS = 500;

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

/** One look at the journal of one database. */
interface Step {
  readonly member: number;
  readonly moved?: { readonly cursor: string; readonly changes: Change[] };
  /** Before the next. */
  readonly waitMs: number;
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
  readonly followsThroughOutages: boolean;
  readonly #store: LedgerStore;
  readonly #members: readonly LedgerStore[];

  constructor(store: LedgerStore) {
    this.#store = store;
    this.#members = membersOf(store);
    this.followsThroughOutages = this.#members.length > 1;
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
    const reads = this.#members.map(({ journal }, index) =>
      this.#unlessDown(journal.read(cursors[index] as string, 1)),
    );
    return (await Promise.all(reads).catch(isRewound)) !== true;
  }

  /** Each database is read at its own pace, so that one which is slow or down holds up no other. */
  async *follow(position: string, signal: AbortSignal): AsyncGenerator<ChangeBatch> {
    const cursors = position.split(' ');
    const steps = new Map<number, Promise<Step>>();
    const begin = (member: number, waitMs: number): void => {
      const step = pause(waitMs, signal).then(() => this.#step(member, cursors[member] as string, signal));
      // It may fail after the caller has left.
      step.catch(() => {});
      steps.set(member, step);
    };
    setMaxListeners(0, signal);
    for (const member of cursors.keys()) begin(member, 0);
    while (!signal.aborted) {
      const step = await Promise.race(steps.values()).catch(isRewound);
      if (step === true) return yield { changes: [], outdated: "the ledger's database went back in time" };
      const { member, waitMs, moved } = step;
      if (moved) {
        cursors[member] = moved.cursor;
        yield { changes: moved.changes, position: cursors.join(' ') };
      }
      // To the back, or a busy database would always win the race.
      steps.delete(member);
      begin(member, waitMs);
    }
  }

  async scan(after: string | undefined): Promise<RowPage> {
    const keys = (await this.#store.scanLevels({ prefix: '', after, limit: PAGE_SIZE })).map(({ key }) => key);
    return { rows: await this.fetch(keys), cursor: keys.length === PAGE_SIZE ? keys.at(-1) : undefined };
  }

  async fetch(ids: readonly string[]): Promise<Change[]> {
    // The index may hold documents that are none of ours.
    const keys = ids.filter((id) => id.split('|').length >= 3);
    const byStore = groupBy(keys, (key) => storeOf(this.#store, locationOfLevel(key)));
    return (await Promise.all(Array.from(byStore, ([store, some]) => rowsOf(store, some)))).flat();
  }

  async close(): Promise<void> {}

  async #step(member: number, after: string, signal: AbortSignal): Promise<Step> {
    const store = this.#members[member] as LedgerStore;
    const read = async (): Promise<Step> => {
      const { postings, cursor } = await store.journal.read(after, PAGE_SIZE);
      const keys = new Set(postings.flatMap(({ posting }) => posting.changes.map(({ key }) => key)));
      const moved = postings.length > 0 ? { cursor, changes: await rowsOf(store, [...keys]) } : undefined;
      return { member, moved, waitMs: postings.length < PAGE_SIZE ? POLL_MS : 0 };
    };
    return (!signal.aborted && (await this.#unlessDown(read()))) || { member, waitMs: AFTER_OUTAGE_MS };
  }

  #unlessDown<Result>(reading: Promise<Result>): Promise<Result | undefined> {
    return reading.catch((error: unknown) => {
      if (this.followsThroughOutages && isKucunError(error, 'UNAVAILABLE')) return undefined;
      throw error;
    });
  }
}

/** A replicator's source with a row for each level, as `ledger.scan()` gives it. It needs no binlog. */
export function ledgerLevels(options: LedgerLevelsOptions): Source {
  const { ledger, filter, map } = input.object(options, 'The options');
  input.part(ledger, 'ledger');
  return { shape: { filter, map }, connect: async (): Promise<SourceSession> => new LevelSession(ledger.store) };
}
