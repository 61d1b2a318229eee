import { parseCursor } from '../store/cursor.ts';
import { isSaleableKey } from '../store/keys.ts';
import type {
  LevelChange,
  LevelState,
  LevelSums,
  Posting,
  PostingPage,
  StoredLevel,
  StoreJournal,
} from '../store/port.ts';
import { compareText, type Tally } from './rows.ts';
import type { SourceRequest } from './source.ts';

const POSTINGS_AT_ONCE = 2000;

/** No more than a row needs, since one is kept for each level that has changed and is not yet read. */
type Before = [onHand: number, reserved: number, incoming: number, version: number, link: number];

function stateBefore({ onHand, reserved, incoming, after }: LevelChange): Before {
  return [after.onHand - onHand, after.reserved - reserved, after.incoming - incoming, after.version - 1, after.link];
}

/** Puts scanned levels back to what they were at a cut, by undoing each one's first change behind it. */
export class Rewinder {
  readonly #journal: StoreJournal;
  readonly #query: SourceRequest['query'];
  readonly #isWanted: (key: string) => boolean;
  readonly #before: Map<string, Before> = new Map();
  #cursor: string;

  constructor(journal: StoreJournal, cut: string, query: SourceRequest['query'], isWanted: (key: string) => boolean) {
    this.#journal = journal;
    this.#cursor = cut;
    this.#query = query;
    this.#isWanted = isWanted;
  }

  /** Call it after the page was read. The scan has passed every key up to `passed` for good. */
  async rewind(page: readonly StoredLevel[], passed: string): Promise<readonly StoredLevel[]> {
    await this.#catchUp(passed);
    if (this.#before.size === 0) return page;
    const undone: { key: string; level: LevelState }[] = [];
    const levels = page.flatMap((stored) => {
      const { key, level } = stored;
      const before = this.#before.get(key);
      if (!before) return stored;
      this.#before.delete(key);
      const [onHand, reserved, incoming, version, link] = before;
      if (version === 0) return [];
      undone.push({ key, level: { ...level, onHand, reserved, incoming, version, link } });
      return undone.slice(-1);
    });
    const { past } = this.#journal;
    const times = past && undone.length > 0 ? await this.#query(() => past.changedAt(undone)) : [];
    for (const [index, one] of undone.entries()) one.level = { ...one.level, updatedAt: times[index] ?? 0 };
    return levels;
  }

  /** Takes from the sums all that they include from behind the cut. */
  async rewindSums({ levels, saleable, onHand, position, unplaced }: LevelSums): Promise<Tally> {
    const tally: Tally = { saleable, other: levels - saleable, onHandScaled: onHand };
    const undo = ({ changes }: Posting): void => {
      for (const { key, onHand, after } of changes) {
        if (!this.#isWanted(key)) continue;
        tally.onHandScaled -= onHand;
        if (after.version === 1) tally[isSaleableKey(key) ? 'saleable' : 'other']--;
      }
    };
    unplaced.forEach(undo);
    for await (const postings of this.#readUpTo(position)) {
      for (const placed of postings) if (placed.position <= position) undo(placed.posting);
    }
    return tally;
  }

  /** To the head as it is now, and not until a page is empty, which constant selling would put off for ever. */
  async #catchUp(passed: string): Promise<void> {
    const head = await this.#query(() => this.#journal.head());
    if (head === this.#cursor) return;
    for await (const postings of this.#readUpTo(parseCursor(head).position)) {
      for (const { posting } of postings) for (const change of posting.changes) this.#note(change, passed);
    }
  }

  /** Reads at least once, which fails if the database has gone back in time. */
  async *#readUpTo(position: number): AsyncGenerator<PostingPage['postings']> {
    do {
      const { postings, cursor } = await this.#query(() => this.#journal.read(this.#cursor, POSTINGS_AT_ONCE));
      if (postings.length === 0) return;
      yield postings;
      this.#cursor = cursor;
    } while (parseCursor(this.#cursor).position < position);
  }

  #note(change: LevelChange, passed: string): void {
    const { key } = change;
    // Stores order keys by bytes or as JavaScript does.
    if ((key <= passed && compareText(key, passed) <= 0) || this.#before.has(key) || !this.#isWanted(key)) return;
    this.#before.set(key, stateBefore(change));
  }
}
