import type { LevelChange, Posting, StoreJournal } from '../store/port.ts';
import { reservationOf } from './present.ts';
import { fromScaled } from './quantity.ts';
import type { LevelHold } from './readings.ts';

export async function* levelHistory(journal: StoreJournal, key: string): AsyncGenerator<[Posting, LevelChange]> {
  for await (const posting of journal.history(key)) {
    const change = posting.changes.find((candidate) => candidate.key === key);
    if (change) yield [posting, change];
  }
}

/**
 * The open holds on a level, newest first. No index leads from a level to its holds, because every order would pay for it.
 * So walk back through the history until the holds met explain all that is reserved.
 */
export async function openHolds(journal: StoreJournal, key: string, entriesMax = Infinity): Promise<LevelHold[]> {
  const holds: LevelHold[] = [];
  const laterSums = new Map<string, number>();
  let unexplained: number | undefined;
  let entries = 0;
  for await (const [posting, change] of levelHistory(journal, key)) {
    unexplained ??= change.after.reserved;
    const reservation = reservationOf(posting);
    if (reservation !== undefined && change.reserved !== 0) {
      const sum = (laterSums.get(reservation) ?? 0) + change.reserved;
      laterSums.set(reservation, sum);
      if (posting.kind === 'reserve') unexplained -= take(reservation);
    }
    if (unexplained <= 0 || change.after.reserved === change.reserved || ++entries >= entriesMax) break;
  }
  // What is left came to this level by an amendment.
  for (const reservation of [...laterSums.keys()]) take(reservation);
  return holds;

  function take(reservation: string): number {
    const sum = laterSums.get(reservation) ?? 0;
    laterSums.delete(reservation);
    if (sum > 0) holds.push({ reservation, quantity: fromScaled(sum) });
    return sum;
  }
}
