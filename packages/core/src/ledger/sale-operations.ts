import { askForKits } from '../kits/question.ts';
import { inParts, type Recipes } from '../kits/recipe.ts';
import { markKey, markSold, readMark } from '../stocktake/marks.ts';
import { parseRecordKey, recordKey } from '../store/keys.ts';
import type { Decision, Notes, Operation, StoredRecord, View } from '../store/port.ts';
import { accepted, type Shortage } from './answers.ts';
import type { DeductCommand, ReserveCommand, SaleCommand } from './commands.ts';
import {
  type Hold,
  type HoldLine,
  type HoldTerms,
  heldLines,
  isDue,
  isWithdrawn,
  readHold,
  writeHold,
} from './hold.ts';
import * as input from './input.ts';
import {
  atLocation,
  change,
  type Heading,
  headingOf,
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
  /** Its own, and for a dated sale each line's mark. */
  readonly records: [string, ...string[]];
  readonly assumed: readonly undefined[] | undefined = NEW_ID;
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
    if (heading.notes?.occurredAt === undefined) return;
    for (const { item } of lines) this.records.push(markKey(heading, item));
    this.assumed = undefined;
    this.trustsRecentIds = false;
  }

  decide(view: View): Decision<Outcome> {
    const [key] = this.records;
    const record = view.record(key);
    if (record && !isWithdrawn(record)) return this.#replay(record, view);
    const { notes, kind } = this.#heading;
    const occurredAt = notes?.occurredAt;
    const taken = occurredAt === undefined ? this.#lines : this.#uncounted(view, occurredAt);
    const short = shortfall(view, taken, sellableOf);
    const stopped = (short || occurredAt !== undefined) && this.#stop(view, short);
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
    const changes = taken.map(({ key, quantity }) =>
      holds ? change(view, key, 0, quantity) : change(view, key, 0 - quantity, 0),
    );
    const records = [writeHold(key, record ? record.version + 1 : 1, hold)];
    if (occurredAt !== undefined)
      for (const mark of this.records.slice(1)) records.push(markSold(view, mark, occurredAt));
    return { result: accepted(false, short?.shortages), posting: posting(this.#heading, view, changes, records) };
  }

  /** A count made after the sale has already found its goods gone. */
  #uncounted(view: View, occurredAt: number): LevelLine[] {
    const counted = (index: number): boolean =>
      readMark(view, this.records[index + 1] as string).countedAt > occurredAt;
    return this.#lines.map((line, index) => (counted(index) ? { ...line, quantity: 0 } : line));
  }

  /** A short line refuses the sale unless it is forced, but first it may turn out to be a kit. */
  #stop(view: View, short: Shortfall | undefined): Decision<Outcome> | undefined {
    const refused = !short || this.#heading.notes?.forced ? undefined : insufficient(short);
    if (this.#order) return refused;
    const withKits = (recipes: Recipes): Sale => {
      const parts = atLocation(this.#heading, inParts(this.#lines, recipes));
      return new Sale(this.#heading, parts, this.#ttlMs, { lines: this.#lines, recipes });
    };
    // A dated sale may be short of nothing only because a kit's own level was counted.
    const suspects = short && this.assumed ? short.keys : this.levels;
    return askForKits(view, suspects, refused?.result, withKits) ?? refused;
  }

  #replay(record: StoredRecord, view: View): Decision<Outcome> {
    const hold = readHold(record);
    if (!hold.terms?.barred && !this.#made(hold)) return refusal('conflict');
    // Ending the hold first makes `expired` true, whatever an `extend` that is under way would decide.
    if (isDue(record, view.now)) return { result: { first: { ...expire(record), assumed: undefined }, next: this } };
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

export function holdLines(
  heading: Heading,
  lines: readonly input.ScaledLine[],
  ttlMs: number | null,
): Operation<Outcome> {
  return new Sale(heading, atLocation(heading, lines), ttlMs);
}

function saleHeading(kind: 'reserve' | 'deduct', command: SaleCommand): Heading {
  return headingOf(kind, command, input.flag(command?.force, 'force'));
}

export function reserve(command: ReserveCommand, usualTtlMs: number | null): Operation<Outcome> {
  const ttlMs = command?.ttlMs === undefined ? usualTtlMs : input.ttl(command.ttlMs, 'ttlMs');
  return holdLines(saleHeading('reserve', command), input.lines(command.lines, 'above 0', input.saleableItem), ttlMs);
}

export function deduct(command: DeductCommand): Operation<Outcome> {
  const undated = saleHeading('deduct', command);
  const occurredAt = input.optionalTime(command.occurredAt, 'occurredAt');
  const heading = occurredAt === undefined ? undated : { ...undated, notes: { ...undated.notes, occurredAt } };
  return new Sale(heading, atLocation(heading, input.lines(command.lines, 'above 0', input.saleableItem)), null);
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
      const current = view.record(key);
      if (current?.version !== version || current.dueAt !== record.dueAt) return { result: undefined };
      const changes = lines.map(({ key, quantity }) => change(view, key, 0, -quantity));
      const expired = writeHold(key, version + 1, { ...readHold(record), state: 'expired' });
      return { result: undefined, posting: posting(heading, view, changes, [expired]) };
    },
  };
}
