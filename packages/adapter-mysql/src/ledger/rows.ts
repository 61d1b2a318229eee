import type { LevelState, StoredLevel, StoredRecord } from '@kucun/core/adapter';

// The columns that are selected, and how their packed text is read. A key comes last because it may hold line breaks.

export const LEVEL_COLUMNS = 'version,on_hand,reserved,incoming,safety,allowance,updated_at,last_batch,name';
export const RECORD_COLUMNS = "version,IFNULL(due_at,''),IFNULL(body,'null'),name";

const LINE_BREAK = 10;
const ZERO = 48;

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

  /** Most are plain digits, which are read in place at a third of the cost. */
  number(): number {
    let value = 0;
    for (let at = this.#start; ; at++) {
      const code = this.#row.charCodeAt(at);
      if (code === LINE_BREAK) {
        this.#start = at + 1;
        return value;
      }
      if (!(code >= ZERO && code <= ZERO + 9)) return Number(this.text());
      value = value * 10 + (code - ZERO);
    }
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
