import { failureOf } from './errors.ts';

/** What is used of the connection that a promise connection wraps. */
export interface CoreConnection {
  /** The flags of the server's last answer. Older drivers do not keep them. */
  readonly serverStatus?: number;
  readonly stream?: { destroy(): void };
  /** Those that wait behind the one under way. */
  readonly _commands?: { shift(): { sql?: string; onResult?: () => void } | undefined };
  destroy(): void;
}

/** The part of a mysql2 promise connection that is used. */
export interface DriverConnection {
  query(statement: object | string, values: never[]): Promise<[unknown, unknown]>;
  release(): void;
  destroy(): void;
  connection?: CoreConnection;
}

export interface Written {
  readonly affectedRows: number;
}

/** Each value as UTF-8 text. Select binary columns and numbers, which no character set changes on the way. */
export type Row = readonly (string | null)[];

const AS_TEXT = (field: { string(encoding: string): string | null }): string | null => field.string('utf8');

/** Ends a connection at once, whatever it is doing. */
export function sever(connection: CoreConnection | null | undefined): void {
  connection?.destroy();
  // The driver only half-closes the socket, which would keep the process alive on a dead link.
  connection?.stream?.destroy();
  // It also forgets a goodbye that waits behind our statement, and the host's pool.end() would wait for that for ever.
  for (let command = connection?._commands?.shift(); command; command = connection?._commands?.shift()) {
    if (command.sql === undefined) command.onResult?.();
  }
}

/** One connection from the host's pool, which behaves the same whatever options that pool has. */
export class Connection {
  readonly #driver: DriverConnection;
  readonly #timeoutMs: number;
  /** Fails a statement that has no answer yet. */
  readonly #unanswered: Set<(error: unknown) => void> = new Set();
  #gone = false;

  constructor(driver: DriverConnection, timeoutMs: number) {
    this.#driver = driver;
    this.#timeoutMs = timeoutMs;
  }

  get gone(): boolean {
    return this.#gone;
  }

  rows(sql: string, timeoutMs?: number): Promise<Row[]> {
    return this.#send({ sql, rowsAsArray: true, nestTables: false, typeCast: AS_TEXT }, timeoutMs) as Promise<Row[]>;
  }

  /** As plain text, because the driver is slow to copy options. */
  run(sql: string, timeoutMs?: number): Promise<Written> {
    return this.#send(sql, timeoutMs) as Promise<Written>;
  }

  release(): void {
    if (!this.#gone) this.#driver.release();
    this.#gone = true;
  }

  /** The server rolls back whatever was open. */
  destroy(): void {
    if (this.#gone) return;
    this.#gone = true;
    if (this.#driver.connection) sever(this.#driver.connection);
    else this.#driver.destroy();
    for (const fail of this.#unanswered) fail(Object.assign(new Error('the connection was dropped'), { fatal: true }));
  }

  /** Not with the driver's own timeout, which starts only once all that is ahead on the connection is answered. */
  #send(statement: object | string, timeoutMs: number = this.#timeoutMs): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const settle = (): void => {
        clearTimeout(timer);
        this.#unanswered.delete(fail);
      };
      const fail = (error: unknown): void => {
        settle();
        reject(error);
        const answered = typeof (error as { sqlState?: unknown }).sqlState === 'string';
        if (!answered || failureOf(error) === 'connection') this.destroy();
      };
      // An empty list of values turns off every kind of placeholder.
      const asked = this.#driver.query(statement, []);
      const timer = setTimeout(() => fail(new Error(`no answer within ${timeoutMs} ms`)), timeoutMs);
      this.#unanswered.add(fail);
      asked.then(([result]) => {
        settle();
        resolve(result);
      }, fail);
    });
  }
}
