import type { CommandName } from '@kucun/core';
import {
  commandName,
  type Handover,
  missingFrom,
  type Posting,
  parseRecordKey,
  type StoredRecord,
  type Witness,
  witnessOf,
} from '@kucun/core/adapter';
import type { Tier } from '../tier.ts';
import type { Slot } from './slot.ts';

/**
 * Writes the next batches to the record, together with how far that gets it, so that a drain which dies at any point repeats
 * nothing. Gives the new progress, or `undefined` if another process got there first.
 */
export async function drainSome(tier: Tier, slot: Slot, handover: Handover): Promise<Handover | undefined> {
  const batches = await slot.batchesAfter(handover.drained);
  const last = batches.at(-1);
  if (!last || batches[0]?.after !== handover.mark) return undefined;
  const progress = { drained: last.drained, mark: last.mark };
  const leftOut = await tier.record.handovers.absorb(
    handover,
    progress,
    batches.flatMap(({ postings }) => postings),
  );
  if (!leftOut) return undefined;
  if (leftOut.length > 0) await reportLeftOut(tier, handover.location, leftOut);
  // Only now would a Redis that lost these alignments be noticed. Keys that stay marked are aligned again.
  const staleIds = batches.flatMap((batch) => batch.staleIds);
  if (staleIds.length > 0) await tier.record.handovers.forgetStaleKeys(staleIds).catch(() => {});
  return { ...handover, ...progress };
}

/** A later step of a hold that Redis took for new may be no replay itself, so it has to be sent again. */
async function reportLeftOut(tier: Tier, location: string, postings: readonly Posting[]): Promise<void> {
  const isFirstStep = ({ records }: Posting): boolean => records.every(({ version }) => version === 1);
  const firsts = postings.filter(isFirstStep).map(witnessOf);
  const absent = await missingFrom(tier.record, firsts);
  const absentNames = new Set(absent.map((name) => JSON.stringify(name)));
  const commands = firsts.map(commandName).filter((name) => !absentNames.has(JSON.stringify(name)));
  const later = postings.filter((posting) => !isFirstStep(posting));
  const missing = [...absent, ...later.map(witnessOf).map(commandName)];
  if (commands.length > 0) tier.notify('store:duplicates', { location, commands });
  if (missing.length > 0) tier.notify('store:lost', { from: 'redis', location, missing });
}

/**
 * After a loss the sequence means nothing. Offers the record all that is left, and its records tell what it has.
 * False if the handover has moved on meanwhile.
 */
export async function salvage(tier: Tier, slot: Slot, handover: Handover): Promise<boolean> {
  for (let after = 0; ; ) {
    const batches = await slot.batchesAfter(after);
    if (batches.length === 0) return true;
    const postings = batches.flatMap((batch) => batch.postings);
    if (!(await tier.record.handovers.absorb(handover, handover, postings))) return false;
    after = batches.at(-1)?.drained ?? after;
  }
}

function recordWitness({ key, version }: StoredRecord): Witness {
  return [parseRecordKey(key).kind as Witness[0], key, version];
}

/** What Redis still knows of and the record lacks. A later step of a hold is named as the hold. */
export async function missingRecords(tier: Tier, slot: Slot): Promise<CommandName[]> {
  const missing: CommandName[] = [];
  for await (const records of slot.records())
    missing.push(...(await missingFrom(tier.record, records.map(recordWitness))));
  return missing;
}
