import { createLedger, memoryStore } from '@kucun/core';
import { input } from '@kucun/core/adapter';
import type { Setup } from '../config/config.ts';
import type { SetupFlags } from '../config/flags.ts';
import { migrateAll, withSetup } from '../config/setup.ts';
import { EXIT } from '../exit.ts';
import { Lookalikes } from '../stock/lookalikes.ts';
import { counted, Progress, warn } from '../terminal.ts';
import { type OrderFileFlags, readOrders, type Shelf } from './orders.ts';
import { replay, type Watcher } from './replay.ts';
import { formatReport } from './report.ts';

/** Memory starts empty, so it needs some stock to sell. A database is given none that was not asked for. */
const OPENING_IN_MEMORY = 100;

interface ReplayFlags extends OrderFileFlags, SetupFlags {
  opening?: number;
}

const watcher: Watcher = {
  progress: (label: string, total: number): Progress => new Progress(label, total),
  note: (appliedBefore: number): void => {
    if (appliedBefore > 0) warn(`The database already has ${counted(appliedBefore, 'order')} of this file.`);
  },
};

function warnOfLookalikes(shelves: readonly Shelf[]): void {
  const seen = new Lookalikes();
  for (const { location } of shelves) {
    const twin = seen.add(location);
    if (twin === undefined) continue;
    warn(
      `Kept apart, though they look alike: locations such as ${JSON.stringify(twin)} and ${JSON.stringify(location)}.`,
    );
    return;
  }
}

export async function run(path: string, flags: ReplayFlags): Promise<void> {
  const opening = flags.opening ?? ((flags.mysql ?? flags.config) === undefined ? OPENING_IN_MEMORY : 0);
  input.quantity(opening, '--opening', '0 or above');
  const file = await readOrders(path, flags);
  warnOfLookalikes(file.shelves);
  // A trial run must not reach real stock just because a config file lies in the working directory.
  const fallback = (): Setup => ({ ledger: createLedger({ store: memoryStore() }) });
  const report = await withSetup(
    flags,
    async (setup) => {
      if (flags.mysql !== undefined) await migrateAll(setup);
      return replay(setup.ledger, file, opening, watcher);
    },
    { fallback },
  );
  console.log(flags.json ? JSON.stringify(report) : formatReport(report));
  if (!report.balanced) process.exitCode = EXIT.found;
}
