import type { Recipes } from '../kits/recipe.ts';
import type { ScaledLine } from '../ledger/input.ts';
import { SCALE } from '../ledger/quantity.ts';

/** What a location has for sale of an order's items, as it was read. */
export interface Shelf {
  readonly location: string;
  /** By item, for plain lines and for kits' parts. */
  readonly sellable: ReadonlyMap<string, number>;
  readonly recipes: Recipes;
}

/** What one location is to hold. */
export interface Part {
  readonly location: string;
  readonly lines: readonly ScaledLine[];
}

/** As much of the lines as the shelf can give together. A kit comes whole from one place, and kits share its parts. */
export function supply({ sellable, recipes }: Shelf, lines: readonly ScaledLine[]): ScaledLine[] {
  const taken = new Map<string, number>();
  const left = (item: string): number => Math.max(0, sellable.get(item) ?? 0) - (taken.get(item) ?? 0);
  const take = (item: string, quantity: number): void => void taken.set(item, (taken.get(item) ?? 0) + quantity);
  const supplied = lines.map(({ item, quantity: wanted }): ScaledLine => {
    const parts = recipes.get(item)?.[1];
    const most = parts
      ? Math.min(...parts.map(([part, perKit]) => Math.floor(left(part) / perKit))) * SCALE
      : left(item);
    const quantity = Math.min(wanted, most);
    if (!parts) take(item, quantity);
    for (const [part, perKit] of parts ?? []) take(part, Math.ceil((quantity / SCALE) * perKit));
    return { item, quantity };
  });
  return supplied.filter(({ quantity }) => quantity > 0);
}

export function less(lines: readonly ScaledLine[], supplied: readonly ScaledLine[]): ScaledLine[] {
  const quantities = new Map(supplied.map(({ item, quantity }) => [item, quantity]));
  return lines
    .map(({ item, quantity }) => ({ item, quantity: quantity - (quantities.get(item) ?? 0) }))
    .filter(({ quantity }) => quantity !== 0);
}

/** Takes what it can from each shelf in turn. `missing` is what none of them had. */
export function fill(
  shelves: readonly Shelf[],
  lines: readonly ScaledLine[],
): { parts: Part[]; missing: readonly ScaledLine[] } {
  const parts: Part[] = [];
  let missing = lines;
  for (const shelf of shelves) {
    const supplied = supply(shelf, missing);
    if (supplied.length === 0) continue;
    parts.push({ location: shelf.location, lines: supplied });
    missing = less(missing, supplied);
  }
  return { parts, missing };
}
