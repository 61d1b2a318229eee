import { type Answer, isKucunError, type StockLedger } from 'kucun';
import pRetry from 'p-retry';

export const location = 'flash-sale';
export const sku = 'PHONE';
const SALE = 'launch';

/** The same id goes out again, so the answer tells what holds. OVERLOADED is not retried: that would add to the load. */
function resending(send: () => Promise<Answer>): Promise<Answer> {
  return pRetry(send, {
    retries: 3,
    minTimeout: 100,
    randomize: true,
    shouldRetry: ({ error }) => isKucunError(error, 'OUTCOME_UNKNOWN') || isKucunError(error, 'UNAVAILABLE'),
  });
}

export async function openSale(ledger: StockLedger, quantity: number): Promise<void> {
  const answer = await resending(() => ledger.receive({ id: SALE, location, lines: [{ sku, quantity }] }));
  if (!answer.ok) throw new Error(`The sale "${SALE}" was opened with another quantity.`);
}

/** The buyer is in the hold's id. That is the whole of "one each", in any number of processes. */
export function claim(ledger: StockLedger, buyer: string): Promise<Answer> {
  return resending(() => ledger.reserve({ id: `${SALE}:${buyer}`, location, lines: [{ sku, quantity: 1 }] }));
}

/**
 * The payment's id tells a resent callback, which replays, from a second payment, which is refused as `committed`.
 * There is no `late` here: an expired hold stays expired, so a payment that was refunded can never buy later.
 */
export async function pay(ledger: StockLedger, buyer: string, paymentId: string): Promise<Answer> {
  const hold = { reservation: `${SALE}:${buyer}`, location };
  const commit = (): Promise<Answer> => resending(() => ledger.commit({ ...hold, id: paymentId }));
  const answer = await commit();
  if (answer.ok || (answer.reason !== 'insufficient' && answer.reason !== 'unknown')) return answer;
  // These two could change, with a delivery or a later claim. A release makes the verdict final.
  await resending(() => ledger.release(hold));
  return commit();
}
