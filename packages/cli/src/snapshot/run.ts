import type { SnapshotJob, SnapshotTask } from '@kucun/core';
import { checkedDate, input, TimeZone } from '@kucun/core/adapter';
import type { SetupFlags } from '../config/flags.ts';
import { migrateAll, partOf, withSetup } from '../config/setup.ts';
import { EXIT } from '../exit.ts';
import { catchSignals } from '../signals.ts';
import { Progress, warn } from '../terminal.ts';
import { formatTask } from './report.ts';

interface SnapshotFlags extends SetupFlags {
  date?: string;
  owner?: string;
  at?: string;
}

/** Gives the function that clears the bar. */
function showProgress(job: SnapshotJob): () => void {
  let bar: Progress | undefined;
  let shown = 0;
  job.on('progress', ({ expected, rows }) => {
    const total = expected ? expected.saleable + expected.other : 0;
    if (total === 0) return;
    bar ??= new Progress('Rows', total);
    bar.advance(rows - shown);
    shown = rows;
  });
  job.on('restart', ({ error }) => warn(`Going on from the last checkpoint. ${error}`));
  return (): void => bar?.end();
}

async function take(
  job: SnapshotJob,
  { owner, ...flags }: SnapshotFlags,
  at: number | undefined,
): Promise<SnapshotTask> {
  const timeZone = (await job.settings.get({ owner }))?.timeZone;
  const written = timeZone === undefined ? flags.at?.slice(0, 10) : undefined;
  const date = flags.date ?? written ?? new TimeZone(timeZone ?? 'UTC').date(at ?? Date.now());
  const earlier = await job.task({ date, owner });
  if (earlier?.state === 'running') warn(`Waiting for ${earlier.worker}, which was taking this snapshot.`);
  const { signal, release } = catchSignals(new Error('Stopped. The same command goes on at the same cut.'));
  const clearBar = showProgress(job);
  try {
    return await job.run({ date, owner, at, signal });
  } finally {
    release();
    clearBar();
  }
}

export async function run(flags: SnapshotFlags): Promise<void> {
  const at = input.optionalTime(flags.at, '--at');
  if (flags.date !== undefined) checkedDate(flags.date, '--date');
  const task = await withSetup(flags, async (setup) => {
    const job = partOf(setup, 'snapshotJob', ', or --mysql and --search');
    if (flags.mysql !== undefined) await migrateAll(setup);
    // The outcome says all that its alert would.
    return take(
      job.on('alert', () => {}),
      flags,
      at,
    );
  });
  if (flags.json) console.log(JSON.stringify(task));
  else if (task.state === 'done') console.log(formatTask(task));
  if (task.state === 'done') return;
  warn(`kucun: Nothing was published: ${task.error}`);
  process.exitCode = task.state === 'invalid' ? EXIT.found : EXIT.failed;
}
