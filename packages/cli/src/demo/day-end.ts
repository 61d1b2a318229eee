import { createSnapshotJob, memorySnapshots, type StockLedger } from '@kucun/core';
import { formatTask } from '../snapshot/report.ts';
import { counted, formatNumber } from '../terminal.ts';

/** Takes the day's snapshot in memory, and shows each location's total. */
export async function endDay(ledger: StockLedger, print: (line: string) => void): Promise<void> {
  const job = createSnapshotJob({ ledger, snapshots: memorySnapshots() });
  const date = new Date().toISOString().slice(0, 10);
  const task = await job.run({ date });
  if (task.state !== 'done') throw new Error(`The snapshot failed: ${task.error}`);
  print(`\n${formatTask(task)}`);
  for (const { location, rows, onHand } of await job.totals({ date, by: 'location' })) {
    print(`  ${location}: ${formatNumber(onHand)} in ${counted(rows, 'row')}`);
  }
}
