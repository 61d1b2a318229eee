import { randomInt } from 'node:crypto';
import type { Tasks } from '@kucun/core';
import type { ConformanceCase } from '../conformance-case.ts';
import type { FakeClock } from '../fake-clock.ts';
import { type Cases, Crew } from './crew.ts';
import { jobCases } from './jobs.ts';
import { leaseCases } from './leases.ts';
import { scheduleCases } from './schedules.ts';
import { stateCases } from './state.ts';

export interface TasksConformanceOptions {
  /**
   * Called twice for each case, to stand for two processes: give a new object on the same data each time, if you can.
   * Each case keeps to names of its own, and leaves its data behind. Run the cases one at a time.
   */
  tasks(): Tasks | Promise<Tasks>;
  /** The store's clock, if it takes one. Without it, cases wait in real time. */
  clock?: FakeClock;
  /** Repeats a random run, whose failure names its seed. Default: a new seed each time. */
  seed?: number;
}

/**
 * What every implementation of `tasks` must do.
 *
 *     const tasks = memoryTasks();
 *     for (const { name, run } of tasksConformance({ tasks: () => tasks })) test(name, run);
 */
export function tasksConformance(options: TasksConformanceOptions): ConformanceCase[] {
  const topics: Record<string, Cases> = {
    state: stateCases(options.seed ?? randomInt(2 ** 31)),
    leases: leaseCases,
    jobs: jobCases,
    schedules: scheduleCases,
  };
  return Object.entries(topics).flatMap(([topic, cases]) =>
    Object.entries(cases).map(([name, check]) => ({
      name: `${topic}: ${name}`,
      async run(): Promise<void> {
        const crew = new Crew(await options.tasks(), await options.tasks(), options.clock);
        await check(crew).finally(() => crew.close());
      },
    })),
  );
}
