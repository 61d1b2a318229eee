import { TOKEN_WARNING_MS } from '../platform/tokens.ts';
import * as input from '../support/input.ts';
import type { Parts } from './parts.ts';
import { type PartName, readVitals, VITALS_TIMEOUT_MS, type Vitals } from './vitals.ts';

const LAG_MS_MAX = 60_000;

export type ProblemKind =
  | 'unreachable'
  | 'transfers-overdue'
  | 'record-wrong'
  | 'copy-wrong'
  | 'copy-unchecked'
  | 'sync-stopped'
  | 'sync-lag'
  | 'sync-failures'
  | 'token-expiring'
  | 'snapshot-failed'
  | 'replica-stopped'
  | 'replica-lag'
  | 'rows-parked'
  | 'orders-overdue';

export interface Problem {
  part: PartName;
  kind: ProblemKind;
  /** Which account, copy, sink, store or snapshot. */
  subject?: string;
  /** How many; for a lag, milliseconds; for a token, when it ends. */
  amount?: number;
  message: string;
}

export interface Health {
  /** `down`: the ledger cannot take commands anywhere. `degraded`: something needs attention. */
  status: 'ok' | 'degraded' | 'down';
  problems: Problem[];
}

export interface HealthOptions {
  /** The wait for all parts. Default 2 seconds. */
  timeoutMs?: number;
  /** How far a platform or a replica may be behind. Default 1 minute. */
  lagMsMax?: number;
}

function seconds(ms: number): string {
  return `${Math.round(ms / 1000)} s`;
}

function* ledgerProblems({ probes, overdueTransfers: amount, reconciliation }: Vitals): Generator<Problem> {
  for (const { part, subject, error } of probes) {
    if (error !== undefined) yield { part, kind: 'unreachable', subject, message: error };
  }
  if (amount)
    yield { part: 'transfers', kind: 'transfers-overdue', amount, message: `${amount} transfers are overdue.` };
  for (const { name: subject, drifted, repaired, error } of reconciliation?.copies ?? []) {
    const amount = drifted - repaired;
    const kind = subject === 'record' ? 'record-wrong' : 'copy-wrong';
    if (error !== undefined) yield { part: 'reconciler', kind: 'copy-unchecked', subject, message: error };
    if (amount > 0)
      yield { part: 'reconciler', kind, subject, amount, message: `The ${subject} has ${amount} differences.` };
  }
}

function* syncProblems({ sync, accounts = [] }: Vitals, lagMsMax: number): Generator<Problem> {
  const part = 'sync';
  if (sync?.active === false) yield { part, kind: 'sync-stopped', message: 'No process is sending to the platforms.' };
  for (const { platform: subject, lagMs: amount, failures } of sync?.platforms ?? []) {
    if (amount > lagMsMax)
      yield { part, kind: 'sync-lag', subject, amount, message: `${subject} is ${seconds(amount)} behind.` };
    if (failures > 0) {
      yield {
        part,
        kind: 'sync-failures',
        subject,
        amount: failures,
        message: `${failures} items failed on ${subject}.`,
      };
    }
  }
  for (const { name: subject, tokens } of accounts) {
    const amount = soonestTokenEnd(tokens);
    if (amount - Date.now() > TOKEN_WARNING_MS) continue;
    const message = `A token of ${subject} ends at ${new Date(amount).toISOString()}.`;
    yield { part, kind: 'token-expiring', subject, amount, message };
  }
}

/** Of the tokens that someone has to replace by hand. */
export function soonestTokenEnd(tokens: readonly { expiresAt?: number; renewable: boolean }[]): number {
  return tokens.reduce(
    (soonest, { expiresAt, renewable }) => Math.min(soonest, (!renewable && expiresAt) || Infinity),
    Infinity,
  );
}

function* copyProblems({ snapshots = [], sinks, shops }: Vitals, lagMsMax: number): Generator<Problem> {
  for (const { date, owner, state, error } of snapshots) {
    if (state !== 'failed' && state !== 'invalid') continue;
    const subject = owner === null ? date : `${date} ${owner}`;
    yield {
      part: 'snapshots',
      kind: 'snapshot-failed',
      subject,
      message: `The snapshot ${subject} is ${state}: ${error}`,
    };
  }
  for (const { replicator, sink, active, paused, lagMs = 0, parked } of sinks) {
    const [part, subject] = ['replicator', `${replicator}/${sink}`] as const;
    if (paused || !active)
      yield { part, kind: 'replica-stopped', subject, message: `${subject} is ${paused ? 'paused' : 'not running'}.` };
    if (lagMs > lagMsMax)
      yield { part, kind: 'replica-lag', subject, amount: lagMs, message: `${subject} is ${seconds(lagMs)} behind.` };
    if (parked > 0)
      yield { part, kind: 'rows-parked', subject, amount: parked, message: `${subject} has ${parked} parked rows.` };
  }
  const amount = shops?.overdue;
  if (amount)
    yield { part: 'reminders', kind: 'orders-overdue', amount, message: `${amount} shops have overdue orders.` };
}

/** What needs attention now, across all processes. It does not throw for a part that is down. */
export async function checkHealth(parts: Parts, options: HealthOptions = {}): Promise<Health> {
  const timeoutMs = input.wholeNumber(options.timeoutMs ?? VITALS_TIMEOUT_MS, 'timeoutMs', 1, 600_000);
  const lagMsMax = input.wholeNumber(options.lagMsMax ?? LAG_MS_MAX, 'lagMsMax', 0, Number.MAX_SAFE_INTEGER);
  return healthOf(await readVitals(parts, timeoutMs), lagMsMax);
}

export function healthOf(vitals: Vitals, lagMsMax: number = LAG_MS_MAX): Health {
  const problems = [...ledgerProblems(vitals), ...syncProblems(vitals, lagMsMax), ...copyProblems(vitals, lagMsMax)];
  const down = vitals.probes.every(({ part, error }) => part !== 'ledger' || error !== undefined);
  return { status: down ? 'down' : problems.length > 0 ? 'degraded' : 'ok', problems };
}
