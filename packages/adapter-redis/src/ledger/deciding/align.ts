import type { Difference } from '@kucun/core';
import { Draft, type Handover, type LevelState, type Posting, recordsOf, repost } from '@kucun/core/adapter';
import { levelDifference } from '../difference.ts';
import { packQuantities } from '../packing.ts';
import type { Tier } from '../tier.ts';
import { LOCK_MS } from './settings.ts';
import { NEVER, newMark, type Reading, type Slot } from './slot.ts';
import { stalePages } from './stale.ts';

/** Selling is paused meanwhile, so the drain that spoils a look soon runs dry. */
const LOOKS_MAX = 5;

export interface Alignment {
  readonly levels: readonly string[];
  readonly records: readonly string[];
  /** False only compares. */
  readonly writes: boolean;
  /** Leaves out the levels that differ only because a change in the record is on its way to Redis. */
  readonly onlyDrift?: boolean;
  /** The record's marks that asked for it. The drain removes them. */
  readonly staleIds?: readonly number[];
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
  const rows = await tier.record.handovers.read(location, wanted.levels, wanted.records);
  if ((await progress())?.mark !== before.mark) return undefined;
  const records = new Map(rows.records);
  const draft = new Draft(0, rows.levels, records);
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

interface Mismatch {
  readonly key: string;
  readonly text: string | null;
  readonly level: LevelState;
}

function mismatchesOf(keys: readonly string[], { levels, state }: Reading, draft: Draft): Mismatch[] {
  return keys
    .map((key, index) => ({ key, text: levels[index] || null, level: { ...draft.level(key), updatedAt: state.now } }))
    .filter(({ text, level }) => !text?.startsWith(packQuantities(level)));
}

/** Exact while the location is locked: a mark goes only after its change has reached Redis, which needs the lock. */
async function withoutMarked(tier: Tier, mismatches: readonly Mismatch[]): Promise<Mismatch[]> {
  const left = new Map(mismatches.map((mismatch) => [mismatch.key, mismatch]));
  for await (const page of left.size > 0 ? stalePages(tier) : []) {
    for (const { levels } of page) for (const key of levels) left.delete(key);
  }
  return [...left.values()];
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
  let draft: Draft | undefined;
  for (let looks = 0; !draft && looks < LOOKS_MAX; looks++) draft = await foresee(tier, handover, wanted, backlog);

  const all = draft ? mismatchesOf(wanted.levels, reading, draft) : [];
  const mismatches = wanted.onlyDrift ? await withoutMarked(tier, all) : all;
  const levels = wanted.writes ? mismatches.map(({ key, level }) => [key, level] as const) : [];
  const records = wanted.records
    .flatMap((key) => draft?.record(key) ?? [])
    .map((record) => [record.key, record] as const);
  const head = reading.state.head as string;
  const staleIds = (draft && wanted.staleIds) ?? [];
  const newHead = levels.length + records.length + staleIds.length > 0 ? newMark() : head;
  // Even with nothing to set, this frees the lock and tells whether it held.
  const write = {
    head,
    newHead,
    absent: [],
    levels,
    records,
    postings: [],
    soonestDue: NEVER,
    backlogMax: 0,
    staleIds,
  };
  if ((await slot.write(write)).status !== 'written' || !draft) return undefined;
  return mismatches.flatMap(({ key, level, text }) => (text ? levelDifference(key, level, text, wanted.writes) : []));
}
