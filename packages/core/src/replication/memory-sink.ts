import { randomUUID } from 'node:crypto';
import { chunks } from '../support/pages.ts';
import type { Rejection, Sink, SinkDraft, StoredRow, Write } from './sink.ts';
import type { Row } from './source.ts';

const PAGE_SIZE = 1000;

export interface MemorySinkOptions {
  /** Gives the cause for a row that is to be rejected. */
  reject?(row: Row): string | undefined;
}

/** An index for unit tests. */
export class MemorySink implements Sink {
  readonly #identity: string = randomUUID();
  readonly #reject: MemorySinkOptions['reject'];
  /** Deletes included. */
  #latest: Map<string, Write> = new Map();

  constructor({ reject }: MemorySinkOptions) {
    this.#reject = reject;
  }

  /** By id. */
  rows(): Map<string, Row> {
    return new Map(this.#stored().map(({ id, row }) => [id, row]));
  }

  async prepare(): Promise<string> {
    return this.#identity;
  }

  async write(writes: readonly Write[]): Promise<Rejection[]> {
    return this.#apply(this.#latest, writes);
  }

  async get(ids: readonly string[]): Promise<StoredRow[]> {
    return ids.map((id) => this.#latest.get(id)).filter(isStored);
  }

  async *ids(): AsyncGenerator<readonly string[]> {
    const ids = this.#stored().flatMap(({ id, moved }) => (moved ? [] : [id]));
    yield* chunks(ids, PAGE_SIZE);
  }

  async draft(): Promise<SinkDraft> {
    const next = new Map([...this.#latest].filter(([, { moved, row }]) => moved || !row));
    return {
      write: async (writes) => this.#apply(next, writes),
      publish: async () => {
        this.#latest = next;
      },
    };
  }

  #stored(): StoredRow[] {
    return [...this.#latest.values()].filter(isStored);
  }

  #apply(latest: Map<string, Write>, writes: readonly Write[]): Rejection[] {
    const rejections: Rejection[] = [];
    for (const write of writes) {
      if (write.version < (latest.get(write.id)?.version ?? 0)) continue;
      const cause = write.row ? this.#reject?.(write.row) : undefined;
      if (cause === undefined) latest.set(write.id, write);
      else rejections.push({ id: write.id, cause });
    }
    return rejections;
  }
}

function isStored(write: Write | undefined): write is StoredRow {
  return Boolean(write?.row);
}

/** A sink for tests, which needs no server. */
export function memorySink(options: MemorySinkOptions = {}): MemorySink {
  return new MemorySink(options);
}
