import type { Refused, Shortage } from '../ledger/answers.ts';
import type { Line } from '../ledger/commands.ts';
import * as input from '../ledger/input.ts';
import { fromScaled, SCALED_MAX } from '../ledger/quantity.ts';
import { parseItemKey } from '../store/keys.ts';
import { invalidInput } from '../support/errors.ts';
import { fill, less, type Part, type Shelf, supply } from './shelf.ts';
import type { Allocation, SourcingFunction, SourcingStrategy } from './types.ts';

type Lines = readonly input.ScaledLine[];

/** How many lines the search for fewest splits may try on a shelf. The problem is set cover, so it needs a bound. */
const SEARCH_STEPS_MAX = 100_000;

function toLine({ item, quantity }: input.ScaledLine): Line {
  return { ...parseItemKey(item), quantity: fromScaled(quantity) };
}

export function toAllocation({ location, lines }: Part): Allocation {
  return { location, lines: lines.map(toLine) };
}

export function checkStrategy(strategy: unknown = 'priority'): SourcingStrategy {
  if (strategy === 'priority' || strategy === 'fewest-splits') return strategy;
  if (typeof strategy === 'function') return strategy as SourcingFunction;
  throw input.expected('strategy', '"priority", "fewest-splits" or a function', strategy);
}

/** Again and again the shelf that gives the largest share of what is missing. */
function greedily(shelves: readonly Shelf[], lines: Lines): Shelf[] {
  const chosen = new Set<Shelf>();
  for (let missing = lines, steps = 0; missing.length > 0 && steps < 10 * SEARCH_STEPS_MAX; ) {
    const needs = new Map(missing.map(({ item, quantity }) => [item, quantity]));
    const offers = shelves.map((shelf) => (chosen.has(shelf) ? [] : supply(shelf, missing)));
    const shares = offers.map((offer) =>
      offer.reduce((sum, { item, quantity }) => sum + quantity / (needs.get(item) as number), 0),
    );
    const best = shares.indexOf(Math.max(...shares));
    if (shares[best] === 0) break;
    chosen.add(shelves[best] as Shelf);
    steps += shelves.length * missing.length;
    missing = less(missing, offers[best] as Lines);
  }
  return [...new Set([...chosen, ...shelves])];
}

/** The first set of at most `size` shelves, in order of preference, that covers the lines. */
function cover(
  shelves: readonly Shelf[],
  start: number,
  lines: Lines,
  size: number,
  budget: { steps: number },
): Shelf[] | undefined {
  if (lines.length === 0) return [];
  for (let index = start; size > 0 && index < shelves.length && budget.steps > 0; index++) {
    const shelf = shelves[index] as Shelf;
    budget.steps -= lines.length;
    const supplied = supply(shelf, lines);
    const rest = supplied.length > 0 && cover(shelves, index + 1, less(lines, supplied), size - 1, budget);
    if (rest) return [shelf, ...rest];
  }
  return undefined;
}

function fewestSplits(shelves: readonly Shelf[], lines: Lines, inOrder: Part[]): Part[] {
  const budget = { steps: SEARCH_STEPS_MAX };
  for (let size = 1; size < inOrder.length && budget.steps > 0; size++) {
    const chosen = cover(shelves, 0, lines, size, budget);
    if (chosen) return fill(chosen, lines).parts;
  }
  if (budget.steps > 0) return inOrder;
  const { parts, missing } = fill(greedily(shelves, lines), lines);
  return missing.length === 0 && parts.length < inOrder.length ? parts : inOrder;
}

function checkedParts(given: readonly Allocation[], shelves: readonly Shelf[], lines: Lines): Part[] {
  const unused = new Set(shelves.map(({ location }) => location));
  const parts: Part[] = [];
  input.each(given, "The strategy's parts", ({ location, lines }) => {
    if (!unused.delete(location)) throw input.expected('location', 'one of the locations, each once', location);
    const held = Array.isArray(lines) && lines.length === 0 ? [] : input.lines(lines, '0 or above');
    parts.push({ location, lines: held.filter(({ quantity }) => quantity > 0) });
  });
  const sums = new input.LineSums();
  for (const { item, quantity } of parts.flatMap((part) => part.lines)) sums.add(item, quantity);
  if (less(lines, sums.lines()).length > 0 || sums.lines().length !== lines.length) {
    throw invalidInput("The strategy's parts must add up to the order.");
  }
  return parts.filter((part) => part.lines.length > 0);
}

function insufficient(lines: Lines, missing: Lines): Refused {
  const requested = new Map(lines.map(({ item, quantity }) => [item, quantity]));
  const sums = new input.LineSums();
  for (const { item, quantity } of missing) sums.add(item, quantity);
  const shortages = sums.lines().map(({ item, quantity }): Shortage => {
    const wanted = requested.get(item) as number;
    return { ...parseItemKey(item), requested: fromScaled(wanted), available: fromScaled(wanted - quantity) };
  });
  return { ok: false, reason: 'insufficient', shortages };
}

async function askHost(choose: SourcingFunction, shelves: readonly Shelf[], lines: Lines): Promise<Part[] | Refused> {
  const stock = shelves.map((shelf): Allocation => {
    const all = lines.map(({ item }) => supply(shelf, [{ item, quantity: SCALED_MAX }])[0] ?? { item, quantity: 0 });
    return toAllocation({ location: shelf.location, lines: all });
  });
  const given = await choose({ lines: lines.map(toLine), stock });
  if (given === undefined) return insufficient(lines, []);
  const parts = checkedParts(given, shelves, lines);
  const byLocation = new Map(shelves.map((shelf) => [shelf.location, shelf]));
  const missing = parts.flatMap((part) => less(part.lines, supply(byLocation.get(part.location) as Shelf, part.lines)));
  return missing.length > 0 ? insufficient(lines, missing) : parts;
}

/** A plain line may have taken a kit's part from the only shelf with the rest of it, and can itself come from any. */
function kitsFirst(shelves: readonly Shelf[], lines: Lines): Lines {
  const kits = new Set(shelves.flatMap(({ recipes }) => [...recipes.keys()]));
  return lines.toSorted((left, right) => Number(kits.has(right.item)) - Number(kits.has(left.item)));
}

/** Which location holds what. A shortage counts what all the shelves have together. */
export async function allocate(
  strategy: SourcingStrategy,
  shelves: readonly Shelf[],
  lines: Lines,
): Promise<Part[] | Refused> {
  const asGiven = fill(shelves, lines);
  const inTurn = asGiven.missing.length > 0 ? kitsFirst(shelves, lines) : lines;
  const { parts, missing } = inTurn === lines ? asGiven : fill(shelves, inTurn);
  if (missing.length > 0) return insufficient(lines, asGiven.missing);
  if (strategy === 'priority') return parts;
  return strategy === 'fewest-splits' ? fewestSplits(shelves, inTurn, parts) : askHost(strategy, shelves, lines);
}
