import type { Decision, LevelChange, Operation, View } from '../store/port.ts';
import { invalidInput } from '../support/errors.ts';
import { accepted } from './answers.ts';
import type { PolicyCommand, PolicyLine } from './commands.ts';
import * as input from './input.ts';
import { atLocation, change, fingerprint, headingOf, keysOf, type Outcome, once, posting } from './posting.ts';

/** In thousandths. What is absent stays as it is. */
interface Policy {
  safety?: number;
  allowance?: number;
}

function addLine(policies: Map<string, Policy>, line: PolicyLine): void {
  const item = input.saleableItem(line);
  const policy = policies.get(item) ?? { safety: undefined, allowance: undefined };
  policies.set(item, policy);
  if (line.safety === undefined && line.allowance === undefined) throw invalidInput('safety or allowance is needed.');
  for (const field of ['safety', 'allowance'] as const) {
    if (line[field] === undefined) continue;
    const quantity = input.quantity(line[field], field, '0 or above');
    if ((policy[field] ?? quantity) !== quantity)
      throw invalidInput(`${field} differs from an earlier line of this SKU.`);
    policy[field] = quantity;
  }
}

export function setPolicy(command: PolicyCommand): Operation<Outcome> {
  const heading = headingOf('policy', command);
  const policies = new Map<string, Policy>();
  input.each(command.lines, 'lines', (line) => addLine(policies, line));
  const lines = atLocation(
    heading,
    [...policies.keys()].map((item) => ({ item, quantity: 0 })),
  );
  const content = [...policies].map((entry) => JSON.stringify(entry)).sort();
  return once(heading, fingerprint(heading.notes, [], content), {
    location: heading.location,
    levels: keysOf(lines),
    records: [],
    assumed: [],
    decide(view: View): Decision<Outcome> {
      const changes = lines.map(({ item, key }): LevelChange => {
        const level = view.level(key);
        const { safety = level.safety, allowance = level.allowance } = policies.get(item) as Policy;
        return change(view, key, 0, 0, { safety: safety - level.safety, allowance: allowance - level.allowance });
      });
      return { result: accepted(false), posting: posting(heading, view, changes, []) };
    },
  });
}
