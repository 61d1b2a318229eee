import { openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { type Answer, type CallOptions, isKucunError, type StockLedger } from '@kucun/core';
import type { Pool, PoolConnection } from 'mysql2/promise';
import pRetry from 'p-retry';
import type { Book, CallLine, Command, Outcome } from '../checker/evidence.ts';

const HOST_TIMEOUT_MS = 10_000;
/** Well inside the replay window of the flash book. */
const GIVE_UP_MS = 30_000;
const SENT_AGAIN = ['UNAVAILABLE', 'OUTCOME_UNKNOWN', 'OVERLOADED', 'TRANSACTION_ABORTED'];

/** A call is on disk before it is made, so that a process which is killed leaves no command unaccounted for. */
export class CallLog {
  readonly #file: number;
  #lines = '';
  #flushing: Promise<void> | undefined;
  calls = 0;

  constructor(directory: string, caller: string) {
    this.#file = openSync(join(directory, `calls-${caller}.ndjson`), 'a');
  }

  write(line: CallLine): Promise<void> {
    this.#lines += `${JSON.stringify(line)}\n`;
    this.#flushing ??= new Promise((resolve) => {
      setImmediate(() => {
        writeSync(this.#file, this.#lines);
        [this.#lines, this.#flushing] = ['', undefined];
        resolve();
      });
    });
    return this.#flushing;
  }
}

function dispatch(ledger: StockLedger, command: Command, options?: CallOptions): Promise<Answer> {
  const { kind, location, anywhere, hosted: _, ...rest } = command;
  const [family, step] = kind.split('-') as [string, string];
  const call = (target: object, method: string, fields: object): Promise<Answer> =>
    Reflect.get(target, method).call(target, { ...rest, ...fields }, options);
  if (family === 'transfer') return call(ledger.transfers, step, { from: location });
  if (family === 'purchase') return call(ledger.purchases, step, { location });
  if (family === 'sourcing') return call(ledger.sourcing, 'reserve', {});
  if (family !== 'policy') return call(ledger, kind, anywhere ? {} : { location });
  return call(ledger, 'setPolicy', { location, lines: rest.lines?.map(({ quantity: _, ...line }) => line) });
}

interface Told {
  outcome: Outcome;
  answer?: Answer;
}

function toldOf(answer: Answer): Told {
  return { outcome: answer.ok ? (answer.replayed ? 'replayed' : 'ok') : answer.reason, answer };
}

function failed(error: unknown): Told {
  return { outcome: isKucunError(error) && SENT_AGAIN.includes(error.code) ? error.code : String(error) };
}

/** Sends one book's commands as a careful host would, and logs every call and what it was told. */
export class Caller {
  constructor(
    readonly book: Book,
    readonly ledger: StockLedger,
    private readonly pool: Pool,
    private readonly log: CallLog,
  ) {}

  /** Sends it until it is answered. `undefined` if it never was, or the host rolled it back. */
  async send(command: Command): Promise<Answer | undefined> {
    let told = await this.#call(command);
    if (!SENT_AGAIN.includes(told.outcome)) return told.answer;
    const again = async (): Promise<void> => {
      told = await this.#call(command);
      if (SENT_AGAIN.includes(told.outcome)) throw new Error(told.outcome);
    };
    const pace = { retries: Infinity, minTimeout: 100, maxTimeout: 250, maxRetryTime: GIVE_UP_MS };
    await pRetry(again, pace).catch(() => {});
    return told.answer;
  }

  async #call(command: Command): Promise<Told> {
    const call = ++this.log.calls;
    await this.log.write(['sent', call, Date.now(), this.book, command]);
    const told = await (command.hosted ? this.#hosted(command) : dispatch(this.ledger, command).then(toldOf, failed));
    void this.log.write(['told', call, Date.now(), told.outcome]);
    return told;
  }

  async #hosted(command: Command): Promise<Told> {
    let transaction: PoolConnection | undefined;
    let outcome = 'TRANSACTION_ABORTED';
    try {
      transaction = await this.pool.getConnection();
      const run = (sql: string): Promise<unknown> =>
        (transaction as PoolConnection).query({ sql, timeout: HOST_TIMEOUT_MS });
      await run('BEGIN');
      const told = await dispatch(this.ledger, command, { transaction }).then(toldOf, failed);
      if (told.outcome === 'ok') await run(`INSERT IGNORE INTO orders (id) VALUES ('${command.id}')`);
      const keeps = told.outcome === 'ok' && this.log.calls % 5 !== 0;
      if (keeps) outcome = 'OUTCOME_UNKNOWN';
      await run(keeps ? 'COMMIT' : 'ROLLBACK');
      transaction.release();
      return told.outcome === 'ok' && !keeps ? { outcome: 'rolled-back' } : told;
    } catch {
      transaction?.destroy();
      return { outcome };
    }
  }
}
