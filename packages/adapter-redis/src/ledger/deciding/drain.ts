import type { CommandName } from '@kucun/core';
import {
  commandName,
  type Handover,
  missingFrom,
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
  if (!last || batches[0]?.drained !== handover.drained + 1) return undefined;
  const progress = { drained: last.drained, mark: last.mark };
  const leftOut = await tier.record.handovers.absorb(
    handover,
    progress,
    batches.flatMap(({ postings }) => postings),
  );
  if (!leftOut) return undefined;
  const commands = leftOut.map(witnessOf).map(commandName);
  if (commands.length > 0) tier.notify('store:duplicates', { location: handover.location, commands });
  return { ...handover, ...progress };
}

/** After a loss the sequence means nothing. Offers the record all that is left, and its records tell what it has. */
export async function salvage(tier: Tier, slot: Slot, handover: Handover): Promise<void> {
  for (let after = 0; ; ) {
    const batches = await slot.batchesAfter(after);
    if (batches.length === 0) return;
    await tier.record.handovers.absorb(
      handover,
      handover,
      batches.flatMap(({ postings }) => postings),
    );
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
