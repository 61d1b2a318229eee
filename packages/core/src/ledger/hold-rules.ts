import { inParts, type Recipes, soldAs } from '../kits/recipe.ts';
import type { Decision, LevelChange, LevelState } from '../store/port.ts';
import { invalidInput } from '../support/errors.ts';
import type { Answer } from './answers.ts';
import type { AmendCommand, CommitCommand, ExtendCommand, RefundCommand, ReleaseCommand } from './commands.ts';
import { DEDUCT_KIND, type Hold, type HoldLine, kitsOf } from './hold.ts';
import {
  type HoldAddress,
  type HoldRule,
  type HoldStep,
  holdAddress,
  holdStep,
  type StepContext,
  type StepEffect,
} from './hold-operation.ts';
import * as input from './input.ts';
import { change, insufficient, type LevelLine, refusal, replay, shortfall } from './posting.ts';
import { sellableOf } from './quantity.ts';

type Acted = StepEffect | Decision<Answer>;

function byItem(lines: readonly input.ScaledLine[]): Map<string, number> {
  return new Map(lines.map(({ item, quantity }) => [item, quantity]));
}

function amendRule(given: readonly input.ScaledLine[], newKits?: Recipes): HoldRule {
  const recipesOf = (hold: Hold): Recipes => (newKits ? new Map([...newKits, ...kitsOf(hold)]) : kitsOf(hold));

  function act(hold: Hold, { view, prefix }: StepContext): Acted {
    if (hold.state !== 'held') return refusal(hold.state);
    const lines = inParts(given, recipesOf(hold));
    const held = new Map(hold.lines.map((line) => [line.item, line.open]));
    const growing = lines
      .filter(({ item, quantity }) => quantity > (held.get(item) ?? 0))
      .map((line): LevelLine => ({ ...line, key: prefix + line.item }));
    const short = shortfall(view, growing, (level, { item }) => sellableOf(level) + (held.get(item) ?? 0));
    if (short) return insufficient(short);

    if (newKits) hold.terms = { ...hold.terms, kits: [...recipesOf(hold)] };
    for (const { item } of lines) {
      if (!held.has(item)) hold.lines.push({ item, requested: 0, open: 0, committed: 0, refunded: 0 });
    }
    const wanted = byItem(lines);
    const changes: LevelChange[] = [];
    for (const line of hold.lines) {
      const quantity = wanted.get(line.item) ?? 0;
      if (quantity !== line.open) changes.push(change(view, prefix + line.item, 0, quantity - line.open));
      line.open = quantity;
    }
    return { changes };
  }

  return {
    content: { lines: given, terms: [] },
    extraItems: (hold) => inParts(given, recipesOf(hold)).map(({ item }) => item),
    withKits: newKits ? undefined : (recipes): HoldRule => amendRule(given, recipes),
    act,
  };
}

export function amend(command: AmendCommand): HoldStep {
  const address = holdAddress(command);
  const lines = input.lines(command.lines, 'above 0', input.saleableItem);
  return holdStep('amend', command, { address, needsId: true }, amendRule(lines));
}

export function extend(command: ExtendCommand): HoldStep {
  const address = holdAddress(command);
  const ttlMs = input.ttl(command.ttlMs, 'ttlMs');

  function act(hold: Hold, { view }: StepContext): Acted {
    if (hold.state !== 'held') return refusal(hold.state);
    if (ttlMs === null && hold.expiresAt === null && command.id === undefined) return replay();
    hold.expiresAt = ttlMs === null ? null : view.now + ttlMs;
    return { changes: [] };
  }

  return holdStep('extend', command, { address, needsId: false }, { content: { lines: [], terms: [] }, act });
}

/** How much of a hold a commit or release settles. */
interface Part {
  /** `undefined` for all that is open. */
  readonly lines: readonly input.ScaledLine[] | undefined;
  readonly final: boolean;
  /** A whole step sent again is known by the hold's state; one with an id is known by that id. */
  readonly knownByState: boolean;
}

function partOf(command: ReleaseCommand): Part {
  const final = input.flag(command.final, 'final');
  if (command.lines === undefined) return { lines: undefined, final: true, knownByState: command.id === undefined };
  if (command.id === undefined) throw invalidInput('id is needed with lines, so that a part sent twice counts once.');
  return { lines: input.lines(command.lines, 'above 0', input.saleableItem), final, knownByState: false };
}

interface Take extends LevelLine {
  readonly line: HoldLine;
}

/** What a part takes from each open line, or `undefined` if it asks for more than that, and the tolerance. */
function takesOf(hold: Hold, { lines }: Part, prefix: string, tolerance = 0): Take[] | undefined {
  const asked = lines && byItem(inParts(lines, kitsOf(hold)));
  const takes: Take[] = [];
  for (const line of hold.lines) {
    if (line.open === 0) continue;
    const quantity = asked ? (asked.get(line.item) ?? 0) : line.open;
    if (quantity - line.open > Math.round(line.open * tolerance)) return undefined;
    asked?.delete(line.item);
    takes.push({ line, item: line.item, key: prefix + line.item, quantity });
  }
  return asked?.size ? undefined : takes;
}

function settle(
  hold: Hold,
  part: Part,
  takes: Take[],
  end: 'committed' | 'released',
  { view }: StepContext,
): LevelChange[] {
  const changes: LevelChange[] = [];
  for (const { line, key, quantity } of takes) {
    const closed = part.final ? line.open : quantity;
    const sold = end === 'committed' ? quantity : 0;
    const freed = hold.state === 'held' ? closed : 0;
    if (sold > 0 || freed > 0) changes.push(change(view, key, 0 - sold, 0 - freed));
    line.open -= closed;
    line.committed += sold;
  }
  if (takes.every(({ line }) => line.open === 0)) hold.state = end;
  if (!part.lines) hold.terms = { ...hold.terms, endedWhole: true };
  return changes;
}

function afterEnd(hold: Hold, part: Part, end: 'committed' | 'released'): Decision<Answer> | undefined {
  if (hold.state === 'held') return undefined;
  return hold.state === end && part.knownByState && hold.terms?.endedWhole ? replay() : refusal(hold.state);
}

export function release(command: ReleaseCommand): HoldStep {
  const address = holdAddress(command);
  const part = partOf(command);

  function act(hold: Hold, context: StepContext): Acted {
    const ended = afterEnd(hold, part, 'released');
    if (ended) return ended;
    const takes = takesOf(hold, part, context.prefix);
    return takes ? { changes: settle(hold, part, takes, 'released', context) } : refusal('exceeds');
  }

  // A cancel may overtake its order. The cancel of a part says nothing about the rest, so it bars nothing.
  function bar(now: number): Hold {
    return { state: 'released', createdAt: now, expiresAt: null, lines: [], terms: { barred: true, endedWhole: true } };
  }

  const content = { lines: part.lines ?? [], terms: [part.final] };
  return holdStep(
    'release',
    command,
    { address, needsId: false },
    { content, act, unseen: part.final ? bar : undefined },
  );
}

/** Sold goods leave the shelf. What no hold covers, as in a late or a heavier sale, must also be free. */
function committable(level: LevelState, { line, quantity }: Take, late: boolean): number {
  if (late) return Math.min(level.onHand, sellableOf(level));
  return quantity > line.open ? Math.min(level.onHand, line.open + Math.max(0, sellableOf(level))) : level.onHand;
}

export function commit(command: CommitCommand, tolerance: number): HoldStep {
  const address = holdAddress(command);
  const part = partOf(command);
  const forced = input.flag(command.force, 'force');
  if (command.late !== undefined && command.late !== 'if-available') {
    throw input.expected('late', '"if-available"', command.late);
  }
  const allowsLate = forced || command.late !== undefined;

  function act(hold: Hold, context: StepContext): Acted {
    const late = hold.state === 'expired' && allowsLate;
    const ended = late ? undefined : afterEnd(hold, part, 'committed');
    if (ended) return ended;
    const takes = takesOf(hold, part, context.prefix, part.final ? tolerance : 0);
    if (!takes) return refusal('exceeds');
    const short = shortfall(context.view, takes, (level, take) => committable(level, take, late));
    if (short && !forced) return insufficient(short);
    return { changes: settle(hold, part, takes, 'committed', context), shortages: short?.shortages };
  }

  const content = { lines: part.lines ?? [], terms: [part.final, command.late] };
  return holdStep('commit', command, { address, needsId: false, forced }, { content, act });
}

function saleAddress(command: RefundCommand): HoldAddress {
  const { deduct, reservation } = input.object(command, 'The command');
  if (deduct === undefined) return holdAddress({ ...command, reservation: reservation as string });
  if (reservation !== undefined) throw invalidInput('Name a reservation or a deduct, not both.');
  return {
    ...holdAddress({ ...command, reservation: input.id(deduct, 'deduct') }),
    kind: DEDUCT_KIND,
  };
}

export function refund(command: RefundCommand): HoldStep {
  const address = saleAddress(command);
  const lines = command.lines === undefined ? undefined : input.lines(command.lines, 'above 0');

  function returnedOf(hold: Hold): readonly input.ScaledLine[] {
    const rest = (line: HoldLine): input.ScaledLine => ({ item: line.item, quantity: line.committed - line.refunded });
    return lines ? inParts(lines, kitsOf(hold)) : hold.lines.map(rest).filter(({ quantity }) => quantity > 0);
  }

  function act(hold: Hold, { view, prefix }: StepContext): Acted {
    const returned = returnedOf(hold);
    const sold = new Map(hold.lines.map((line) => [line.item, line]));
    for (const { item, quantity } of returned) {
      const line = sold.get(soldAs(item));
      if (!line || line.refunded + quantity > line.committed) return refusal('exceeds');
      line.refunded += quantity;
    }
    if (returned.length === 0) return refusal('exceeds');
    return { changes: returned.map(({ item, quantity }) => change(view, prefix + item, quantity, 0)) };
  }

  const extraItems = (hold: Hold): string[] => returnedOf(hold).map(({ item }) => item);
  const content = { lines: lines ?? [], terms: address.kind === DEDUCT_KIND ? [address.id] : [] };
  return holdStep('refund', command, { address, needsId: true }, { content, extraItems, act });
}
