import type { Archive, MovedBatch } from '@kucun/core';
import { chunks, DAY_MS, decodePostings, input, isSettled, parseCursor, type StoredRecord } from '@kucun/core/adapter';
import { Database, type MysqlOptions } from '../database/database.ts';
import { literals, NOW_MS } from '../database/sql.ts';
import { byVersion } from '../ledger/archived-records.ts';
import { Context } from '../ledger/context.ts';
import { firstPage, MysqlJournal } from '../ledger/journal.ts';
import { Fields } from '../ledger/rows.ts';
import type { Session } from '../ledger/session.ts';
import { byName } from '../ledger/state.ts';
import { checkedAge, checkedBatchSize, Transactions } from './transactions.ts';

const RECORDS_PER_STATEMENT = 500;
const HEADER_COLUMNS = 'batch,last_position,entries,bytes,mark,written_at';

export interface MysqlLedgerArchiveOptions extends MysqlOptions {
  /** At least a day. Default 90 days. */
  olderThanMs?: number;
  /** Journal entries in a transaction. Default 1,000. */
  batchSize?: number;
}

interface Header {
  readonly batch: number;
  readonly lastPosition: number;
  readonly entries: number;
  readonly bytes: number;
  readonly old: boolean;
}

function readHeader(row: string): Header {
  const [batch = 0, lastPosition = 0, entries = 0, bytes = 0, old] = row.split('\n').map(Number);
  return { batch, lastPosition, entries, bytes, old: old === 1 };
}

/** A place that is no cursor of ours may stand for any position. */
function positionOf(place: string): number {
  try {
    return parseCursor(place).position;
  } catch {
    return 0;
  }
}

/** Moves the start of the journal, and with it the bodies of the settled records that it was the last to write. */
class LedgerArchive implements Archive {
  readonly name: string;
  readonly #context: Context;
  readonly #olderThanMs: number;
  readonly #batchSize: number;

  constructor(options: MysqlLedgerArchiveOptions) {
    this.#context = new Context(new Database(input.object(options, 'The options')));
    this.name = `${this.#context.database.tablePrefix}journal`;
    this.#olderThanMs = checkedAge(options.olderThanMs ?? 90 * DAY_MS, DAY_MS);
    this.#batchSize = checkedBatchSize(options.batchSize);
  }

  async *batches(): AsyncGenerator<MovedBatch> {
    // This also gives positions to a journal that has never had a reader.
    const head = positionOf(await new MysqlJournal(this.#context).head());
    const transactions = new Transactions(this.#context.database);
    try {
      for (;;) {
        const old = await this.#oldest(head);
        const [reader, position] = await this.#slowestReader();
        // The batch that a cursor names stays too, since each read starts by checking it.
        const free = old.filter(({ lastPosition }) => lastPosition < position);
        const moved = free.length > 0 ? await transactions.run((session) => this.#move(session, free)) : 0;
        if (free.length < old.length) {
          return yield { moved, heldBack: `The journal reader ${JSON.stringify(reader)} is at position ${position}.` };
        }
        if (old.length === 0) return;
        yield { moved };
      }
    } finally {
      await transactions.close();
    }
  }

  /** The last batch always stays: it is the journal's head. */
  async #oldest(head: number): Promise<Header[]> {
    const { pooled, tables } = this.#context;
    const columns = pooled.pack(`batch,last_position,entries,bytes,written_at<${NOW_MS}-${this.#olderThanMs}`);
    const rows = await pooled.select(
      `SELECT ${columns} FROM ${tables.journal} FORCE INDEX (placed) ` +
        `WHERE last_position>0 AND last_position<${head} ORDER BY last_position LIMIT ${this.#batchSize}`,
    );
    const headers = firstPage(rows.map(readHeader), this.#batchSize);
    const young = headers.findIndex(({ old }) => !old);
    return young < 0 ? headers : headers.slice(0, young);
  }

  async #slowestReader(): Promise<[name: string, position: number]> {
    const { pooled, tables } = this.#context;
    let slowest: [string, number] = ['', Infinity];
    for (const row of await pooled.select(`SELECT ${pooled.pack('HEX(place),name')} FROM ${tables.readers}`)) {
      const fields = new Fields(row);
      const position = positionOf(Buffer.from(fields.text(), 'hex').toString());
      if (position < slowest[1]) slowest = [fields.rest(), position];
    }
    return slowest;
  }

  /** Gives the number of entries moved. Another run may have moved some of these batches since they were chosen. */
  async #move(session: Session, headers: readonly Header[]): Promise<number> {
    const { journal, journalHistory } = this.#context.tables;
    const from = `FROM ${journal} FORCE INDEX (PRIMARY) WHERE batch IN (${headers.map(({ batch }) => batch).join()})`;
    const postings = (await session.select(`SELECT postings ${from} ORDER BY batch FOR UPDATE`)).flatMap(
      decodePostings,
    );
    await session.run(
      `INSERT INTO ${journalHistory} (${HEADER_COLUMNS},postings) SELECT ${HEADER_COLUMNS},COMPRESS(postings) ${from}`,
    );
    await session.run(`DELETE ${journal} ${from}`);
    // Last, so that commands wait for these locks as briefly as can be.
    const settled = postings.flatMap(({ records }) => records).filter(isSettled);
    for (const records of chunks(settled, RECORDS_PER_STATEMENT)) await this.#moveBodies(session, records);
    return postings.length;
  }

  /** A record that has a later version goes with the posting that wrote that. */
  async #moveBodies(session: Session, records: readonly StoredRecord[]): Promise<void> {
    const { records: hot, recordsHistory } = this.#context.tables;
    const keys = await session.select(`SELECT name ${byVersion(hot, records)} AND body IS NOT NULL FOR UPDATE`);
    if (keys.length === 0) return;
    await session.run(
      `INSERT INTO ${recordsHistory} (name,version,body) SELECT name,version,body ${byName(hot, keys)}`,
    );
    await session.run(`UPDATE ${hot} FORCE INDEX (PRIMARY) SET body=NULL WHERE name IN (${literals(keys)})`);
  }
}

/** For `createArchiver`: the journal and settled records of a `mysqlStore` with the same pool and `tablePrefix`. */
export function mysqlLedgerArchive(options: MysqlLedgerArchiveOptions): Archive {
  return new LedgerArchive(options);
}
