import { parseLevelKey } from '../store/keys.ts';
import { type Books, type LevelChange, type Quantities, UNSEEN_LEVEL } from '../store/port.ts';
import { ARRIVAL_KIND, incomingLines, OUTBOUND_KIND, PURCHASE_KIND, preparedLines } from '../transfers/records.ts';
import { HOLD_KIND, heldLines } from './hold.ts';
import { fromScaled } from './quantity.ts';
import type { LevelDifference, Verification } from './readings.ts';

const QUANTITIES = ['onHand', 'reserved', 'incoming', 'safety', 'allowance'] as const;
export const FIELDS = [...QUANTITIES, 'version'] as const;

type Sums = Record<(typeof FIELDS)[number], number>;

/** One level as its row, the journal and the open holds each have it. */
export interface Account {
  readonly key: string;
  readonly row: Sums;
  readonly journal: Sums;
  held: number;
  inbound: number;
  link: number;
}

interface Tally {
  row(key: string, level: Quantities, version: number): void;
  change(change: LevelChange, link: number): void;
  hold(key: string, quantity: number): void;
  inbound(key: string, quantity: number): void;
}

type Counts = Omit<Verification, 'ok' | 'differences'>;

/** The records that explain `reserved` and `incoming`. */
const CLAIMS = [
  [HOLD_KIND, heldLines, 'hold'],
  [OUTBOUND_KIND, preparedLines, 'hold'],
  [ARRIVAL_KIND, incomingLines, 'inbound'],
  [PURCHASE_KIND, incomingLines, 'inbound'],
] as const;

async function walk(books: Books, tally: Tally): Promise<Counts> {
  const counts: Counts = { levels: 0, entries: 0, holds: 0 };
  for await (const page of books.levels('')) {
    counts.levels += page.length;
    for (const { key, level } of page) tally.row(key, level, level.version);
  }
  for await (const { postings, link } of books.postings()) {
    counts.entries += postings.length;
    for (const { changes } of postings) for (const change of changes) tally.change(change, link);
  }
  for (const [kind, linesOf, sum] of CLAIMS) {
    for await (const page of books.records(`${kind}|`)) {
      for (const lines of page.map(linesOf)) {
        if (sum === 'hold' && lines.length > 0) counts.holds++;
        for (const { key, quantity } of lines) tally[sum](key, quantity);
      }
    }
  }
  return counts;
}

/** Works out exact accounts for the levels that `wanted` picks. */
class Accounts implements Tally {
  readonly byKey: Map<string, Account> = new Map();
  readonly #wanted: (key: string) => boolean;

  constructor(wanted: (key: string) => boolean) {
    this.#wanted = wanted;
  }

  row(key: string, level: Quantities, version: number): void {
    if (this.#wanted(key)) add(this.#account(key).row, level, version);
  }

  change(change: LevelChange, link: number): void {
    if (!this.#wanted(change.key)) return;
    const account = this.#account(change.key);
    add(account.journal, change, 1);
    account.link = link;
  }

  hold(key: string, quantity: number): void {
    if (this.#wanted(key)) this.#account(key).held += quantity;
  }

  inbound(key: string, quantity: number): void {
    if (this.#wanted(key)) this.#account(key).inbound += quantity;
  }

  #account(key: string): Account {
    const account = this.byKey.get(key) ?? {
      key,
      row: { ...UNSEEN_LEVEL },
      journal: { ...UNSEEN_LEVEL },
      held: 0,
      inbound: 0,
      link: 0,
    };
    this.byKey.set(key, account);
    return account;
  }
}

function add(sums: Sums, quantities: Quantities, version: number): void {
  for (const field of QUANTITIES) sums[field] += quantities[field];
  sums.version += version;
}

const BUCKETS = 1 << 16;
/** Their product is above any difference of two quantities, and each one's square is exact in a double. */
const PRIMES = [67_108_859, 67_108_837] as const;

/**
 * Finds in constant memory which buckets of levels may be wrong. Rows add and the journal subtracts each quantity, times a
 * weight drawn from the key and the field, so a bucket that is right comes to 0.
 */
class Checksums implements Tally {
  readonly #sums: Float64Array = new Float64Array(BUCKETS * PRIMES.length);
  readonly #seed: number = (Math.random() * 2 ** 32) | 0;

  row(key: string, level: Quantities, version: number): void {
    const hash = this.#hash(key);
    this.#addAll(hash, level, version, 1);
    this.#add(hash, 6, level.reserved);
    this.#add(hash, 7, level.incoming);
  }

  change(change: LevelChange): void {
    this.#addAll(this.#hash(change.key), change, 1, -1);
  }

  hold(key: string, quantity: number): void {
    this.#add(this.#hash(key), 6, -quantity);
  }

  inbound(key: string, quantity: number): void {
    this.#add(this.#hash(key), 7, -quantity);
  }

  allBalance(): boolean {
    return this.#sums.every((sum) => sum === 0);
  }

  suspects(key: string): boolean {
    const slot = (this.#hash(key) % BUCKETS) * PRIMES.length;
    return this.#sums[slot] !== 0 || this.#sums[slot + 1] !== 0;
  }

  #addAll(hash: number, quantities: Quantities, version: number, sign: number): void {
    this.#add(hash, 0, sign * version);
    this.#add(hash, 1, sign * quantities.onHand);
    this.#add(hash, 2, sign * quantities.reserved);
    this.#add(hash, 3, sign * quantities.incoming);
    this.#add(hash, 4, sign * quantities.safety);
    this.#add(hash, 5, sign * quantities.allowance);
  }

  #add(hash: number, field: number, quantity: number): void {
    if (quantity === 0) return;
    const weight = (mix(hash + Math.imul(field, 0x9e3779b9)) >>> 7) + 1;
    let slot = (hash % BUCKETS) * PRIMES.length;
    for (const prime of PRIMES) {
      this.#sums[slot] = ((this.#sums[slot] as number) + (quantity % prime) * weight) % prime;
      slot++;
    }
  }

  #hash(key: string): number {
    let hash = this.#seed;
    for (let index = 0; index < key.length; index++) hash = mix(hash + key.charCodeAt(index));
    return hash >>> 0;
  }
}

function mix(value: number): number {
  const stirred = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  return Math.imul(stirred ^ (stirred >>> 13), 0xc2b2ae35);
}

/** Reads the books once, and a second time only if something is wrong. Returns the accounts that may be. */
export async function examine(books: Books): Promise<{ counts: Counts; suspects: Account[] }> {
  const checksums = new Checksums();
  const counts = await walk(books, checksums);
  if (checksums.allBalance()) return { counts, suspects: [] };
  const accounts = new Accounts((key) => checksums.suspects(key));
  await walk(books, accounts);
  return { counts, suspects: [...accounts.byKey.values()] };
}

export function differencesOf({ key, row, journal, held, inbound }: Account): LevelDifference[] {
  const describe = (against: LevelDifference['against'], field: keyof Sums, expected: number): LevelDifference => {
    const shown = field === 'version' ? Number : fromScaled;
    return { ...parseLevelKey(key), against, field, actual: shown(row[field]), expected: shown(expected) };
  };
  const wrong = QUANTITIES.filter((field) => row[field] !== journal[field]);
  const differences = wrong.map((field) => describe('journal', field, journal[field]));
  // A lost row of a sold-out level shows in nothing but its version.
  if (wrong.length === 0 && row.version !== journal.version) {
    differences.push(describe('journal', 'version', journal.version));
  }
  if (row.reserved !== held) differences.push(describe('holds', 'reserved', held));
  if (row.incoming !== inbound) differences.push(describe('inbound', 'incoming', inbound));
  return differences;
}

export function disagreesWithJournal({ row, journal }: Account): boolean {
  return FIELDS.some((field) => row[field] !== journal[field]);
}
