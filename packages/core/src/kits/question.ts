import type { Answer } from '../ledger/answers.ts';
import type { Outcome } from '../ledger/posting.ts';
import { itemOfLevel } from '../store/keys.ts';
import type { Decision, Operation, StoredLevel, View } from '../store/port.ts';
import { mayBeKit, type Recipes } from './recipe.ts';

/** No answer yet: some short lines may be kits. */
export interface KitQuestion {
  readonly ok?: undefined;
  readonly suspects: readonly StoredLevel[];
  /** The answer if none of them is. Without it, `withKits` is applied even then. */
  readonly otherwise: Answer | undefined;
  withKits(recipes: Recipes): Operation<Outcome>;
}

export function askForKits(
  view: View,
  short: readonly string[],
  otherwise: Answer | undefined,
  withKits: KitQuestion['withKits'],
): Decision<KitQuestion> | undefined {
  const suspects = short
    .map((key): StoredLevel => ({ key, level: view.level(key) }))
    .filter(({ key, level }) => mayBeKit(itemOfLevel(key), level));
  return suspects.length > 0 ? { result: { suspects, otherwise, withKits }, short } : undefined;
}
