import type { LevelChange, Posting, StoreJournal } from '../store/port.ts';
import { changeOf } from '../store/reading.ts';
import { reservationOf } from './present.ts';
import { fromScaled } from './quantity.ts';
import type { LevelHold } from './readings.ts';

export async function* levelHistory(journal: StoreJournal, key: string): AsyncGenerator<[Posting, LevelChange]> {
  for await (const posting of journal.history(key)) {
    const change = changeOf(posting, key);
    if (change) yield [posting, change];
  }
}

/** A transfer may have the id of a reservation, so each has a letter in front. */
function holderOf(posting: Posting): string | undefined {
  if (posting.notes?.from !== undefined) return `t${posting.id}`;
  const reservation = reservationOf(posting);
  return reservation && `r${reservation}`;
}

function toLevelHold(holder: string, quantity: number): LevelHold {
  const hold: LevelHold = { reservation: holder.slice(1), quantity: fromScaled(quantity) };
  if (holder.startsWith('t')) hold.transfer = true;
  return hold;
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
    const holder = holderOf(posting);
    if (holder !== undefined && change.reserved !== 0) {
      const sum = (laterSums.get(holder) ?? 0) + change.reserved;
      laterSums.set(holder, sum);
      if (posting.kind === 'reserve' || posting.kind === 'transfer-prepare') unexplained -= take(holder);
    }
    if (unexplained <= 0 || change.after.reserved === change.reserved || ++entries >= entriesMax) break;
  }
  // What is left came to this level by an amendment.
  for (const holder of [...laterSums.keys()]) take(holder);
  return holds;

  function take(holder: string): number {
    const sum = laterSums.get(holder) ?? 0;
    laterSums.delete(holder);
    if (sum > 0) holds.push(toLevelHold(holder, sum));
    return sum;
  }
}
