// What a run leaves on disk. Nothing in this folder imports the product, so that no fault of the ledger can excuse itself.
import { createReadStream, existsSync } from 'node:fs';
import { createInterface } from 'node:readline';

/** Two ledgers on two databases: one with default settings, one with `acknowledge: 'redis'`. */
export const BOOKS = ['default', 'flash'] as const;
export type Book = (typeof BOOKS)[number];

export const KIT: { sku: string; parts: Line[] } = {
  sku: 'BOX',
  parts: [
    { sku: 'HOT-0', quantity: 1 },
    { sku: 'HOT-1', quantity: 2 },
  ],
};

/** Quantities are whole or halves, which floating point adds exactly. */
export interface Line {
  sku: string;
  quantity: number;
  status?: string;
  to?: { status: string };
  version?: number;
  safety?: number;
  allowance?: number;
}

export interface Command {
  /** As the journal names it. */
  kind: string;
  /** A transfer's source; a sourced order's first location. */
  location: string;
  id?: string;
  reservation?: string;
  deduct?: string;
  lines?: Line[];
  ttlMs?: number | null;
  force?: boolean;
  final?: boolean;
  late?: 'if-available';
  reason?: string;
  to?: string;
  receipt?: string;
  locations?: string[];
  countedAt?: number;
  /** Sent without its location. */
  anywhere?: boolean;
  /** Sent in a host's transaction, which also writes a row of `orders`. */
  hosted?: boolean;
}

/** `ok`, `replayed`, `rolled-back`, a refusal's reason or an error's code. */
export type Outcome = string;

export interface Named {
  kind: string;
  id: string;
  location: string;
  from?: string;
  receipt?: string;
}

export type CallLine =
  | [what: 'sent', call: number, at: number, book: Book, command: Command]
  | [what: 'told', call: number, at: number, outcome: Outcome]
  | [what: 'lost', at: number, book: Book, missing: Named[]]
  | [what: 'error', at: number, where: string, message: string];

export type Delta = [onHand: number, reserved: number, incoming: number, safety: number, allowance: number];
export type Level = [...Delta, version: number];
export type Levels = Record<string, Level>;

export interface Entry extends Named {
  position: number;
  at: number;
  reason?: string;
  changes: [level: string, ...deltaAndVersionAfter: Level][];
}

/** A copy of the default book, taken during the run, and the journal position that it claims to have reached. */
export interface Picture {
  of: 'cache' | 'snapshot';
  position: number;
  /** A snapshot has only the first three numbers. */
  levels: Record<string, number[]>;
}

export interface Fault {
  kind: string;
  /** The callers that it killed, by the names of their logs. */
  killed: string[];
  /** Whether Redis may have lost writes. */
  lossy: boolean;
  startedAt: number;
  endedAt: number;
}

/** The record and its copies, once the load has stopped. */
export interface Ending {
  record: Record<Book, Levels>;
  orders: string[];
  cache: Levels;
  /** What Redis answers for the flash book. */
  decider: Levels;
  levelIndex: Levels;
  orderIndex: string[];
  /** For each platform's location, the stock of every linked SKU. */
  shelves: Record<string, Record<string, number>>;
}

export function levelName(location: string, sku: string, status = 'saleable'): string {
  return `${location}/${sku}/${status}`;
}

export function sellable([onHand, reserved, , safety, allowance]: Level): number {
  return onHand - reserved - safety + allowance;
}

export function commandKey({ kind, location, id, reservation, receipt }: Command): string {
  return `${kind} ${location} ${id ?? reservation} ${receipt ?? ''}`;
}

export function entryKey({ kind, location, from, id, receipt }: Named): string {
  return commandKey({ kind, location: from ?? location, id, receipt });
}

export async function* readLines<Value>(file: string): AsyncGenerator<Value> {
  if (!existsSync(file)) return;
  let torn: unknown;
  for await (const line of createInterface({ input: createReadStream(file) })) {
    // A process that is killed may tear its last line, and no other.
    if (torn) throw torn;
    let value: Value;
    try {
      value = JSON.parse(line) as Value;
    } catch (error) {
      torn = error;
      continue;
    }
    yield value;
  }
}
