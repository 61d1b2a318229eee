import { type Answer, isKucunError, type Line, type StockLedger } from 'kucun';
import pRetry from 'p-retry';

/** The same id goes out again, so the answer tells what holds. */
function resending(send: () => Promise<Answer>): Promise<Answer> {
  return pRetry(send, {
    retries: 3,
    minTimeout: 20,
    shouldRetry: ({ error }) => isKucunError(error, 'OUTCOME_UNKNOWN') || isKucunError(error, 'UNAVAILABLE'),
  });
}

/** The service under test. It is given its ledger, which is all that the tests need. */
export class Shop {
  readonly #ledger: StockLedger;
  readonly #location: string;

  constructor(ledger: StockLedger, location: string) {
    this.#ledger = ledger;
    this.#location = location;
  }

  order(id: string, lines: Line[]): Promise<Answer> {
    return resending(() => this.#ledger.reserve({ id, location: this.#location, lines, ttlMs: 15 * 60_000 }));
  }

  /** Gives a payment the same verdict however often it comes. A late or second payment is refunded. */
  async pay(orderId: string, paymentId: string): Promise<'ship' | 'refund'> {
    const hold = { reservation: orderId, location: this.#location };
    const commit = (): Promise<Answer> => resending(() => this.#ledger.commit({ ...hold, id: paymentId }));
    if ((await commit()).ok) return 'ship';
    // The ledger does not remember a refusal. Ending the hold makes it final.
    await resending(() => this.#ledger.release(hold));
    return (await commit()).ok ? 'ship' : 'refund';
  }
}
