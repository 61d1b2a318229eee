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

/** Takes free stock for an order: as a hold for `reserve`, at once for `deduct`. Both leave a record that can be refunded. */
class Sale implements Operation<Outcome> {
  readonly location: string;
  readonly levels: readonly string[];
  readonly records: readonly [string];
  readonly assumed: readonly undefined[] = NEW_ID;
  readonly #heading: Heading;
  readonly #lines: readonly LevelLine[];
  readonly #ttlMs: number | null;

  constructor(heading: Heading, lines: readonly LevelLine[], ttlMs: number | null) {
    this.location = heading.location;
    this.levels = keysOf(lines);
    this.records = [recordKey(heading.kind, heading.owner, heading.id, heading.location)];
    this.#heading = heading;
    this.#lines = lines;
    this.#ttlMs = ttlMs;
  }

  decide(view: View): Decision<Outcome> {
    const [key] = this.records;
    const record = view.record(key);
    if (record) return this.#replay(record, view);
    const { notes, kind } = this.#heading;
    const short = shortfall(view, this.#lines, sellableOf);
    if (short && !notes?.forced) return insufficient(short);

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
    const changes = this.#lines.map(({ key, quantity }) =>
      holds ? change(view, key, 0, quantity) : change(view, key, -quantity, 0),
    );
    return {
      result: accepted(false, short?.shortages),
      posting: posting(this.#heading, view, changes, [writeHold(key, 1, hold)]),
    };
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
    const first = new Map(lines.filter((line) => line.requested > 0).map((line) => [line.item, line.requested]));
    return first.size === this.#lines.length && this.#lines.every(({ item, quantity }) => first.get(item) === quantity);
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
