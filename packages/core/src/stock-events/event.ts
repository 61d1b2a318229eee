import { toEntry } from '../ledger/present.ts';
import type { Entry } from '../ledger/readings.ts';
import type { NewMessage } from '../queue/port.ts';
import { decodePostings, encodePostings } from '../store/codec.ts';
import type { PlacedPosting, Posting } from '../store/port.ts';
import { invalidInput } from '../support/errors.ts';

export const DEFAULT_TOPIC = 'stock-events';

/** A journal entry as a message carries it, in JSON. */
export interface StockEvent extends Entry {
  /** The store's name under `routedStore`, else `null`. */
  database: string | null;
  /** 1, 2, 3 and so on for each database. One that is not above the last is a duplicate. */
  position: number;
  /** For `restoreLedger`: the entry in its stored form, with its holds and used ids. */
  stored: string;
}

/** A database's events share a partition, so that what a consumer has seen is always a state that the ledger was in. */
export function toMessage(database: string | null, { posting, position }: PlacedPosting): NewMessage {
  const event: StockEvent = Object.assign(toEntry(posting), { database, position, stored: encodePostings([posting]) });
  return { key: database ?? '', value: JSON.stringify(event) };
}

export interface ReadEvent extends Pick<StockEvent, 'database' | 'position'> {
  readonly posting: Posting;
}

export function readEvent(value: string): ReadEvent {
  try {
    const { database, position, stored } = JSON.parse(value) as StockEvent;
    const [posting] = decodePostings(stored);
    if (posting && Number.isSafeInteger(position)) return { database, position, posting };
  } catch {
    // The error below says more than the parser's.
  }
  throw invalidInput(`The topic holds a message that is no stock event: ${JSON.stringify(value.slice(0, 80))}`);
}
