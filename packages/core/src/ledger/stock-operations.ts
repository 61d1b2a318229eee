import { DEFAULT_OWNER } from '../store/keys.ts';
import type { Decision, LevelChange, LevelState, Operation, View } from '../store/port.ts';
import { invalidInput } from '../support/errors.ts';
import { accepted } from './answers.ts';
import type { AdjustCommand, CountCommand, MoveCommand, MoveLine, ReceiveCommand, StockCommand } from './commands.ts';
import * as input from './input.ts';
import {
  atLocation,
  change,
  fingerprint,
  type Heading,
  insufficient,
  keysOf,
  type LevelLine,
  type Outcome,
  once,
  posting,
  refusal,
  shortfall,
} from './posting.ts';
import { availableOf } from './quantity.ts';
import type { EntryKind } from './readings.ts';

export function headingOf(kind: EntryKind, command: StockCommand<unknown>, forced = false): Heading {
  return {
    kind,
    id: input.text(input.object(command, 'The command').id, 'id', input.ID_LENGTH_MAX),
    owner: input.name(command.owner, 'owner', DEFAULT_OWNER),
    location: input.name(command.location, 'location'),
    notes: input.notes(command, forced),
  };
}

/** Adds signed quantities to on hand. What is taken away must be there by `measure`. */
function shift(
  heading: Heading,
  lines: readonly LevelLine[],
  measure: (level: LevelState) => number,
): Operation<Outcome> {
  const taken = lines.filter(({ quantity }) => quantity < 0).map((line) => ({ ...line, quantity: -line.quantity }));
  return {
    location: heading.location,
    levels: keysOf(lines),
    records: [],
    assumed: [],
    additive: taken.length === 0,
    decide(view: View): Decision<Outcome> {
      const short = shortfall(view, taken, measure);
      if (short) return insufficient(short);
      const changes = lines.map(({ key, quantity }) => change(view, key, quantity, 0));
      return { result: accepted(false), posting: posting(heading, view, changes, []) };
    },
  };
}

function onHandOf(level: LevelState): number {
  return level.onHand;
}

export function receive(command: ReceiveCommand): Operation<Outcome> {
  const heading = headingOf('receive', command);
  const lines = atLocation(heading, input.lines(command.lines, 'above 0'));
  return once(heading, fingerprint(heading.notes, lines), shift(heading, lines, onHandOf));
}

export function adjust(command: AdjustCommand): Operation<Outcome> {
  const heading = headingOf('adjust', command);
  input.text(command.reason, 'reason', input.ID_LENGTH_MAX);
  const lines = atLocation(heading, input.lines(command.lines, 'other than 0'));
  return once(heading, fingerprint(heading.notes, lines), shift(heading, lines, onHandOf));
}

function moveTarget(line: MoveLine): string {
  const { grade = line.grade, type = line.type, status = line.status } = input.object(line.to, 'to');
  try {
    return input.item({ sku: line.sku, grade, type, status });
  } catch (error) {
    throw invalidInput(`to.${(error as Error).message}`);
  }
}

export function move(command: MoveCommand): Operation<Outcome> {
  const heading = headingOf('move', command);
  const sums = new input.LineSums();
  input.each(command.lines, 'lines', (line) => {
    const [from, to] = [input.item(line), moveTarget(line)];
    if (from === to) throw invalidInput('to must name another grade, type or status.');
    const quantity = input.quantity(line.quantity, 'quantity', 'above 0');
    sums.add(from, -quantity);
    sums.add(to, quantity);
  });
  const lines = atLocation(heading, sums.lines());
  return once(heading, fingerprint(heading.notes, lines), shift(heading, lines, availableOf));
}

/** The version that each item's count was read at, where one is given. */
function countedVersions(command: CountCommand): Map<string, number> {
  const versions = new Map<string, number>();
  input.each(command.lines, 'lines', (line) => {
    if (line.version === undefined) return;
    const item = input.item(line);
    const version = input.wholeNumber(line.version, 'version', 0, Number.MAX_SAFE_INTEGER);
    if ((versions.get(item) ?? version) !== version)
      throw invalidInput('version differs from an earlier line of this SKU.');
    versions.set(item, version);
  });
  return versions;
}

export function count(command: CountCommand): Operation<Outcome> {
  const heading = headingOf('count', command);
  const lines = atLocation(heading, input.lines(command.lines, '0 or above'));
  const versions = countedVersions(command);
  return once(heading, fingerprint(heading.notes, lines, [...versions].sort()), {
    location: heading.location,
    levels: keysOf(lines),
    records: [],
    assumed: [],
    decide(view: View): Decision<Outcome> {
      const changes: LevelChange[] = [];
      for (const { item, key, quantity } of lines) {
        const { onHand, version } = view.level(key);
        if ((versions.get(item) ?? version) !== version) return refusal('stale');
        changes.push(change(view, key, quantity - onHand, 0));
      }
      return { result: accepted(false), posting: posting(heading, view, changes, []) };
    },
  });
}
