import { DAY_MS, wholeNumber } from '@kucun/core/adapter';
import pRetry from 'p-retry';
import type { Database } from '../database/database.ts';
import { failureOf, unavailable } from '../database/errors.ts';
import { BorrowedConnection } from '../ledger/borrowed-connection.ts';
import type { Session } from '../ledger/session.ts';

export function checkedAge(olderThanMs: unknown, min: number): number {
  return wholeNumber(olderThanMs, 'olderThanMs', min, 36_500 * DAY_MS);
}

export function checkedBatchSize(batchSize: unknown = 1000): number {
  return wholeNumber(batchSize, 'batchSize', 1, 2000);
}

/** Short transactions that lock no gaps, give way within a second, and free their locks if this process freezes. */
export class Transactions {
  readonly #connection: BorrowedConnection;

  constructor(database: Database) {
    this.#connection = new BorrowedConnection(database);
  }

  /** The work must be safe to run again after it has been committed. */
  async run<Result>(work: (session: Session) => Promise<Result>): Promise<Result> {
    const attempt = (): Promise<Result> =>
      this.#connection.use(async (session) => {
        const result = await work(session);
        await session.run('COMMIT');
        return result;
      });
    const shouldRetry = ({ error }: { error: Error }): boolean =>
      ['deadlock', 'locked', 'connection'].includes(failureOf(error));
    return pRetry(attempt, { retries: 5, minTimeout: 50, randomize: true, shouldRetry }).catch((error: unknown) => {
      throw unavailable(error);
    });
  }

  close(): Promise<void> {
    return this.#connection.close();
  }
}
