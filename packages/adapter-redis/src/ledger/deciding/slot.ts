import { randomBytes } from 'node:crypto';
import {
  type Batcher,
  decodePostings,
  encodePostings,
  type LevelState,
  type Posting,
  type Progress,
  type StoredRecord,
} from '@kucun/core/adapter';
import type { Connection } from '../../connection/connection.ts';
import { Script } from '../../connection/script.ts';
import { fieldReader, type Texts } from '../field-reader.ts';
import hashes from '../hashes.lua?raw';
import { packLevel, packPairs, packRecord, unpackRecord } from '../packing.ts';
import batchesSource from './batches.lua?raw';
import inspectSource from './inspect.lua?raw';
import noteSource from './note.lua?raw';
import openSource from './open.lua?raw';
import readSource from './read.lua?raw';
import removeSource from './remove.lua?raw';
import prelude from './slot.lua?raw';
import writeSource from './write.lua?raw';

// Only a lost reply to WRITE leaves a command in doubt.
const script = (source: string, writes = false): Script => new Script(hashes + prelude + source, { writes });
const OPEN = script(openSource);
const READ = script(readSource);
const WRITE = script(writeSource, true);
const INSPECT = script(inspectSource);
const BATCHES = script(batchesSource);
const NOTE = script(noteSource);
const REMOVE = script(removeSource);

export const NEVER: number = Number.MAX_SAFE_INTEGER;
/** Its hex form still fits a `max_allowed_packet` of 4 MB. */
const BATCHES_BYTES = 1_800_000;
const FIELDS_PER_SCAN = 5000;

export function newMark(): string {
  return randomBytes(9).toString('base64url');
}

export interface SlotState {
  /** Changes with every write. Absent if the state is lost or was never there. */
  readonly head: string | undefined;
  /** No more writes are taken. */
  readonly closed: boolean;
  readonly now: number;
  readonly sequence: number;
  /** The record's progress, as Redis last heard it. */
  readonly drained: number;
  readonly soonestDue: number;
  readonly checksUntil: number;
  /** The sequence of this writer's last batch. */
  readonly lastWrite: number;
  /** Whether nothing is lost, and the stream goes on where the record has got to. */
  readonly follows: boolean;
  readonly drains: boolean;
}

function readState(fields: Record<string, string | boolean | undefined>): SlotState {
  return {
    head: (fields.head || undefined) as string | undefined,
    closed: Boolean(fields.closed),
    now: Number(fields.now),
    sequence: Number(fields.sequence),
    drained: Number(fields.drained),
    soonestDue: Number(fields.soonestDue),
    checksUntil: Number(fields.checksUntil),
    lastWrite: Number.parseInt(String(fields.lastWrite || 0), 10),
    follows: fields.follows === true,
    drains: fields.drains === true,
  };
}

export interface Reading {
  readonly state: SlotState;
  readonly levels: readonly (string | false)[];
  readonly records: readonly (StoredRecord | undefined)[];
}

export interface Write {
  readonly head: string;
  readonly newHead: string;
  readonly absent: readonly string[];
  readonly levels: Iterable<readonly [string, LevelState]>;
  readonly records: Iterable<readonly [string, StoredRecord]>;
  readonly postings: readonly Posting[];
  readonly soonestDue: number;
  readonly backlogMax: number;
  /** Of the record's stale keys that this write answers. They go through the stream, even with no posting. */
  readonly staleIds?: readonly number[];
}

export interface WriteReply {
  readonly status: 'written' | 'ended' | 'moved' | 'full';
  readonly now: number;
  readonly soonestDue: number;
}

export interface Batch extends Progress {
  /** The mark of the batch before. */
  readonly after: string;
  readonly postings: Posting[];
  readonly staleIds: number[];
}

/** One epoch of one location in Redis. Its keys share a Cluster slot, and no other epoch uses them. */
export class Slot {
  /** This object's name among those that write here. */
  readonly writer: string = newMark();
  readonly #redis: Connection;
  readonly #reads: Batcher<readonly string[], Texts | undefined> = fieldReader(async (keys) => {
    const texts = await this.#redis.read<Texts>('hmget', [this.#keys[0], ...keys, 'head']);
    return texts.pop() ? texts : undefined;
  });
  readonly #keys: readonly [state: string, records: string, olderRecords: string, stream: string];

  constructor(redis: Connection, prefix: string, location: string, epoch: number) {
    const start = `${prefix}{${encodeURIComponent(location)}}:${epoch}:`;
    this.#redis = redis;
    this.#keys = [`${start}state`, `${start}records`, `${start}older-records`, `${start}stream`];
  }

  /** False if the epoch is over. */
  async open(records: readonly StoredRecord[], checksMs: number): Promise<boolean> {
    const pairs = packPairs(
      records.map((record) => [record.key, record] as const),
      packRecord,
    );
    return Number(await this.#redis.run(OPEN, this.#keys, [newMark(), pairs, checksMs])) === 1;
  }

  async read(
    levels: readonly string[],
    records: readonly string[],
    lockMs: number,
  ): Promise<Reading | 'ended' | 'busy'> {
    const args = [this.writer, lockMs, JSON.stringify(levels), JSON.stringify(records)];
    const [status, state, levelTexts, recordTexts] = JSON.parse(await this.#redis.run<string>(READ, this.#keys, args));
    if (status !== 'read') return status;
    return {
      state: readState(state),
      levels: levels.map((_, index) => levelTexts[index]),
      records: records.map((key, index) => (recordTexts[index] ? unpackRecord(key, recordTexts[index]) : undefined)),
    };
  }

  /** `undefined` if the epoch is over. It needs no script, so that it costs what a bare read does. */
  levels(keys: readonly string[]): Promise<Texts | undefined> {
    return this.#reads.call(keys);
  }

  async write({
    head,
    newHead,
    absent,
    levels,
    records,
    postings,
    soonestDue,
    backlogMax,
    staleIds = [],
  }: Write): Promise<WriteReply> {
    const [status, now, due] = await this.#redis.run<[WriteReply['status'], string, string]>(WRITE, this.#keys, [
      this.writer,
      head,
      newHead,
      JSON.stringify(absent),
      packPairs(levels, packLevel),
      packPairs(records, packRecord),
      postings.length,
      encodePostings(postings),
      soonestDue,
      backlogMax,
      JSON.stringify(staleIds),
    ]);
    return { status, now: Number(now), soonestDue: Number(due) };
  }

  async inspect({ drained, mark }: Progress, windowMs: number, drainerMs: number): Promise<SlotState> {
    const args = [this.writer, drained, mark, windowMs, drainerMs];
    return readState(JSON.parse(await this.#redis.run<string>(INSPECT, this.#keys, args)));
  }

  async batchesAfter(sequence: number): Promise<Batch[]> {
    const rows = await this.#redis.run<[string, string, string, string, string][]>(BATCHES, this.#keys, [
      sequence,
      BATCHES_BYTES,
    ]);
    return rows.map(([drained, after, mark, postings, staleIds]) => ({
      after,
      drained: Number(drained),
      mark,
      postings: decodePostings(postings),
      staleIds: JSON.parse(staleIds),
    }));
  }

  async close(): Promise<void> {
    await this.#redis.run(NOTE, this.#keys, ['closed', '', 'closed', 1]);
  }

  /** Does nothing if a batch has come since `sequence`, since that may hold an earlier one. */
  async setSoonestDue(sequence: number, dueAt: number): Promise<void> {
    await this.#redis.run(NOTE, this.#keys, ['sequence', sequence, 'soonestDue', dueAt]);
  }

  async leave(): Promise<void> {
    await this.#redis.write('hdel', [this.#keys[0], `writer:${this.writer}`, 'drainer']);
  }

  async *levelPages(): AsyncGenerator<[key: string, text: string][]> {
    for await (const page of this.#redis.scanHash(this.#keys[0], FIELDS_PER_SCAN)) {
      yield page.filter(([field]) => field.includes('|'));
    }
  }

  async *records(): AsyncGenerator<StoredRecord[]> {
    for (const hash of [this.#keys[2], this.#keys[1]]) {
      for await (const page of this.#redis.scanHash(hash, FIELDS_PER_SCAN)) {
        yield page.filter(([key]) => key !== '').map(([key, text]) => unpackRecord(key, text));
      }
    }
  }

  async remove(): Promise<void> {
    await this.#redis.run(REMOVE, this.#keys, []);
  }
}
