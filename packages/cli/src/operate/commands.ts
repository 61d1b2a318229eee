import type { Command } from 'commander';
import { addConfigFlags, addSetupFlags, lazily, parseCount } from '../config/flags.ts';

function addShopFlags(command: Command): Command {
  return command.option('--platform <name>', 'only this account').option('--shop <id>', 'only this shop');
}

function addSync(program: Command): void {
  const sync = program.command('sync').description("look at and mend the platforms' shelves");
  const load = (): Promise<typeof import('./sync.ts')> => import('./sync.ts');

  const status = sync.command('status', { isDefault: true }).description('queues, lag and failures of each account');
  addConfigFlags(status).action(async (flags) => (await load()).status(flags));

  const failures = addShopFlags(sync.command('failures').description('list what could not be delivered'));
  failures.option('--limit <count>', 'how many', parseCount, 100);
  addConfigFlags(failures).action(async (flags) => (await load()).failures(flags));

  const retry = addShopFlags(sync.command('retry').description('send failures again, and wait for the outcome'));
  retry.argument('[ids...]', 'as "failures --json" gives them (default: all)');
  addConfigFlags(retry).action(async (ids, flags) => (await load()).retry(ids, flags));

  const full = addShopFlags(sync.command('full').description('send every linked item again, and wait for that'));
  full
    .option('-l, --location <name>', "only this location's shops")
    .option('-n, --dry-run', 'send nothing, and list the items whose shelves are known to differ');
  addConfigFlags(full).action(async (flags) => (await load()).full(flags));
}

export function addOperatingCommands(program: Command): void {
  const migrate = program
    .command('migrate')
    .description('create or update the tables')
    .option('--check', 'change nothing, and exit with 3 if a migration is due')
    .option('--sql', 'change nothing, and print the SQL that is due');
  addSetupFlags(migrate).action(lazily(() => import('./migrate.ts')));

  const doctor = program.command('doctor').description('name the server settings that would break a promise');
  addSetupFlags(doctor)
    .option('--search <url>', 'with --mysql: also examine this Elasticsearch or OpenSearch')
    .action(lazily(() => import('../doctor/doctor.ts')));

  const worker = program.command('worker').description('run all background work, until SIGINT or SIGTERM');
  addSetupFlags(worker).action(lazily(() => import('./worker.ts')));

  const reconcile = program
    .command('reconcile')
    .description('check the record against its journal, and repair its copies')
    .option('-n, --dry-run', 'compare, and repair nothing');
  addSetupFlags(reconcile).action(lazily(() => import('./reconcile.ts')));

  addSync(program);
}
