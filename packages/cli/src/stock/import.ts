import { basename } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { setFlagsFromString } from 'node:v8';
import { input, invalidInput } from '@kucun/core/adapter';
import type { Setup } from '../config/config.ts';
import type { SetupFlags } from '../config/flags.ts';
import { migrateAll, withSetup } from '../config/setup.ts';
import { formatOf, saveTable } from '../files/save.ts';
import { Progress, print, printJson } from '../terminal.ts';
import { applyPlan, type Signature } from './apply.ts';
import { type Change, Plan } from './plan.ts';
import { formatPreview, previewOf } from './preview.ts';
import { readStockFile, type StockFile, type StockFileFlags } from './stock-file.ts';

const PROBLEMS_SHOWN_MAX = 1000;
const CHANGE_FIELDS = [
  'line',
  'location',
  'sku',
  'before',
  'after',
  'reserved',
  'owner',
  'grade',
  'type',
  'status',
] as const;

export interface ImportFlags extends SetupFlags, StockFileFlags {
  dryRun?: boolean;
  yes?: boolean;
  label?: string;
  countedAt?: string;
  allowLookalikes?: boolean;
  changes?: string;
  actor?: string;
  reason?: string;
}

function countedAtOf({ countedAt, add }: ImportFlags): number | undefined {
  if (countedAt === undefined) return undefined;
  if (add) throw invalidInput('--counted-at is for a count, and does not go with --add.');
  const at = input.time(countedAt, '--counted-at');
  if (at > Date.now()) throw invalidInput('--counted-at is in the future.');
  return at;
}

function signatureOf(path: string, { actor, label, reason = 'import' }: ImportFlags): Signature {
  const signature = { actor, reason, meta: { file: basename(path), label } };
  input.notes(signature, false);
  return signature;
}

function refuseIfBad({ problems }: StockFile, { json }: ImportFlags): void {
  if (json && problems.count > 0) printJson({ applied: false, badRows: problems.count, problems: problems.list() });
  problems.throwIfAny(PROBLEMS_SHOWN_MAX);
}

/** Only a person at a terminal is asked. A script has said what it wants. */
async function isConfirmed({ yes, json }: ImportFlags): Promise<boolean> {
  if (yes || json || !process.stdin.isTTY || !process.stdout.isTTY) return true;
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const answer = await terminal.question('Apply? [y/N] ').catch(() => '');
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

/** With `--mysql`, an import makes the tables of an empty database. It never changes tables that others may be using. */
async function lacksTables({ schemas }: Setup, flags: ImportFlags): Promise<boolean> {
  return flags.mysql !== undefined && (await schemas?.ledger?.checkSchema())?.version === 0;
}

async function importPlan(setup: Setup, plan: Plan, flags: ImportFlags, signature: Signature): Promise<void> {
  const isEmpty = await lacksTables(setup, flags);
  await plan.check(isEmpty ? undefined : setup.ledger, flags);
  refuseIfBad(plan.file, flags);
  const preview = previewOf(plan);
  if (flags.changes !== undefined) {
    const columns = Object.fromEntries(CHANGE_FIELDS.map((field) => [field, (change: Change) => change[field]]));
    await saveTable(flags.changes, { columns, rows: plan.list() });
  }
  if (!flags.json) print(formatPreview(preview));
  const rows = preview.levels - preview.alreadyApplied;
  const applied = rows > 0 && !flags.dryRun && (await isConfirmed(flags));
  if (applied) {
    if (isEmpty) await migrateAll(setup);
    const progress = new Progress('Rows', rows);
    await applyPlan(setup.ledger, plan, signature, (count) => progress.advance(count)).finally(() => progress.end());
  }
  if (flags.json) printJson({ applied, ...preview });
  else print([applied ? `Imported as ${plan.id}.` : 'Nothing was written.']);
}

export async function run(path: string, flags: ImportFlags): Promise<void> {
  // Left alone, V8 lets garbage grow to several times what a large file keeps alive.
  setFlagsFromString('--heap-growing-percent=50');
  const [countedAt, signature] = [countedAtOf(flags), signatureOf(path, flags)];
  if (flags.changes !== undefined) formatOf(flags.changes);
  await withSetup(flags, async (setup) => {
    const file = await readStockFile(path, flags);
    await importPlan(
      setup,
      new Plan(file, { kind: flags.add ? 'receive' : 'count', label: flags.label, countedAt }),
      flags,
      signature,
    );
  });
}
