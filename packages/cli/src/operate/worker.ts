import { once } from 'node:events';
import type { Fault, Logger } from '@kucun/core';
import { messageOf } from '@kucun/core/adapter';
import type { Setup } from '../config/config.ts';
import type { SetupFlags } from '../config/flags.ts';
import { withSetup } from '../config/setup.ts';
import { catchSignals } from '../signals.ts';
import { report } from '../terminal.ts';

type Worker = NonNullable<Setup['workers']>[string];

function workersOf({
  sync,
  snapshotJob,
  reconciler,
  reminders,
  replicators = [],
  workers = {},
}: Setup): [string, Worker][] {
  const named: [string, Worker | undefined][] = [
    ...Object.entries({ sync, snapshotJob, reconciler, reminders }),
    ...replicators.map((replicator): [string, Worker] => [`replicator ${replicator.name}`, replicator]),
    ...Object.entries(workers),
  ];
  return named.filter((entry): entry is [string, Worker] => entry[1] !== undefined);
}

/** A part that was given no logger would otherwise fail in silence. */
function listen(part: object, logger: Logger): void {
  const emitter = part as { on?(name: string, listener: (payload: never) => void): unknown };
  emitter.on?.('error', ({ during = 'background work', error }: Partial<Fault>) =>
    logger.error(`kucun: ${during} failed: ${messageOf(error)}`),
  );
  emitter.on?.('alert', ({ message }: { message: string }) => logger.warn(`kucun: ${message}`));
}

export async function run(flags: SetupFlags): Promise<void> {
  await withSetup(flags, async (setup, { logger }) => {
    const workers = workersOf(setup);
    for (const part of [setup.ledger, ...workers.map(([, worker]) => worker)]) listen(part, logger);
    const { signal, release } = catchSignals();
    try {
      // A worker whose ledger cannot be used should fail now, where a supervisor sees it.
      await setup.ledger.scan().next();
      for (const [name, worker] of workers) {
        await worker.start().catch((cause: unknown) => {
          throw new Error(`${name} could not start: ${messageOf(cause)}`, { cause });
        });
      }
      const running = ['ledger', ...workers.map(([name]) => name)];
      report(flags, { running }, [`Running: ${running.join(', ')}.`]);
      if (!signal.aborted) await once(signal, 'abort');
    } finally {
      release();
      const stops = workers.map(([name, worker]) =>
        worker.stop().catch((error: unknown) => logger.error(`kucun: stopping ${name} failed: ${messageOf(error)}`)),
      );
      await Promise.all(stops);
    }
  });
}
