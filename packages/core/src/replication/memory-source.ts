import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import * as input from '../support/input.ts';
import type { Change, ChangeBatch, Row, RowPage, Shape, Source, SourceSession } from './source.ts';

const PAGE_SIZE = 1000;

export interface MemorySourceOptions extends Shape {
  /** The field that names a row. Default `id`. */
  key?: string;
}

/** A table and its log, for unit tests. A position is the number of changes before it. */
export class MemorySource implements Source {
  readonly shape: Shape;
  readonly #key: string;
  readonly #origin: string = randomUUID();
  readonly #rows: Map<string, Row> = new Map();
  readonly #log: Change[] = [];
  readonly #bell: EventEmitter = new EventEmitter().setMaxListeners(0);

  constructor({ key = 'id', filter, map }: MemorySourceOptions) {
    this.#key = key;
    this.shape = { filter, map };
  }

  /** Inserts or replaces. */
  put(given: Row): void {
    const row = input.json(input.object(given, 'The row'), 'The row');
    const key = row[this.#key];
    if (typeof key !== 'string' && typeof key !== 'number') throw input.expected(this.#key, 'text or a number', key);
    const id = String(key);
    this.#append({ op: 'upsert', id, row, before: this.#rows.get(id) ?? null });
    this.#rows.set(id, row);
  }

  delete(id: string | number): void {
    this.#remove('delete', String(id));
  }

  /** As if to a history table. */
  move(id: string | number): void {
    this.#remove('move', String(id));
  }

  /** By id. */
  rows(): Map<string, Row> {
    return new Map(this.#rows);
  }

  async connect(): Promise<SourceSession> {
    return {
      origin: this.#origin,
      fields: {},
      head: async () => String(this.#log.length),
      covers: (position, other) => Number(position) >= Number(other),
      canFollow: async (position) => {
        if (!/^\d+$/.test(position)) throw input.expected('position', 'a number of changes', position);
        return Number(position) <= this.#log.length;
      },
      follow: (position, signal) => this.#follow(Number(position), signal),
      scan: async (cursor) => this.#scan(Number(cursor ?? 0)),
      fetch: async (ids) => this.#current(ids),
      close: async () => {},
    };
  }

  #remove(op: 'delete' | 'move', id: string): void {
    const row = this.#rows.get(id);
    this.#rows.delete(id);
    if (row) this.#append({ op, id, row });
  }

  #append(change: Change): void {
    this.#log.push(change);
    this.#bell.emit('change');
  }

  #current(ids: readonly string[]): Change[] {
    return ids.flatMap((id): Change[] => {
      const row = this.#rows.get(id);
      return row ? [{ op: 'upsert', id, row }] : [];
    });
  }

  /** Finds each row by the change that wrote it, since the log, unlike the table, keeps its order. */
  #scan(from: number): RowPage {
    const end = from + PAGE_SIZE;
    const live = this.#log.slice(from, end).filter(({ id, row }) => this.#rows.get(id) === row);
    return { rows: this.#current(live.map(({ id }) => id)), cursor: end < this.#log.length ? String(end) : undefined };
  }

  async *#follow(from: number, signal: AbortSignal): AsyncGenerator<ChangeBatch> {
    for (let next = from; !signal.aborted; ) {
      const changes = this.#log.slice(next, next + PAGE_SIZE);
      next += changes.length;
      if (changes.length > 0) yield { changes, position: String(next) };
      else await once(this.#bell, 'change', { signal }).catch(() => {});
    }
  }
}

/** A source for tests, which needs no server. */
export function memorySource(options: MemorySourceOptions = {}): MemorySource {
  return new MemorySource(options);
}
