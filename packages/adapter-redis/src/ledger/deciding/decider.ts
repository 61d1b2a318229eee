import {
  Draft,
  distinct,
  type LevelState,
  levelsOf,
  type Operation,
  type Posting,
  type RecordStore,
  recordsOf,
  type StoredRecord,
  type Verdict,
  type Witness,
  witnessOf,
} from '@kucun/core/adapter';
import { unpackLevel } from '../packing.ts';
import { LOCK_MS } from './settings.ts';
import { NEVER, newMark, type Reading, type Slot } from './slot.ts';

const KNOWN_LEVELS_MAX = 200_000;
/** How long the time may be reckoned from Redis's last word. */
const CLOCK_TRUST_MS = 1000;
const NO_RECORDS: ReadonlyMap<string, undefined> = new Map();

export interface Decided {
  readonly verdicts: readonly Verdict[];
  readonly hasDue: boolean;
}

/** Why a batch has to be tried again. */
export type Setback = 'moved' | 'busy' | 'full' | 'ended';

/** A batch that Redis has acknowledged and the record is not yet known to have. */
interface Unconfirmed {
  readonly sequence: number;
  readonly soonestDue: number;
  readonly witnesses: readonly Witness[];
}

function soonestDueOf(postings: readonly Posting[]): number {
  let soonest = NEVER;
  for (const { records } of postings) for (const { dueAt } of records) soonest = Math.min(soonest, dueAt ?? NEVER);
  return soonest;
}

/**
 * Decides one process's batches for one epoch of a location. The write succeeds only if nothing was written since the state
 * it was decided on. So a process that is alone at a location decides on what it remembers, in one round trip.
 */
export class Decider {
  readonly slot: Slot;
  readonly #record: RecordStore;
  readonly #location: string;
  readonly #backlogMax: number;
  /** Levels as they were at `#head`. */
  readonly #known: Map<string, LevelState> = new Map();
  #head: string | undefined;
  #sequence = 0;
  #contended = false;
  #checksUntil = Infinity;
  #clock: { now: number; at: number } = { now: 0, at: -Infinity };
  #unconfirmed: Unconfirmed[] = [];

  constructor(slot: Slot, record: RecordStore, location: string, backlogMax: number) {
    this.slot = slot;
    this.#record = record;
    this.#location = location;
    this.#backlogMax = backlogMax;
  }

  /** The sequence of the last batch that the record is not yet known to have; 0 for none. */
  get lastUnconfirmed(): number {
    return this.#unconfirmed.at(-1)?.sequence ?? 0;
  }

  /** The sequence of the last such batch with a record that is due, which the record's index cannot show yet. */
  get lastUnconfirmedDue(): number {
    const now = this.#now();
    return this.#unconfirmed.findLast(({ soonestDue }) => soonestDue <= now)?.sequence ?? 0;
  }

  unconfirmedWitnesses(): Witness[] {
    return this.#unconfirmed.flatMap(({ witnesses }) => witnesses);
  }

  confirm(drained: number): void {
    this.#unconfirmed = this.#unconfirmed.filter(({ sequence }) => sequence > drained);
  }

  async decide(operations: readonly Operation[]): Promise<Decided | Setback> {
    const levels = distinct(operations, levelsOf);
    const records = distinct(operations, recordsOf);
    if (this.#remembers(operations, levels)) {
      const outcome = await this.#write(operations, NO_RECORDS, records);
      if (outcome !== 'moved') return outcome;
    }
    const reading = await this.slot.read(levels, records, LOCK_MS);
    if (typeof reading === 'string') return reading;
    // Redis has gone back to before a batch that it acknowledged.
    if (reading.state.lastWrite < this.lastUnconfirmed) return 'ended';
    this.#learn(reading, levels);
    const found = new Map(records.map((key, index) => [key, reading.records[index]]));
    await Promise.all([this.#loadLevels(levels), this.#loadRecords(operations, found)]);
    return this.#write(operations, found, []);
  }

  #now(): number {
    return Math.floor(this.#clock.now + performance.now() - this.#clock.at);
  }

  #remembers(operations: readonly Operation[], levels: readonly string[]): boolean {
    if (this.#head === undefined || this.#contended || performance.now() - this.#clock.at > CLOCK_TRUST_MS)
      return false;
    if (this.#now() < this.#checksUntil) return false;
    return operations.every(({ trustsRecentIds }) => trustsRecentIds) && levels.every((key) => this.#known.has(key));
  }

  #learn({ state, levels }: Reading, keys: readonly string[]): void {
    this.#contended = this.#head !== undefined && state.head !== this.#head;
    if (state.head !== this.#head || this.#known.size > KNOWN_LEVELS_MAX) this.#known.clear();
    this.#head = state.head;
    this.#sequence = state.sequence;
    this.#checksUntil = state.checksUntil;
    this.#clock = { now: state.now, at: performance.now() };
    for (const [index, key] of keys.entries()) {
      const level = unpackLevel(levels[index]);
      if (level) this.#known.set(key, level);
    }
  }

  /** A level that Redis does not have has nothing waiting in the stream, so the record's is current. */
  async #loadLevels(keys: readonly string[]): Promise<void> {
    const absent = keys.filter((key) => !this.#known.has(key));
    if (absent.length === 0) return;
    for (const [index, level] of (await this.#record.levels(absent)).entries())
      this.#known.set(absent[index] as string, level);
  }

  async #loadRecords(operations: readonly Operation[], found: Map<string, StoredRecord | undefined>): Promise<void> {
    const checksAll = this.#now() < this.#checksUntil;
    const keys = distinct(operations, ({ records, trustsRecentIds }) => (trustsRecentIds && !checksAll ? [] : records));
    const loads = keys
      .filter((key) => !found.get(key))
      .map(async (key) => found.set(key, (await this.#record.findRecords({ key, location: this.#location }))[0]));
    await Promise.all(loads);
  }

  /** A batch that posts nothing is sent too, since its refusals hold only if the state was current. */
  async #write(
    operations: readonly Operation[],
    records: ReadonlyMap<string, StoredRecord | undefined>,
    absent: readonly string[],
  ): Promise<Decided | Setback> {
    const draft = new Draft(this.#now(), this.#known, records);
    const verdicts = operations.map((operation) => draft.decide(operation));
    const { postings } = draft;
    const head = this.#head as string;
    const newHead = postings.length > 0 ? newMark() : head;
    const soonestDue = soonestDueOf(postings);
    // Until the reply, nothing is known.
    this.#head = undefined;
    const reply = await this.slot.write({
      head,
      newHead,
      absent,
      levels: draft.levels,
      records: draft.records,
      postings,
      soonestDue,
      backlogMax: this.#backlogMax,
    });
    this.#clock = { now: reply.now, at: performance.now() };
    this.#head = reply.status === 'written' ? newHead : head;
    if (reply.status !== 'written') return reply.status;
    for (const [key, level] of draft.levels) this.#known.set(key, level);
    if (postings.length > 0)
      this.#unconfirmed.push({ sequence: ++this.#sequence, soonestDue, witnesses: postings.map(witnessOf) });
    return { verdicts, hasDue: reply.soonestDue <= reply.now };
  }
}
