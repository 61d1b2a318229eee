import { accepted } from '../ledger/answers.ts';
import type { CountCommand } from '../ledger/commands.ts';
import * as input from '../ledger/input.ts';
import {
  atLocation,
  change,
  fingerprint,
  headingOf,
  keysOf,
  type Outcome,
  once,
  posting,
  refusal,
} from '../ledger/posting.ts';
import type { Decision, Operation, View } from '../store/port.ts';
import { invalidInput } from '../support/errors.ts';

/** The first balance of levels never seen. It claims no time of counting, so it reads and writes no marks. */
export function opening(command: CountCommand): Operation<Outcome> {
  const heading = headingOf('count', command);
  const lines = atLocation(heading, input.lines(command.lines, '0 or above'));
  if (command.countedAt !== undefined || command.lines.some(({ version }) => version !== undefined)) {
    throw invalidInput('An opening count takes neither countedAt nor version.');
  }
  return once(heading, fingerprint(heading.notes, lines, 'opening'), {
    location: heading.location,
    levels: keysOf(lines),
    records: [],
    assumed: [],
    decide(view: View): Decision<Outcome> {
      if (lines.some(({ key }) => view.level(key).version !== 0)) return refusal('stale');
      const changes = lines.map(({ key, quantity }) => change(view, key, quantity, 0));
      return { result: accepted(false), posting: posting(heading, view, changes, []) };
    },
  });
}
