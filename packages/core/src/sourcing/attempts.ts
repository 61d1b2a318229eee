import type { HostTransaction } from '../ledger/commands.ts';
import type { Sourced } from '../ledger/hold.ts';
import type { Runner } from '../ledger/runner.ts';
import { parseRecordKey } from '../store/keys.ts';
import type { StoredRecord } from '../store/port.ts';
import { allEnded } from '../support/waiting.ts';
import { ATTEMPT_MS, type Plan, readPlan, replan, withdrawal } from './plan.ts';

export function sourcedOf(record: StoredRecord): Sourced {
  const { attempt, parts } = readPlan(record);
  return { home: parseRecordKey(record.key).location, attempt, locations: parts.map(({ location }) => location) };
}

/** The plan that stands, and whether this call's move made it. */
interface Moved {
  readonly record: StoredRecord;
  readonly moved: boolean;
}

/** Moves plans from state to state. Another process may always be first. */
export class Attempts {
  readonly #runner: Runner;
  readonly #transaction: HostTransaction | undefined;

  constructor(runner: Runner, transaction?: HostTransaction) {
    this.#runner = runner;
    this.#transaction = transaction;
  }

  async write(key: string, before: StoredRecord | undefined, next: (now: number) => Plan | undefined): Promise<Moved> {
    const { decision } = await this.#runner.apply(replan(key, before, next), this.#transaction);
    return { record: decision.result, moved: decision.posting !== undefined };
  }

  move(record: StoredRecord, state: Plan['state']): Promise<Moved> {
    return this.write(record.key, record, () => ({ ...readPlan(record), state }));
  }

  /** Takes back every part of a plan that is `undoing`. */
  async undo(record: StoredRecord): Promise<StoredRecord> {
    if (readPlan(record).state !== 'undoing') return record;
    const { owner, id } = parseRecordKey(record.key);
    const sourced = sourcedOf(record);
    const answers = await allEnded(
      sourced.locations.map((location) =>
        this.#runner.answerStep(withdrawal(owner, id, location, sourced), this.#transaction),
      ),
    );
    const ended = answers.some((answer) => !answer.ok && answer.reason === 'released');
    return (await this.move(record, ended ? 'released' : 'undone')).record;
  }

  /** For a plan whose caller may be dead. */
  async recover(record: StoredRecord): Promise<void> {
    const plan = readPlan(record);
    const ifOverdue = (now: number): Plan | undefined =>
      now >= plan.startedAt + ATTEMPT_MS ? { ...plan, state: 'undoing' } : undefined;
    await this.undo(plan.state === 'trying' ? (await this.write(record.key, record, ifOverdue)).record : record);
  }
}
