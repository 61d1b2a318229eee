import { esSnapshots } from '@kucun/adapter-es';
import { createSnapshotJob, type SnapshotJob, type SnapshotTask } from '@kucun/core';
import { checkedDate, datesIn, invalidInput } from '@kucun/core/adapter';
import { type Command, InvalidArgumentError } from 'commander';
import { addStoreFlags, type Connections, type StoreFlags, withLedger } from '../connect.ts';
import { EXIT } from '../exit.ts';
import { Progress, warn } from '../terminal.ts';
import { formatTask } from './report.ts';

interface SnapshotFlags extends StoreFlags {
  search: string;
  date?: string;
  owner?: string;
  at?: number;
  prefix?: string;
  json?: boolean;
}

export function addSnapshot(program: Command): void {
  const command = addStoreFlags(program.command('snapshot'))
    .description("copy the ledger's stock at one instant to a daily index, while selling goes on")
    .requiredOption('--search <url>', 'Elasticsearch or OpenSearch, as https://user:password@host:9200')
    .option(
      '--date <date>',
      "its label, as 2027-01-31 (default: the instant's date in the stored time zone, or UTC)",
      (text) => checkedDate(text, '--date'),
    )
    .option('--owner <name>', 'only this owner (default: all)')
    .option('--at <time>', 'the instant to show, as 2027-01-31T00:00+08:00 (default: now)', parseInstant)
    .option('--prefix <name>', 'the index is read as PREFIX_YYYYMMDD (default: warehouse_stock_snapshot)')
    .option('--json', 'print the task as JSON')
    .action(run);
  const mysql = command.options.find((option) => option.long === '--mysql')?.makeOptionMandatory();
  if (mysql) mysql.description = 'the ledger, as mysql://user:password@host:3306/database';
}

/** Without an offset, the machine's time zone would choose the instant. */
function parseInstant(text: string): number {
  const at = /^\d{4}-\d\d-\d\d[T ].+(Z|[+-]\d\d:?\d\d)$/i.test(text) ? Date.parse(text) : Number.NaN;
  if (Number.isNaN(at)) throw new InvalidArgumentError('It must be a time with its offset, as 2027-01-31T00:00+08:00.');
  checkedDate(text.slice(0, 10), '--at');
  return at;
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

async function take(job: SnapshotJob, { owner, at, ...flags }: SnapshotFlags): Promise<SnapshotTask> {
  const date = flags.date ?? datesIn((await job.settings.get({ owner }))?.timeZone ?? 'UTC')(at ?? Date.now());
  const earlier = await job.task({ date, owner });
  if (earlier?.state === 'running') warn(`Waiting for ${earlier.worker}, which was taking this snapshot.`);
  const stopping = new AbortController();
  const stop = (): void => stopping.abort(new Error('Stopped. The same command goes on at the same cut.'));
  const clearBar = showProgress(job);
  process.once('SIGINT', stop).once('SIGTERM', stop);
  try {
    return await job.run({ date, owner, at, signal: stopping.signal });
  } finally {
    process.off('SIGINT', stop).off('SIGTERM', stop);
    clearBar();
  }
}

async function run(flags: SnapshotFlags): Promise<void> {
  const parsed = URL.canParse(flags.search) ? new URL(flags.search) : undefined;
  if (!/^https?:$/.test(parsed?.protocol ?? '') || parsed?.hash) {
    throw invalidInput('--search takes http://HOST:PORT or https://HOST:PORT. Percent-encode a password.');
  }
  const task = await withLedger(flags, async (ledger, connections: Connections) => {
    const snapshots = esSnapshots({ client: await connections.search(flags.search), prefix: flags.prefix });
    return take(createSnapshotJob({ ledger, snapshots, tasks: await connections.tasks() }), flags);
  });
  if (flags.json) console.log(JSON.stringify(task));
  else if (task.state === 'done') console.log(formatTask(task));
  if (task.state === 'done') return;
  warn(`kucun: Nothing was published: ${task.error}`);
  process.exitCode = task.state === 'invalid' ? EXIT.unbalanced : EXIT.failed;
}
