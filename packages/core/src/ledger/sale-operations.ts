import { askForKits } from '../kits/question.ts';
import { inParts, type Recipes } from '../kits/recipe.ts';
import { parseRecordKey, recordKey } from '../store/keys.ts';
import type { Decision, Notes, Operation, StoredRecord, View } from '../store/port.ts';
import { accepted, type Shortage } from './answers.ts';
import type { DeductCommand, ReserveCommand } from './commands.ts';
import { type Hold, type HoldLine, type HoldTerms, heldLines, isDue, readHold, writeHold } from './hold.ts';
import * as input from './input.ts';
import {
  atLocation,
  change,
  type Heading,
  insufficient,
  keysOf,
  type LevelLine,
  type Outcome,
  posting,
  refusal,
  type Shortfall,
  shortfall,
} from './posting.ts';
import { sellableOf } from './quantity.ts';
import { headingOf } from './stock-operations.ts';

const NEW_ID: readonly undefined[] = [undefined];

function termsOf(notes: Notes | undefined, shortages: Shortage[] | undefined): HoldTerms | undefined {
  if (!notes?.channel && !notes?.reason && !notes?.forced) return undefined;
  const terms: HoldTerms = {};
  if (notes.channel) terms.channel = notes.channel;
  if (notes.reason) terms.reason = notes.reason;
  if (notes.forced) terms.forced = true;
  if (shortages) terms.shortages = shortages;
  return terms;
}

/** What was ordered, once it is known which of its lines are kits. */
interface Order {
  readonly lines: readonly input.ScaledLine[];
  readonly recipes: Recipes;
}

/** Takes free stock for an order: as a hold for `reserve`, at once for `deduct`. Both leave a record that can be refunded. */
class Sale implements Operation<Outcome> {
  readonly location: string;
  readonly levels: readonly string[];
  readonly records: readonly [string];
  readonly assumed: readonly undefined[] = NEW_ID;
  readonly trustsRecentIds: boolean = true;
  readonly #heading: Heading;
  readonly #lines: readonly LevelLine[];
  readonly #ttlMs: number | null;
  readonly #order: Order | undefined;

  constructor(heading: Heading, lines: readonly LevelLine[], ttlMs: number | null, order?: Order) {
    this.location = heading.location;
    this.levels = keysOf(lines);
    this.records = [recordKey(heading.kind, heading.owner, heading.id, heading.location)];
    this.#heading = heading;
    this.#lines = lines;
    this.#ttlMs = ttlMs;
    this.#order = order;
  }

  decide(view: View): Decision<Outcome> {
    const [key] = this.records;
    const record = view.record(key);
    if (record) return this.#replay(record, view);
    const { notes, kind } = this.#heading;
    const short = shortfall(view, this.#lines, sellableOf);
    const stopped = short && this.#stop(view, short);
    if (stopped) return stopped;

    const holds = kind !== 'deduct';
    const hold: Hold = {
      state: holds ? 'held' : 'committed',
      createdAt: view.now,
      expiresAt: this.#ttlMs === null ? null : view.now + this.#ttlMs,
      lines: this.#lines.map(
        ({ item, quantity }): HoldLine => ({
          item,
          requested: quantity,
          open: holds ? quantity : 0,
          committed: holds ? 0 : quantity,
          refunded: 0,
        }),
      ),
      terms: termsOf(notes, short?.shortages),
    };
    if (this.#order?.recipes.size) {
      const ordered = this.#order.lines.map(({ item, quantity }): [string, number] => [item, quantity]);
      hold.terms = { ...hold.terms, kits: [...this.#order.recipes], ordered };
    }
    const changes = this.#lines.map(({ key, quantity }) =>
      holds ? change(view, key, 0, quantity) : change(view, key, -quantity, 0),
    );
    return {
      result: accepted(false, short?.shortages),
      posting: posting(this.#heading, view, changes, [writeHold(key, 1, hold)]),
    };
  }

  /** A short line refuses the sale unless it is forced, but first it may turn out to be a kit. */
  #stop(view: View, short: Shortfall): Decision<Outcome> | undefined {
    const refused = this.#heading.notes?.forced ? undefined : insufficient(short);
    if (this.#order) return refused;
    const withKits = (recipes: Recipes): Sale => {
      const parts = atLocation(this.#heading, inParts(this.#lines, recipes));
      return new Sale(this.#heading, parts, this.#ttlMs, { lines: this.#lines, recipes });
    };
    return askForKits(view, short.keys, refused?.result, withKits) ?? refused;
  }

  #replay(record: StoredRecord, view: View): Decision<Outcome> {
    const hold = readHold(record);
    if (!hold.terms?.barred && !this.#made(hold)) return refusal('conflict');
    // Ending the hold first makes `expired` true, whatever an `extend` that is under way would decide.
    if (isDue(record, view.now)) return { result: { first: expire(record), next: this } };
    if (hold.state === 'released' || hold.state === 'expired') return refusal(hold.state);
    return { result: accepted(true, hold.terms?.shortages) };
  }

  #made({ terms, lines }: Hold): boolean {
    const { notes } = this.#heading;
    if (terms?.channel !== notes?.channel || terms?.reason !== notes?.reason) return false;
    if (terms?.forced !== notes?.forced) return false;
    const first = new Map(
      terms?.ordered ?? lines.filter((line) => line.requested > 0).map((line) => [line.item, line.requested]),
    );
    const given = this.#order?.lines ?? this.#lines;
    return first.size === given.length && given.every(({ item, quantity }) => first.get(item) === quantity);
  }
}

function sale(kind: 'reserve' | 'deduct', command: DeductCommand, ttlMs: number | null): Operation<Outcome> {
  const heading = headingOf(kind, command, input.flag(command?.force, 'force'));
  return new Sale(heading, atLocation(heading, input.lines(command.lines, 'above 0', input.saleableItem)), ttlMs);
}

export function reserve(command: ReserveCommand, usualTtlMs: number | null): Operation<Outcome> {
  return sale('reserve', command, command?.ttlMs === undefined ? usualTtlMs : input.ttl(command.ttlMs, 'ttlMs'));
}

export function deduct(command: DeductCommand): Operation<Outcome> {
  return sale('deduct', command, null);
}

/** Frees a hold that is due. Does nothing if it has changed since it was read, because it then needs a new look. */
export function expire(record: StoredRecord): Operation<void> {
  const { key, version } = record;
  const { id, owner, location } = parseRecordKey(key);
  const heading: Heading = { kind: 'expire', id, owner, location, notes: undefined };
  const lines = heldLines(record);
  return {
    location,
    levels: keysOf(lines),
    records: [key],
    assumed: [record],
    decide(view: View): Decision<void> {
      if (view.record(key)?.version !== version) return { result: undefined };
      const changes = lines.map(({ key, quantity }) => change(view, key, 0, -quantity));
      const expired = writeHold(key, version + 1, { ...readHold(record), state: 'expired' });
      return { result: undefined, posting: posting(heading, view, changes, [expired]) };
    },
  };
}
