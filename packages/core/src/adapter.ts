// What the author of a store or another adapter needs. Hosts import the package's main entry instead.

export { isSettled } from './archive/port.ts';
export { EVERYWHERE } from './kits/recipe.ts';
export * as input from './ledger/input.ts';
export { expected, wholeNumber } from './ledger/input.ts';
export { toLevel } from './ledger/present.ts';
export { fromScaled, toScaled } from './ledger/quantity.ts';
export * from './operations/adapter.ts';
export {
  type BatchRequest,
  type ClaimedBatch,
  type PartitionClaim,
  type QueueLog,
  type QueueSettings,
  queueSettings,
} from './queue/log.ts';
export { appendsOf, checkedConsume, checkedGroup, checkedQueueName, LogQueue } from './queue/log-queue.ts';
export { partitionOf } from './queue/port.ts';
export { checkedFieldValues } from './reminders/port.ts';
export type * from './replication/sink.ts';
export type * from './replication/source.ts';
export * from './snapshot/adapter.ts';
export { decodePostings, encodePostings } from './store/codec.ts';
export { formatCursor, journalRewound, parseCursor } from './store/cursor.ts';
export { Draft, distinct, levelsOf, recordsOf, type Verdict } from './store/draft.ts';
export type { StoreEvents } from './store/events.ts';
export {
  levelKey,
  locationOfLevel,
  locationPart,
  locationPrefix,
  parseItemKey,
  parseLevelKey,
  parseRecordKey,
  recordKey,
} from './store/keys.ts';
export * from './store/port.ts';
export { changeOf } from './store/reading.ts';
export * from './store/record-port.ts';
export { repost } from './store/repost.ts';
export { commandName, missingFrom, type Witness, witnessOf } from './store/witness.ts';
export { afterMicrotasks, Batcher, overloaded, sharedRuns } from './support/batcher.ts';
export { DAY_MS } from './support/clock.ts';
export { invalidInput, messageOf, withoutSecrets } from './support/errors.ts';
export { chunks, groupBy, pages, readAhead, type Taken, take } from './support/pages.ts';
export { readAtMost } from './support/streams.ts';
export { TimeZone } from './support/time-zones.ts';
export { atMost, onAbort, pause, within } from './support/waiting.ts';
export type * from './sync/port.ts';
export type * from './tasks/port.ts';
export { Tasks } from './tasks/tasks.ts';
