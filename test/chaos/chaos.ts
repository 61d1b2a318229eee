import { judge, type Verdict } from './checker/judge.ts';
import { Conductor, type Score } from './rig/conductor.ts';
import { FAULTS } from './rig/faults.ts';
import { finish } from './rig/finish.ts';
import { Rig, type RigOptions } from './rig/rig.ts';
import type { Load } from './shop/plan.ts';

export interface Form extends Load, Omit<Score, 'log'> {
  /** How long the copies may take to catch up at the end. */
  patienceMs: number;
}

export const FULL: Form = {
  faults: 200,
  commands: 1_000_000,
  minutesMax: Infinity,
  pairsPercent: 35,
  brief: false,
  patienceMs: 120_000,
  processes: 4,
  lanes: { default: 60, flash: 20 },
  crowd: { default: 850, flash: 200 },
  beatMs: 0,
  twinEveryMs: 100,
  hostedEvery: 50,
  holdTtlMs: 20_000,
  seasonMs: 5000,
  seasons: 400,
  replayWindowMs: 90_000,
  hasty: false,
};

export const SHORT: Form = {
  ...FULL,
  faults: FAULTS.length,
  commands: 5000,
  deck: FAULTS.map(({ name }) => name),
  pairsPercent: 100,
  brief: true,
  lanes: { default: 20, flash: 8 },
  crowd: { default: 20, flash: 20 },
  hostedEvery: 10,
  holdTtlMs: 3000,
  seasonMs: 1500,
  seasons: 100,
  hasty: true,
};

export async function runChaos(options: Form & RigOptions & Score): Promise<Verdict> {
  await Rig.run(options, async (rig) => {
    const playing = new Conductor(rig, options).play();
    // A run that breaks off still leaves its evidence, if it can.
    await playing.catch((error: unknown) => options.log(`The run broke off: ${error}`));
    const { settledMs } = await finish(rig, options.patienceMs);
    await playing;
    options.log(`The load stopped; ${settledMs} ms later, the wait for expiries and copies was over.`);
  });
  return judge(options.directory);
}
