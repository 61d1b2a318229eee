export type { ConformanceCase } from './conformance-case.ts';
export { type FakeClock, fakeClock } from './fake-clock.ts';
export { type LedgerConformanceOptions, ledgerConformance } from './ledger/suite.ts';
export { type QueueConformanceOptions, queueConformance } from './queue/suite.ts';
export { type SnapshotsConformanceOptions, snapshotsConformance } from './snapshot/suite.ts';
export { type SyncStoreConformanceOptions, syncStoreConformance } from './sync/suite.ts';
export { type TasksConformanceOptions, tasksConformance } from './tasks/suite.ts';
