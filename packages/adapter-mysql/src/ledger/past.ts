import {
  decodePostings,
  formatCursor,
  JOURNAL_START,
  type JournalPast,
  type LevelSums,
  parseCursor,
  type StoredLevel,
  type StoreJournal,
} from '@kucun/core/adapter';
import { startsWith } from '../database/sql.ts';
import type { Context } from './context.ts';
import { Fields } from './rows.ts';
import type { Session } from './session.ts';
import type { Tables } from './tables.ts';

/**
 * A batch is numbered just after it is decided, so only those under way at one moment, one for each connection, can be
 * out of order in time. This many in a row from before an instant mean that all earlier ones are too.
 */
const BATCHES_AT_ONCE = 5000;
const NONE = Number.MAX_SAFE_INTEGER;

/** One statement, so that a batch on its way to history is seen once. */
function inBoth({ journal, journalHistory }: Tables, select: (table: string) => string): string {
  return `(${select(journal)}) UNION ALL (${select(journalHistory)})`;
}

/** The lowest number and position of a batch decided after the instant. It walks back from the end, as times have no index. */
export async function firstLaterThan(
  session: Session,
  tables: Tables,
  at: number,
): Promise<{ batch: number; position: number }> {
  const summary = [
    'IFNULL(MIN(batch),0)',
    `IFNULL(MIN(IF(written_at>${at},batch,NULL)),${NONE})`,
    `IFNULL(MIN(IF(written_at>${at} AND last_position>0,last_position,NULL)),${NONE})`,
  ].join();
  const last = `ORDER BY batch DESC LIMIT ${BATCHES_AT_ONCE}`;
  for (let below = NONE, first = { batch: NONE, position: NONE }; ; ) {
    const recent = inBoth(
      tables,
      (table) => `SELECT batch,written_at,last_position FROM ${table} WHERE batch<${below} ${last}`,
    );
    const [row = ''] = await session.select(`SELECT ${session.pack(summary)} FROM (${recent} ${last}) recent`);
    const [lowest, batch, position] = row.split('\n').map(Number) as [number, number, number];
    if (batch === NONE) return first;
    [below, first] = [lowest, { batch, position: Math.min(first.position, position) }];
  }
}

export class MysqlPast implements JournalPast {
  readonly #context: Context;
  readonly #journal: Pick<StoreJournal, 'head'>;

  constructor(context: Context, journal: Pick<StoreJournal, 'head'>) {
    this.#context = context;
    this.#journal = journal;
  }

  async cursorAt(at: number): Promise<string> {
    const { pooled, tables } = this.#context;
    const head = await this.#journal.head();
    const { position: later } = await firstLaterThan(pooled, tables, at);
    if (later > parseCursor(head).position) return head;
    const earlier = inBoth(
      tables,
      (table) =>
        `SELECT last_position,mark FROM ${table} FORCE INDEX (placed) ` +
        `WHERE last_position BETWEEN 1 AND ${later - 1} ORDER BY last_position DESC LIMIT 1`,
    );
    const [before] = await pooled.select(
      `SELECT ${pooled.pack('last_position,mark')} FROM (${earlier}) earlier ORDER BY last_position DESC LIMIT 1`,
    );
    if (before === undefined) return JOURNAL_START;
    const fields = new Fields(before);
    return formatCursor(fields.number(), fields.rest());
  }

  async changedAt(levels: readonly StoredLevel[]): Promise<number[]> {
    const { pooled, tables } = this.#context;
    const batches = [...new Set(levels.map(({ level }) => level.link))].join();
    const rows = await pooled.select(
      inBoth(
        tables,
        (table) => `SELECT ${pooled.pack('batch,written_at')} FROM ${table} WHERE batch IN (${batches || 0})`,
      ),
    );
    const times = new Map(rows.map((row) => row.split('\n').map(Number) as [number, number]));
    return levels.map(({ level }) => times.get(level.link) ?? 0);
  }

  /** One statement, so that the levels and the journal are of one instant. */
  async sums(prefixes: readonly string[], timeoutMs: number): Promise<LevelSums> {
    const { database, pooled, tables } = this.#context;
    const within = prefixes.map((prefix) => `(${startsWith('name', prefix)})`).join(' OR ') || 'FALSE';
    // A key has a fourth part unless its status is the usual one, which is written as nothing.
    const saleable = "name NOT LIKE '%|%|%|%' OR name LIKE '%|'";
    const sums = `COUNT(*),IFNULL(SUM(${saleable}),0),IFNULL(SUM(on_hand),0)`;
    const sql =
      `SELECT 0,${pooled.pack(sums)} FROM ${tables.levels} FORCE INDEX (PRIMARY) WHERE (${within}) AND version>0 ` +
      `UNION ALL SELECT 1,last_position FROM ${tables.journalHead} ` +
      `UNION ALL SELECT 2,postings FROM ${tables.journal} FORCE INDEX (placed) WHERE last_position=0`;
    const rows = await database.withConnection((connection) => connection.rows(sql, timeoutMs));
    const part = (number: number): string[] =>
      rows.filter(([kind]) => Number(kind) === number).map(([, text]) => text as string);
    const [levels = 0, saleableLevels = 0, onHand = 0] = part(0).join().split('\n').map(Number);
    return {
      levels,
      saleable: saleableLevels,
      onHand,
      position: Number(part(1)[0]),
      unplaced: part(2).flatMap(decodePostings),
    };
  }
}
