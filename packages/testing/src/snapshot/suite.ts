import type { Snapshots } from '@kucun/core';
import type { ConformanceCase } from '../conformance-case.ts';
import { publishingCases } from './publishing.ts';
import { readingCases } from './reading.ts';
import { Scene } from './scene.ts';

export interface SnapshotsConformanceOptions {
  /** Called once for each case. It must hold no snapshots, and the case drops those that it takes. */
  snapshots(): Snapshots | Promise<Snapshots>;
}

/** What every keeper of snapshots must do. */
export function snapshotsConformance(options: SnapshotsConformanceOptions): ConformanceCase[] {
  return Object.entries({ ...readingCases, ...publishingCases }).map(([name, check]) => ({
    name,
    async run(): Promise<void> {
      const snapshots = await options.snapshots();
      if ((await snapshots.dates()).length > 0) throw new Error('The suite needs a place that holds no snapshots.');
      const scene = new Scene(snapshots);
      try {
        await check(scene);
      } finally {
        await scene.close();
        for (const date of await snapshots.dates()) await snapshots.drop(date);
      }
    },
  }));
}
