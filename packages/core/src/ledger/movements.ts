import { storeOf } from '../routing/members.ts';
import { locationPrefix, parseLevelKey } from '../store/keys.ts';
import type { Books, LedgerStore, LevelChange, Posting } from '../store/port.ts';
import { invalidInput } from '../support/errors.ts';
import type { Time } from './commands.ts';
import * as input from './input.ts';
import { fromScaled } from './quantity.ts';
import type { EntryKind, LevelFilter, LevelKey } from './readings.ts';
import { levelTest } from './scan.ts';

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

function add(sum: Balance, change: Balance): void {
  sum.onHand += change.onHand;
  sum.reserved += change.reserved;
  sum.incoming += change.incoming;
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

/** Adds up the journal, in one pass, into a row for each level or location that it has met by the period's end. */
export async function movements(
  store: LedgerStore,
  query: MovementsQuery & { by?: 'level' | 'location' },
): Promise<(LevelMovements | LocationMovements)[]> {
  const wanted = levelTest(query);
  const { from, to } = periodOf(query);
  const { by = 'level', location } = query;
  if (by !== 'level' && by !== 'location') throw input.expected('by', '"level" or "location"', by);
  const rows = new Map<string, Statement>();
  const byLevel = new Map<string, Statement | null>();

  function statementOf(posting: Posting, key: string): Statement | null {
    let statement = byLevel.get(key);
    if (statement !== undefined) return statement;
    const name = by === 'level' ? key : locationPrefix(posting.owner, posting.location);
    statement = wanted(parseLevelKey(key)) ? (rows.get(name) ?? new Statement()) : null;
    if (statement) rows.set(name, statement);
    byLevel.set(key, statement);
    return statement;
  }

  function enter(posting: Posting): void {
    if (posting.at >= to || (location ?? posting.location) !== posting.location) return;
    for (const change of posting.changes) {
      const statement = statementOf(posting, change.key);
      if (statement && posting.at < from) add(statement.opening, change);
      else statement?.move(posting, change);
    }
  }

  await (location === undefined ? store : storeOf(store, location)).audit(async (books: Books) => {
    for await (const { postings } of books.postings()) for (const posting of postings) enter(posting);
  });
  return [...rows.keys()].sort().map((name) => {
    const level = parseLevelKey(name);
    const subject = by === 'level' ? level : { owner: level.owner, location: level.location };
    return Object.assign(subject, (rows.get(name) as Statement).finish());
  });
}
