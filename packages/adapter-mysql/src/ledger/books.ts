import { setImmediate } from 'node:timers/promises';
import {
  type Books,
  decodePostings,
  type Posting,
  pages,
  readAhead,
  type StoredLevel,
  type StoredRecord,
} from '@kucun/core/adapter';
import type { Context } from './context.ts';
import { firstPage } from './journal.ts';
import { firstLaterThan } from './past.ts';
import { scanLevels, scanRecords } from './reads.ts';
import { Fields } from './rows.ts';
import { ownSession, type Session } from './session.ts';
import { type Shelf, shelvesOf } from './tables.ts';

/** Larger pages outlive the young heap, which costs both time and memory. */
const PAGE_SIZE = 2000;
const PAGE_BYTES = 2 ** 20;
/** A page of large postings takes hundreds of milliseconds, in which the host could answer nothing. */
const TURN_MS = 10;
/** A batch is dated by MySQL, but what Redis decided is dated by Redis, whose clock may be ahead. */
const CLOCK_SKEW_MS = 3_600_000;

async function* postingsBehind(
  session: Session,
  { table, postings }: Shelf,
  afterBatch: number,
): AsyncGenerator<{ postings: Posting[]; link: number }> {
  for (let [last, turnAt] = [afterBatch, performance.now()]; ; ) {
    const behind = `FROM ${table} FORCE INDEX (PRIMARY) WHERE batch>${last}`;
    const sizes = await session.select(`SELECT ${session.pack('entries,bytes')} ${behind} ORDER BY batch LIMIT 500`);
    const headers = sizes
      .map((row) => new Fields(row))
      .map((size) => ({ entries: size.number(), bytes: Number(size.rest()) }));
    const count = firstPage(headers, PAGE_SIZE, PAGE_BYTES).length;
    if (count === 0) return;
    for (const row of await session.select(
      `SELECT ${session.pack(`batch,${postings}`)} ${behind} ORDER BY batch LIMIT ${count}`,
    )) {
      const fields = new Fields(row);
      last = fields.number();
      yield { postings: decodePostings(fields.rest()), link: last };
      if (performance.now() - turnAt < TURN_MS) continue;
      await setImmediate();
      turnAt = performance.now();
    }
  }
}

/** Lends `work` the books as of one snapshot, which locks nothing but keeps one connection. */
export function auditBooks<Result>(context: Context, work: (books: Books) => Promise<Result>): Promise<Result> {
  const { tables } = context;
  return context.database.withConnection(async (connection) => {
    const session = await context.vetted(ownSession(connection));
    await session.run('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ');
    await session.run('START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY');
    const result = await work({
      levels: (prefix) =>
        readAhead(
          pages<StoredLevel>(PAGE_SIZE, (last, limit) =>
            scanLevels(session, tables, { prefix, after: last?.key, limit }),
          ),
        ),
      records: (prefix) =>
        pages<StoredRecord>(PAGE_SIZE, (last, limit) =>
          scanRecords(session, tables, { prefix, after: last?.key, limit }),
        ),
      async *postings(since) {
        const first = since === undefined ? 1 : (await firstLaterThan(session, tables, since - CLOCK_SKEW_MS)).batch;
        for (const shelf of shelvesOf(tables).reverse()) yield* postingsBehind(session, shelf, first - 1);
      },
    });
    await session.run('COMMIT');
    return result;
  });
}
