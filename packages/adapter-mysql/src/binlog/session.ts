import { createHash } from 'node:crypto';
import { KucunError } from '@kucun/core';
import {
  type Change,
  type ChangeBatch,
  type Fields,
  type FieldType,
  invalidInput,
  type RowPage,
  type SourceSession,
} from '@kucun/core/adapter';
import { describe, type WantedTable } from './catalog.ts';
import { accessFaults, readSettings, settingFaults } from './checks.ts';
import { follow } from './follow.ts';
import { covers, GtidSet } from './gtid.ts';
import type { Server } from './server.ts';
import { Table } from './table.ts';

const FIRST_PAGE_SIZE = 100;
const PAGE_SIZE_MAX = 2000;
const PAGE_BYTES = 4 * 2 ** 20;
const SAMPLED_ROWS = 20;

/** `part` names a table, or its history. */
type Cursor = [part: string, afterId: string | null, limit: number];

interface Part {
  readonly name: string;
  readonly table: Table;
  readonly history: boolean;
}

/** Pages of wide rows are shorter. */
function nextLimit(rows: readonly Change[]): number {
  const step = Math.ceil(rows.length / SAMPLED_ROWS);
  const sample = rows.filter((_, index) => index % step === 0);
  const rowBytes = JSON.stringify(sample).length / sample.length;
  return Math.min(PAGE_SIZE_MAX, Math.ceil(PAGE_BYTES / rowBytes));
}

/** Columns of one name in several tables get a type that takes them all. */
function fieldsOf(tables: readonly Table[]): Fields {
  const fields = new Map<string, FieldType>();
  for (const [name, type] of tables.flatMap((table) => table.fields)) {
    const other = fields.get(name) ?? type;
    fields.set(name, other === type ? type : [other, type].includes('json') ? 'json' : 'text');
  }
  return Object.fromEntries(fields);
}

export class BinlogSession implements SourceSession {
  readonly origin: string;
  readonly fields: Fields;
  readonly covers: SourceSession['covers'] = covers;
  readonly #server: Server;
  readonly #tables: readonly Table[];
  readonly #mustBePrimary: boolean;

  private constructor(server: Server, origin: string, tables: readonly Table[], mustBePrimary: boolean) {
    this.#server = server;
    this.origin = origin;
    this.#tables = tables;
    this.#mustBePrimary = mustBePrimary;
    this.fields = fieldsOf(tables);
  }

  /** Names all that must change, at once. */
  static async open(server: Server, wanted: readonly WantedTable[], mustBePrimary: boolean): Promise<BinlogSession> {
    const settings = await readSettings(server);
    const databases = [...new Set(wanted.map(({ database }) => database))];
    const faults = [...settingFaults(settings), ...(await accessFaults(server, settings, databases))];
    const tables: Table[] = [];
    for (const one of wanted) {
      const found = await describe(server, settings, one);
      if (Array.isArray(found)) faults.push(...found);
      else tables.push(new Table({ ...found, idPrefix: wanted.length > 1 ? `${found.database}.${found.table}:` : '' }));
    }
    if (faults.length > 0) throw invalidInput(`MySQL is not ready to be replicated:\n- ${faults.join('\n- ')}`);
    return new BinlogSession(server, settings.get('server_uuid') ?? '', tables, mustBePrimary);
  }

  /** Hashed, since it is saved with every position and there may be hundreds of shards. */
  scope(withHistory: boolean): string {
    const read = this.#parts(withHistory).map(({ name, table, history }) =>
      JSON.stringify([name, history && table.definition.history]),
    );
    return createHash('sha256').update(read.sort().join()).digest('base64url');
  }

  async head(): Promise<string> {
    const { executed, writable } = await this.#server.state();
    if (writable || !this.#mustBePrimary) return executed;
    throw new KucunError('UNAVAILABLE', 'The MySQL server has become read-only. Looking for the new primary.');
  }

  async canFollow(position: string): Promise<boolean> {
    const wanted = new GtidSet(position);
    const [row] = await this.#server.rows<{ purged: string }>('SELECT @@GLOBAL.gtid_purged AS purged');
    return wanted.covers(new GtidSet(row?.purged ?? '')) && new GtidSet(await this.head()).covers(wanted);
  }

  follow(position: string, signal: AbortSignal): AsyncIterable<ChangeBatch> {
    return follow(this.#server, this.#tables, String(new GtidSet(position)), signal);
  }

  async scan(cursor: string | undefined, withHistory = false): Promise<RowPage> {
    const parts = this.#parts(withHistory);
    const saved = cursor === undefined ? undefined : (JSON.parse(cursor) as Cursor);
    // The tables may have been changed since the cursor was saved.
    const at = parts.findIndex(({ name }) => name === saved?.[0]);
    const [, afterId, limit] = saved && at >= 0 ? saved : ['', null, FIRST_PAGE_SIZE];
    const [part, next] = parts.slice(Math.max(at, 0)) as [Part, Part?];
    const rows = await part.table.page(this.#server, afterId ?? undefined, limit, part.history);
    const last = rows[limit - 1];
    const following: Cursor | undefined = last
      ? [part.name, last.id, nextLimit(rows)]
      : next && [next.name, null, FIRST_PAGE_SIZE];
    return { rows, cursor: following && JSON.stringify(following) };
  }

  async fetch(ids: readonly string[], withHistory = false): Promise<Change[]> {
    const found: Change[][] = [];
    for (const { table, history } of this.#parts(withHistory))
      found.push(await table.fetch(this.#server, ids, history));
    return found.flat();
  }

  close(): Promise<void> {
    return this.#server.close();
  }

  #parts(withHistory: boolean): Part[] {
    return this.#tables.flatMap((table) => [
      { name: table.name, table, history: false },
      ...(withHistory && table.definition.history ? [{ name: `${table.name} history`, table, history: true }] : []),
    ]);
  }
}
