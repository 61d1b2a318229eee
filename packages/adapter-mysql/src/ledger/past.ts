import {
  formatCursor,
  invalidInput,
  JOURNAL_START,
  type JournalPast,
  parseCursor,
  type StoredLevel,
  type StoreJournal,
} from '@kucun/core/adapter';
import type { Context } from './context.ts';
import { Fields } from './rows.ts';

/**
 * A batch is numbered just after it is decided, so only those under way at one moment, one for each connection, can be
 * out of order in time. This many in a row from before an instant mean that all earlier ones are too.
 */
const BATCHES_AT_ONCE = 5000;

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
    const later = await this.#firstLaterThan(at);
    if (later > parseCursor(head).position) return head;
    const from = `FROM ${tables.journal} FORCE INDEX (placed) WHERE last_position`;
    const [before] = await pooled.select(
      `SELECT ${pooled.pack('last_position,mark')} ${from} BETWEEN 1 AND ${later - 1} ORDER BY last_position DESC LIMIT 1`,
    );
    if (before !== undefined) {
      const fields = new Fields(before);
      return formatCursor(fields.number(), fields.rest());
    }
    if ((await pooled.select(`SELECT batch ${from}=${later} AND entries=${later}`)).length > 0) return JOURNAL_START;
    throw invalidInput('at must not be in the part of the journal that has been archived.');
  }

  async changedAt(levels: readonly StoredLevel[]): Promise<number[]> {
    const { pooled, tables } = this.#context;
    const batches = [...new Set(levels.map(({ level }) => level.link))].join();
    const rows = await pooled.select(
      `SELECT ${pooled.pack('batch,written_at')} FROM ${tables.journal} WHERE batch IN (${batches || 0})`,
    );
    const times = new Map(rows.map((row) => row.split('\n').map(Number) as [number, number]));
    return levels.map(({ level }) => times.get(level.link) ?? 0);
  }

  /** The lowest position of a batch decided after the instant. It walks back from the end, as times have no index. */
  async #firstLaterThan(at: number): Promise<number> {
    const { pooled, tables } = this.#context;
    const none = Number.MAX_SAFE_INTEGER;
    const summary = `IFNULL(MIN(batch),0),IFNULL(MAX(written_at),0),IFNULL(MIN(IF(written_at>${at} AND last_position>0,last_position,NULL)),${none})`;
    for (let [below, first] = [none, none]; ; ) {
      const [row = ''] = await pooled.select(
        `SELECT ${pooled.pack(summary)} FROM (SELECT batch,written_at,last_position FROM ${tables.journal} ` +
          `WHERE batch<${below} ORDER BY batch DESC LIMIT ${BATCHES_AT_ONCE}) recent`,
      );
      const [lowest, latest, position] = row.split('\n').map(Number) as [number, number, number];
      if (latest <= at) return first;
      [below, first] = [lowest, Math.min(first, position)];
    }
  }
}
