import type { EntryKind } from '../ledger/readings.ts';
import { parseRecordKey } from './keys.ts';
import type { LedgerStore, Posting } from './port.ts';

/** A command that took effect, as events name it. */
export interface CommandName {
  kind: EntryKind;
  id: string;
  owner: string;
  location: string;
}

/** The least that proves a posting was made: its first record, which is named after its id. */
export type Witness = readonly [kind: EntryKind, key: string, version: number];

export function witnessOf({ kind, records: [record] }: Posting): Witness {
  return [kind, record?.key ?? '', record?.version ?? 0];
}

export function commandName([kind, key]: Witness): CommandName {
  const { id, owner, location } = parseRecordKey(key);
  return { kind, id, owner, location };
}

const ASKED_AT_ONCE = 5000;

/** The witnessed commands that a store does not have. */
export async function missingFrom(store: LedgerStore, witnesses: readonly Witness[]): Promise<CommandName[]> {
  const distinct = [...new Map(witnesses.map((witness) => [`${witness[2]}|${witness[1]}`, witness])).values()];
  const missing: CommandName[] = [];
  for (let start = 0; start < distinct.length; start += ASKED_AT_ONCE) {
    const checks = distinct.slice(start, start + ASKED_AT_ONCE).map(async (witness) => {
      const name = commandName(witness);
      const [record] = await store.findRecords({ key: witness[1], location: name.location });
      return (record?.version ?? 0) < witness[2] ? [name] : [];
    });
    missing.push(...(await Promise.all(checks)).flat());
  }
  return missing;
}
