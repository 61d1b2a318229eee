import { type HostTransaction, KucunError } from '@kucun/core';
import {
  type Applied,
  chunks,
  type Draft,
  handedOver,
  invalidInput,
  type JoinedTransaction,
  messageOf,
  type Operation,
  type Verdict,
} from '@kucun/core/adapter';
import { failureOf, unavailable } from '../database/errors.ts';
import { literal, literals } from '../database/sql.ts';
import { decideAll } from './batch.ts';
import type { CommitWatch } from './commit-watch.ts';
import type { Context } from './context.ts';
import { hostSession, type Session } from './session.ts';
import { byteOrder, KEYS_PER_SELECT, readState, type State, type StateQuery } from './state.ts';
import { Tripwire } from './tripwire.ts';
import { writePostingsFenced, writeRecordsFenced } from './write.ts';

const SAVEPOINT = 'kucun';

/** The last call on each connection. One transaction's locks do not keep its own calls apart, so they take turns. */
const turns: Map<string, Promise<unknown>> = new Map();

function inTurn<Result>(connection: string, work: () => Promise<Result>): Promise<Result> {
  const turn = (turns.get(connection) ?? Promise.resolve()).then(work, work);
  const done = (): void => void (turns.get(connection) === turn && turns.delete(connection));
  turns.set(connection, turn);
  turn.then(done, done);
  return turn;
}

function aborted(cause: unknown): KucunError {
  return new KucunError(
    'TRANSACTION_ABORTED',
    `The transaction is lost (${messageOf(cause)}). Roll it back, and run all of it again.`,
    { cause },
  );
}

/** Makes each row exist and locks it, in key order. Under REPEATABLE READ, locking an absent row would lock its gap. */
async function claim(session: Session, table: string, keys: readonly string[]): Promise<void> {
  if (keys.length === 0) return;
  const rows = byteOrder(keys).map((key) => `(${literal(key)})`);
  await session.run(`INSERT INTO ${table} (name) VALUES ${rows.join()} ON DUPLICATE KEY UPDATE version=version`);
}

async function dropClaims(session: Session, table: string, unused: readonly string[]): Promise<void> {
  for (const keys of chunks(unused, KEYS_PER_SELECT)) {
    await session.run(
      `DELETE claimed FROM ${table} claimed FORCE INDEX (PRIMARY) WHERE name IN (${literals(keys)}) AND version=0`,
    );
  }
}

interface Outcome {
  readonly state: State;
  readonly draft: Draft;
  readonly verdict: Verdict;
}

function decideOne(state: State, operation: Operation): Outcome {
  const { draft, verdicts } = decideAll(state, [operation]);
  return { state, draft, verdict: verdicts[0] as Verdict };
}

function passesGuard(writing: Promise<void>): Promise<boolean> {
  return writing.then(
    () => true,
    (error: unknown) => (failureOf(error) === 'guard' ? false : Promise.reject(error)),
  );
}

/** Runs operations inside hosts' own transactions, leaving the commit to them. */
export class HostTransactions {
  readonly #context: Context;
  readonly #watch: CommitWatch;
  /** Connections on which a transaction was lost to us. Later calls of that transaction must say so too. */
  readonly #lost: Set<string> = new Set();

  constructor(context: Context, watch: CommitWatch) {
    this.#context = context;
    this.#watch = watch;
  }

  async read<Result>(transaction: HostTransaction, work: (session: Session) => Promise<Result>): Promise<Result> {
    const session = hostSession(transaction, this.#context.database.timeoutMs);
    try {
      return await work(await this.#context.vetted(session));
    } catch (error) {
      throw ['deadlock', 'connection'].includes(failureOf(error)) ? aborted(error) : unavailable(error);
    }
  }

  apply(operation: Operation, joined: JoinedTransaction): Promise<Applied<unknown>> {
    return this.read(joined.transaction, async (session) => {
      // Hosts may wrap one connection anew for each call, so only the server can tell which it is.
      const [connection = ''] = await session.select(`SELECT ${session.pack('CONNECTION_ID(),@@server_uuid')}`);
      return inTurn(connection, async () => {
        const tripwire = await this.#begin(session, connection);
        const { verdict, hasDue } = await this.#guarded(session, connection, operation, joined, tripwire);
        if ('error' in verdict) throw verdict.error;
        return { decision: verdict, hasDue };
      });
    });
  }

  /** Outside a transaction every statement would commit alone, and no lock would last. */
  async #begin(session: Session, connection: string): Promise<Tripwire> {
    const tripwire = new Tripwire(session, this.#context.tables.tripwires);
    try {
      const reply = await session.run(`SAVEPOINT ${SAVEPOINT}`);
      await tripwire.place(reply !== undefined);
      this.#lost.delete(connection);
      return tripwire;
    } catch (error) {
      if (failureOf(error) !== 'no-savepoint') throw error;
      if (this.#lost.has(connection)) throw aborted(new Error('an earlier call found it rolled back'));
      throw invalidInput('transaction must be one connection with an open transaction. Call beginTransaction() first.');
    }
  }

  /** Leaves all of the operation in the transaction or none of it, or else says that the transaction is lost. */
  async #guarded(
    session: Session,
    connection: string,
    operation: Operation,
    joined: JoinedTransaction,
    tripwire: Tripwire,
  ): Promise<{ verdict: Verdict; hasDue: boolean }> {
    try {
      return await this.#decideAndWrite(session, operation, joined, tripwire);
    } catch (error) {
      try {
        await session.run(`ROLLBACK TO SAVEPOINT ${SAVEPOINT}`);
      } catch {
        if (this.#lost.size > 10_000) this.#lost.clear();
        this.#lost.add(connection);
        throw aborted(error);
      }
      throw unavailable(error);
    }
  }

  async #decideAndWrite(
    session: Session,
    operation: Operation,
    { afterCommit }: JoinedTransaction,
    tripwire: Tripwire,
  ): Promise<{ verdict: Verdict; hasDue: boolean }> {
    const { tables } = this.#context;
    const { state, draft, verdict } = await this.#decideAndRecord(session, operation, tripwire);
    const unused = operation.levels.filter((key) => state.levels.get(key)?.version === 0 && !draft.levels.has(key));
    await dropClaims(session, tables.levels, unused);
    if (verdict.short) await readState(session, tables, { due: true }, state);
    const { posting } = verdict;
    if (posting) {
      const batch = await writePostingsFenced(session, tables, state, draft, tripwire);
      if (afterCommit) this.#watch.add(batch, () => afterCommit(posting));
    }
    await tripwire.remove(posting && state.insertId);
    return { verdict, hasDue: state.hasDue };
  }

  /** A new id is not read first, since its write fails if it is used. Any other record is locked and read. */
  async #decideAndRecord(session: Session, operation: Operation, tripwire: Tripwire): Promise<Outcome> {
    const { tables } = this.#context;
    const { location, levels, records, assumed } = operation;
    const readLocked = async (query: StateQuery, earlier?: State): Promise<State> => {
      await claim(session, tables.records, query.records ?? []);
      const state = await readState(session, tables, { ...query, lock: true }, earlier);
      if (state.handed.has(location)) throw handedOver(location, true);
      return state;
    };
    const write = ({ state, draft }: Outcome): Promise<void> =>
      writeRecordsFenced(session, tables, state, draft, tripwire);

    await claim(session, tables.levels, levels);
    const looksNew = records.length === 1 && assumed !== undefined && assumed[0] === undefined;
    const state = await readLocked({ locations: [location], levels, records: looksNew ? [] : records });
    if (looksNew) {
      const guess = decideOne(state, operation);
      if (guess.draft.records.size === 1 && (await passesGuard(write(guess)))) return guess;
      await readLocked({ records }, state);
    }
    const outcome = decideOne(state, operation);
    const unused = records.filter((key) => !outcome.draft.record(key));
    await dropClaims(session, tables.records, unused);
    await write(outcome);
    return outcome;
  }
}
