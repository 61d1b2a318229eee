import type { EntryKind } from '../ledger/readings.ts';
import { PLAN_KIND } from '../sourcing/plan.ts';
import { ARRIVAL_KIND, OUTBOUND_KIND, PURCHASE_KIND, transferOf } from '../transfers/records.ts';
import { parseRecordKey } from './keys.ts';
import type { LedgerStore, Posting, StoredRecord } from './port.ts';

/** A command that took effect, as events name it. */
export interface CommandName {
  kind: EntryKind;
  id: string;
  owner: string;
  location: string;
  /** Only for a transfer's step: its source, which with `id` names it. */
  from?: string;
}

/**
 * The least that proves a posting was made: its first record, which is named after its id. A later step also gives the
 * body, because another step, such as an expiry, may take its version once it is lost.
 */
export type Witness = readonly [kind: EntryKind, key: string, version: number, body?: unknown];

/** A witness that was made from a record has the record's kind, and stands for the command that began it. */
const BEGUN_BY: Readonly<Record<string, EntryKind>> = {
  [OUTBOUND_KIND]: 'transfer-prepare',
  [ARRIVAL_KIND]: 'transfer-expect',
  [PURCHASE_KIND]: 'purchase-expect',
  [PLAN_KIND]: 'sourcing',
};

export function witnessOf({ kind, records: [record] }: Posting): Witness {
  if (record && record.version > 1) return [kind, record.key, record.version, record.body];
  return [kind, record?.key ?? '', record?.version ?? 0];
}

export function commandName([kind, key]: Witness): CommandName {
  const { kind: recordKind, id, owner, location } = parseRecordKey(key);
  const name = { kind: BEGUN_BY[kind] ?? kind, id, owner, location };
  return recordKind === OUTBOUND_KIND || recordKind === ARRIVAL_KIND ? { ...name, ...transferOf({ key }) } : name;
}

function bearsOut(record: StoredRecord | undefined, [, , version, body]: Witness): boolean {
  if (record?.version !== version) return (record?.version ?? 0) >= version;
  return body === undefined || JSON.stringify(body) === JSON.stringify(record.body);
}

const ASKED_AT_ONCE = 5000;

/** The witnessed commands that a store does not have. */
export async function missingFrom(store: LedgerStore, witnesses: readonly Witness[]): Promise<CommandName[]> {
  const distinct = [
    ...new Map(witnesses.map((witness) => [`${witness[0]}|${witness[2]}|${witness[1]}`, witness])).values(),
  ];
  const missing: CommandName[] = [];
  for (let start = 0; start < distinct.length; start += ASKED_AT_ONCE) {
    const checks = distinct.slice(start, start + ASKED_AT_ONCE).map(async (witness) => {
      const name = commandName(witness);
      const [record] = await store.findRecords({ key: witness[1], location: name.location });
      return bearsOut(record, witness) ? [] : [name];
    });
    missing.push(...(await Promise.all(checks)).flat());
  }
  return missing;
}
