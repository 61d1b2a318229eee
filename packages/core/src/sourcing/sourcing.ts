import type { Calls } from '../ledger/calls.ts';
import type { CallOptions } from '../ledger/commands.ts';
import { isWithdrawn, toReservation } from '../ledger/hold.ts';
import { holdAddress, holdQuery } from '../ledger/hold-operation.ts';
import * as input from '../ledger/input.ts';
import { fingerprint, headingOf } from '../ledger/posting.ts';
import { pickLevel } from '../ledger/present.ts';
import { fromScaled, SCALE } from '../ledger/quantity.ts';
import type { Level, LevelRow, Reservation } from '../ledger/readings.ts';
import type { Runner } from '../ledger/runner.ts';
import { locationPrefix, parseItemKey } from '../store/keys.ts';
import type { LedgerStore } from '../store/port.ts';
import { invalidInput } from '../support/errors.ts';
import { Attempts } from './attempts.ts';
import { SourcingCall } from './order.ts';
import { PLAN_KIND, readPlan } from './plan.ts';
import { checkStrategy } from './strategies.ts';
import type { Availability, AvailabilityQuery, SourceCommand, SourcingAnswer } from './types.ts';

const LOCATIONS_MAX = 1000;
const LEVELS_MAX = 100_000;

function checkLocations(given: readonly string[], lineCount: number): [string, ...string[]] {
  if (!Array.isArray(given) || given.length === 0 || given.length > LOCATIONS_MAX) {
    throw input.expected('locations', `a list of 1 to ${LOCATIONS_MAX}`, given);
  }
  if (given.length * lineCount > LEVELS_MAX) throw invalidInput(`Locations times lines must be at most ${LEVELS_MAX}.`);
  return [...new Set(Array.from(given, (location, index) => input.name(location, `locations[${index}]`)))] as [
    string,
    ...string[],
  ];
}

function summed(item: string, rows: readonly LevelRow[]): Availability {
  const sum = (field: keyof Level, min = -Infinity): number =>
    fromScaled(rows.reduce((total, row) => total + Math.round(Math.max(min, row[field]) * SCALE), 0));
  return Object.assign(parseItemKey(item), {
    onHand: sum('onHand'),
    reserved: sum('reserved'),
    available: sum('available'),
    sellable: sum('sellable', 0),
    incoming: sum('incoming'),
    safety: sum('safety'),
    allowance: sum('allowance'),
    locations: rows.map((row) => Object.assign({ location: row.location }, pickLevel(row))),
  });
}

/** Serves an order from a list of locations. */
export class Sourcing {
  readonly #store: LedgerStore;
  readonly #runner: Runner;
  readonly #calls: Calls;
  readonly #holdTtlMs: number | null;

  constructor(store: LedgerStore, runner: Runner, calls: Calls, holdTtlMs: number | null) {
    this.#store = store;
    this.#runner = runner;
    this.#calls = calls;
    this.#holdTtlMs = holdTtlMs;
    runner.relay.serve(PLAN_KIND, (record) => ({
      destination: JSON.stringify(readPlan(record).parts.map(({ location }) => location)),
      run: () => new Attempts(runner).recover(record),
    }));
  }

  /** Holds all of an order or none, and says what is held where. Settle it by its id, as any reservation. */
  reserve(command: SourceCommand, options?: CallOptions): Promise<SourcingAnswer> {
    return this.#calls.command('sourcing.reserve', () => {
      const lines = input.lines(input.object(command, 'The command').lines, 'above 0', input.saleableItem);
      const locations = checkLocations(command.locations, lines.length);
      const heading = headingOf('reserve', { ...command, location: locations[0] });
      return new SourcingCall(this.#store, this.#runner, {
        heading,
        locations,
        lines,
        strategy: checkStrategy(command.strategy),
        ttlMs: command.ttlMs === undefined ? this.#holdTtlMs : input.ttl(command.ttlMs, 'ttlMs'),
        content: fingerprint(heading.notes, lines, locations.toSorted()),
        transaction: input.transaction(options),
      }).answer();
    });
  }

  /** The reservations of this id, at every location. */
  reservations(query: { reservation: string; owner?: string }): Promise<Reservation[]> {
    return this.#calls.run(async () => {
      const address = holdAddress(query);
      await this.#runner.beforeRead(undefined);
      const records = await this.#store.findRecords(holdQuery(address));
      return records.filter((record) => !isWithdrawn(record)).map(toReservation);
    });
  }

  /** Each item's levels summed over locations, in the order asked. */
  availability(query: AvailabilityQuery): Promise<Availability[]> {
    return this.#calls.run(async () => {
      const owner = input.owner(input.object(query, 'The query').owner);
      const items: string[] = [];
      input.each(query.items, 'items', (item) => items.push(input.item(item)));
      const locations = checkLocations(query.locations, items.length);
      await this.#runner.beforeRead(() => locations);
      const rows = await this.#runner.recipes.rows(
        items.flatMap((item) => locations.map((location) => locationPrefix(owner, location) + item)),
      );
      return items.map((item, index) =>
        summed(item, rows.slice(index * locations.length, (index + 1) * locations.length)),
      );
    });
  }
}
