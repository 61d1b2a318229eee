import { esSnapshots } from '@kucun/adapter-es';
import { snapshotsConformance } from '@kucun/testing';
import { test } from 'vitest';
import { describeWith } from '../../../test/servers/index.ts';
import { indexPrefix, searchClient } from './fixture.ts';

describeWith('search', 'esSnapshots', () => {
  const snapshots = () => esSnapshots({ client: searchClient(), prefix: indexPrefix() });
  for (const { name, run } of snapshotsConformance({ snapshots })) test(name, run);
});
