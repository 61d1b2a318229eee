import type { Difference } from '@kucun/core';
import {
  Draft,
  type Handover,
  type LevelState,
  type Posting,
  recordsOf,
  repost,
  type StoredRecord,
} from '@kucun/core/adapter';
import { levelDifference } from '../difference.ts';
import { packQuantities } from '../packing.ts';
import type { Tier } from '../tier.ts';
import { LOCK_MS } from './settings.ts';
import { NEVER, newMark, type Slot } from './slot.ts';

export interface Alignment {
  readonly levels: readonly string[];
  readonly records: readonly string[];
  /** False only compares. */
  readonly writes: boolean;
}

interface Waiting {
  readonly sequence: number;
  readonly posting: Posting;
}

/** The stream's postings that touch some keys. */
class Backlog {
  readonly #slot: Slot;
  readonly #keys: ReadonlySet<string>;
  readonly #waiting: Waiting[] = [];
  #readTo = 0;

  constructor(slot: Slot, { levels, records }: Alignment) {
    this.#slot = slot;
    this.#keys = new Set([...levels, ...records]);
  }

  async readTo(sequence: number): Promise<void> {
    const touches = ({ key }: { key: string }): boolean => this.#keys.has(key);
    while (this.#readTo < sequence) {
      const batches = await this.#slot.batchesAfter(this.#readTo);
      for (const { drained, postings } of batches) {
        for (const posting of postings) {
          if (posting.changes.some(touches) || posting.records.some(touches))
            this.#waiting.push({ sequence: drained, posting });
        }
      }
      this.#readTo = batches.at(-1)?.drained ?? sequence;
    }
  }

  after(drained: number): Posting[] {
    return this.#waiting.filter(({ sequence }) => sequence > drained).map(({ posting }) => posting);
  }
}

async function recordsIn(
  tier: Tier,
  location: string,
  keys: readonly string[],
): Promise<Map<string, StoredRecord | undefined>> {
  const found = await Promise.all(keys.map((key) => tier.record.findRecords({ key, location })));
  return new Map(keys.map((key, index) => [key, found[index]?.[0]]));
}

/** What the record will hold once the backlog is drained. `undefined` if a drain got between the reads. */
async function foresee(
  tier: Tier,
  { location, epoch }: Handover,
  wanted: Alignment,
  backlog: Backlog,
): Promise<Draft | undefined> {
  const progress = async (): Promise<Handover | undefined> => (await tier.record.handovers.list(location))[0];
  const before = await progress();
  if (before?.epoch !== epoch || before.state !== 'open') return undefined;
  const operations = backlog.after(before.drained).map(repost);
  // Only the named records can be ones that both sides wrote. For the others, the backlog is taken at its word.
  const [levels, records] = await Promise.all([
    tier.record.levels(wanted.levels),
    recordsIn(tier, location, wanted.records),
  ]);
  if ((await progress())?.mark !== before.mark) return undefined;
  const draft = new Draft(0, new Map(levels.map((level, index) => [wanted.levels[index] as string, level])), records);
  const named = new Set(wanted.records);
  for (const operation of operations) {
    for (const [index, key] of recordsOf(operation).entries()) {
      if (named.has(key)) continue;
      draft.records.delete(key);
      records.set(key, operation.assumed?.[index]);
    }
    draft.decide(operation);
  }
  return draft;
}

/**
 * Compares keys in Redis with the record plus the backlog, at one version of both, and may set them so. This is how stock
 * that was added straight to the record gets to Redis. Gives the levels that differed, or `undefined` to be tried again.
 */
export async function align(
  tier: Tier,
  slot: Slot,
  handover: Handover,
  wanted: Alignment,
): Promise<Difference[] | undefined> {
  const backlog = new Backlog(slot, wanted);
  // Most of a long backlog is read before selling is paused.
  const glance = await slot.read([], [], 0);
  if (typeof glance === 'string') return undefined;
  await backlog.readTo(glance.state.sequence);
  const reading = await slot.read(wanted.levels, [], LOCK_MS);
  if (typeof reading === 'string') return undefined;
  await backlog.readTo(reading.state.sequence);
  const draft = await foresee(tier, handover, wanted, backlog);

  const levels: [string, LevelState][] = [];
  const differences: Difference[] = [];
  for (const [index, key] of (draft ? wanted.levels : []).entries()) {
    const [text, level] = [
      reading.levels[index] || null,
      { ...(draft as Draft).level(key), updatedAt: reading.state.now },
    ];
    if (text?.startsWith(packQuantities(level))) continue;
    if (text) differences.push(levelDifference(key, level, text, wanted.writes));
    if (wanted.writes) levels.push([key, level]);
  }
  const records = wanted.records
    .flatMap((key) => draft?.record(key) ?? [])
    .map((record) => [record.key, record] as const);
  const head = reading.state.head as string;
  const newHead = levels.length + records.length > 0 ? newMark() : head;
  const { status } = await slot.write({
    head,
    newHead,
    absent: [],
    levels,
    records,
    postings: [],
    soonestDue: NEVER,
    backlogMax: 0,
  });
  return draft && status === 'written' ? differences : undefined;
}
