import type { Accepted, Refused } from '../ledger/answers.ts';
import type { CommandContext, Item, Line } from '../ledger/commands.ts';
import type { Level } from '../ledger/readings.ts';

/** What one location holds of an order, or has for it. */
export interface Allocation {
  location: string;
  lines: Line[];
}

export interface SourcingProblem {
  /** The order, with each item once. */
  lines: Line[];
  /** In the command's order: each location with what is sellable there of each line, which may be 0. */
  stock: Allocation[];
}

/** Gives parts that add up to the order, or `undefined` to refuse it. It is asked again if the stock has gone meanwhile. */
export type SourcingFunction = (
  problem: SourcingProblem,
) => readonly Allocation[] | undefined | Promise<readonly Allocation[] | undefined>;

export type SourcingStrategy = 'priority' | 'fewest-splits' | SourcingFunction;

export interface SourceCommand extends CommandContext {
  /** The id of the reservation, at each location that takes a part. */
  id: string;
  /** The most preferred first. Up to 1,000, and up to 100,000 locations times lines. */
  locations: readonly string[];
  lines: readonly Line[];
  /** Default `priority`. */
  strategy?: SourcingStrategy;
  /** As for `reserve`. */
  ttlMs?: number | null;
  reason?: string;
}

export type SourcingAnswer = (Accepted & { holds: Allocation[] }) | Refused;

export interface AvailabilityQuery {
  locations: readonly string[];
  items: readonly Item[];
  owner?: string;
}

/** Sums over locations. One that is below zero adds nothing to `sellable`, as it takes nothing from the others. */
export interface Availability extends Item, Omit<Level, 'version'> {
  locations: (Level & { location: string })[];
}
