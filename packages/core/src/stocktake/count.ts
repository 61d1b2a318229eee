import { accepted, type Variance } from '../ledger/answers.ts';
import type { CountCommand } from '../ledger/commands.ts';
import * as input from '../ledger/input.ts';
import {
  atLocation,
  change,
  fingerprint,
  type Heading,
  headingOf,
  type Inquiry,
  keysOf,
  type LevelLine,
  type Outcome,
  once,
  posting,
  refusal,
} from '../ledger/posting.ts';
import { fromScaled } from '../ledger/quantity.ts';
import { parseItemKey } from '../store/keys.ts';
import type { Decision, Operation, StoreJournal, View } from '../store/port.ts';
import { invalidInput } from '../support/errors.ts';
import { chunks } from '../support/pages.ts';
import { type Later, laterMovements } from './later-movements.ts';
import { markCounted, markKey, markWatched, readMark } from './marks.ts';
import { opening } from './opening.ts';

/** A scanner's clock may be this far ahead of the store's. */
const CLOCK_SKEW_MS = 5 * 60_000;
const WALKS_AT_ONCE = 2000;

interface CountedLine extends LevelLine {
  readonly mark: string;
  readonly version: number | undefined;
}

interface Count {
  readonly heading: Heading;
  readonly content: string;
  readonly lines: readonly CountedLine[];
  readonly countedAt: number | undefined;
}

/** What the books had at the count's time. Later postings cannot change that unless the level's mark counts them as upsets. */
interface Finding {
  readonly expected: number;
  readonly upsets: number;
  readonly later: Later;
}

type Findings = ReadonlyMap<string, Finding>;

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

/** `undefined` if the level's history has to be read first. */
function expectedOf(view: View, { key, mark }: CountedLine, countedAt: number, findings: Findings): number | undefined {
  const level = view.level(key);
  const finding = findings.get(key);
  if (finding) return finding.upsets === readMark(view, mark).upsets ? finding.expected : undefined;
  return level.updatedAt <= countedAt ? level.onHand : undefined;
}

/** Makes a finding for every line, also for those that have not moved yet, since they may by the next try. */
function inquiry(view: View, count: Count & { countedAt: number }, findings: Findings): Inquiry {
  const states = count.lines.map(({ key, mark }) => ({
    key,
    level: view.level(key),
    upsets: readMark(view, mark).upsets,
  }));
  const unknown = states.filter(({ key, upsets }) => findings.get(key)?.upsets !== upsets);

  async function inquire(journal: StoreJournal): Promise<Operation<Outcome>> {
    const found = new Map(findings);
    for (const some of chunks(unknown, WALKS_AT_ONCE)) {
      const walks = some.map(async ({ key, level, upsets }) => {
        const later = await laterMovements(journal, key, level, count.countedAt, findings.get(key)?.later);
        if (later) found.set(key, { expected: level.onHand - later.sum, upsets, later });
      });
      await Promise.all(walks);
    }
    return operationOf(count, found);
  }

  return { inquire };
}

/** Has the marks count the earlier sales that come in while the history is read. Today's sales then force no second look. */
function watch(view: View, count: Count & { countedAt: number }, findings: Findings): Decision<Outcome> {
  const { heading, lines, countedAt } = count;
  const result = inquiry(view, count, findings);
  const unwatched = lines.filter(({ mark }) => readMark(view, mark).watchedAt < countedAt);
  if (unwatched.length === 0) return { result };
  const marks = unwatched.map(({ mark }) => markWatched(view, mark, countedAt));
  return { result, posting: posting({ ...heading, kind: 'count-start' }, view, [], marks) };
}

function toVariance({ item, quantity }: CountedLine, expected: number): Variance {
  const quantities = {
    expected: fromScaled(expected),
    counted: fromScaled(quantity),
    variance: fromScaled(quantity - expected),
  };
  return { ...parseItemKey(item), ...quantities };
}

function record(view: View, { heading, lines, countedAt }: Count, expected: readonly number[]): Decision<Outcome> {
  const changes = lines.map(({ key, quantity }, index) => {
    const { onHand } = view.level(key);
    // More may have been sold since than was counted. A count never takes on hand below zero.
    return change(view, key, Math.max(quantity - (expected[index] as number), Math.min(0, 0 - onHand)), 0);
  });
  const marks = lines.map(({ mark }) => markCounted(view, mark, countedAt ?? view.now));
  if (countedAt === undefined) return { result: accepted(false), posting: posting(heading, view, changes, marks) };
  const variances = lines
    .map((line, index) => toVariance(line, expected[index] as number))
    .filter(({ variance }) => variance !== 0);
  const dated = { ...heading, notes: { ...heading.notes, occurredAt: countedAt } };
  return { result: { ...accepted(false), variances }, posting: posting(dated, view, changes, marks) };
}

function decide(view: View, count: Count, findings: Findings): Decision<Outcome> {
  const { lines } = count;
  if (lines.some(({ key, version }) => version !== undefined && version !== view.level(key).version))
    return refusal('stale');
  if (count.countedAt === undefined)
    return record(
      view,
      count,
      lines.map(({ key }) => view.level(key).onHand),
    );

  if (count.countedAt > view.now + CLOCK_SKEW_MS)
    throw invalidInput("countedAt is in the future by the store's clock.");
  const countedAt = Math.min(count.countedAt, view.now);
  if (lines.some(({ mark }) => readMark(view, mark).countedAt > countedAt)) return refusal('stale');
  const expected = lines.map((line) => expectedOf(view, line, countedAt, findings));
  if (expected.includes(undefined)) return watch(view, { ...count, countedAt }, findings);
  return record(view, { ...count, countedAt }, expected as number[]);
}

function operationOf(count: Count, findings: Findings): Operation<Outcome> {
  const { heading, content, lines } = count;
  return once(heading, content, {
    location: heading.location,
    levels: keysOf(lines),
    records: lines.map(({ mark }) => mark),
    decide: (view) => decide(view, count, findings),
  });
}

export function count(command: CountCommand): Operation<Outcome> {
  if (input.flag(command?.opening, 'opening')) return opening(command);
  const heading = headingOf('count', command);
  const counted = atLocation(heading, input.lines(command.lines, '0 or above'));
  const versions = countedVersions(command);
  const countedAt = input.optionalTime(command.countedAt, 'countedAt');
  const lines = counted.map(
    ({ item, quantity, key }): CountedLine => ({
      item,
      quantity,
      key,
      mark: markKey(heading, item),
      version: versions.get(item),
    }),
  );
  const content = fingerprint(heading.notes, lines, [...versions].sort(), countedAt);
  return operationOf({ heading, content, lines, countedAt }, new Map());
}
