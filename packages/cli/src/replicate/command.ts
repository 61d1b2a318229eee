import type { Command } from 'commander';
import { addConfigFlags } from '../config/flags.ts';

const ORDERS = {
  pause: 'stop reading the source, in every process, until "resume"',
  resume: 'go on from the saved position',
  recopy: 'send every row again, and delete extra ones',
  rebuild: 'fill a new index, and put it in the place of the old one',
} as const;

export type OrderName = keyof typeof ORDERS;

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function addReplicatorFlags(command: Command): Command {
  command
    .option('--name <name>', "only this replicator of the config file's")
    .option('--sink <name>', 'only this sink');
  return addConfigFlags(command)
    .option('--mysql <url>', 'instead of a config file: mysql://user:password@host:3306/database')
    .option('--table <name>', 'with --mysql: the table, or database.table; repeat it for several', collect)
    .option('--search <url>', 'with --mysql: the Elasticsearch or OpenSearch to write to')
    .option('--index <name>', "with --mysql: the index (default: the table's name)")
    .option('--redis <url>', "with --mysql: keep the position here, and not in MySQL's database");
}

export function addReplicate(program: Command): void {
  const replicate = program.command('replicate').description("keep a search index equal to MySQL's tables");
  const load = (): Promise<typeof import('./actions.ts')> => import('./actions.ts');

  const run = replicate
    .command('run', { isDefault: true })
    .description('replicate, or stand by, until SIGINT or SIGTERM');
  run.option('--once', 'end when the index has caught up');
  addReplicatorFlags(run).action(async (flags) => (await load()).run(flags));

  const status = replicate.command('status').description('the position, lag and parked rows of each sink');
  addReplicatorFlags(status).action(async (flags) => (await load()).status(flags));

  const parked = replicate.command('parked').description('list the rows that the index rejected');
  addReplicatorFlags(parked).action(async (flags) => (await load()).parked(flags));

  const retry = replicate.command('retry').description('send parked rows again').argument('[ids...]', 'default: all');
  addReplicatorFlags(retry).action(async (ids, flags) => (await load()).retry(ids, flags));

  const rewind = replicate.command('rewind').description('send again the rows changed since a position or a time');
  rewind
    .option('--position <gtids>', 'as "status --json" gives it')
    .option('--time <time>', 'such as 2027-01-02T08:00+08:00');
  addReplicatorFlags(rewind).action(async (flags) => (await load()).rewind(flags));

  for (const [name, description] of Object.entries(ORDERS)) {
    const command = addReplicatorFlags(replicate.command(name).description(description));
    command.action(async (flags) => (await load()).order(name as OrderName, flags));
  }
}
