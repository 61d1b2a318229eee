// Takes a snapshot, and stops reading part of the way through, to be killed there.
import { createSnapshotJob } from '@kucun/core';
import { openShop } from './snapshot-shop.ts';

const { options } = await openShop(JSON.parse(process.argv[2] as string));
const job = createSnapshotJob({ ...options, queryTimeoutMs: 600_000 });
job.on('progress', ({ read }) => {
  if (read.saleable < 600) return;
  for (const store of options.ledger.store.routing?.stores.values() ?? [])
    store.scanLevels = () => new Promise(() => {});
});
await job.run({ date: '2030-01-01' });
