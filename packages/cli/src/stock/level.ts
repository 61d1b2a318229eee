import type { LevelQuery, LevelRow, StockLedger } from '@kucun/core';
import { chunks, input } from '@kucun/core/adapter';
import type { SetupFlags } from '../config/flags.ts';
import { withSetup } from '../config/setup.ts';
import { formatTable, report, warn } from '../terminal.ts';

export interface LevelFlags extends SetupFlags, Partial<Omit<LevelQuery, 'sku'>> {}

/** The one level that the flags name or, without a location, each level of the SKU that they leave. */
export async function levelsOf(ledger: StockLedger, sku: string, flags: LevelFlags): Promise<LevelRow[]> {
  const { owner, location, grade, type, status } = flags;
  if (location !== undefined) return ledger.levels([{ owner, location, sku, grade, type, status }]);
  const levels: LevelRow[] = [];
  for await (const level of ledger.scan({ owner, sku, grade, type, status })) levels.push(level);
  // A scan gives what is stored, and the SKU may be a kit by now.
  return (await Promise.all(chunks(levels, input.LINES_MAX).map((some) => ledger.levels(some)))).flat();
}

export function warnUnseen(sku: string): void {
  warn(`The ledger has never seen this level of ${JSON.stringify(sku)}. Names are exact text, in case and spaces too.`);
}

export async function run(sku: string, flags: LevelFlags): Promise<void> {
  const levels = await withSetup(flags, ({ ledger }) => levelsOf(ledger, sku, flags));
  if (levels.every(({ version }) => version === 0)) warnUnseen(sku);
  const rows = levels.map((level) => ({
    Location: level.location,
    Owner: level.owner === 'default' ? undefined : level.owner,
    Grade: level.grade === 'standard' ? undefined : level.grade,
    Type: level.type === 'standard' ? undefined : level.type,
    Status: level.status === 'saleable' ? undefined : level.status,
    'On hand': level.onHand,
    Reserved: level.reserved,
    Available: level.available,
    Sellable: level.sellable,
    Incoming: level.incoming,
  }));
  report(flags, flags.location === undefined ? levels : levels[0], formatTable(rows));
}
