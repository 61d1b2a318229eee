import { soldAs } from '../kits/recipe.ts';
import { accepted } from '../ledger/answers.ts';
import * as input from '../ledger/input.ts';
import { change, fingerprint, type Heading, type Outcome, once, posting, refusal, replay } from '../ledger/posting.ts';
import { locationPrefix } from '../store/keys.ts';
import type { Decision, LevelChange, Operation, StoredRecord, View } from '../store/port.ts';
import { invalidInput } from '../support/errors.ts';
import { type Inbound, type InboundRow, incomingLines, readInbound, writeInbound } from './records.ts';
import type { Receipt } from './types.ts';

// The steps where goods arrive, which is the heading's location. Transfers and purchases share them.

/** An inbound's record, and the items that it expects. */
export interface Consignment {
  readonly heading: Heading;
  readonly key: string;
  readonly items: readonly string[];
  /** What the record probably is, if that can be said. */
  readonly assumed?: readonly [StoredRecord];
}

export function itemsOf({ lines }: Inbound): string[] {
  return lines.map(([item]) => item);
}

export function consignmentFound(heading: Heading, record: StoredRecord): Consignment {
  return { heading, key: record.key, items: itemsOf(readInbound(record)), assumed: [record] };
}

function levelsOf({ owner, location }: Heading, items: readonly string[]): string[] {
  const prefix = locationPrefix(owner, location);
  return items.map((item) => prefix + item);
}

function posted(heading: Heading, view: View, changes: LevelChange[], record: StoredRecord): Decision<Outcome> {
  return { result: accepted(false), posting: posting(heading, view, changes, [record]) };
}

/** Shows goods as incoming, once. */
export function expect({ heading, key, items }: Consignment, inboundAt: (now: number) => Inbound): Operation<Outcome> {
  return {
    location: heading.location,
    levels: levelsOf(heading, items),
    records: [key],
    assumed: [undefined],
    decide(view: View): Decision<Outcome> {
      const record = view.record(key);
      const inbound = inboundAt(view.now);
      if (record) return readInbound(record).order?.content === inbound.order?.content ? replay() : refusal('conflict');
      const written = writeInbound(key, 1, inbound);
      const changes = incomingLines(written).map(({ key, quantity }) =>
        change(view, key, 0, 0, { incoming: quantity }),
      );
      return posted(heading, view, changes, written);
    },
  };
}

export interface CheckedReceipt {
  /** Empty for a whole receipt. */
  readonly name: string;
  readonly lines: readonly input.ScaledLine[] | undefined;
}

export function checkReceipt({ receipt, lines }: Receipt): CheckedReceipt {
  if (receipt === undefined && lines !== undefined) {
    throw invalidInput('receipt is needed with lines, so that a part sent twice counts once.');
  }
  return {
    name: receipt === undefined ? '' : input.id(receipt, 'receipt'),
    lines: lines === undefined ? undefined : input.lines(lines, 'above 0'),
  };
}

/** Books lines against an inbound. Gives its new rows and each item's change, or `undefined` if they are too much. */
function book(
  inbound: Inbound,
  lines: readonly input.ScaledLine[],
): { rows: InboundRow[]; moves: Map<string, { onHand: number; incoming: number }> } | undefined {
  const rows = new Map(inbound.lines.map((row) => [row[0], row]));
  const moves = new Map<string, { onHand: number; incoming: number }>();
  const move = (item: string, onHand: number, incoming: number): void => {
    const before = moves.get(item) ?? { onHand: 0, incoming: 0 };
    moves.set(item, { onHand: before.onHand + onHand, incoming: before.incoming + incoming });
  };
  for (const { item, quantity } of lines) {
    const row = rows.get(item) ?? rows.get(soldAs(item));
    if (!row || row[2] + quantity > row[1]) return undefined;
    rows.set(row[0], [row[0], row[1], row[2] + quantity]);
    move(row[0], 0, -quantity);
    move(item, quantity, 0);
  }
  return moves.size > 0 ? { rows: [...rows.values()], moves } : undefined;
}

export function receive(
  { heading: base, key, items, assumed }: Consignment,
  { name, lines }: CheckedReceipt,
): Operation<Outcome> {
  const heading = name === '' ? base : { ...base, notes: { ...base.notes, receipt: name } };
  const prefix = locationPrefix(heading.owner, heading.location);

  function decide(view: View): Decision<Outcome> {
    const record = view.record(key);
    if (!record) return refusal('unknown');
    const inbound = readInbound(record);
    if (inbound.reason !== undefined) return refusal('closed');
    const booked = book(inbound, lines ?? incomingLines(record));
    if (!booked) return refusal('exceeds');
    const changes = [...booked.moves].map(([item, moved]) => change(view, prefix + item, moved.onHand, 0, moved));
    const after = { ...inbound, lines: booked.rows };
    return posted(heading, view, changes, writeInbound(key, record.version + 1, after));
  }

  const touched = lines ? [...new Set(lines.flatMap(({ item }) => [item, soldAs(item)]))] : items;
  const operation = { location: heading.location, levels: levelsOf(heading, touched), records: [key], assumed, decide };
  // A record for each receipt: a list in the inbound's would be journalled again with every one.
  return once(
    { ...heading, id: fingerprint(undefined, [], key, name) },
    fingerprint(heading.notes, lines ?? []),
    operation,
  );
}

/** Writes off what is still incoming, for the heading's reason. */
export function close({ heading, key, items, assumed }: Consignment): Operation<Outcome> {
  const reason = heading.notes?.reason;

  function decide(view: View): Decision<Outcome> {
    const record = view.record(key);
    if (!record) return refusal('unknown');
    const inbound = readInbound(record);
    if (inbound.reason !== undefined) return inbound.reason === reason ? replay() : refusal('conflict');
    const changes = incomingLines(record).map(({ key, quantity }) => change(view, key, 0, 0, { incoming: -quantity }));
    return posted(heading, view, changes, writeInbound(key, record.version + 1, { ...inbound, reason }));
  }

  return { location: heading.location, levels: levelsOf(heading, items), records: [key], assumed, decide };
}
