import { randomUUID } from 'node:crypto';
import { formatCursor, journalRewound, parseCursor } from './cursor.ts';
import type { JournalPast, PlacedPosting, Posting, PostingPage, StoreJournal } from './port.ts';

export class MemoryJournal implements StoreJournal {
  readonly past: JournalPast = {
    cursorAt: async (at) => {
      const later = this.#postings.findIndex((posting) => posting.at > at);
      return formatCursor(later < 0 ? this.#postings.length : later, this.#mark);
    },
    changedAt: async (levels) => levels.map(({ key, level }) => this.#histories.get(key)?.[level.version - 1]?.at ?? 0),
  };
  readonly #mark: string = randomUUID().slice(0, 8);
  readonly #postings: Posting[] = [];
  readonly #histories: Map<string, Posting[]> = new Map();
  readonly #cursors: Map<string, string> = new Map();

  append(posting: Posting): void {
    this.#postings.push(posting);
    for (const { key } of posting.changes) {
      const history = this.#histories.get(key);
      if (history) history.push(posting);
      else this.#histories.set(key, [posting]);
    }
  }

  all(): Posting[] {
    return [...this.#postings];
  }

  async read(after: string, limit: number): Promise<PostingPage> {
    const { position, mark } = parseCursor(after);
    if (position > 0 && (mark !== this.#mark || position > this.#postings.length)) throw journalRewound(position);
    const postings = this.#postings.slice(position, position + limit).map(
      (posting, index): PlacedPosting => ({
        posting,
        position: position + index + 1,
        cursor: formatCursor(position + index + 1, this.#mark),
      }),
    );
    return { postings, cursor: postings.at(-1)?.cursor ?? after };
  }

  async head(): Promise<string> {
    return formatCursor(this.#postings.length, this.#mark);
  }

  async *history(key: string): AsyncGenerator<Posting> {
    const history = this.#histories.get(key) ?? [];
    for (let index = history.length - 1; index >= 0; index--) yield history[index] as Posting;
  }

  async loadCursor(reader: string): Promise<string | undefined> {
    return this.#cursors.get(reader);
  }

  async saveCursor(reader: string, cursor: string | undefined): Promise<void> {
    if (cursor === undefined) this.#cursors.delete(reader);
    else this.#cursors.set(reader, cursor);
  }
}
