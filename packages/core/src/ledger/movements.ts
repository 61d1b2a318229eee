import { storeOf } from '../routing/members.ts';
import { locationPrefix, parseLevelKey, partPrefix } from '../store/keys.ts';
import type { Books, LedgerStore, LevelChange, Posting, StoredLevel } from '../store/port.ts';
import { invalidInput } from '../support/errors.ts';
import type { Time } from './commands.ts';
import * as input from './input.ts';
import { fromScaled } from './quantity.ts';
import type { EntryKind, LevelFilter, LevelKey } from './readings.ts';
import { levelTest, prefixesOf } from './scan.ts';

export interface MovementsQuery extends LevelFilter {
  /** The period's first instant, by the store's clock. */
  from: Time;
  /** The first instant after it. Default: all that has been committed. */
  to?: Time;
}

export interface Balance {
  onHand: number;
  reserved: number;
  incoming: number;
}

export interface MovementTotal extends Balance {
  kind: EntryKind;
  reason?: string;
}

/** `opening` plus all `totals` is `closing`. */
export interface Movements {
  opening: Balance;
  totals: MovementTotal[];
  closing: Balance;
}

export type LevelMovements = LevelKey & Movements;
export type LocationMovements = Pick<LevelKey, 'owner' | 'location'> & Movements;

function add(sum: Balance, change: Balance, sign: 1 | -1 = 1): void {
  sum.onHand += sign * change.onHand;
  sum.reserved += sign * change.reserved;
  sum.incoming += sign * change.incoming;
}

function unscale(sum: Balance): void {
  sum.onHand = fromScaled(sum.onHand);
  sum.reserved = fromScaled(sum.reserved);
  sum.incoming = fromScaled(sum.incoming);
}

function zero(): Balance {
  return { onHand: 0, reserved: 0, incoming: 0 };
}

/** One row of the report, in thousandths until it is finished. */
class Statement {
  readonly opening: Balance = zero();
  readonly #totals: Map<string, MovementTotal> = new Map();

  move({ kind, notes }: Posting, change: LevelChange): void {
    if (change.onHand === 0 && change.reserved === 0 && change.incoming === 0) return;
    const reason = notes?.reason;
    const name = reason === undefined ? kind : `${kind} ${reason}`;
    let total = this.#totals.get(name);
    if (!total) {
      total = Object.assign(reason === undefined ? { kind } : { kind, reason }, zero());
      this.#totals.set(name, total);
    }
    add(total, change);
  }

  finish(): Movements {
    const { opening } = this;
    const totals = [...this.#totals.keys()].sort().map((name) => this.#totals.get(name) as MovementTotal);
    const closing = zero();
    for (const sum of [opening, ...totals]) {
      add(closing, sum);
      unscale(sum);
    }
    unscale(closing);
    return { opening, totals, closing };
  }
}

function periodOf(query: MovementsQuery): { from: number; to: number } {
  const from = input.time(query.from, 'from');
  const to = input.optionalTime(query.to, 'to') ?? Infinity;
  if (to < from) throw invalidInput('to must not be before from.');
  return { from, to };
}

/** What has been posted to a level since the period began. */
interface Since {
  readonly statement: Statement;
  readonly sum: Balance;
  entriesAfterEnd: number;
}

/** A report, worked back from the levels as they are, so that it needs no entry from before its period. */
class Report {
  readonly from: number;
  readonly #to: number;
  readonly #byLevel: boolean;
  readonly #wanted: (level: LevelKey) => boolean;
  readonly #statements: Map<string, Statement> = new Map();
  /** `null` for a level that is not wanted. */
  readonly #since: Map<string, Since | null> = new Map();
  /** The rows that existed by the period's end. */
  readonly #listed: Set<string> = new Set();

  constructor(query: MovementsQuery & { by?: 'level' | 'location' }) {
    this.#wanted = levelTest(query);
    ({ from: this.from, to: this.#to } = periodOf(query));
    const { by = 'level' } = query;
    if (by !== 'level' && by !== 'location') throw input.expected('by', '"level" or "location"', by);
    this.#byLevel = by === 'level';
  }

  enter(posting: Posting): void {
    if (posting.at < this.from) return;
    for (const change of posting.changes) {
      const since = this.#sinceOf(change.key);
      if (!since) continue;
      add(since.sum, change);
      if (posting.at < this.#to) since.statement.move(posting, change);
      else since.entriesAfterEnd++;
    }
  }

  /** Once every posting has been entered. */
  open({ key, level }: StoredLevel): void {
    const name = this.#nameOf(key);
    const since = this.#since.get(key);
    if (name === undefined || level.version <= (since?.entriesAfterEnd ?? 0)) return;
    const { opening } = this.#statementOf(name);
    add(opening, level);
    if (since) add(opening, since.sum, -1);
    this.#listed.add(name);
  }

  rows(): (LevelMovements | LocationMovements)[] {
    return [...this.#listed].sort().map((name) => {
      const level = parseLevelKey(name);
      const subject = this.#byLevel ? level : { owner: level.owner, location: level.location };
      return Object.assign(subject, this.#statementOf(name).finish());
    });
  }

  #nameOf(key: string): string | undefined {
    const level = parseLevelKey(key);
    if (!this.#wanted(level)) return undefined;
    return this.#byLevel ? key : locationPrefix(level.owner, level.location);
  }

  #statementOf(name: string): Statement {
    const statement = this.#statements.get(name) ?? new Statement();
    this.#statements.set(name, statement);
    return statement;
  }

  #sinceOf(key: string): Since | null {
    let since = this.#since.get(key);
    if (since !== undefined) return since;
    const name = this.#nameOf(key);
    since = name === undefined ? null : { statement: this.#statementOf(name), sum: zero(), entriesAfterEnd: 0 };
    this.#since.set(key, since);
    return since;
  }
}

/** A row for each level or location that had been seen by the period's end. */
export async function movements(
  whole: LedgerStore,
  query: MovementsQuery & { by?: 'level' | 'location' },
): Promise<(LevelMovements | LocationMovements)[]> {
  const report = new Report(query);
  const { location, sku } = query;
  const store = location === undefined ? whole : storeOf(whole, location);
  const item = location === undefined || sku === undefined ? '' : partPrefix(sku);
  // Before the audit, which may keep the pool's only connection.
  const prefixes: string[] = [];
  for await (const prefix of prefixesOf(store, query)) prefixes.push(prefix + item);

  await store.audit(async (books: Books) => {
    for await (const { postings } of books.postings(report.from)) {
      for (const posting of postings) if ((location ?? posting.location) === posting.location) report.enter(posting);
    }
    for (const prefix of prefixes)
      for await (const page of books.levels(prefix)) for (const level of page) report.open(level);
  });
  return report.rows();
}
