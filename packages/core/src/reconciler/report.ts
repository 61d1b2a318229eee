import type { Difference } from './copy.ts';

export interface Drift extends Difference {
  /** The copy's name, or `record` for a level that disagrees with its journal or its holds. */
  copy: string;
}

export interface CopyReport {
  name: string;
  checked: number;
  drifted: number;
  repaired: number;
  /** Why it could not be compared to the end. */
  error?: string;
}

export interface ReconciliationReport {
  /** Sorts newest first. */
  id: string;
  startedAt: number;
  finishedAt: number;
  dryRun: boolean;
  /** Everything was compared, and nothing differed. */
  ok: boolean;
  /** The levels in the record. */
  checked: number;
  /** The first 1,000 differences of each copy; `drifted` counts them all. */
  drift: Drift[];
  drifted: number;
  repaired: number;
  copies: CopyReport[];
}

export interface ReconciliationAlert {
  /** `record`: it disagrees with itself. `drift`: a copy is past the threshold. `failure`: one could not be compared. */
  kind: 'record' | 'drift' | 'failure';
  copy: string;
  message: string;
  report: ReconciliationReport;
}

export const RECORD = 'record';

export function alertsOf(report: ReconciliationReport, threshold: number): ReconciliationAlert[] {
  return report.copies.flatMap(({ name, checked, drifted, repaired, error }) => {
    const alert = (kind: ReconciliationAlert['kind'], message: string): ReconciliationAlert[] => [
      { kind, copy: name, message, report },
    ];
    if (error !== undefined) return alert('failure', `The ${name} could not be reconciled: ${error}`);
    if (name === RECORD && drifted > 0) {
      return alert(
        'record',
        `The record has ${drifted} differences from its journal or holds. Find out why, then call rebuild().`,
      );
    }
    const past = drifted > threshold * checked;
    return past ? alert('drift', `The ${name} differed in ${drifted} of ${checked}; ${repaired} were repaired.`) : [];
  });
}
