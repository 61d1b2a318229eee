import { accepted } from '../ledger/answers.ts';
import type { ScaledLine } from '../ledger/input.ts';
import {
  atLocation,
  change,
  fingerprint,
  type Heading,
  insufficient,
  keysOf,
  type Outcome,
  posting,
  refusal,
  replay,
  shortfall,
} from '../ledger/posting.ts';
import { availableOf } from '../ledger/quantity.ts';
import type { Decision, LevelChange, Operation, StoredRecord, View } from '../store/port.ts';
import {
  EXPECTED_WITHIN_MS,
  hasShipped,
  type Outbound,
  type OutboundRow,
  outboundKey,
  preparedLines,
  readOutbound,
  transferOf,
  writeOutbound,
} from './records.ts';

// The steps at a transfer's source, which is the heading's location.

function keyOf({ owner, id, location }: Heading): string {
  return outboundKey({ owner, id, from: location });
}

export function prepare(
  heading: Heading,
  to: string,
  given: readonly ScaledLine[],
  expectedAt: number | undefined,
): Operation<Outcome> {
  const key = keyOf(heading);
  const lines = atLocation(heading, given);
  const content = fingerprint(heading.notes, lines, to);

  function decide(view: View): Decision<Outcome> {
    const record = view.record(key);
    if (record) {
      const before = readOutbound(record);
      if (before.to !== null && before.content !== content) return refusal('conflict');
      return before.state === 'cancelled' ? refusal('released') : replay();
    }
    // Safety stock may be moved, since it is only kept from sale. An allowance is not there to load.
    const short = shortfall(view, lines, availableOf);
    if (short) return insufficient(short);
    const written = writeOutbound(key, 1, {
      state: 'prepared',
      to,
      content,
      createdAt: view.now,
      expectedAt: expectedAt ?? view.now + EXPECTED_WITHIN_MS,
      lines: lines.map(({ item, quantity }): OutboundRow => [item, quantity, 0]),
    });
    const changes = lines.map(({ key, quantity }) => change(view, key, 0, quantity));
    return { result: accepted(false), posting: posting(heading, view, changes, [written]) };
  }

  return { location: heading.location, levels: keysOf(lines), records: [key], assumed: [undefined], decide };
}

type Rule = (view: View, record: StoredRecord | undefined) => Decision<Outcome>;

/** A rule for the outbound as it was found. If it has been prepared since, its levels are loaded first. */
function onOutbound(heading: Heading, found: StoredRecord | undefined, rule: Rule): Operation<Outcome> {
  const key = keyOf(heading);
  return {
    location: heading.location,
    levels: found ? keysOf(preparedLines(found)) : [],
    records: [key],
    assumed: [found],
    decide(view: View): Decision<Outcome> {
      const record = view.record(key);
      return record && !found ? { result: { next: onOutbound(heading, record, rule) } } : rule(view, record);
    },
  };
}

function advance(
  heading: Heading,
  view: View,
  changes: LevelChange[],
  version: number,
  outbound: Outbound,
): Decision<Outcome> {
  const notes = outbound.to === null ? heading.notes : { ...heading.notes, to: outbound.to };
  const written = writeOutbound(keyOf(heading), version, outbound);
  return { result: accepted(false), posting: posting({ ...heading, notes }, view, changes, [written]) };
}

export function cancel(heading: Heading, found: StoredRecord | undefined): Operation<Outcome> {
  return onOutbound(heading, found, (view, record) => {
    if (!record) {
      const times = { createdAt: view.now, expectedAt: view.now };
      return advance(heading, view, [], 1, { state: 'cancelled', to: null, content: '', ...times, lines: [] });
    }
    const outbound = readOutbound(record);
    if (outbound.state !== 'prepared') return hasShipped(outbound) ? refusal('committed') : replay();
    const changes = preparedLines(record).map(({ key, quantity }) => change(view, key, 0, -quantity));
    return advance(heading, view, changes, record.version + 1, { ...outbound, state: 'cancelled' });
  });
}

/** The rows with what is loaded, or `undefined` if that is more than was prepared. */
function loadedRows({ lines }: Outbound, loaded: readonly ScaledLine[] | undefined): OutboundRow[] | undefined {
  if (!loaded) return lines.map(([item, prepared]) => [item, prepared, prepared]);
  const limits = new Map(lines.map(([item, prepared]) => [item, prepared]));
  if (loaded.some(({ item, quantity }) => quantity > (limits.get(item) ?? 0))) return undefined;
  const quantities = new Map(loaded.map(({ item, quantity }) => [item, quantity]));
  return lines.map(([item, prepared]) => [item, prepared, quantities.get(item) ?? 0]);
}

/** `decided` is told the outbound as each decision leaves it. */
export function ship(
  heading: Heading,
  found: StoredRecord | undefined,
  loaded: readonly ScaledLine[] | undefined,
  decided: (record: StoredRecord | undefined) => void,
): Operation<Outcome> {
  function rule(view: View, record: StoredRecord | undefined): Decision<Outcome> {
    if (!record) return refusal('unknown');
    const outbound = readOutbound(record);
    if (outbound.state === 'cancelled') return refusal('released');
    const lines = loadedRows(outbound, loaded);
    if (hasShipped(outbound)) {
      return lines?.every((row, index) => row[2] === outbound.lines[index]?.[2]) ? replay() : refusal('conflict');
    }
    if (!lines) return refusal('exceeds');
    const takes = preparedLines(record).map((line, index) => ({
      ...line,
      held: line.quantity,
      quantity: lines[index]?.[2] ?? 0,
    }));
    const short = shortfall(view, takes, (level) => level.onHand);
    if (short) return insufficient(short);
    const changes = takes.map(({ key, quantity, held }) => change(view, key, 0 - quantity, -held));
    return advance(heading, view, changes, record.version + 1, { ...outbound, state: 'shipped', lines });
  }

  return onOutbound(heading, found, (view, record) => {
    const decision = rule(view, record);
    decided(decision.posting?.records[0] ?? record);
    return decision;
  });
}

/** Notes that the target shows the goods, which takes the outbound out of the relay's tray. */
export function confirmDelivery(shipped: StoredRecord): Operation<Outcome> {
  const { owner, id, from } = transferOf(shipped);
  const heading: Heading = { kind: 'transfer-confirm', id, owner, location: from, notes: { from } };
  return onOutbound(heading, shipped, (view, record) => {
    if (record?.version !== shipped.version) return replay();
    return advance(heading, view, [], record.version + 1, { ...readOutbound(record), state: 'delivered' });
  });
}
