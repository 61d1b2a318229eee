import {
  Batcher,
  changeOf,
  chunks,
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
import { readLevels } from './reads.ts';
import { Fields } from './rows.ts';
import { byName } from './state.ts';
import { shelvesOf } from './tables.ts';

const PLACED_AT_ONCE = 500;
const BATCHES_PER_SELECT = 20;
const PAGE_BYTES = 8 * 1024 * 1024;

interface BatchHeader {
  readonly batch: number;
  readonly lastPosition: number;
  readonly entries: number;
  readonly bytes: number;
  readonly mark: string;
}

interface Headers {
  readonly placed: BatchHeader[];
  readonly unplaced: boolean;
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
  bytesMax: number = PAGE_BYTES,
): Header[] {
  let [entries, bytes] = [0, 0];
  return headers.filter((header) => {
    const fits = entries < limit && bytes < bytesMax;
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
  /** Histories that are walked at once, as by a stocktake, share their reads. */
  readonly #links: Batcher<string, number>;
  readonly #batches: Batcher<number, readonly Posting[]>;

  constructor(context: Context) {
    const limits = { batchSizeMax: 2000, queueSizeMax: Infinity };
    this.#context = context;
    this.past = new MysqlPast(context, this);
    this.#links = new Batcher(async (keys) => {
      const levels = await readLevels(context.pooled, context.tables, keys);
      return keys.map((key) => levels.get(key)?.link ?? 0);
    }, limits);
    this.#batches = new Batcher((batches) => this.#readBatches(batches), limits);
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
    for (let batch = await this.#links.call(key); batch > 0; ) {
      const newestFirst = await this.#batches.call(batch);
      batch = 0;
      for (const posting of newestFirst) {
        const change = changeOf(posting, key);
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

  async #readBatches(batches: readonly number[]): Promise<(readonly Posting[])[]> {
    const found = new Map<number, Posting[]>();
    for (const some of chunks([...new Set(batches)], BATCHES_PER_SELECT)) {
      for (const [batch, { text }] of await this.#textsOf(some)) found.set(batch, decodePostings(text).reverse());
    }
    return batches.map((batch) => found.get(batch) ?? []);
  }

  /** The batch that holds `position` and those behind it, and whether any has no position yet. */
  async #headersFrom(position: number, limit: number): Promise<Headers> {
    const { journal, journalHistory } = this.#context.tables;
    const hot = await this.#headersIn([journal], position, limit);
    const [first] = hot.placed;
    if (!first || first.lastPosition - first.entries < Math.max(position, 1)) return hot;
    const { placed, unplaced } = await this.#headersIn([journal, journalHistory], position, limit);
    // Each table gives its first batch past the limit, which need not follow on.
    return {
      placed: placed.filter(({ lastPosition, entries }) => lastPosition - entries < position + limit),
      unplaced,
    };
  }

  /** One statement, so that a batch on its way to history is seen once. */
  async #headersIn(tables: readonly string[], position: number, limit: number): Promise<Headers> {
    const { pooled } = this.#context;
    const selects = tables.flatMap((table) => {
      const select = `SELECT ${pooled.pack(HEADER_COLUMNS)} FROM ${table} FORCE INDEX (placed) WHERE last_position`;
      const within = `${select} BETWEEN ${Math.max(position, 1)} AND ${position + limit}`;
      return [within, `${select}>${position + limit} ORDER BY last_position LIMIT 1`, `${select}=0 LIMIT 1`];
    });
    const headers = (await pooled.select(`(${selects.join(') UNION ALL (')})`)).map(readHeader);
    const placed = headers.filter(({ lastPosition }) => lastPosition > 0);
    return { placed: placed.sort((a, b) => a.lastPosition - b.lastPosition), unplaced: placed.length < headers.length };
  }

  async #textsOf(batches: readonly number[]): Promise<Map<number, { mark: string; text: string }>> {
    const { pooled, tables } = this.#context;
    const texts = new Map<number, { mark: string; text: string }>();
    for (const { table, postings } of shelvesOf(tables)) {
      const missing = batches.filter((batch) => !texts.has(batch));
      if (missing.length === 0) break;
      const select = `SELECT ${pooled.pack(`batch,mark,${postings}`)} FROM ${table} WHERE batch IN (${missing.join()})`;
      for (const fields of (await pooled.select(select)).map((row) => new Fields(row))) {
        texts.set(fields.number(), { mark: fields.text(), text: fields.rest() });
      }
    }
    return texts;
  }

  async #postingsOf(headers: readonly BatchHeader[]): Promise<PlacedPosting[]> {
    const texts = await this.#textsOf(headers.map(({ batch }) => batch));
    return headers.flatMap(({ batch, lastPosition, entries, mark }) => {
      const found = texts.get(batch);
      if (found?.mark !== mark) throw journalRewound(lastPosition);
      return decodePostings(found.text).map((posting, index): PlacedPosting => {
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
