import {
  Batcher,
  decodePostings,
  formatCursor,
  JOURNAL_START,
  journalRewound,
  type PlacedPosting,
  type Posting,
  type PostingPage,
  parseCursor,
  type StoreJournal,
} from '@kucun/core/adapter';
import { literal } from '../database/sql.ts';
import type { Context } from './context.ts';
import { MysqlPast } from './past.ts';
import { Fields } from './rows.ts';
import { byName } from './state.ts';

const PLACED_AT_ONCE = 500;
const PAGE_BYTES = 8 * 1024 * 1024;

interface BatchHeader {
  readonly batch: number;
  readonly lastPosition: number;
  readonly entries: number;
  readonly bytes: number;
  readonly mark: string;
}

const HEADER_COLUMNS = 'batch,last_position,entries,bytes,mark';

function readHeader(row: string): BatchHeader {
  const fields = new Fields(row);
  return {
    batch: fields.number(),
    lastPosition: fields.number(),
    entries: fields.number(),
    bytes: fields.number(),
    mark: fields.rest(),
  };
}

/** As many batches as hold `limit` entries or a page's bytes, and at least one. */
export function firstPage<Header extends { entries: number; bytes: number }>(
  headers: readonly Header[],
  limit: number,
): Header[] {
  let [entries, bytes] = [0, 0];
  return headers.filter((header) => {
    const fits = entries < limit && bytes < PAGE_BYTES;
    entries += header.entries;
    bytes += header.bytes;
    return fits;
  });
}

/**
 * Batch numbers commit out of order, so a reader that went by them would skip late commits. Instead, readers give batches
 * their positions once they are committed. Writers never wait for that, and an open transaction holds nobody up.
 */
export class MysqlJournal implements StoreJournal {
  readonly past: MysqlPast;
  readonly #context: Context;
  readonly #placing: Batcher<void, boolean>;

  constructor(context: Context) {
    this.#context = context;
    this.past = new MysqlPast(context, this);
    this.#placing = new Batcher(async (calls) => new Array(calls.length).fill(await this.#placeSome()), {
      batchSizeMax: Infinity,
      queueSizeMax: Infinity,
    });
  }

  async read(after: string, limit: number): Promise<PostingPage> {
    const { position, mark } = parseCursor(after);
    let headers = await this.#headersFrom(position, limit);
    if (headers.unplaced && (headers.placed.at(-1)?.lastPosition ?? 0) < position + limit) {
      await this.#placing.call();
      headers = await this.#headersFrom(position, limit);
    }
    if (position > 0 && headers.placed[0]?.mark !== mark) throw journalRewound(position);
    const ahead = headers.placed.filter(({ lastPosition }) => lastPosition > position);
    const postings = (await this.#postingsOf(firstPage(ahead, limit + (ahead[0]?.entries ?? 0))))
      .filter((placed) => placed.position > position)
      .slice(0, limit);
    return { postings, cursor: postings.at(-1)?.cursor ?? after };
  }

  async head(): Promise<string> {
    const { pooled, tables } = this.#context;
    while (await this.#placing.call());
    const [row] = await pooled.select(
      `SELECT ${pooled.pack(HEADER_COLUMNS)} FROM ${tables.journal} FORCE INDEX (placed) WHERE last_position>0 ORDER BY last_position DESC LIMIT 1`,
    );
    if (row === undefined) return JOURNAL_START;
    const { lastPosition, mark } = readHeader(row);
    return formatCursor(lastPosition, mark);
  }

  /** A level points to its last batch, and each change in that to the batch before, so history needs no index. */
  async *history(key: string): AsyncGenerator<Posting> {
    const { pooled, tables } = this.#context;
    const [last = '0'] = await pooled.select(`SELECT last_batch ${byName(tables.levels, [key])}`);
    for (let batch = Number(last); batch > 0; ) {
      const [text = '[]'] = await pooled.select(`SELECT postings FROM ${tables.journal} WHERE batch=${batch}`);
      batch = 0;
      for (const posting of decodePostings(text).reverse()) {
        const change = posting.changes.find((candidate) => candidate.key === key);
        if (!change) continue;
        batch = change.after.link;
        yield posting;
      }
    }
  }

  async loadCursor(reader: string): Promise<string | undefined> {
    const { pooled, tables } = this.#context;
    return (await pooled.select(`SELECT place ${byName(tables.readers, [reader])}`))[0];
  }

  async saveCursor(reader: string, cursor: string | undefined): Promise<void> {
    const { pooled, tables } = this.#context;
    await pooled.run(
      cursor === undefined
        ? `DELETE FROM ${tables.readers} WHERE name=${literal(reader)}`
        : `INSERT INTO ${tables.readers} (name,place) VALUES (${literal(reader)},${literal(cursor)}) ON DUPLICATE KEY UPDATE place=VALUES(place)`,
    );
  }

  /** The batch that holds `position` and those behind it, and whether any has no position yet. */
  async #headersFrom(position: number, limit: number): Promise<{ placed: BatchHeader[]; unplaced: boolean }> {
    const { pooled, tables } = this.#context;
    const select = `SELECT ${pooled.pack(HEADER_COLUMNS)} FROM ${tables.journal} FORCE INDEX (placed) WHERE last_position`;
    const within = `${select} BETWEEN ${Math.max(position, 1)} AND ${position + limit}`;
    const next = `${select}>${position + limit} ORDER BY last_position LIMIT 1`;
    const headers = (await pooled.select(`(${within}) UNION ALL (${next}) UNION ALL (${select}=0 LIMIT 1)`)).map(
      readHeader,
    );
    const placed = headers.filter(({ lastPosition }) => lastPosition > 0);
    return { placed: placed.sort((a, b) => a.lastPosition - b.lastPosition), unplaced: placed.length < headers.length };
  }

  async #postingsOf(headers: readonly BatchHeader[]): Promise<PlacedPosting[]> {
    if (headers.length === 0) return [];
    const { pooled, tables } = this.#context;
    const batches = headers.map(({ batch }) => batch).join();
    const rows = await pooled.select(
      `SELECT ${pooled.pack('batch,mark,postings')} FROM ${tables.journal} WHERE batch IN (${batches})`,
    );
    const texts = new Map(
      rows.map((row) => new Fields(row)).map((fields) => [`${fields.text()}.${fields.text()}`, fields.rest()]),
    );
    return headers.flatMap(({ batch, lastPosition, entries, mark }) => {
      const text = texts.get(`${batch}.${mark}`);
      if (text === undefined) throw journalRewound(lastPosition);
      return decodePostings(text).map((posting, index): PlacedPosting => {
        const position = lastPosition - entries + index + 1;
        return { posting, position, cursor: formatCursor(position, mark) };
      });
    });
  }

  /**
   * Gives positions to committed batches, by their number: a batch gets its number while it holds its locks, so that order
   * is right for every level. True if more may be left from before the call.
   */
  async #placeSome(): Promise<boolean> {
    const { pooled, tables } = this.#context;
    const rows = await pooled.select(
      `SELECT ${pooled.pack(`batch,(SELECT last_position FROM ${tables.journalHead} WHERE id=1),entries,bytes,mark`)} ` +
        `FROM ${tables.journal} FORCE INDEX (placed) WHERE last_position=0 ORDER BY batch LIMIT ${PLACED_AT_ONCE}`,
    );
    const headers = rows.map(readHeader);
    const start = headers[0]?.lastPosition;
    if (start === undefined) return false;
    let position = start;
    const cases: string[] = [];
    for (const { batch, entries } of headers) {
      position += entries;
      cases.push(`WHEN ${batch} THEN ${position}`);
    }
    // One statement, so that a reader which freezes holds no lock. It does nothing if another reader was first.
    const written = await pooled.run(
      `UPDATE ${tables.journalHead} head STRAIGHT_JOIN ${tables.journal} journal FORCE INDEX (PRIMARY) ` +
        `SET head.last_position=${position},journal.last_position=CASE journal.batch ${cases.join(' ')} END ` +
        `WHERE head.id=1 AND head.last_position=${start} AND journal.batch IN (${headers.map(({ batch }) => batch).join()})`,
    );
    return headers.length === PLACED_AT_ONCE || written?.affectedRows === 0;
  }
}
