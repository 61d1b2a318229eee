import { join } from 'node:path';
import { readLines } from './checker/evidence.ts';
import type { Verdict } from './checker/judge.ts';
import type { Round } from './rig/conductor.ts';
import { MEASURES } from './rig/recovery.ts';

function medianAndWorst(timesMs: number[]): string {
  const sorted = timesMs.toSorted((left, right) => left - right).map((ms) => (ms / 1000).toFixed(1));
  return sorted.length === 0 ? '' : `${sorted[Math.floor(sorted.length / 2)]} / ${sorted.at(-1)}`;
}

/** Prints seconds to recover, as median / worst. False if anything failed to recover at all. */
export async function printRecoveries(directory: string): Promise<boolean> {
  const byKind: Record<string, Round[]> = {};
  let faults = 0;
  for await (const round of readLines<Round>(join(directory, 'rounds.ndjson'))) {
    const kind = round.kinds.length > 1 ? 'two at once' : (round.kinds[0] as string);
    byKind[kind] = [...(byKind[kind] ?? []), round];
    faults += round.kinds.length;
  }
  console.log(`\n${faults} faults. Seconds to recover, median / worst:\n`);
  console.log(`| Fault | Times | ${MEASURES.join(' | ')} |\n${'|---'.repeat(MEASURES.length + 2)}|`);
  const rows = Object.entries(byKind).map(([kind, rounds]) => {
    const times = MEASURES.map((measure) =>
      rounds.flatMap(({ recovery }) => (measure in recovery ? [recovery[measure] ?? Infinity] : [])),
    );
    return `| ${kind} | ${rounds.length} | ${times.map(medianAndWorst).join(' | ')} |`;
  });
  console.log(rows.sort().join('\n'));
  return !rows.some((row) => row.includes('Infinity'));
}

/** False if a promise was broken. */
export function printVerdict({ breaches, tallies }: Verdict): boolean {
  for (const [book, tally] of Object.entries(tallies)) {
    const counts = Object.entries(tally).map(([what, count]) => `${what} ${count}`);
    console.log(`\nThe ${book} book: ${counts.join('; ')}`);
  }
  for (const [breach, { count, examples }] of Object.entries(breaches))
    console.log(`\nBROKEN: ${breach}, ${count} times, such as\n  ${examples.join('\n  ')}`);
  const isClean = Object.keys(breaches).length === 0;
  if (isClean) console.log('\nEvery promise held.');
  return isClean;
}
