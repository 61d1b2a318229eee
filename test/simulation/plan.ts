import type { Mode } from './checker/evidence.ts';
import { FAULT_NAMES, type FaultName, LOSS_NAMES } from './faults.ts';
import { MISHAPS, type Mishap } from './network.ts';
import { PLATFORM_NAMES, type PlatformName } from './platform.ts';
import type { Random } from './runtime/random.ts';

export const SKUS = ['TEA', 'RICE', 'SALT'];
export const LOCATIONS = { east: ['sh-01', 'sh-02'], west: ['cd-01'] };
/** Commands and faults begin within this. */
export const BUSY_MS = 800;

/** What one seed is made of. Each leaves out some kinds of fault, since one kind can hide what another would show. */
export interface Plan {
  readonly modes: Readonly<Record<keyof typeof LOCATIONS, Mode>>;
  readonly services: number;
  /** A process that has only MySQL, as the command line does. */
  readonly hasDirectWriter: boolean;
  readonly allDrain: boolean;
  readonly replayWindowMs: number;
  readonly backlogMax: number;
  readonly platform: PlatformName;
  readonly stories: number;
  /** Orders that reach one process at one instant. */
  readonly rush: number;
  readonly mishaps: readonly Mishap[];
  readonly mishapShare: number;
  readonly faults: readonly FaultName[];
  readonly faultCount: number;
}

export function drawPlan(random: Random): Plan {
  const lossless = FAULT_NAMES.filter((name) => !LOSS_NAMES.includes(name));
  return {
    modes: {
      east: random.pick(['cache', 'redis', 'redis']),
      west: random.pick(['mysql', 'mysql', 'mysql', 'cache', 'redis']),
    },
    services: random.pick([1, 2, 2, 2, 3]),
    hasDirectWriter: random.chance(0.4),
    allDrain: random.chance(0.7),
    replayWindowMs: random.pick([50, 250, 900_000]),
    backlogMax: random.pick([4, 100_000, 100_000, 100_000]),
    platform: random.pick(PLATFORM_NAMES),
    stories: random.between(6, 18),
    rush: random.chance(0.08) ? random.between(50, 110) : 0,
    mishaps: random.some(MISHAPS, 0.6),
    mishapShare: random.pick([0.01, 0.03, 0.08]),
    faults: [...random.some(lossless, 0.5), ...(random.chance(0.45) ? random.some(LOSS_NAMES, 0.6) : [])],
    faultCount: random.between(2, 6),
  };
}
