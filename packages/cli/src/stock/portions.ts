import { createHash } from 'node:crypto';
import type { StockLedger } from '@kucun/core';
import { chunks, recordKey } from '@kucun/core/adapter';
import type { Site, StockFile } from './stock-file.ts';

/** Part of what makes an id. If it changed, a file that an earlier release imported would be applied again. */
const PORTION_LINES = 1000;
const LOOKS_AT_ONCE = 5000;

/** The rows of one ledger command. */
export interface Portion {
  id: string;
  site: Site;
  items: readonly string[];
  /** By an earlier run. */
  isApplied: boolean;
}

export interface Terms {
  kind: 'count' | 'receive';
  label?: string;
  countedAt?: number;
}

/** Ids follow from the file's stock and not from its bytes, so the same rows in another order or format are the same import. */
export function portionsOf(file: StockFile, { kind, label, countedAt }: Terms): { id: string; portions: Portion[] } {
  const hash = createHash('sha256').update(JSON.stringify([kind, label, countedAt]));
  const groups = [...file.sites.keys()].sort().flatMap((prefix) => {
    const site = file.sites.get(prefix) as Site;
    return chunks([...site.items.keys()].sort(), PORTION_LINES).map((items) => {
      hash.update(
        JSON.stringify([prefix, items, items.map((item) => file.quantities[site.items.get(item) as number])]),
      );
      return { site, items };
    });
  });
  const id = `import-${hash.digest('hex').slice(0, 20)}`;
  return { id, portions: groups.map((group, at) => ({ ...group, id: `${id}-${at + 1}`, isApplied: false })) };
}

export async function markApplied(ledger: StockLedger, portions: readonly Portion[], { kind }: Terms): Promise<void> {
  const look = async (portion: Portion): Promise<void> => {
    const key = recordKey(kind, portion.site.owner, portion.id, portion.site.location);
    portion.isApplied = (await ledger.store.findRecords({ key, location: portion.site.location })).length > 0;
  };
  for (const some of chunks(portions, LOOKS_AT_ONCE)) await Promise.all(some.map(look));
}
