import { Draft, distinct, levelsOf, type Operation, recordsOf, type Verdict } from '@kucun/core/adapter';
import { decideHere, locationsOf } from './batch.ts';
import { type Job, operationsOf } from './batch-queue.ts';
import type { Session } from './session.ts';
import { KEYS_PER_SELECT, readState } from './state.ts';
import type { Tables } from './tables.ts';

const SHORT_LEVELS_MAX = 10_000;

/** The jobs that need no lock, each with its verdict. */
export interface Screened {
  readonly verdicts: ReadonlyMap<Job, Verdict>;
  readonly hasDue: boolean;
}

/** Answers a storm of orders for a sold-out level from one read, with no lock. */
export class Screen {
  readonly #tables: Tables;
  /** Levels that lately had too little, so that orders for them are probably refusals. */
  readonly #shortLevels: Set<string> = new Set();

  constructor(tables: Tables) {
    this.#tables = tables;
  }

  learn({ short, posting }: Verdict): void {
    if (short) {
      if (this.#shortLevels.size > SHORT_LEVELS_MAX) this.#shortLevels.clear();
      for (const key of short) this.#shortLevels.add(key);
    } else if (posting && this.#shortLevels.size > 0) {
      for (const { key } of posting.changes) this.#shortLevels.delete(key);
    }
  }

  /** A verdict stands if it writes nothing and rests on nothing that a job before it would write. */
  async decide(session: Session, jobs: readonly Job[]): Promise<Screened | undefined> {
    const suspects = this.#suspects(jobs);
    if (suspects.length === 0) return undefined;
    const operations = operationsOf(suspects);
    const state = await readState(session, this.#tables, {
      locations: distinct(operations, locationsOf),
      levels: distinct(operations, levelsOf),
      records: distinct(operations, recordsOf),
      due: true,
    });
    const draft = new Draft(state.now, state.levels, state.records);
    const isTouched = ({ levels, records }: Operation): boolean =>
      levels.some((key) => draft.levels.has(key)) || records.some((key) => draft.records.has(key));
    const verdicts = new Map<Job, Verdict>();
    for (const job of suspects) {
      const verdict = decideHere(state, draft, job.operation);
      if (!verdict.posting && (draft.postings.length === 0 || !isTouched(job.operation))) verdicts.set(job, verdict);
    }
    return { verdicts, hasDue: state.hasDue };
  }

  #suspects(jobs: readonly Job[]): Job[] {
    if (this.#shortLevels.size === 0) return [];
    let keys = 0;
    // Keys of the jobs that are not screened: a later job that shares one must wait its turn.
    const ahead = new Set<string>();
    // One statement is one snapshot, so only as many are screened as fit in one.
    return jobs.filter(({ operation: { levels, records } }) => {
      const isBehind = ahead.size > 0 && [...levels, ...records].some((key) => ahead.has(key));
      if (isBehind || !levels.some((key) => this.#shortLevels.has(key))) {
        for (const key of [...levels, ...records]) ahead.add(key);
        return false;
      }
      keys += levels.length + records.length;
      return keys <= 2 * KEYS_PER_SELECT;
    });
  }
}
