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
import { packRecord, unpackLevel } from '../packing.ts';
import { LOCK_MS } from './settings.ts';
import { NEVER, newMark, type Reading, type Slot, type WriteReply } from './slot.ts';

const KNOWN_LEVELS_MAX = 200_000;
/** How long the time may be reckoned from Redis's last word. */
const CLOCK_TRUST_MS = 1000;
/** Redis applies one part of a batch while this process decides the next. */
const PART_SIZE = 48;
const NO_RECORDS: ReadonlyMap<string, undefined> = new Map();

export interface Decided {
  /** For the first operations. If there are fewer, the rest have to be decided again. */
  readonly verdicts: readonly Verdict[];
  readonly hasDue: boolean;
}

/** Why a batch has to be tried again. */
export type Setback = 'moved' | 'busy' | 'full' | 'ended';

/** A batch that Redis has acknowledged and the record is not yet known to have. */
interface Unconfirmed {
  readonly sequence: number;
  readonly soonestDue: number;
  /** As JSON: a long backlog of small objects would keep the collector busy. */
  readonly witnesses: string;
}

/** Some of a batch, on its way to Redis. */
interface Part {
  readonly verdicts: readonly Verdict[];
  readonly postings: readonly Posting[];
  readonly soonestDue: number;
  readonly reply: Promise<WriteReply>;
}

/** An order that Redis took for new may be one whose id had left it. The drain leaves that out, and any step on it. */
export function mayBeOldReplay(record: StoredRecord | undefined): boolean {
  return record?.version === 1;
}

/** Of an operation's records, those for which the record's word counts, and not that of Redis. */
function uncertain({ records, assumed }: Operation, found: ReadonlyMap<string, StoredRecord | undefined>): string[] {
  return records.filter((key, index) => {
    const [record, given] = [found.get(key), assumed?.[index]];
    return !record || (mayBeOldReplay(record) && !(given && packRecord(given) === packRecord(record)));
  });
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
    return this.#unconfirmed.flatMap(({ witnesses }) => JSON.parse(witnesses) as Witness[]);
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
    if (this.#remembers(operations)) {
      const outcome = await this.#conclude(this.#sendInParts(operations), operations.length);
      if (outcome !== 'moved') return outcome;
    }
    const levels = distinct(operations, levelsOf);
    const records = distinct(operations, recordsOf);
    const reading = await this.slot.read(levels, records, LOCK_MS);
    if (typeof reading === 'string') return reading;
    if (reading.state.lastWrite < this.#lastWrite) return 'ended';
    this.#learn(reading, levels);
    const found = new Map(records.map((key, index) => [key, reading.records[index]]));
    await this.#loadAbsent(operations, levels, found);
    const draft = new Draft(this.#now(), this.#known, found);
    const verdicts = operations.map((operation) => draft.decide(operation));
    return this.#conclude([this.#send(draft, verdicts, [])], operations.length);
  }

  #now(): number {
    return Math.floor(this.#clock.now + performance.now() - this.#clock.at);
  }

  #remembers(operations: readonly Operation[]): boolean {
    if (this.#head === undefined || this.#contended || performance.now() - this.#clock.at > CLOCK_TRUST_MS)
      return false;
    if (this.#now() < this.#checksUntil) return false;
    const isKnown = (key: string): boolean => this.#known.has(key);
    return operations.every(({ trustsRecentIds, levels }) => trustsRecentIds && levels.every(isKnown));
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
    const records = distinct(operations, (operation) =>
      operation.trustsRecentIds && !checksAll ? [] : uncertain(operation, found),
    );
    const levels = allLevels.filter((key) => !this.#known.has(key));
    if (levels.length + records.length === 0) return;
    const rows = await this.#record.handovers.read(this.#location, levels, records);
    for (const key of levels) this.#known.set(key, rows.levels.get(key) ?? UNSEEN_LEVEL);
    for (const key of records) found.set(key, rows.records.get(key) ?? found.get(key));
  }

  /** Takes every id for new, and has Redis check that. Each part but the last posts, and so moves the head. */
  #sendInParts(operations: readonly Operation[]): Part[] {
    const parts: Part[] = [];
    for (let next = 0; next < operations.length; ) {
      const draft = new Draft(this.#now(), this.#known, NO_RECORDS);
      const [verdicts, absent]: [Verdict[], string[]] = [[], []];
      while (next < operations.length && draft.postings.length < PART_SIZE) {
        const operation = operations[next++] as Operation;
        verdicts.push(draft.decide(operation));
        absent.push(...operation.records);
      }
      parts.push(this.#send(draft, verdicts, absent));
    }
    return parts;
  }

  /** A part that posts nothing is sent too, since its refusals hold only if the state was current. */
  #send({ levels, records, postings }: Draft, verdicts: readonly Verdict[], absent: readonly string[]): Part {
    const head = this.#head as string;
    const newHead = postings.length > 0 ? newMark() : head;
    const soonestDue = soonestDueOf(postings);
    const backlogMax = this.#backlogMax;
    const reply = this.slot.write({ head, newHead, absent, levels, records, postings, soonestDue, backlogMax });
    this.#head = newHead;
    for (const [key, level] of levels) this.#known.set(key, level);
    return { verdicts, postings, soonestDue, reply };
  }

  /** Each part rests on the head of the one before, so one that was written vouches for those, even if they were resent. */
  async #conclude(parts: readonly Part[], operationCount: number): Promise<Decided | Setback> {
    const results = await Promise.allSettled(parts.map(({ reply }) => reply));
    const replies = results.map((result) => (result.status === 'fulfilled' ? result.value : undefined));
    const written = replies.findLastIndex((reply) => reply?.status === 'written') + 1;
    const failure = results.slice(written).find((result) => result.status === 'rejected');
    if (written < parts.length) this.#forget();
    const last = replies[written - 1];
    if (!last && failure) throw failure.reason;
    if (!last) return replies[0]?.status as Setback;

    this.#clock = { now: last.now, at: performance.now() };
    const verdicts = parts.slice(0, written).flatMap((part) => this.#acknowledge(part));
    while (failure && verdicts.length < operationCount) verdicts.push({ error: failure.reason });
    return { verdicts, hasDue: last.soonestDue <= last.now };
  }

  #acknowledge({ verdicts, postings, soonestDue }: Part): readonly Verdict[] {
    if (postings.length === 0) return verdicts;
    this.#lastWrite = ++this.#sequence;
    this.#unconfirmed.push({
      sequence: this.#sequence,
      soonestDue,
      witnesses: JSON.stringify(postings.map(witnessOf)),
    });
    return verdicts;
  }

  /** What was remembered includes parts that were not written, so the next batch reads first. */
  #forget(): void {
    this.#known.clear();
    this.#contended = true;
  }
}
