import { createHash } from 'node:crypto';
import type { KitQuestion } from '../kits/question.ts';
import { locationPrefix, parseItemKey, parseLevelKey, recordKey } from '../store/keys.ts';
import type {
  Decision,
  LevelChange,
  LevelState,
  Notes,
  Operation,
  Posting,
  Quantities,
  StoredRecord,
  StoreJournal,
  View,
} from '../store/port.ts';
import { invalidInput } from '../support/errors.ts';
import { type Accepted, type Answer, accepted, refused, type Shortage, type Variance } from './answers.ts';
import type { StockCommand } from './commands.ts';
import type { ScaledLine } from './input.ts';
import * as input from './input.ts';
import { fromScaled, SCALED_MAX } from './quantity.ts';
import type { EntryKind } from './readings.ts';

/** Who did what and where: the part of a posting that is known before any state is read. */
export interface Heading {
  readonly kind: EntryKind;
  readonly id: string;
  readonly owner: string;
  readonly location: string;
  readonly notes: Notes | undefined;
}

export function headingOf(kind: EntryKind, command: Omit<StockCommand, 'lines'>, forced = false): Heading {
  return {
    kind,
    id: input.id(input.object(command, 'The command').id, 'id'),
    owner: input.owner(command.owner),
    location: input.name(command.location, 'location'),
    notes: input.notes(command, forced),
  };
}

/** No answer yet: apply `first`, if there is one, and then `next`. */
export interface Detour {
  readonly ok?: undefined;
  readonly first?: Operation;
  readonly next: Operation<Outcome>;
}

/** No answer yet: the journal has to be read first. */
export interface Inquiry {
  readonly ok?: undefined;
  inquire(journal: StoreJournal): Promise<Operation<Outcome>>;
}

export type Outcome = Answer | Detour | KitQuestion | Inquiry;

/** Wraps an operation, and each one that follows from it. */
export function decorated(
  operation: Operation<Outcome>,
  wrap: (inner: Operation<Outcome>) => Operation<Outcome>,
): Operation<Outcome> {
  const wrapped = wrap(operation);
  function decide(view: View): Decision<Outcome> {
    const decision = wrapped.decide(view);
    const { result } = decision;
    if ('next' in result) return { ...decision, result: { ...result, next: decorated(result.next, wrap) } };
    if (!('withKits' in result)) return decision;
    return { ...decision, result: { ...result, withKits: (recipes) => decorated(result.withKits(recipes), wrap) } };
  }
  return { ...wrapped, decide };
}

export interface LevelLine extends ScaledLine {
  readonly key: string;
}

export function atLocation({ owner, location }: Heading, lines: readonly ScaledLine[]): LevelLine[] {
  const prefix = locationPrefix(owner, location);
  return lines.map(({ item, quantity }): LevelLine => ({ item, quantity, key: prefix + item }));
}

export function keysOf(lines: readonly { key: string }[]): string[] {
  return lines.map(({ key }) => key);
}

const UNCHANGED: Partial<Pick<Quantities, 'incoming' | 'safety' | 'allowance'>> = {
  incoming: 0,
  safety: 0,
  allowance: 0,
};

export function change(view: View, key: string, onHand: number, reserved: number, rest = UNCHANGED): LevelChange {
  const { incoming = 0, safety = 0, allowance = 0 } = rest;
  const before = view.level(key);
  const after: LevelState = {
    onHand: before.onHand + onHand,
    reserved: before.reserved + reserved,
    incoming: before.incoming + incoming,
    safety: before.safety + safety,
    allowance: before.allowance + allowance,
    version: before.version + 1,
    updatedAt: view.now,
    link: before.link,
  };
  if (Math.abs(after.onHand) > SCALED_MAX || after.reserved > SCALED_MAX || after.incoming > SCALED_MAX) {
    throw invalidInput(`This would take the level of ${JSON.stringify(parseLevelKey(key).sku)} past 10^12.`);
  }
  return { key, onHand, reserved, incoming, safety, allowance, after };
}

export function posting(
  { kind, id, owner, location, notes }: Heading,
  view: View,
  changes: readonly LevelChange[],
  records: readonly StoredRecord[],
): Posting {
  return { kind, id, owner, location, at: view.now, notes, changes, records };
}

export interface Shortfall {
  readonly keys: string[];
  readonly shortages: Shortage[];
}

/** The lines that ask for more than their level has by `measure`, if any. */
export function shortfall<Need extends LevelLine>(
  view: View,
  needs: readonly Need[],
  measure: (level: LevelState, need: Need) => number,
): Shortfall | undefined {
  let found: Shortfall | undefined;
  for (const need of needs) {
    const available = measure(view.level(need.key), need);
    if (need.quantity <= 0 || need.quantity <= available) continue;
    found ??= { keys: [], shortages: [] };
    found.keys.push(need.key);
    const shortage = parseItemKey(need.item) as Shortage;
    shortage.requested = fromScaled(need.quantity);
    shortage.available = fromScaled(available);
    found.shortages.push(shortage);
  }
  return found;
}

export function insufficient({ keys, shortages }: Shortfall): Decision<Answer> {
  return { result: { ok: false, reason: 'insufficient', shortages }, short: keys };
}

export function refusal(reason: Parameters<typeof refused>[0]): Decision<Answer> {
  return { result: refused(reason) };
}

export function replay(): Decision<Answer> {
  return { result: accepted(true) };
}

/** Stands for a command's content, whatever the order of its lines. `actor` and `meta` are no part of it. */
export function fingerprint(notes: Notes | undefined, lines: readonly ScaledLine[], ...terms: unknown[]): string {
  const sorted = lines.map(({ item, quantity }) => `${quantity}|${item}`).sort();
  const content = [notes?.reservation, notes?.reason, notes?.channel, notes?.forced, sorted, ...terms];
  return createHash('sha256').update(JSON.stringify(content)).digest('base64url').slice(0, 22);
}

type UsedId = [fingerprint: string, shortages?: Shortage[], variances?: Variance[]];

function usedId(content: string, { shortages, variances }: Accepted): UsedId {
  if (variances) return [content, [], structuredClone(variances)];
  return shortages ? [content, structuredClone(shortages)] : [content];
}

function replayOf([, shortages, variances]: UsedId): Accepted {
  return variances ? { ...accepted(true), variances: structuredClone(variances) } : accepted(true, shortages);
}

/** Makes an operation take effect once for its id, and tells a replay from other content under the same id. */
export function once(heading: Heading, content: string, operation: Operation<Outcome>): Operation<Outcome> {
  const key = recordKey(heading.kind, heading.owner, heading.id, heading.location);
  return {
    location: operation.location,
    levels: operation.levels,
    records: [key, ...operation.records],
    assumed: operation.assumed && [undefined, ...operation.assumed],
    additive: operation.additive,
    decide(view: View): Decision<Outcome> {
      const used = view.record(key)?.body as UsedId | undefined;
      if (used) return used[0] === content ? { result: replayOf(used) } : refusal('conflict');
      const decision = operation.decide(view);
      const { result, posting } = decision;
      if (!posting || !result.ok) return decision;
      const records = [{ key, version: 1, dueAt: null, body: usedId(content, result) }, ...posting.records];
      return { result, posting: { ...posting, records } };
    },
  };
}
