import { askForKits } from '../kits/question.ts';
import type { Recipes } from '../kits/recipe.ts';
import { locationPrefix, parseRecordKey, recordKey, recordPrefix } from '../store/keys.ts';
import type { Decision, LevelChange, Notes, Operation, RecordQuery, StoredRecord, View } from '../store/port.ts';
import { type Answer, accepted, type Shortage } from './answers.ts';
import type { HoldCommand, ReservationQuery } from './commands.ts';
import { HOLD_KIND, type Hold, isDue, isWithdrawn, readHold, writeHold } from './hold.ts';
import * as input from './input.ts';
import { fingerprint, type Heading, type Outcome, once, posting, refusal } from './posting.ts';
import type { EntryKind } from './readings.ts';
import { expire } from './sale-operations.ts';

/** Which hold a call means. Without a location, it has to be looked for. */
export interface HoldAddress {
  readonly kind: string;
  readonly id: string;
  readonly owner: string;
  readonly location: string | undefined;
}

export function holdAddress(query: ReservationQuery): HoldAddress {
  const { reservation, owner, location } = input.object(query, 'The command');
  return {
    kind: HOLD_KIND,
    id: input.id(reservation, 'reservation'),
    owner: input.owner(owner),
    location: location === undefined ? undefined : input.name(location, 'location'),
  };
}

export function holdQuery({ kind, id, owner, location }: HoldAddress): RecordQuery {
  if (location === undefined) return { prefix: recordPrefix(kind, owner, id) };
  return { key: recordKey(kind, owner, id, location), location };
}

export interface StepContext {
  readonly view: View;
  /** Put before an item, it gives the level's key. */
  readonly prefix: string;
}

export interface StepEffect {
  readonly changes: readonly LevelChange[];
  readonly shortages?: Shortage[];
}

/** The rule of one command that acts on a hold. */
export interface HoldRule {
  /** What tells this command from another with the same id. */
  readonly content: { readonly lines: readonly input.ScaledLine[]; readonly terms: readonly unknown[] };
  /** The items it may touch, beside those that are still open. */
  extraItems?(hold: Hold): readonly string[];
  /** The hold to write at a location that has never seen the id. Without it the answer is `unknown`. */
  unseen?(now: number, withdrawn: number): Hold | undefined;
  /** The same rule, told which of its short lines are kits. */
  withKits?(recipes: Recipes): HoldRule;
  /** Either changes `hold` and returns the effect on levels, or answers without a change. */
  act(hold: Hold, context: StepContext): StepEffect | Decision<Answer>;
}

/** A checked command that acts on a hold, before that hold is found. */
export interface HoldStep {
  readonly kind: EntryKind;
  readonly address: HoldAddress;
  readonly id: string | undefined;
  readonly notes: Notes | undefined;
  readonly rule: HoldRule;
}

export function holdStep(
  kind: EntryKind,
  command: Omit<HoldCommand, 'reservation'>,
  options: { address: HoldAddress; needsId: boolean; forced?: boolean },
  rule: HoldRule,
): HoldStep {
  const { address, needsId, forced = false } = options;
  const id = needsId || command.id !== undefined ? input.id(command.id, 'id') : undefined;
  const notes = input.notes(command, forced);
  const named = address.kind === HOLD_KIND ? { reservation: address.id } : { deduct: address.id };
  return { kind, address, id, notes: id === undefined ? notes : { ...notes, ...named }, rule };
}

function levelsOf(rule: HoldRule, prefix: string, record: StoredRecord | undefined): string[] {
  if (!record) return [];
  const hold = readHold(record);
  const open = hold.lines.filter((line) => line.open > 0).map((line) => line.item);
  const items = rule.extraItems ? [...new Set([...open, ...rule.extraItems(hold)])] : open;
  return items.map((item) => prefix + item);
}

/** The step, on a hold as it was found at a location. If the hold has changed by the time it is decided, it adapts. */
export function holdOperation(step: HoldStep, location: string, found: StoredRecord | undefined): Operation<Outcome> {
  const { kind, address, id, notes, rule } = step;
  const heading: Heading = { kind, id: id ?? address.id, owner: address.owner, location, notes };
  const key = found?.key ?? recordKey(address.kind, address.owner, address.id, location);
  const prefix = locationPrefix(address.owner, location);
  const levels = levelsOf(rule, prefix, found);

  function covers(record: StoredRecord | undefined): boolean {
    const loaded = new Set(levels);
    return levelsOf(rule, prefix, record).every((level) => loaded.has(level));
  }

  function kitQuestion(view: View, refused: Decision<Answer>, record?: StoredRecord): Decision<Outcome> | undefined {
    const { withKits } = rule;
    if (!refused.short || !withKits) return undefined;
    const next = (recipes: Recipes): Operation<Outcome> =>
      holdOperation({ ...step, rule: withKits(recipes) }, location, record);
    return askForKits(view, refused.short, refused.result, next);
  }

  function decide(view: View): Decision<Outcome> {
    const record = view.record(key);
    if (record && isDue(record, view.now)) {
      return { result: { first: expire(record), next: holdOperation(step, location, record) } };
    }
    if (record?.version !== found?.version && !covers(record)) {
      return { result: { next: holdOperation(step, location, record) } };
    }
    const seen = record && !isWithdrawn(record);
    const hold = seen ? readHold(record) : rule.unseen?.(view.now, (record && readHold(record).terms?.withdrawn) ?? 0);
    if (!hold) return refusal('unknown');
    const effect = seen ? rule.act(hold, { view, prefix }) : { changes: [] };
    if ('result' in effect) return kitQuestion(view, effect, record) ?? effect;
    const written = writeHold(key, (record?.version ?? 0) + 1, hold);
    return { result: accepted(false, effect.shortages), posting: posting(heading, view, effect.changes, [written]) };
  }

  const operation: Operation<Outcome> = { location, levels, records: [key], assumed: [found], decide };
  return id === undefined
    ? operation
    : once(heading, fingerprint(notes, rule.content.lines, ...rule.content.terms), operation);
}

export function locationOfHold(record: StoredRecord): string {
  return parseRecordKey(record.key).location;
}
