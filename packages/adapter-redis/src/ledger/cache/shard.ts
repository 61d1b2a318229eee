import { randomUUID } from 'node:crypto';
import {
  type Batcher,
  type LevelState,
  type Posting,
  parseCursor,
  partitionOf,
  type Witness,
  witnessOf,
} from '@kucun/core/adapter';
import type { Connection } from '../../connection/connection.ts';
import { Script } from '../../connection/script.ts';
import { FIELDS_AT_ONCE, fieldReader, type Texts } from '../field-reader.ts';
import hashes from '../hashes.lua?raw';
import { packLevel, packPairs } from '../packing.ts';
import resetSource from './reset.lua?raw';
import writeSource from './write.lua?raw';

const WRITE = new Script(hashes + writeSource, { writes: true });
const RESET = new Script(resetSource, { writes: true });

/** MySQL can answer instead, so nobody waits long for the cache. */
const QUICK = { timeoutMs: 500 };
const FIELDS_PER_SCAN = 5000;

export const SHARDS = 16;

export function shardOf(location: string): number {
  return partitionOf(location, SHARDS);
}

export interface ShardState {
  readonly generation: string | null;
  readonly cursor: string | null;
  readonly witness: string | null;
}

function isLevelField(field: string): boolean {
  return field.includes('|');
}

/**
 * The cached levels of some locations. They share one hash with the journal cursor that they are current to, so whatever
 * Redis loses or takes back, the two go together.
 */
export class Shard {
  /** As last seen. Take it before reading or writing the record, and give it back with what came of that. */
  generation = '';
  readonly #redis: Connection;
  readonly #reads: Batcher<readonly string[], Texts> = fieldReader((fields) => this.read(fields));
  readonly #keys: readonly [hash: string, witnesses: string];

  constructor(redis: Connection, prefix: string, index: number) {
    this.#redis = redis;
    this.#keys = [`${prefix}{cache-${index}}:levels`, `${prefix}{cache-${index}}:witnesses`];
  }

  async state(): Promise<ShardState> {
    const [generation = null, cursor = null, witness = null] = await this.read(['generation', 'cursor', 'witness']);
    this.generation = generation ?? '';
    return { generation, cursor, witness };
  }

  /** For callers' reads, which come in crowds. */
  levels(keys: readonly string[]): Promise<Texts> {
    return this.#reads.call(keys);
  }

  read(fields: readonly string[]): Promise<Texts> {
    return this.#redis.read('hmget', [this.#keys[0], ...fields], fields.length <= FIELDS_AT_ONCE ? QUICK : undefined);
  }

  async load(generation: string, levels: Iterable<readonly [string, LevelState]>): Promise<void> {
    await this.#redis.run(WRITE, this.#keys, [generation, packPairs(levels, packLevel), '', ''], QUICK);
  }

  /** With `read`, the postings are all that the journal has for this shard between its two cursors. */
  async post(generation: string, postings: readonly Posting[], read?: { from: string; to: string }): Promise<void> {
    const levels = new Map<string, LevelState>();
    for (const { changes } of postings) {
      for (const { key, after } of changes) if (after.version > (levels.get(key)?.version ?? 0)) levels.set(key, after);
    }
    const witnesses = postings.map(witnessOf);
    const seen = witnesses.length > 0 ? [JSON.stringify(witnesses), JSON.stringify(witnesses.at(-1))] : ['', ''];
    const places = read ? [parseCursor(read.from).position, parseCursor(read.to).position, read.to] : [];
    const args = [generation, packPairs(levels, packLevel), ...seen, ...places];
    await this.#redis.run(WRITE, this.#keys, args, read ? undefined : QUICK);
  }

  async reset(generation: string | null, cursor: string): Promise<void> {
    await this.#redis.run(RESET, this.#keys, [generation ?? '', randomUUID(), parseCursor(cursor).position, cursor]);
    await this.state();
  }

  async drop(keys: readonly string[]): Promise<void> {
    await this.#redis.write('hdel', [this.#keys[0], ...keys]);
  }

  async witnesses(): Promise<Witness[]> {
    const lists = await this.#redis.read<string[]>('lrange', [this.#keys[1], 0, -1]);
    return lists.reverse().flatMap((list) => JSON.parse(list) as Witness[]);
  }

  async levelCount(): Promise<number> {
    const others = await this.read(['generation', 'position', 'cursor', 'witness', 'witnessBytes']);
    return Number(await this.#redis.read('hlen', [this.#keys[0]])) - others.filter((value) => value !== null).length;
  }

  async *levelKeys(): AsyncGenerator<string[]> {
    for await (const page of this.#redis.scanHash(this.#keys[0], FIELDS_PER_SCAN)) {
      yield page.map(([field]) => field).filter(isLevelField);
    }
  }
}
