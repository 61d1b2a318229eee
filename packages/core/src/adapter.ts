// What the author of a store or another adapter needs. Hosts import the package's main entry instead.

export * as input from './ledger/input.ts';
export { expected, wholeNumber } from './ledger/input.ts';
export { fromScaled, toScaled } from './ledger/quantity.ts';
export { decodePostings, encodePostings } from './store/codec.ts';
export { formatCursor, journalRewound, parseCursor } from './store/cursor.ts';
export { Draft, type Verdict } from './store/draft.ts';
export { locationOfLevel, parseRecordKey } from './store/keys.ts';
export * from './store/port.ts';
export { afterMicrotasks, Batcher, overloaded } from './support/batcher.ts';
export { invalidInput, messageOf } from './support/errors.ts';
export { chunks, groupBy, pages } from './support/pages.ts';
