import { createReconciler, type Drift, type ReconciliationReport } from '@kucun/core';
import type { SetupFlags } from '../config/flags.ts';
import { withSetup } from '../config/setup.ts';
import { EXIT } from '../exit.ts';
import { counted, formatNumber, formatTable, report } from '../terminal.ts';

const SHOWN_MAX = 20;

function describe({ copy, subject, expected, actual, repaired }: Drift): string {
  const found = `is ${JSON.stringify(actual)} and should be ${JSON.stringify(expected)}`;
  return `${copy}: ${Object.values(subject).join(' ')} ${found}${repaired ? '; repaired' : ''}`;
}

function formatReport({ ok, copies, drift, drifted, repaired }: ReconciliationReport): string[] {
  const rows = copies.map((copy) => ({
    Copy: copy.name,
    Checked: copy.checked,
    Differed: copy.drifted,
    Repaired: copy.repaired,
    Failure: copy.error,
  }));
  const verdict = ok ? 'Everything agrees.' : `${counted(drifted, 'difference')}, ${formatNumber(repaired)} repaired.`;
  return [...formatTable(rows), ...drift.slice(0, SHOWN_MAX).map(describe), verdict];
}

export async function run(flags: SetupFlags & { dryRun?: boolean }): Promise<void> {
  const result = await withSetup(flags, ({ ledger, tasks, reconciler, sync, replicators = [] }) => {
    const copies = [...(sync ? [sync.copy] : []), ...replicators.flatMap((replicator) => replicator.copies)];
    // The report says all that its alerts would.
    return (reconciler ?? createReconciler({ ledger, tasks, copies }))
      .on('alert', () => {})
      .run({ dryRun: flags.dryRun });
  });
  report(flags, result, formatReport(result));
  if (result.copies.some(({ error }) => error !== undefined)) process.exitCode = EXIT.failed;
  else if (result.drifted > result.repaired) process.exitCode = EXIT.found;
}
