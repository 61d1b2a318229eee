import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** Those that take over half a minute, the longest first. */
const LONG_FILES = [
  'test/package/install.test.ts',
  'test/package/tarballs.test.ts',
  'test/replication/faults.test.ts',
  'test/chaos/',
  'test/simulation/',
  'packages/adapter-es/test/snapshot-faults.test.ts',
  'packages/adapter-redis/test/ledger/conformance.test.ts',
  'test/package/docs.test.ts',
];

function rankOf({ moduleId }: TestSpecification): number {
  const rank = LONG_FILES.findIndex((path) => moduleId.includes(path));
  return rank < 0 ? LONG_FILES.length : rank;
}

/** A fresh clone has no timings, and a long file that starts last would leave the other workers idle. */
export class LongFilesFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    return (await super.sort(files)).sort((left, right) => rankOf(left) - rankOf(right));
  }
}
