import { type Answer, accepted, type PartAnswer, refused } from '../ledger/answers.ts';
import type { HostTransaction } from '../ledger/commands.ts';
import { isSourced, readHold, type Sourced } from '../ledger/hold.ts';
import { type HoldStep, locationOfHold } from '../ledger/hold-operation.ts';
import { findFirmly } from '../store/firm-read.ts';
import type { LedgerStore, StoredRecord } from '../store/port.ts';
import { allEnded } from '../support/waiting.ts';
import { type Plan, planKey, readPlan } from './plan.ts';

/** The sourcing call that made these holds, if one made them all. A part's place may have been barred before it was made. */
export function sourcingOf(holds: readonly StoredRecord[]): Sourced | undefined {
  if (!holds.some(isSourced)) return undefined;
  const terms = holds.map((record) => readHold(record).terms);
  const sourced = terms.find((some) => some?.sourced)?.sourced;
  const belongs = (record: StoredRecord, index: number): boolean =>
    terms[index]?.barred ||
    (terms[index]?.sourced?.home === sourced?.home && sourced?.locations.includes(locationOfHold(record))) ||
    false;
  return sourced && holds.every(belongs) ? sourced : undefined;
}

function combined(parts: PartAnswer[]): Answer {
  const refusal = parts.find((part) => !part.ok);
  if (refusal) {
    const { location: _location, ...answer } = refusal;
    return { ...answer, parts };
  }
  const shortages = parts.flatMap((part) => (part.ok && part.shortages) || []);
  return {
    ...accepted(
      parts.every((part) => part.ok && part.replayed),
      shortages,
    ),
    parts,
  };
}

/** A step that names no location, on each part of a sourced order. */
export async function stepOnParts(
  store: LedgerStore,
  step: HoldStep,
  { home, attempt, locations }: Sourced,
  answerAt: (location: string) => Promise<Answer>,
  transaction: HostTransaction | undefined,
): Promise<Answer> {
  if (locations.length > 1 && step.rule.content.lines.length > 0) return refused('ambiguous');
  // A whole release also bars the parts that are still to come. Any other step needs an order that stands.
  if (!step.rule.unseen) {
    const stands = (plan: Plan | undefined): boolean => plan?.state === 'held' && plan.attempt === attempt;
    const query = { key: planKey(step.address.owner, step.address.id, home), location: home };
    const record = await findFirmly(store, query, transaction, (found) => stands(readPlan(found)));
    const plan = record && readPlan(record);
    if (!stands(plan)) return refused(plan?.state === 'released' ? 'released' : 'unknown');
  }
  const answers = await allEnded(locations.map(answerAt));
  if (answers.length === 1) return answers[0] as Answer;
  return combined(answers.map((answer, index): PartAnswer => ({ location: locations[index] as string, ...answer })));
}
