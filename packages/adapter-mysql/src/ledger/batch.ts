import {
  Draft,
  distinct,
  groupBy,
  handedOver,
  levelsOf,
  type Operation,
  recordsOf,
  type Verdict,
} from '@kucun/core/adapter';
import { failureOf, outcomeUnknown } from '../database/errors.ts';
import type { Context } from './context.ts';
import type { Session } from './session.ts';
import { readState, type State } from './state.ts';
import type { Tables } from './tables.ts';
import { markStale, writeDraft } from './write.ts';

const LOCK_WAIT_MS_MIN = 100;
const LOCK_WAIT_MS_MAX = 5000;
/** How many batches of other processes may be ahead in the queue for a row. */
const BATCHES_AHEAD = 12;
const LOCK_WAIT_MS_PER_LEVEL = 0.1;

const PRECAUTION_BATCHES = 32;

/** A step that costs every batch a little, and so is taken only for a while after a batch has needed it. */
class Precaution {
  #batchesLeft = 0;

  start(): void {
    this.#batchesLeft = PRECAUTION_BATCHES;
  }

  take(): boolean {
    return this.#batchesLeft-- > 0;
  }
}

/**
 * Other processes' batches take about as long as ours. A wait for many of those means that a host keeps a level locked. A
 * fixed limit would take them for hosts on a slow link or a busy machine.
 */
class Patience {
  #waitMs = 0;

  get waitMs(): number {
    return Math.ceil(Math.max(LOCK_WAIT_MS_MIN, this.#waitMs));
  }

  learn(heldLocksMs: number): void {
    this.#waitMs += (Math.min(LOCK_WAIT_MS_MAX, BATCHES_AHEAD * heldLocksMs) - this.#waitMs) / 4;
  }
}

export class Habits {
  readonly patience: Patience = new Patience();
  /** Replays come in runs, and each would cost its batch a second try. */
  readonly readsRecordsFirst: Precaution = new Precaution();
  /** A limited wait makes the server set a timer, which a lone caller would notice. */
  readonly waitsForLocks: Precaution = new Precaution();
}

export interface Decided {
  readonly verdicts: readonly Verdict[];
  readonly hasDue: boolean;
}

export const locationsOf = (operation: Operation): readonly string[] => [operation.location];

export function decideHere(state: State, draft: Draft, operation: Operation): Verdict {
  const { location, additive, repairsRecord } = operation;
  if (state.handed.has(location) && !additive && !repairsRecord) return { error: handedOver(location, false) };
  return draft.decide(operation);
}

export function decideAll(state: State, operations: readonly Operation[]): { draft: Draft; verdicts: Verdict[] } {
  // The time was taken before the wait for locks; a level's history must not run backwards.
  let now = state.now;
  for (const { updatedAt } of state.levels.values()) now = Math.max(now, updatedAt);
  const draft = new Draft(now, state.levels, state.records);
  return { draft, verdicts: operations.map((operation) => decideHere(state, draft, operation)) };
}

/** Takes the records that were not read to be what the operations expect. */
function assumeRecords(state: State, operations: readonly Operation[]): void {
  for (const { records, assumed = [] } of operations) {
    for (let index = 0; index < assumed.length; index++) {
      const key = records[index] as string;
      // The first guess counts: a later operation may expect what an earlier one of the batch writes.
      if (!state.records.has(key)) state.records.set(key, assumed[index]);
    }
  }
}

async function lockLevels(
  session: Session,
  tables: Tables,
  operations: readonly Operation[],
  { waitsForLocks: waits, patience }: Habits,
): Promise<State> {
  const query = { locations: distinct(operations, locationsOf), levels: distinct(operations, levelsOf), lock: true };
  if (operations.length === 1 && !waits.take()) {
    try {
      return await readState(session, tables, { ...query, waitMs: 0 });
    } catch (error) {
      if (failureOf(error) !== 'locked') throw error;
      waits.start();
    }
  }
  const waitMs = Math.ceil(patience.waitMs + query.levels.length * LOCK_WAIT_MS_PER_LEVEL);
  return readState(session, tables, { ...query, waitMs });
}

/** As a rule, only the records that an operation will not write are read, since a write's guard checks the rest. */
export async function decideLocked(
  session: Session,
  tables: Tables,
  state: State,
  operations: readonly Operation[],
  habits: Habits,
): Promise<{ draft: Draft; verdicts: Verdict[] }> {
  const informed = new Set<Operation>();
  let unsure = habits.readsRecordsFirst.take() ? operations : operations.filter(({ assumed }) => !assumed);
  assumeRecords(state, operations);
  for (let round = 1; ; round++) {
    if (unsure.length > 0) {
      // A statement of its own, so that it sees all that was committed while the locks were waited for.
      await readState(session, tables, { records: distinct(unsure, recordsOf), due: true }, state);
      for (const operation of unsure) informed.add(operation);
    }
    const decided = decideAll(state, operations);
    unsure = operations.filter(
      (operation, index) =>
        decided.verdicts[index]?.posting?.records.length !== operation.records.length && !informed.has(operation),
    );
    if (unsure.length === 0) return decided;
    // Each read may change later verdicts, which must not go on for long.
    if (round > 1) unsure = operations;
  }
}

/** One transaction for many operations: lock their levels once, decide each in order, write the outcome, commit. */
export async function commitBatch(
  context: Context,
  session: Session,
  operations: readonly Operation[],
  habits: Habits,
): Promise<Decided> {
  const { tables } = context;
  const state = await lockLevels(session, tables, operations, habits);
  const lockedAt = performance.now();
  const { draft, verdicts } = await decideLocked(session, tables, state, operations, habits);
  if (draft.postings.length === 0) {
    await session.run('ROLLBACK');
  } else {
    await writeDraft(session, tables, state, draft);
    for (const [location, postings] of groupBy(
      state.handed.size > 0 ? draft.postings : [],
      ({ location }) => location,
    )) {
      if (state.handed.has(location)) await markStale(session, tables, location, postings);
    }
    await session.run('COMMIT').catch((error: unknown) => {
      throw failureOf(error) === 'deadlock' ? error : outcomeUnknown(error);
    });
  }
  habits.patience.learn(performance.now() - lockedAt);
  return { verdicts, hasDue: state.hasDue };
}
