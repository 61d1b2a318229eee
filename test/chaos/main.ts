// npm run chaos -- [--short] [--seed N] [--faults N] [--commands N] [--minutes N] [--search URL] [--without GUARD] [--judge DIRECTORY]
import { randomInt } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { FULL, runChaos, SHORT } from './chaos.ts';
import { judge, type Verdict } from './checker/judge.ts';
import { printRecoveries, printVerdict } from './report.ts';
import { GUARDS } from './rig/guards.ts';

const text = { type: 'string' } as const;
const { values } = parseArgs({
  options: {
    short: { type: 'boolean' },
    seed: text,
    faults: text,
    commands: text,
    minutes: text,
    without: text,
    search: text,
    judge: text,
  },
});
const without = values.without === undefined ? undefined : GUARDS[values.without];
if (values.without !== undefined && !without) throw new Error(`The guards are ${Object.keys(GUARDS).join(', ')}.`);
const directory = values.judge ?? mkdtempSync(join(tmpdir(), 'kucun-chaos-'));

function run(): Promise<Verdict> {
  const guarded = without && {
    ...SHORT,
    without,
    deck: without.deck,
    pairsPercent: 0,
    faults: 10,
    commands: 0,
    patienceMs: 10_000,
  };
  const form = guarded ?? (values.short ? SHORT : FULL);
  const seed = Number(values.seed ?? randomInt(10_000));
  console.log(`Seed ${seed}. The evidence stays in ${directory}.`);
  return runChaos({
    ...form,
    seed,
    directory,
    faults: Number(values.faults ?? form.faults),
    commands: Number(values.commands ?? form.commands),
    minutesMax: Number(values.minutes ?? form.minutesMax),
    searchUrl: values.search,
    log: console.log,
  });
}

const verdict = await (values.judge ? judge(directory) : run());
const passes = [await printRecoveries(directory), printVerdict(verdict)].every(Boolean);
const isCaught = without && without.breach in verdict.breaches;
if (without)
  console.log(`\nWithout ${values.without}, the checker ${isCaught ? 'found' : 'MISSED'}: ${without.breach}.`);
process.exitCode = (without ? isCaught : passes) ? 0 : 1;
