import { LineSums, type ScaledLine } from '../ledger/input.ts';
import { availableOf, fromScaled, SCALE, sellableOf } from '../ledger/quantity.ts';
import type { Level } from '../ledger/readings.ts';
import { itemKey, parseItemKey, recordKey, SALEABLE, STANDARD } from '../store/keys.ts';
import type { LevelState, Quantities, StoredRecord } from '../store/port.ts';
import { invalidInput } from '../support/errors.ts';

export const KIT_KIND = 'kit';
/** Recipes hold at every location, so they are filed under this one, in each store. */
export const EVERYWHERE = '*';

/** How much of an item one kit takes. */
export type KitPart = readonly [item: string, quantity: number];

/** A removed kit has no parts. The stored form: only ever add at its end. */
export type Recipe = readonly [revision: number, parts: readonly KitPart[]];

/** By the kit's item. */
export type Recipes = ReadonlyMap<string, Recipe>;

export function recipeKey(owner: string, sku: string): string {
  return recordKey(KIT_KIND, owner, sku, EVERYWHERE);
}

export function recipeOf(record: StoredRecord | undefined): Recipe {
  return (record?.body as Recipe | undefined) ?? [0, []];
}

/** Only a SKU with no stock of its own at a location is a kit there, so an order that fits never looks for a recipe. */
export function mayBeKit(item: string, level: Quantities): boolean {
  return level.onHand <= 0 && level.reserved === 0 && level.allowance === 0 && !item.includes('|');
}

function inStatus(item: string, status: string): string {
  const { sku, grade = STANDARD, type = STANDARD } = parseItemKey(item);
  return itemKey(sku, grade, type, status);
}

/** Goods are sold as saleable, whatever status they come back in. */
export function soldAs(item: string): string {
  return inStatus(item, SALEABLE);
}

function times(kit: ScaledLine, perKit: number): number {
  const product = BigInt(kit.quantity) * BigInt(perKit);
  const quantity = Number(product / BigInt(SCALE));
  if (product % BigInt(SCALE) === 0n && Number.isSafeInteger(quantity)) return quantity;
  const sku = JSON.stringify(parseItemKey(kit.item).sku);
  throw invalidInput(`This quantity of the kit ${sku} needs a part with more than 3 decimals, or past 10^12.`);
}

/** Replaces each kit by its parts, in the status that its line names, and sums the needs for each item. */
export function inParts(lines: readonly ScaledLine[], recipes: Recipes): readonly ScaledLine[] {
  if (recipes.size === 0) return lines;
  const sums = new LineSums();
  for (const line of lines) {
    const { status = SALEABLE } = parseItemKey(line.item);
    const parts = recipes.get(soldAs(line.item))?.[1];
    if (!parts) sums.add(line.item, line.quantity);
    for (const [item, perKit] of parts ?? []) sums.add(inStatus(item, status), times(line, perKit));
  }
  return sums.lines();
}

/** More than the postings of any kit's parts, so that a new recipe raises the version whatever parts it names. */
const VERSIONS_PER_REVISION = 2 ** 36;

/** How many whole kits the parts' levels make. */
export function kitLevel([revision, parts]: Recipe, own: LevelState, levels: readonly LevelState[]): Level {
  const kits = (measure: (level: LevelState) => number): number =>
    Math.min(...parts.map(([, perKit], index) => Math.floor(measure(levels[index] as LevelState) / perKit))) + 0;
  const [onHand, available] = [kits((level) => level.onHand), kits(availableOf)];
  return {
    onHand,
    reserved: onHand - available,
    available,
    sellable: kits(sellableOf),
    incoming: kits((level) => level.onHand + level.incoming) - onHand,
    safety: 0,
    allowance: 0,
    version: levels.reduce((sum, { version }) => sum + version, own.version + (revision - 1) * VERSIONS_PER_REVISION),
  };
}

export function toPartLine([item, quantity]: KitPart): { sku: string; quantity: number } {
  return { ...parseItemKey(item), quantity: fromScaled(quantity) };
}
