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
  /** Only for a part of a transfer or a purchase that arrived. */
  receipt?: string;
}

interface Particulars {
  /** Of a later step: another, such as an expiry, may take its version once it is lost. */
  readonly body?: unknown;
  /** Of a step of a transfer or a purchase, whose record need not be named after it. */
  readonly name?: Pick<CommandName, 'id' | 'from' | 'receipt'>;
}

/** The least that proves a posting was made: its first record, which as a rule is named after its id. */
export type Witness = readonly [kind: EntryKind, key: string, version: number, particulars?: Particulars];

/** A witness that was made from a record has the record's kind, and stands for the command that began it. */
const BEGUN_BY: Readonly<Record<string, EntryKind>> = {
  [OUTBOUND_KIND]: 'transfer-prepare',
  [ARRIVAL_KIND]: 'transfer-expect',
  [PURCHASE_KIND]: 'purchase-expect',
  [PLAN_KIND]: 'sourcing',
};

export function witnessOf({ kind, id, notes, records: [record] }: Posting): Witness {
  if (!record) return [kind, '', 0];
  const body = record.version > 1 ? record.body : undefined;
  if (!kind.startsWith('transfer-') && !kind.startsWith('purchase-'))
    return body === undefined ? [kind, record.key, record.version] : [kind, record.key, record.version, { body }];
  const name = { id, ...(notes?.from && { from: notes.from }), ...(notes?.receipt && { receipt: notes.receipt }) };
  return [kind, record.key, record.version, { body, name }];
}

export function commandName([kind, key, , particulars]: Witness): CommandName {
  const { kind: recordKind, id, owner, location } = parseRecordKey(key);
  const transfer = recordKind === OUTBOUND_KIND || recordKind === ARRIVAL_KIND ? transferOf({ key }) : undefined;
  return { kind: BEGUN_BY[kind] ?? kind, id, owner, location, ...transfer, ...particulars?.name };
}

function bearsOut(record: StoredRecord | undefined, [, , version, particulars]: Witness): boolean {
  if (record?.version !== version) return (record?.version ?? 0) >= version;
  return particulars?.body === undefined || JSON.stringify(particulars.body) === JSON.stringify(record.body);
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
