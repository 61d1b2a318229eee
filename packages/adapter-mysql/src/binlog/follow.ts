import { randomInt } from 'node:crypto';
import type { EventEmitter } from 'node:events';
import { type ChangeBatch, messageOf } from '@kucun/core/adapter';
import { sever } from '../database/connection.ts';
import { MOVES_TABLE } from './moves.ts';
import { eventTypeOf, framingOf, type Packet } from './packets.ts';
import { type Server, sourceFailed } from './server.ts';
import type { Table } from './table.ts';
import { TableMaps } from './table-maps.ts';
import { type LogEvent, Transactions } from './transactions.ts';

const SIGNS_OF_LIFE = 5;
const NS_PER_MS = 1_000_000;
/** Events that stand for changed rows, and that the reader passes over in silence. */
const UNREAD_EVENTS: Readonly<Record<number, string>> = {
  18: 'a session logged LOAD DATA as a statement',
  26: 'the server noted that changes are missing from its log',
};
/** The reader tells events apart by the names of its classes, which a host's bundler may change. */
const CLASS_NAMES: Readonly<Record<number, string>> = {
  2: 'Query',
  16: 'Xid',
  19: 'TableMap',
  30: 'WriteRows',
  31: 'UpdateRows',
  32: 'DeleteRows',
  33: 'Gtid',
  34: 'AnonymousGtid',
  38: 'XaPrepare',
};
const RENAMED =
  "a bundler has renamed the binlog reader's classes: have it keep names, or leave kucun out of the bundle";

interface Link extends EventEmitter {
  query(sql: string, done: (error: unknown) => void): void;
  pause(): void;
  resume(): void;
  destroy(): void;
  stream: EventEmitter & { destroy(): void };
}

/** The command that takes the server's packets. `binlogData` gives the method for the next one. */
interface Dump {
  onResult?: (error: unknown) => void;
  binlogData(packet: Packet, link: Link): unknown;
}

/** What is used of @vlasky/zongji. Some of it is not in its manual, which is why one version is built in. */
interface LogReader extends EventEmitter {
  connection: Link | null;
  ctrlConnection: Link | null;
  stopped: boolean;
  useChecksum: boolean;
  _executedGtids: unknown;
  BinlogClass: { prototype: Dump };
  start(options: object): void;
}

function schemaFilter(tables: readonly Table[]): Record<string, string[]> {
  const filter: Record<string, string[]> = Object.create(null);
  for (const { database, table } of tables.map(({ definition }) => definition)) {
    filter[database] = [...(filter[database] ?? [MOVES_TABLE]), table];
  }
  return filter;
}

/** One replication connection, which reads only as fast as its batches are taken. */
class Tail {
  readonly #reader: LogReader;
  readonly #transactions: Transactions;
  readonly #silence: NodeJS.Timeout;
  #paused = false;
  /** Of the packet that is being read. */
  #eventType = 0;
  #failure: unknown;
  #onNews: (() => void) | undefined;

  constructor(reader: LogReader, transactions: Transactions, timeoutMs: number) {
    this.#reader = reader;
    this.#transactions = transactions;
    const silent = (): void => void (this.#paused || this.#fail(new Error(`no sign of life for ${timeoutMs} ms`)));
    // A busy process has its timers run before its sockets are read, so look once more after that.
    this.#silence = setTimeout(() => {
      const link = reader.connection?.stream as { bytesRead?: number } | undefined;
      const bytesRead = link?.bytesRead;
      setImmediate(() => link?.bytesRead === bytesRead && silent());
    }, timeoutMs);
    reader.on('ready', () => this.#ready(timeoutMs));
    reader.on('binlog', (event: LogEvent) => this.#accept(event));
    reader.on('error', (error: Error) => this.#explain(error));
  }

  async *batches(signal: AbortSignal): AsyncGenerator<ChangeBatch> {
    const wake = (): void => this.#wake();
    signal.addEventListener('abort', wake);
    try {
      while (!signal.aborted) {
        const batch = this.#transactions.take();
        if (batch) yield batch;
        else if (this.#failure) throw sourceFailed(this.#failure);
        else await this.#more();
        if (batch?.outdated !== undefined) return;
      }
    } finally {
      signal.removeEventListener('abort', wake);
      this.#close();
    }
  }

  #more(): Promise<void> {
    return new Promise((resolve) => {
      this.#onNews = resolve;
      if (!this.#paused) return;
      this.#paused = false;
      this.#silence.refresh();
      this.#reader.connection?.resume();
    });
  }

  /** Once for each wait: Node reports every further call of a promise's `resolve`, at the cost of reading an event. */
  #wake(): void {
    this.#onNews?.();
    this.#onNews = undefined;
  }

  #ready(timeoutMs: number): void {
    const { connection, ctrlConnection, BinlogClass } = this.#reader;
    const fail = (error: unknown): void => void (error && this.#fail(error));
    // Without it, an error from the server would be thrown where nobody can catch it.
    BinlogClass.prototype.onResult = fail;
    const periodNs = Math.ceil(timeoutMs / SIGNS_OF_LIFE) * NS_PER_MS;
    // A sink that is slow for an hour makes us stop reading, which is no reason to hang up.
    const settings = `@master_heartbeat_period=${periodNs}, @source_heartbeat_period=${periodNs}, net_write_timeout=3600`;
    connection?.query(`SET ${settings}`, fail);
    connection?.stream.on('data', () => this.#silence.refresh());
    // It would look up today's columns for rows whose own are not logged, and so misname them.
    sever(ctrlConnection);
    this.#reader.ctrlConnection = null;
    // We keep the position ourselves.
    this.#reader._executedGtids = null;
    this.#screenPackets(BinlogClass.prototype);
  }

  /** Known tables are not read again, and what the reader cannot read is noticed. */
  #screenPackets(dump: Dump): void {
    const [read, tableMaps] = [dump.binlogData, new TableMaps()];
    const checksumBytes = this.#reader.useChecksum ? 4 : 0;
    const accept = (event: LogEvent): void => this.#accept(event);
    const screen = (packet: Packet): void => this.#screen(packet);
    this.#reader.on('binlog', (event: LogEvent) => event.tableName !== undefined && tableMaps.remember(event));
    dump.binlogData = function (packet: Packet, link: Link): unknown {
      screen(packet);
      const known = framingOf(packet, checksumBytes) ?? tableMaps.recall(packet, checksumBytes);
      if (!known) return read.call(this, packet, link);
      accept(known);
      return dump.binlogData;
    };
  }

  #screen(packet: Packet): void {
    this.#eventType = eventTypeOf(packet);
    const unread = UNREAD_EVENTS[this.#eventType];
    if (unread) this.#transactions.giveUp(unread);
  }

  #accept(event: LogEvent): void {
    const className = CLASS_NAMES[this.#eventType];
    if (className && className !== event.getTypeName()) this.#fail(new Error(RENAMED));
    if (this.#failure) return;
    try {
      this.#transactions.accept(event);
    } catch (error) {
      this.#explain(error as Error);
    }
    if (this.#transactions.full && !this.#paused) {
      this.#paused = true;
      this.#reader.connection?.pause();
    }
    this.#wake();
  }

  /** The connection's errors have a code or are fatal. Any other would come again at the same place. */
  #explain(error: Error & { code?: string; fatal?: boolean }): void {
    const isOfLink = error.fatal || (error.code !== undefined && !(error instanceof RangeError));
    if (isOfLink) this.#fail(error);
    else if (error.message.startsWith('Control connection'))
      this.#transactions.giveUp('binlog_row_metadata was not FULL');
    else this.#transactions.giveUp(`a binlog event could not be read (${messageOf(error)})`);
    this.#wake();
  }

  #fail(error: unknown): void {
    this.#failure ??= error;
    this.#wake();
  }

  /** Not the reader's own stop(), which sends a KILL that behind a proxy could hit someone else's connection. */
  #close(): void {
    clearTimeout(this.#silence);
    this.#reader.stopped = true;
    sever(this.#reader.connection);
    sever(this.#reader.ctrlConnection);
  }
}

export async function* follow(
  server: Server,
  tables: readonly Table[],
  position: string,
  signal: AbortSignal,
): AsyncGenerator<ChangeBatch> {
  const { default: Zongji } = await import('@vlasky/zongji');
  const reader = new Zongji({ ...server.options } as never) as unknown as LogReader;
  const tail = new Tail(reader, new Transactions(tables, position), server.timeoutMs);
  // The server drops a replica when another comes with its id, so stay far from the ids that people choose.
  reader.start({ gtidSet: position, serverId: randomInt(2 ** 31, 2 ** 32), includeSchema: schemaFilter(tables) });
  yield* tail.batches(signal);
}
