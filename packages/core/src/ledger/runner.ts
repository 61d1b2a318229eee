import { RecipeBook } from '../kits/recipe-book.ts';
import { membersOf, storeOf } from '../routing/members.ts';
import { sourcingOf, stepOnParts } from '../sourcing/steps.ts';
import { type FindRecords, readFirmly } from '../store/firm-read.ts';
import type {
  Applied,
  Decision,
  JoinedTransaction,
  LedgerStore,
  Operation,
  Posting,
  StoredRecord,
  View,
} from '../store/port.ts';
import { KucunError } from '../support/errors.ts';
import type { Announcer } from './announcer.ts';
import { type Answer, refused } from './answers.ts';
import type { HostTransaction } from './commands.ts';
import { Expiry } from './expiry.ts';
import { DEDUCT_KIND, HOLD_KIND, isWithdrawn } from './hold.ts';
import { type HoldStep, holdOperation, holdQuery, locationOfHold } from './hold-operation.ts';
import type { Detour, Outcome } from './posting.ts';
import { Relay } from './relay.ts';

const DETOURS_MAX = 50;

interface FoundHolds {
  readonly step: HoldStep;
  readonly records: readonly StoredRecord[];
  /** Those of the records that are not withdrawn. */
  readonly holds: readonly StoredRecord[];
}

/** A forced command reports no shortage that a due hold explains, so it first stops where any hold might. */
function hesitant(operation: Operation<Outcome>): Operation<Outcome> {
  function decide(view: View): Decision<Outcome> {
    const decision = operation.decide(view);
    const overdraws = decision.posting && decision.result.ok && decision.result.shortages;
    const short = overdraws ? operation.levels.filter((key) => view.level(key).reserved > 0) : [];
    return short.length > 0 ? { result: { next: operation }, short } : decision;
  }
  return { ...operation, decide };
}

/** Takes operations to the store until they have an answer, and announces what they posted. */
export class Runner {
  readonly relay: Relay;
  readonly recipes: RecipeBook;
  readonly #store: LedgerStore;
  readonly #announcer: Announcer;
  /** One for each store behind a router, so that one which is down delays no other. */
  readonly #expiries: Map<LedgerStore, Expiry> = new Map();

  constructor(store: LedgerStore, announcer: Announcer) {
    this.#store = store;
    this.#announcer = announcer;
    this.recipes = new RecipeBook(store);
    this.relay = new Relay((error) => announcer.report('carrying a step to another location', error));
    const report = (error: unknown): void => announcer.report('expiring holds', error);
    for (const member of membersOf(store)) {
      this.#expiries.set(member, new Expiry(member, this.apply.bind(this), report, () => this.relay.pass(member)));
    }
  }

  expiryAt(location: string): Expiry {
    return this.#expiries.get(storeOf(this.#store, location)) as Expiry;
  }

  /** What a read of these locations, or of all, has to wait for. */
  beforeRead(locations: (() => readonly string[]) | undefined): Promise<unknown> | undefined {
    if (!this.#store.routing) return this.#expiries.get(this.#store)?.beforeRead();
    const expiries = locations
      ? new Set(locations().map((location) => this.expiryAt(location)))
      : this.#expiries.values();
    return Promise.all(Array.from(expiries, (expiry) => expiry.beforeRead()));
  }

  async stop(): Promise<void> {
    await Promise.all(Array.from(this.#expiries.values(), (expiry) => expiry.stop()));
    await this.relay.stop();
  }

  apply<Result>(operation: Operation<Result>, transaction?: HostTransaction): Promise<Applied<Result>> {
    return transaction ? this.#store.apply(operation, this.#join(transaction)) : this.applyOn(this.#store, operation);
  }

  async applyOn<Result>(store: LedgerStore, operation: Operation<Result>): Promise<Applied<Result>> {
    const applied = await store.apply(operation);
    const announcing = applied.decision.posting && this.#announcer.announce(applied.decision.posting);
    if (announcing) await announcing;
    return applied;
  }

  async answer(first: Operation<Outcome>, transaction?: HostTransaction, forced = false): Promise<Answer> {
    let operation = first;
    let freed = false;
    for (let detours = 0; detours < DETOURS_MAX; detours++) {
      const { decision, hasDue } = await this.apply(forced && !freed ? hesitant(operation) : operation, transaction);
      const { short } = decision;
      const result = decision.result.ok ? decision.result : await this.#resolve(decision.result, transaction);
      const hesitated = short && result.ok === undefined && result.next === operation;
      if (result.ok === undefined && !hesitated) {
        if (result.first) await this.apply(result.first, transaction);
        operation = result.next;
      } else if (short && (hesitated || (hasDue && !freed))) {
        // Ask again even if none is found: another process may have ended it just after the refusal.
        freed = true;
        if (hasDue) await this.expiryAt(operation.location).free(short, transaction);
      } else {
        return result as Answer;
      }
    }
    throw new KucunError('UNAVAILABLE', 'What this command acts on kept changing. Nothing was written; send it again.');
  }

  async answerStep(given: HoldStep, transaction?: HostTransaction): Promise<Answer> {
    const { step, records, holds } = await readFirmly(this.#store, {
      location: given.address.location,
      transaction,
      read: (find) => this.#findHolds(given, find),
      suffices: (found) => found.holds.length > 0,
    });
    const { address } = step;
    const answerAt = (location: string, found: StoredRecord | undefined): Promise<Answer> =>
      this.answer(holdOperation(step, location, found), transaction, step.notes?.forced);
    if (address.location !== undefined) return answerAt(address.location, records[0]);
    const sourced = sourcingOf(holds);
    if (sourced) {
      const byLocation = new Map(records.map((record) => [locationOfHold(record), record]));
      return stepOnParts(
        this.#store,
        step,
        sourced,
        (location) => answerAt(location, byLocation.get(location)),
        transaction,
      );
    }
    const [found, another] = holds;
    if (another) return refused('ambiguous');
    return found ? answerAt(locationOfHold(found), found) : refused('unknown');
  }

  /** A refund that finds no hold is for a `deduct`. */
  async #findHolds(step: HoldStep, find: FindRecords): Promise<FoundHolds> {
    const { address } = step;
    const records = await find(holdQuery(address));
    const holds = records.filter((record) => !isWithdrawn(record));
    if (holds.length > 0 || step.kind !== 'refund' || address.kind !== HOLD_KIND) return { step, records, holds };
    return this.#findHolds({ ...step, address: { ...address, kind: DEDUCT_KIND } }, find);
  }

  async #resolve(outcome: Outcome, transaction: HostTransaction | undefined): Promise<Answer | Detour> {
    if ('inquire' in outcome) return { next: await outcome.inquire(this.#store.journal) };
    if (!('suspects' in outcome)) return outcome;
    const recipes = await this.recipes.byItem(outcome.suspects, transaction);
    return (recipes.size === 0 && outcome.otherwise) || { next: outcome.withKits(recipes) };
  }

  #join(transaction: HostTransaction): JoinedTransaction {
    if (!this.#announcer.heard) return { transaction };
    return { transaction, afterCommit: (posting: Posting): void => void this.#announcer.announce(posting) };
  }
}
