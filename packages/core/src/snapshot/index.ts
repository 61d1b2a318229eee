export type {
  ListedStock,
  SnapshotChange,
  SnapshotDiffQuery,
  StockListDifference,
  StockListQuery,
} from './differences.ts';
export { memorySnapshots } from './memory-snapshots.ts';
export type { SnapshotAlert, SnapshotEvents, SnapshotJobOptions } from './options.ts';
export type { Plan as SnapshotPlan, SettingsChange as SnapshotSettingsChange, SnapshotSettings } from './plans.ts';
export type { GroupTotal, Snapshot, Snapshots } from './port.ts';
export type {
  DayTotal,
  SkuHistoryQuery,
  SnapshotFilter,
  SnapshotPage,
  SnapshotPageQuery,
  SnapshotQuery,
  SnapshotTotalsQuery,
} from './reader.ts';
export type { RowCounts, SnapshotRow, StockQuantities, StockRow } from './rows.ts';
export { createSnapshotJob, SnapshotJob, type SnapshotName, type SnapshotRunOptions } from './snapshot-job.ts';
export type { Cut, CutPoint, SnapshotSource } from './source.ts';
export type { SnapshotTask } from './task.ts';
