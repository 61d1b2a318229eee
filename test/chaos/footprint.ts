import type { Rig } from './rig/rig.ts';

/** By how much each may rise from the run's third quarter to its last and still count as level. */
const SLACK = {
  'heap of the largest process, MB': 1,
  'handles of the largest process': 2,
  'MySQL connections': 3,
  'Redis connections': 0.5,
  'Redis memory, MB': 0.5,
};

export type Footprint = Record<keyof typeof SLACK, number>;

export interface Trend {
  gauge: string;
  /** The mean of each quarter of the run. */
  quarters: number[];
  isLevel: boolean;
}

export async function takeFootprint({ members, parts }: Rig): Promise<Footprint> {
  const processes = await Promise.all(members.map((member) => member.ask('footprint')));
  const [threads] = await parts.pools.default.query("SHOW GLOBAL STATUS LIKE 'Threads_connected'");
  const info = await parts.redis.info();
  const fromRedis = (name: string): number => Number(new RegExp(`^${name}:(\\d+)`, 'm').exec(info)?.[1]);
  return {
    'heap of the largest process, MB': Math.max(...processes.map(({ heapBytes }) => heapBytes)) / 1e6,
    'handles of the largest process': Math.max(...processes.map(({ handles }) => handles)),
    'MySQL connections': Number((threads as { Value: string }[])[0]?.Value),
    'Redis connections': fromRedis('connected_clients'),
    'Redis memory, MB': fromRedis('used_memory') / 1e6,
  };
}

/** The first half is for caches, pools and windows to fill. */
export function trendsOf(samples: readonly Footprint[]): Trend[] {
  return Object.entries(SLACK).map(([gauge, slack]) => {
    const quarters = [0, 1, 2, 3].map((quarter) => {
      const some = samples.slice((samples.length * quarter) / 4, (samples.length * (quarter + 1)) / 4);
      return some.reduce((sum, sample) => sum + sample[gauge as keyof Footprint], 0) / some.length;
    });
    return { gauge, quarters, isLevel: (quarters[3] as number) - (quarters[2] as number) <= slack };
  });
}
