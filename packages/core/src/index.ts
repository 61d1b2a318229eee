export {
  type ArchiveReport,
  Archiver,
  type ArchiverEvents,
  type ArchiverOptions,
  createArchiver,
} from './archive/archiver.ts';
export type { Archive, MovedBatch } from './archive/port.ts';
export type { DefineKitCommand, Kit, KitQuery, Kits } from './kits/kits.ts';
export type { LowStock } from './ledger/announcer.ts';
export type { Accepted, Answer, PartAnswer, RefusalReason, Refused, Shortage, Variance } from './ledger/answers.ts';
export type { CommandObserver } from './ledger/calls.ts';
export type * from './ledger/commands.ts';
export type { LedgerEvents } from './ledger/events.ts';
export type { FollowOptions, Journal, JournalQuery, JournalReader } from './ledger/journal.ts';
export type {
  Balance,
  LevelMovements,
  LocationMovements,
  Movements,
  MovementsQuery,
  MovementTotal,
} from './ledger/movements.ts';
export type * from './ledger/readings.ts';
export { createLedger, type LedgerOptions, StockLedger } from './ledger/stock-ledger.ts';
export { type Alert, type Alerts, createAlerts } from './operations/alerts.ts';
export { checkHealth, type Health, type HealthOptions, type Problem, type ProblemKind } from './operations/health.ts';
export { type MetricsOptions, registerMetrics } from './operations/metrics.ts';
export type { Parts } from './operations/parts.ts';
export { registerTracing } from './operations/tracing.ts';
export type { QueueOptions } from './queue/log.ts';
export { memoryQueue } from './queue/memory-queue.ts';
export type {
  ConsumeOptions,
  GroupName,
  NewMessage,
  PublishOptions,
  Queue,
  QueueBatch,
  QueueMessage,
} from './queue/port.ts';
export type { CompareOptions, Comparison, Copy, Difference } from './reconciler/copy.ts';
export {
  createReconciler,
  type ReconcileOptions,
  Reconciler,
  type ReconcilerEvents,
  type ReconcilerOptions,
} from './reconciler/reconciler.ts';
export type { CopyReport, Drift, ReconciliationAlert, ReconciliationReport } from './reconciler/report.ts';
export type { Reminder } from './reminders/chimes.ts';
export type { FieldValues, WaitingOrders, WaitingQuery } from './reminders/port.ts';
export { createReminders, Reminders, type RemindersEvents, type RemindersOptions } from './reminders/reminders.ts';
export type { ShopStatus } from './reminders/survey.ts';
export type { ReplicationAlert, ReplicatorEvents } from './replication/events.ts';
export type { SinkStatus } from './replication/lane.ts';
export { type MemorySink, type MemorySinkOptions, memorySink } from './replication/memory-sink.ts';
export { type MemorySource, type MemorySourceOptions, memorySource } from './replication/memory-source.ts';
export type { ReplicatorOptions, SinkOptions } from './replication/options.ts';
export type { ReadMode, ReplicaReader, ReplicaReaderEvents, ReplicaReaderOptions } from './replication/reader.ts';
export { createReplicator, type ParkedRow, Replicator, type RewindOptions } from './replication/replicator.ts';
export type { Sink } from './replication/sink.ts';
export type { Row, Shape, Source } from './replication/source.ts';
export { type RoutedStoreOptions, routedStore } from './routing/routed-store.ts';
export * from './snapshot/index.ts';
export type { Sourcing } from './sourcing/sourcing.ts';
export type * from './sourcing/types.ts';
export type { StockEvent } from './stock-events/event.ts';
export { type LedgerLevelsOptions, ledgerLevels } from './stock-events/level-source.ts';
export {
  createStockPublisher,
  StockPublisher,
  type StockPublisherEvents,
  type StockPublisherOptions,
} from './stock-events/publisher.ts';
export { type RestoreOptions, restoreLedger } from './stock-events/restore.ts';
export type { StoreEvents } from './store/events.ts';
export { type MemoryStoreOptions, memoryStore } from './store/memory-store.ts';
export type { LedgerStore } from './store/port.ts';
export type { CommandName } from './store/witness.ts';
export type { Clock } from './support/clock.ts';
export type { Fault, Listener, Logger } from './support/emitter.ts';
export { type ErrorCode, isKucunError, KucunError } from './support/errors.ts';
export * from './sync/index.ts';
export type { LeaseHolder } from './tasks/claim.ts';
export type { JobWorker, JobWorkerEvents, JobWorkerOptions } from './tasks/job-worker.ts';
export type { Job, JobName, JobQuery, Jobs, NewJob } from './tasks/jobs.ts';
export type { Leader, LeaderEvents, LeaderOptions } from './tasks/leader.ts';
export type { Lease } from './tasks/lease.ts';
export { type MemoryTasksOptions, memoryTasks } from './tasks/memory-tasks.ts';
export type { Occurrence, Schedule, ScheduleEvents, ScheduleOptions } from './tasks/schedule.ts';
export type { Fenced, StateEntry, StateQuery, TaskState } from './tasks/state.ts';
export type { LeaseOptions, Tasks } from './tasks/tasks.ts';
export type { WorkerOptions } from './tasks/worker.ts';
export type { Purchases } from './transfers/purchases.ts';
export type { Transfers } from './transfers/transfers.ts';
export type * from './transfers/types.ts';
