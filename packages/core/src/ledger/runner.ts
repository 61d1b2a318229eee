import { RecipeBook } from '../kits/recipe-book.ts';
import type { Applied, JoinedTransaction, LedgerStore, Operation, Posting } from '../store/port.ts';
import { KucunError } from '../support/errors.ts';
import type { Announcer } from './announcer.ts';
import { type Answer, refused } from './answers.ts';
import type { HostTransaction } from './commands.ts';
import { Expiry } from './expiry.ts';
import { type HoldStep, holdOperation, holdQuery, locationOfHold } from './hold-operation.ts';
import type { Detour, Outcome } from './posting.ts';

const DETOURS_MAX = 50;

/** Takes operations to the store until they have an answer, and announces what they posted. */
export class Runner {
  readonly expiry: Expiry;
  readonly recipes: RecipeBook;
  readonly #store: LedgerStore;
  readonly #announcer: Announcer;

  constructor(store: LedgerStore, announcer: Announcer) {
    this.#store = store;
    this.#announcer = announcer;
    this.recipes = new RecipeBook(store);
    this.expiry = new Expiry(
      store,
      (operation, transaction) => this.apply(operation, transaction),
      (error) => announcer.report('expiring holds', error),
    );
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

  async answer(first: Operation<Outcome>, transaction?: HostTransaction): Promise<Answer> {
    let operation = first;
    let freed = false;
    for (let detours = 0; detours < DETOURS_MAX; detours++) {
      const { decision, hasDue } = await this.apply(operation, transaction);
      const { short } = decision;
      const result = decision.result.ok ? decision.result : await this.#withKits(decision.result, transaction);
      if (result.ok === undefined) {
        if (result.first) await this.apply(result.first, transaction);
        operation = result.next;
      } else if (short && hasDue && !freed) {
        // Ask again even if none is found: another process may have ended it just after the refusal.
        freed = true;
        await this.expiry.free(short, transaction);
      } else {
        return result;
      }
    }
    throw new KucunError(
      'UNAVAILABLE',
      'The hold kept changing under this command. Nothing was written; send it again.',
    );
  }

  async answerStep(step: HoldStep, transaction?: HostTransaction): Promise<Answer> {
    const [found, another] = await this.#store.findRecords(holdQuery(step.address), transaction);
    if (another) return refused('ambiguous');
    const location = step.address.location ?? (found && locationOfHold(found));
    if (location === undefined) return refused('unknown');
    return this.answer(holdOperation(step, location, found), transaction);
  }

  async #withKits(outcome: Outcome, transaction: HostTransaction | undefined): Promise<Answer | Detour> {
    if (!('suspects' in outcome)) return outcome;
    const recipes = await this.recipes.byItem(outcome.suspects, transaction);
    return (recipes.size === 0 && outcome.otherwise) || { next: outcome.withKits(recipes) };
  }

  #join(transaction: HostTransaction): JoinedTransaction {
    if (!this.#announcer.heard) return { transaction };
    return { transaction, afterCommit: (posting: Posting): void => void this.#announcer.announce(posting) };
  }
}
