import type { EntryKind } from '../ledger/readings.ts';
import type { LevelChange, Notes, Posting, StoredRecord } from './port.ts';

// The stored form of the journal. Data of every release must open in every later one: only ever add at a tuple's end.

type ChangeRow = [
  key: string,
  onHand: number,
  reserved: number,
  onHandAfter: number,
  reservedAfter: number,
  version: number,
  link: number,
  incoming?: number,
  safety?: number,
  allowance?: number,
  incomingAfter?: number,
  safetyAfter?: number,
  allowanceAfter?: number,
];
type RecordRow = [key: string, version: number, dueAt: number | null, body: unknown];
type PostingRow = [
  kind: EntryKind,
  id: string,
  owner: string,
  location: string,
  at: number,
  changes: ChangeRow[],
  records: RecordRow[],
  notes?: [name: string, value: unknown][],
];

function changeRow({ key, onHand, reserved, incoming, safety, allowance, after }: LevelChange): ChangeRow {
  const row: ChangeRow = [key, onHand, reserved, after.onHand, after.reserved, after.version, after.link];
  if (incoming || safety || allowance || after.incoming || after.safety || after.allowance) {
    row.push(incoming, safety, allowance, after.incoming, after.safety, after.allowance);
  }
  return row;
}

function recordRow({ key, version, dueAt, body }: StoredRecord): RecordRow {
  return [key, version, dueAt, body];
}

function postingRow({ kind, id, owner, location, at, changes, records, notes }: Posting): PostingRow {
  const row: PostingRow = [kind, id, owner, location, at, changes.map(changeRow), records.map(recordRow)];
  if (notes) row.push(Object.entries(notes));
  return row;
}

function readChange(row: ChangeRow, updatedAt: number): LevelChange {
  return {
    key: row[0],
    onHand: row[1],
    reserved: row[2],
    incoming: row[7] ?? 0,
    safety: row[8] ?? 0,
    allowance: row[9] ?? 0,
    after: {
      onHand: row[3],
      reserved: row[4],
      incoming: row[10] ?? 0,
      safety: row[11] ?? 0,
      allowance: row[12] ?? 0,
      version: row[5],
      updatedAt,
      link: row[6],
    },
  };
}

function readPosting([kind, id, owner, location, at, changes, records, notes]: PostingRow): Posting {
  return {
    kind,
    id,
    owner,
    location,
    at,
    notes: notes && (Object.fromEntries(notes) as Notes),
    changes: changes.map((row) => readChange(row, at)),
    records: records.map(([key, version, dueAt, body]) => ({ key, version, dueAt, body })),
  };
}

export function encodePostings(postings: readonly Posting[]): string {
  return JSON.stringify(postings.map(postingRow));
}

export function decodePostings(text: string): Posting[] {
  return (JSON.parse(text) as PostingRow[]).map(readPosting);
}
