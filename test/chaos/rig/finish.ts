import { within } from '../../../packages/core/src/support/waiting.ts';
import type { Rig } from './rig.ts';
import { recordEnding, recordJournals, recordSnapshots } from './witness.ts';

const DAY_MS = 86_400_000;

/** A snapshot's date is only its label, so each of a run gets a day of its own. */
export function snapshotDate(number: number): string {
  return new Date(Date.UTC(2100, 0, 1) + number * DAY_MS).toISOString().slice(0, 10);
}

/** Stops the load, lets the copies catch up, has the processes end by themselves, and writes the evidence. */
export async function finish(rig: Rig, patienceMs: number): Promise<{ settledMs: number }> {
  const { members } = rig;
  await within(120_000, Promise.all(members.map((member) => member.ask('stopSelling'))), 'no answer to the last calls');
  const stoppedAt = Date.now();
  const lastSnapshot = members[0]?.ask('snapshot', snapshotDate(0)).catch(String);
  await recordEnding(rig, patienceMs);
  const settledMs = Date.now() - stoppedAt;
  await recordJournals(rig);
  rig.record('notes', { lastSnapshot: await lastSnapshot, settledMs });
  await recordSnapshots(rig);
  await within(120_000, Promise.all(members.map((member) => member.close())), 'no end of the processes');
  return { settledMs };
}
