import { counted, formatNumber, formatTable } from '../terminal.ts';
import type { Change, Plan, Totals } from './plan.ts';

const LISTED_MAX = 1000;
const SHOWN_MAX = 20;

export interface Preview extends Totals {
  /** Starts the ids of its commands, as a level's history shows them. */
  id: string;
  /** The header that each part was read from. */
  columns: Record<string, string | undefined>;
  /** Rows that read "not stocked", or that `--skip-empty` passed over. */
  skipped: number;
  notes: string[];
  /** The first 1,000. */
  changes: Change[];
}

export function previewOf(plan: Plan): Preview {
  const { table, keyed, skipped, notes } = plan.file;
  const changes: Change[] = [];
  for (const change of plan.list()) if (changes.push(change) === LISTED_MAX) break;
  const columns = Object.fromEntries(Array.from(keyed, (name) => [name, table.headerOf(name)]));
  return { id: plan.id, ...plan.totals(), skipped, columns, notes, changes };
}

function rowOf({ owner, location, sku, grade, type, status, before, after }: Change): Record<string, string | number> {
  const kind = [grade, type, status].filter(Boolean).join(', ');
  return {
    Location: owner === 'default' ? location : `${location} (${owner})`,
    SKU: kind ? `${sku} (${kind})` : sku,
    Before: before ?? 'new',
    After: after,
  };
}

export function formatPreview(preview: Preview): string[] {
  const { levels, created, changed, unchanged, alreadyApplied, belowReserved, skipped, changes } = preview;
  const columns = Object.entries(preview.columns).map(([name, header]) => `${name} from "${header}"`);
  const more = created + changed - SHOWN_MAX;
  return [
    `Read ${counted(levels, 'level')}: ${columns.join(', ')}.`,
    skipped > 0 && `Skipped ${counted(skipped, 'row')} without stock.`,
    ...formatTable(changes.slice(0, SHOWN_MAX).map(rowOf)),
    more > 0 && `… and ${formatNumber(more)} more. --changes FILE lists them all.`,
    alreadyApplied < levels &&
      `${formatNumber(created)} new, ${formatNumber(changed)} changed, ${formatNumber(unchanged)} unchanged. ` +
        `On hand: +${formatNumber(preview.unitsAdded)}, -${formatNumber(preview.unitsRemoved)}.`,
    alreadyApplied > 0 &&
      `An earlier run applied ${counted(alreadyApplied, 'level')} of this file. To apply it anew, give a new --label.`,
    belowReserved > 0 && `Less will be on hand than is held in ${counted(belowReserved, 'level')}.`,
    ...preview.notes,
  ].filter((line) => line !== false);
}
