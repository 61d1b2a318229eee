import type { HistoryEntry, StockLedger } from '@kucun/core';
import { invalidInput } from '@kucun/core/adapter';
import { withSetup } from '../config/setup.ts';
import { formatNumber, formatTable, formatTime, report, warn } from '../terminal.ts';
import { type LevelFlags, levelsOf, warnUnseen } from './level.ts';

interface HistoryFlags extends LevelFlags {
  limit: number;
}

/** One more than the limit, if there are more. */
async function entriesOf(ledger: StockLedger, sku: string, flags: HistoryFlags): Promise<HistoryEntry[]> {
  const levels = await levelsOf(ledger, sku, flags);
  if (levels.length > 1) {
    throw invalidInput(
      `${JSON.stringify(sku)} has ${levels.length} levels, which "kucun level" lists. Choose with --location.`,
    );
  }
  const entries: HistoryEntry[] = [];
  for await (const entry of levels[0] ? ledger.history(levels[0]) : []) if (entries.push(entry) > flags.limit) break;
  return entries;
}

function moved(delta: number, after: number): string {
  return `${formatNumber(after)}${delta === 0 ? '' : ` (${delta > 0 ? '+' : ''}${formatNumber(delta)})`}`;
}

export async function run(sku: string, flags: HistoryFlags): Promise<void> {
  const entries = await withSetup(flags, ({ ledger }) => entriesOf(ledger, sku, flags));
  const older = entries.splice(flags.limit);
  const rows = entries.map(({ at, kind, id, delta, level, actor, reason, forced }) => ({
    Time: formatTime(at),
    Kind: forced ? `${kind} (forced)` : kind,
    Id: id,
    'On hand': moved(delta.onHand, level.onHand),
    Reserved: moved(delta.reserved, level.reserved),
    Available: level.available,
    Actor: actor,
    Reason: reason,
  }));
  report(flags, entries, formatTable(rows));
  if (entries.length === 0) warnUnseen(sku);
  if (older.length > 0) warn('There are older entries: raise --limit.');
}
