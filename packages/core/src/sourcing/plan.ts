import { HOLD_KIND, type Hold, isWithdrawn, readHold, type Sourced, writeHold } from '../ledger/hold.ts';
import type { HoldRule, HoldStep } from '../ledger/hold-operation.ts';
import { change, decorated, type Heading, type Outcome, posting, refusal, replay } from '../ledger/posting.ts';
import { TRAYS } from '../ledger/trays.ts';
import { parseRecordKey, recordKey } from '../store/keys.ts';
import type { Decision, Operation, StoredRecord, View } from '../store/port.ts';
import type { Part } from './shelf.ts';

// An order over several locations is a two-phase commit. Its plan, kept at the first location, alone says whether an
// attempt stands. Each part is a hold that names its attempt, and a withdrawn part leaves a fence against a late one.

export const PLAN_KIND = 'plan';
/** An attempt that is not confirmed by then is undone by any process. */
export const ATTEMPT_MS = 5000;

/** The stored form: only ever add a field. */
export interface Plan {
  /** `trying` becomes `held` or `undoing`. That becomes `undone`, which frees the id, or `released` if the host ended a part. */
  readonly state: 'trying' | 'held' | 'undoing' | 'undone' | 'released';
  readonly content: string;
  readonly attempt: number;
  readonly startedAt: number;
  readonly parts: readonly Part[];
}

export function planKey(owner: string, id: string, home: string): string {
  return recordKey(PLAN_KIND, owner, id, home);
}

export function readPlan(record: StoredRecord): Plan {
  return record.body as Plan;
}

function writePlan(key: string, before: StoredRecord | undefined, body: Plan): StoredRecord {
  const unfinished = body.state === 'trying' || body.state === 'undoing';
  return { key, version: (before?.version ?? 0) + 1, dueAt: unfinished ? TRAYS.unfinished : null, body };
}

/** Writes the next plan, unless there is none or another has been written since `before`. Gives the one that stands. */
export function replan(
  key: string,
  before: StoredRecord | undefined,
  next: (now: number) => Plan | undefined,
): Operation<StoredRecord> {
  const { id, owner, location } = parseRecordKey(key);
  const heading: Heading = { kind: 'sourcing', id, owner, location, notes: undefined };
  return {
    location,
    levels: [],
    records: [key],
    assumed: [before],
    decide(view: View): Decision<StoredRecord> {
      const current = view.record(key);
      const plan = current?.version === before?.version ? next(view.now) : undefined;
      if (!plan) return { result: current as StoredRecord };
      const written = writePlan(key, before, plan);
      return { result: written, posting: posting(heading, view, [], [written]) };
    },
  };
}

/** The whole order at the plan's own location: the hold and the plan in one posting. `stale` if there is a plan. */
export function holdAtHome(sale: Operation<Outcome>, key: string, plan: Omit<Plan, 'startedAt'>): Operation<Outcome> {
  return decorated(sale, (inner) => ({
    location: inner.location,
    levels: inner.levels,
    records: [...inner.records, key],
    assumed: [undefined, undefined],
    decide(view: View): Decision<Outcome> {
      if (view.record(key)) return refusal('stale');
      const decision = inner.decide(view);
      const { result, posting } = decision;
      // A hold that is there without a plan was made by another command.
      if (!posting) return result.ok ? refusal('conflict') : decision;
      const records = [...posting.records, writePlan(key, undefined, { ...plan, startedAt: view.now })];
      return { result, posting: { ...posting, records } };
    },
  }));
}

/** A part of a plan that stands. Its id is known to be used, so no store may take it for new. */
export function replayPart(sale: Operation<Outcome>): Operation<Outcome> {
  return decorated(sale, (inner) => ({
    location: inner.location,
    levels: inner.levels,
    records: inner.records,
    decide: (view) => inner.decide(view),
  }));
}

function isOf({ terms }: Hold, { home, attempt }: Sourced): boolean {
  return terms?.sourced?.home === home && terms.sourced.attempt === attempt;
}

/** One part of an attempt. `stale` if that attempt is over. */
export function holdPart(sale: Operation<Outcome>, sourced: Sourced): Operation<Outcome> {
  return decorated(sale, (inner) => ({
    location: inner.location,
    levels: inner.levels,
    records: inner.records,
    assumed: inner.assumed,
    decide(view: View): Decision<Outcome> {
      const record = view.record(inner.records[0] as string);
      const hold = record && readHold(record);
      if (hold && (hold.terms?.withdrawn ?? 0) >= sourced.attempt) return refusal('stale');
      if (hold && !isWithdrawn(record) && !isOf(hold, sourced))
        return refusal(hold.terms?.barred ? 'released' : 'conflict');
      const decision = inner.decide(view);
      const [written] = decision.posting?.records ?? [];
      if (!decision.posting || !written) return decision;
      const made = readHold(written);
      made.terms = { ...made.terms, sourced };
      return {
        ...decision,
        posting: { ...decision.posting, records: [writeHold(written.key, written.version, made)] },
      };
    },
  }));
}

/** Takes a part back as if it had never been made. `released` if the host has ended it, or has sold from it. */
export function withdrawal(owner: string, id: string, location: string, sourced: Sourced): HoldStep {
  const terms = { withdrawn: sourced.attempt };
  const rule: HoldRule = {
    content: { lines: [], terms: [] },
    unseen: (now, fence) =>
      fence >= sourced.attempt ? undefined : { state: 'released', createdAt: now, expiresAt: null, lines: [], terms },
    act(hold, { view, prefix }) {
      if (!isOf(hold, sourced)) return hold.terms?.barred ? refusal('released') : replay();
      if (hold.state === 'released' || hold.state === 'committed') return refusal('released');
      const held = hold.state === 'held' ? hold.lines.filter(({ open }) => open > 0) : [];
      const changes = held.map(({ item, open }) => change(view, prefix + item, 0, -open));
      hold.state = 'released';
      for (const line of hold.lines) line.open = 0;
      if (hold.lines.every(({ committed }) => committed === 0)) hold.terms = terms;
      return { changes };
    },
  };
  const address = { kind: HOLD_KIND, id, owner, location };
  return { kind: 'release', address, id: undefined, notes: { reason: 'sourcing withdrawn' }, rule };
}
