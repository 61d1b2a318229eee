import type { LevelState, StoredLevel, StoredRecord } from '@kucun/core/adapter';

// The columns that are selected, and how their packed text is read. A key comes last because it may hold line breaks.

export const LEVEL_COLUMNS = 'version,on_hand,reserved,incoming,safety,allowance,updated_at,last_batch,name';
export const RECORD_COLUMNS = "version,IFNULL(due_at,''),IFNULL(body,'null'),name";

export class Fields {
  readonly #row: string;
  #start: number;

  constructor(row: string, start = 0) {
    this.#row = row;
    this.#start = start;
  }

  text(): string {
    const start = this.#start;
    this.#start = this.#row.indexOf('\n', start) + 1;
    return this.#row.slice(start, this.#start - 1);
  }

  number(): number {
    return Number(this.text());
  }

  rest(): string {
    return this.#row.slice(this.#start);
  }
}

export function readLevel(fields: Fields): StoredLevel {
  const version = fields.number();
  const level: LevelState = {
    onHand: fields.number(),
    reserved: fields.number(),
    incoming: fields.number(),
    safety: fields.number(),
    allowance: fields.number(),
    version,
    updatedAt: fields.number(),
    link: fields.number(),
  };
  return { key: fields.rest(), level };
}

export function readRecord(fields: Fields): StoredRecord {
  const version = fields.number();
  const dueAt = fields.text();
  const body: unknown = JSON.parse(fields.text());
  return { key: fields.rest(), version, dueAt: dueAt === '' ? null : Number(dueAt), body };
}
