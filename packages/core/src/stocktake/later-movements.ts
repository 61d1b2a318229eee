import { setTimeout as sleep } from 'node:timers/promises';
import { levelHistory } from '../ledger/history.ts';
import type { LevelState, Posting, StoreJournal } from '../store/port.ts';

/** With Redis deciding, the journal may be a moment behind another process's sales. */
const LAG_WAIT_MS = 50;

/** By how much on hand moved after a count's time, up to a version of the level. */
export interface Later {
  readonly sum: number;
  readonly version: number;
}

/** Another count corrects the books as of its own time, which is no later than this one's. */
function happenedAfter({ kind, at, notes }: Posting, countedAt: number): boolean {
  return kind !== 'count' && at > countedAt && (notes?.occurredAt ?? at) >= countedAt;
}

/** Walks a level's history back to the count's time, or to what is `known`. `undefined` if the journal lags. */
export async function laterMovements(
  journal: StoreJournal,
  key: string,
  level: LevelState,
  countedAt: number,
  known: Later = { sum: 0, version: 0 },
): Promise<Later | undefined> {
  let { sum } = known;
  if (level.updatedAt <= countedAt || level.version === known.version) return { sum, version: level.version };
  let reached = false;
  for await (const [posting, { onHand, after }] of levelHistory(journal, key)) {
    reached ||= after.version >= level.version;
    if (!reached || posting.at <= countedAt || after.version <= known.version) break;
    if (after.version <= level.version && happenedAfter(posting, countedAt)) sum += onHand;
  }
  return reached ? { sum, version: level.version } : sleep(LAG_WAIT_MS, undefined);
}
