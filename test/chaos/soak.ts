// npm run soak -- [--minutes N]
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { judge } from './checker/judge.ts';
import { type Footprint, takeFootprint, trendsOf } from './footprint.ts';
import { printVerdict } from './report.ts';
import { finish, snapshotDate } from './rig/finish.ts';
import { Rig } from './rig/rig.ts';
import type { Load } from './shop/plan.ts';

const SAMPLE_EVERY_MS = 10_000;
const SAMPLES_PER_SNAPSHOT = 6;

/** The catalogue is fixed and the replay window short, since Redis keeps every level and two windows of ids. */
const STEADY: Load = {
  processes: 2,
  lanes: { default: 16, flash: 6 },
  crowd: { default: 120, flash: 20 },
  beatMs: 1000,
  twinEveryMs: 500,
  hostedEvery: 4,
  holdTtlMs: 20_000,
  seasonMs: 2000,
  seasons: 30,
  replayWindowMs: 60_000,
  hasty: false,
};

const { values } = parseArgs({ options: { minutes: { type: 'string', default: '20' } } });
const directory = mkdtempSync(join(tmpdir(), 'kucun-soak-'));
const samples: Footprint[] = [];
console.log(`The evidence stays in ${directory}.`);

await Rig.run({ ...STEADY, seed: 1, directory, searchUrl: process.env.KUCUN_TEST_SEARCH_URL }, async (rig) => {
  const startedAt = Date.now();
  for (let number = 1; number * SAMPLE_EVERY_MS <= Number(values.minutes) * 60_000; number++) {
    await sleep(Math.max(0, startedAt + number * SAMPLE_EVERY_MS - Date.now()));
    const footprint = await takeFootprint(rig);
    samples.push(footprint);
    rig.record('footprints', footprint);
    if (number % SAMPLES_PER_SNAPSHOT !== 0) continue;
    console.log(`${Math.round((Date.now() - startedAt) / 1000)} s: ${JSON.stringify(footprint)}`);
    await rig.members[0]?.ask('snapshot', snapshotDate(1 + (number % (2 * SAMPLES_PER_SNAPSHOT))));
  }
  await finish(rig, 120_000);
});

const trends = trendsOf(samples);
console.log('\n| Mean | First quarter | Second | Third | Last | |\n|---|---|---|---|---|---|');
for (const { gauge, quarters, isLevel } of trends)
  console.log(
    `| ${gauge} | ${quarters.map((mean) => mean.toFixed(1)).join(' | ')} | ${isLevel ? 'level' : 'GROWING'} |`,
  );
process.exitCode = printVerdict(await judge(directory)) && trends.every(({ isLevel }) => isLevel) ? 0 : 1;
