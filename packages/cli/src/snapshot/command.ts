import type { Command } from 'commander';
import { addSetupFlags, lazily } from '../config/flags.ts';

export function addSnapshot(program: Command): void {
  const command = program
    .command('snapshot')
    .description("copy the ledger's stock at one instant to a daily index, while selling goes on")
    .option(
      '--date <date>',
      'its label, as 2027-01-31 (default: the date in the stored time zone, else of --at, else in UTC)',
    )
    .option('--owner <name>', 'only this owner (default: all)')
    .option('--at <time>', 'the instant to show, as 2027-01-31T00:00+08:00 (default: now)');
  addSetupFlags(command)
    .option('--search <url>', 'with --mysql: Elasticsearch or OpenSearch, as https://user:password@host:9200')
    .option(
      '--prefix <name>',
      'with --search: the index is read as PREFIX_YYYYMMDD (default: warehouse_stock_snapshot)',
    )
    .action(lazily(() => import('./run.ts')));
}
