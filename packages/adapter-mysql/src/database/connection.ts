import { failureOf } from './errors.ts';

/** The part of a mysql2 promise connection that is used. */
export interface DriverConnection {
  query(options: object): Promise<[unknown, unknown]>;
  release(): void;
  destroy(): void;
  connection?: { stream?: { destroy(): void } };
}

export interface Written {
  readonly affectedRows: number;
}

/** Each value as UTF-8 text. Select binary columns and numbers, which no character set changes on the way. */
export type Row = readonly (string | null)[];

const AS_TEXT = (field: { string(encoding: string): string | null }): string | null => field.string('utf8');

/** One connection from the host's pool, which behaves the same whatever options that pool has. */
export class Connection {
  readonly #driver: DriverConnection;
  readonly #timeoutMs: number;
  #gone = false;

  constructor(driver: DriverConnection, timeoutMs: number) {
    this.#driver = driver;
    this.#timeoutMs = timeoutMs;
  }

  get gone(): boolean {
    return this.#gone;
  }

  rows(sql: string, timeoutMs?: number): Promise<Row[]> {
    return this.#send(sql, timeoutMs) as Promise<Row[]>;
  }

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
    this.#driver.destroy();
    // The driver only half-closes the socket, which would keep the process alive on a dead link.
    this.#driver.connection?.stream?.destroy();
  }

  async #send(sql: string, timeout: number = this.#timeoutMs): Promise<unknown> {
    try {
      // An empty list of values turns off every kind of placeholder.
      const options = { sql, values: [], timeout, rowsAsArray: true, nestTables: false, typeCast: AS_TEXT };
      return (await this.#driver.query(options))[0];
    } catch (error) {
      const answered = typeof (error as { sqlState?: unknown }).sqlState === 'string';
      if (!answered || failureOf(error) === 'connection') this.destroy();
      throw error;
    }
  }
}
