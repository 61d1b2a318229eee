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
  UNSEEN_LEVEL,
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
  #lastWrite = 0;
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

  /** The sequence of this process's last batch. A Redis that tells of an earlier one has gone back in time. */
  get lastWrite(): number {
    return this.#lastWrite;
  }

  /** The sequence of the last unconfirmed batch with a record that is due, which the record's index cannot show yet. */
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

  /** No batch may be under way. */
  async leave(): Promise<void> {
    if (this.#lastWrite === 0) return;
    this.#lastWrite = 0;
    await this.slot.leave();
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
    if (reading.state.lastWrite < this.#lastWrite) return 'ended';
    this.#learn(reading, levels);
    const found = new Map(records.map((key, index) => [key, reading.records[index]]));
    await this.#loadAbsent(operations, levels, found);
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

  /** What Redis does not have has nothing waiting in the stream, so the record's is current. */
  async #loadAbsent(
    operations: readonly Operation[],
    allLevels: readonly string[],
    found: Map<string, StoredRecord | undefined>,
  ): Promise<void> {
    const checksAll = this.#now() < this.#checksUntil;
    const checked = distinct(operations, ({ records, trustsRecentIds }) =>
      trustsRecentIds && !checksAll ? [] : records,
    );
    const records = checked.filter((key) => !found.get(key));
    const levels = allLevels.filter((key) => !this.#known.has(key));
    if (levels.length + records.length === 0) return;
    const rows = await this.#record.handovers.read(this.#location, levels, records);
    for (const key of levels) this.#known.set(key, rows.levels.get(key) ?? UNSEEN_LEVEL);
    for (const key of records) found.set(key, rows.records.get(key));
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
    if (postings.length > 0) {
      this.#lastWrite = ++this.#sequence;
      this.#unconfirmed.push({ sequence: this.#sequence, soonestDue, witnesses: postings.map(witnessOf) });
    }
    return { verdicts, hasDue: reply.soonestDue <= reply.now };
  }
}
