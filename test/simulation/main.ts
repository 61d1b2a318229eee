import { parseArgs } from 'node:util';
import { simulate } from './simulate.ts';
import { TAMPERS } from './tampers.ts';

const USAGE = `npm run simulate -- [--seeds 10000] [--from 1] [--failures 10]   run seeds, and stop after so many failures
npm run simulate -- --seed N                                     replay one, with its trace
  --tamper NAME   break the record: ${Object.keys(TAMPERS).join(', ')}`;
const SHOWN_MAX = 5;
const PROGRESS_EVERY = 500;

function refuse(): never {
  console.error(USAGE);
  process.exit(2);
}

function wholeNumber(text: string): number {
  return /^\d{1,9}$/.test(text) ? Number(text) : refuse();
}

const { values } = parseArgs({
  options: {
    seed: { type: 'string' },
    seeds: { type: 'string', default: '10000' },
    from: { type: 'string', default: '1' },
    failures: { type: 'string', default: '10' },
    tamper: { type: 'string' },
  },
});
const isReplay = values.seed !== undefined;
const first = wholeNumber(values.seed ?? values.from);
const count = isReplay ? 1 : wholeNumber(values.seeds);
const failuresMax = wholeNumber(values.failures);
const tamper = values.tamper === undefined ? undefined : (TAMPERS[values.tamper] ?? refuse()).tamper;
const print = (line: string): void => void process.stdout.write(`${line}\n`);
// Most errors here are the faults themselves, and their stacks would take a good part of the time.
if (!isReplay) Error.stackTraceLimit = 0;

const totals: Record<string, number> = {};
let [seeds, failures] = [0, 0];
let isInterrupted = false;
process.once('SIGINT', () => {
  isInterrupted = true;
});
for (; seeds < count && failures < failuresMax && !isInterrupted; seeds++) {
  const seed = first + seeds;
  const { violations, counts } = await simulate(seed, { tamper, print: isReplay ? print : undefined });
  for (const [name, more] of Object.entries(counts)) totals[name] = (totals[name] ?? 0) + more;
  if (seed % PROGRESS_EVERY === 0 && !isReplay) print(`… seed ${seed}`);
  if (violations.length === 0) continue;
  failures++;
  print(
    `Seed ${seed} failed. To replay it: npm run simulate -- --seed ${seed}${tamper ? ` --tamper ${values.tamper}` : ''}`,
  );
  for (const { promise, detail } of violations.slice(0, SHOWN_MAX)) print(`  ${promise}: ${detail}`);
}

const { user, system } = process.cpuUsage();
print(`${seeds} seeds, ${failures} failed, ${Math.round((user + system) / 1e6)} s of CPU`);
for (const [name, total] of Object.entries(totals).sort(([, left], [, right]) => right - left))
  print(`${Math.round(total).toLocaleString('en').padStart(13)} ${name}`);
process.exitCode = failures > 0 ? 1 : 0;
