import type { Decision, LevelState, Operation, View } from '../store/port.ts';
import { invalidInput } from '../support/errors.ts';
import { accepted } from './answers.ts';
import type { AdjustCommand, MoveCommand, MoveLine, ReceiveCommand } from './commands.ts';
import * as input from './input.ts';
import {
  atLocation,
  change,
  fingerprint,
  type Heading,
  headingOf,
  insufficient,
  keysOf,
  type LevelLine,
  type Outcome,
  once,
  posting,
  shortfall,
} from './posting.ts';
import { availableOf } from './quantity.ts';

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
  input.id(command.reason, 'reason');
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
