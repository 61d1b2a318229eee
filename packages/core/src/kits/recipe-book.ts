import type { HostTransaction } from '../ledger/commands.ts';
import { toLevelRow } from '../ledger/present.ts';
import type { LevelRow } from '../ledger/readings.ts';
import { storeOf, transactionAt } from '../routing/members.ts';
import { itemOfLevel, locationPrefix, parseLevelKey } from '../store/keys.ts';
import type { LedgerStore, LevelState, StoredLevel } from '../store/port.ts';
import { chunks } from '../support/pages.ts';
import { EVERYWHERE, kitLevel, mayBeKit, type Recipe, type Recipes, recipeKey, recipeOf } from './recipe.ts';

/** How long a sold-out level is believed to be no kit, so that a storm of refusals reads no recipes. */
const PLAIN_FOR_MS = 1000;
const PLAIN_LEVELS_MAX = 100_000;
const READS_AT_ONCE = 1000;

/** Finds the recipes of levels, each in the store that keeps the level. */
export class RecipeBook {
  readonly #store: LedgerStore;
  #plain: Set<string> = new Set();
  #plainUntil = 0;

  constructor(store: LedgerStore) {
    this.#store = store;
  }

  forget(): void {
    this.#plain = new Set();
    this.#plainUntil = performance.now() + PLAIN_FOR_MS;
  }

  /** For levels at one location. */
  async byItem(suspects: readonly StoredLevel[], transaction?: HostTransaction): Promise<Recipes> {
    const found = await this.#byLevel(suspects, transaction);
    return new Map([...found].map(([key, recipe]) => [itemOfLevel(key), recipe]));
  }

  /** Levels as users read them, each kit's derived from its parts. */
  async rows(keys: readonly string[], transaction?: HostTransaction): Promise<LevelRow[]> {
    const levels = await this.#store.levels(keys, transaction);
    const stored = keys.map((key, index): StoredLevel => ({ key, level: levels[index] as LevelState }));
    const suspects = stored.filter(({ key, level }) => level.onHand <= 0 && mayBeKit(itemOfLevel(key), level));
    const recipes = suspects.length > 0 ? await this.#byLevel(suspects, transaction) : undefined;
    if (!recipes?.size) return stored.map(({ key, level }) => toLevelRow(key, level));

    const partKeys = [...new Set([...recipes].flatMap(([key, recipe]) => partKeysOf(key, recipe)))];
    const partLevels = await this.#store.levels(partKeys, transaction);
    const parts = new Map(partKeys.map((key, index) => [key, partLevels[index] as LevelState]));
    return stored.map(({ key, level }): LevelRow => {
      const recipe = recipes.get(key);
      if (!recipe) return toLevelRow(key, level);
      const own = partKeysOf(key, recipe).map((part) => parts.get(part) as LevelState);
      const updatedAt = Math.max(...own.map((part) => part.updatedAt));
      return { ...parseLevelKey(key), ...kitLevel(recipe, level, own), updatedAt };
    });
  }

  async #byLevel(suspects: readonly StoredLevel[], transaction?: HostTransaction): Promise<Map<string, Recipe>> {
    if (performance.now() > this.#plainUntil || this.#plain.size > PLAIN_LEVELS_MAX) this.forget();
    // What a read finds after `forget` goes into the set that was dropped.
    const plain = this.#plain;
    const found = new Map<string, Recipe>();
    const look = async ({ key, level }: StoredLevel): Promise<void> => {
      const { owner, location, sku } = parseLevelKey(key);
      const query = { key: recipeKey(owner, sku), location: EVERYWHERE };
      const joined = transaction && (await transactionAt(this.#store, location, transaction));
      const recipe = recipeOf((await storeOf(this.#store, location).findRecords(query, joined))[0]);
      if (recipe[1].length > 0) found.set(key, recipe);
      else if (level.version > 0) plain.add(key);
    };
    const unknown = suspects.filter(({ key }) => !plain.has(key));
    for (const some of chunks(unknown, READS_AT_ONCE)) await Promise.all(some.map(look));
    return found;
  }
}

function partKeysOf(kitKey: string, [, parts]: Recipe): string[] {
  const { owner, location } = parseLevelKey(kitKey);
  const prefix = locationPrefix(owner, location);
  return parts.map(([item]) => prefix + item);
}
