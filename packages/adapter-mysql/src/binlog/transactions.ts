import type { Change, ChangeBatch } from '@kucun/core/adapter';
import { GtidSet } from './gtid.ts';
import { MOVES_TABLE } from './moves.ts';
import { mayChange } from './statements.ts';
import type { Table } from './table.ts';
import { adaptLoggedColumn, type Conversions, type Convert, convertRow, type LoggedColumn } from './values.ts';

const BATCH_SIZE = 1000;
const BATCH_BYTES = 2 * 2 ** 20;
/** The column behind an index on an expression. */
const HIDDEN = '!hidden!';
const XA_STATEMENT = /^XA (START|END|COMMIT|ROLLBACK) (\S+)/;

type Image = Record<string, unknown>;

/** What is used of the binlog reader's events. Each kind has its own few of these fields. */
export interface LogEvent {
  getTypeName(): string;
  size: number;
  sid: string;
  tag?: string;
  gno: number;
  query: string;
  schema: string;
  onePhase: boolean;
  tableId: number;
  schemaName: string;
  tableName: string;
  tableMap: Record<number, { columns: LoggedColumn[] }>;
  numberOfColumns: number;
  columns_present_bitmap: Buffer;
  columns_present_bitmap2?: Buffer;
  rows: Image[];
}

interface Layout {
  readonly table: Table;
  readonly conversions: Conversions;
  readonly hidden: readonly string[];
}

interface Transaction {
  readonly origin: string;
  readonly number: number;
  changes: Change[];
  /** By the id that the log gives a table. */
  readonly layouts: Map<number, Layout>;
  begun?: boolean;
  moving?: boolean;
  xid?: string;
  outdated?: string;
}

function isWhole(present: Buffer | undefined, columns: number): boolean {
  for (let at = 0; present && at < columns; at++) if (!((present[at >> 3] as number) & (1 << (at & 7)))) return false;
  return true;
}

function rowOf(image: Image, { conversions, hidden }: Layout): Image {
  for (const name of hidden) delete image[name];
  return convertRow(image, conversions);
}

/** Turns the binlog's events into changes, and keeps the position behind the last whole transaction. */
export class Transactions {
  readonly #tables: readonly Table[];
  readonly #position: GtidSet;
  /** The changes of XA transactions are logged when they are prepared, and count only once they commit. */
  readonly #prepared: Map<string, Change[]> = new Map();
  /** By the event that described the table. Making one changes the reader's columns, so it is done once. */
  readonly #layouts: WeakMap<LogEvent, Layout> = new WeakMap();
  #open: Transaction | undefined;
  #committed: Change[] | undefined;
  #bytes = 0;
  #last: Omit<ChangeBatch, 'changes'> | undefined;

  constructor(tables: readonly Table[], position: string) {
    this.#tables = tables;
    this.#position = new GtidSet(position);
  }

  /** Enough is waiting. */
  get full(): boolean {
    const open = this.#open?.xid ? 0 : (this.#open?.changes.length ?? 0);
    const count = (this.#committed?.length ?? 0) + open;
    return this.#last !== undefined || count >= BATCH_SIZE || (count > 0 && this.#bytes >= BATCH_BYTES);
  }

  /** Whole transactions, or else a part of one that is too large to hold. */
  take(): ChangeBatch | undefined {
    const changes = this.#committed;
    const open = this.#open;
    if (!changes && !this.full) return undefined;
    this.#committed = undefined;
    this.#bytes = 0;
    if (this.#last) return { changes: changes ?? [], ...this.#last };
    return changes ? { changes, position: String(this.#position) } : { changes: open?.changes.splice(0) ?? [] };
  }

  /** Nothing more can be read from here. */
  giveUp(outdated: string): void {
    this.#last ??= { outdated };
  }

  accept(event: LogEvent): void {
    if (this.#last) return;
    const type = event.getTypeName();
    const open = this.#open;
    if (type === 'Gtid') this.#begin(event);
    else if (type === 'AnonymousGtid') this.giveUp('a transaction was logged without a GTID');
    else if (!open) return;
    else if (type === 'Xid') this.#commit(open);
    else if (type === 'Query') this.#statement(open, event);
    else if (type === 'TableMap') this.#describe(open, event);
    else if (type === 'XaPrepare') this.#prepare(open, event);
    else if (type === 'WriteRows' || type === 'UpdateRows' || type === 'DeleteRows') this.#rows(open, type, event);
  }

  #begin({ sid, tag, gno }: LogEvent): void {
    if (this.#open) this.giveUp('a transaction in the binlog has no end');
    this.#open = { origin: tag ? `${sid}:${tag}` : sid, number: Number(gno), changes: [], layouts: new Map() };
  }

  #commit({ origin, number, changes, outdated }: Transaction): void {
    this.#position.add(origin, number);
    this.#open = undefined;
    this.#committed ??= [];
    for (const change of changes) this.#committed.push(change);
    if (outdated !== undefined) this.#last = { outdated, position: String(this.#position) };
  }

  #prepare(open: Transaction, { onePhase }: LogEvent): void {
    if (!onePhase) this.#prepared.set(open.xid ?? '', open.changes.splice(0));
    this.#commit(open);
  }

  #statement(open: Transaction, { query, schema }: LogEvent): void {
    if (query === 'BEGIN') {
      open.begun = true;
      return;
    }
    const [, step, xid] = XA_STATEMENT.exec(query) ?? [];
    const isEnd = query === 'COMMIT' || query === 'ROLLBACK';
    if (step === 'START') Object.assign(open, { begun: true, xid });
    else if (step === 'COMMIT' || step === 'ROLLBACK') this.#resolve(open, step, xid ?? '');
    else if (query.startsWith('ROLLBACK') && open.layouts.size > 0)
      open.outdated = 'rows were logged and then rolled back';
    else if (!isEnd) {
      const table = this.#tables.find(({ definition }) => mayChange(query, schema, definition));
      if (table) open.outdated = `${table.name} was altered, truncated or changed by a statement that logged no rows`;
    }
    if (isEnd || !open.begun) this.#commit(open);
  }

  #resolve(open: Transaction, step: string, xid: string): void {
    const changes = this.#prepared.get(xid);
    this.#prepared.delete(xid);
    if (step === 'ROLLBACK') return;
    if (changes) open.changes = changes;
    else open.outdated = 'an XA transaction committed that was prepared before the saved position';
  }

  #describe(open: Transaction, event: LogEvent): void {
    if (event.tableName === MOVES_TABLE) open.moving = true;
    const layout = this.#layouts.get(event) ?? this.#layoutOf(event);
    if (!layout) return;
    this.#layouts.set(event, layout);
    open.layouts.set(event.tableId, layout);
  }

  #layoutOf({ tableId, tableMap, schemaName, tableName }: LogEvent): Layout | undefined {
    const table = this.#tables.find(
      ({ definition }) => definition.table === tableName && definition.database === schemaName,
    );
    if (!table) return undefined;
    const columns = tableMap[tableId]?.columns ?? [];
    const conversions: [string, Convert][] = [];
    const hidden: string[] = [];
    for (const column of columns) {
      const convert = adaptLoggedColumn(column);
      if (column.name.startsWith(HIDDEN)) hidden.push(column.name);
      else if (convert) conversions.push([column.name, convert]);
    }
    const hasKey = table.definition.key.every((part) => columns.some(({ name }) => name === part.name));
    if (!hasKey) this.giveUp(`the primary key of ${table.name} has changed`);
    return { table, conversions, hidden };
  }

  #rows(open: Transaction, type: string, event: LogEvent): void {
    const layout = open.layouts.get(event.tableId);
    if (!layout) return;
    const { numberOfColumns: columns } = event;
    if (!isWhole(event.columns_present_bitmap, columns) || !isWhole(event.columns_present_bitmap2, columns)) {
      open.outdated = `a session wrote to ${layout.table.name} with a binlog_row_image other than FULL`;
      return;
    }
    this.#bytes += event.size;
    const { table } = layout;
    for (const image of event.rows) {
      const row = rowOf(type === 'UpdateRows' ? (image.after as Image) : image, layout);
      const id = table.idOf(row);
      if (type === 'DeleteRows') {
        open.changes.push({ op: open.moving ? 'move' : 'delete', id, row, table: table.name });
        continue;
      }
      const before = type === 'UpdateRows' ? rowOf(image.before as Image, layout) : null;
      const idBefore = before ? table.idOf(before) : id;
      if (before && idBefore !== id) open.changes.push({ op: 'delete', id: idBefore, row: before, table: table.name });
      open.changes.push({ op: 'upsert', id, row, table: table.name, before: idBefore === id ? before : null });
    }
  }
}
