import type { Command } from 'commander';
import { addSetupFlags, lazily, parseCount } from '../config/flags.ts';
import { addTableFlags } from '../files/flags.ts';

function addKeyFlags(command: Command): Command {
  command.option('-l, --location <name>', 'the location');
  for (const part of ['owner', 'grade', 'type', 'status']) command.option(`--${part} <name>`, `the ${part}`);
  return command;
}

function addImport(program: Command): void {
  const command = program
    .command('import')
    .summary('set stock on hand from a CSV or xlsx file')
    .description(
      'Sets on hand from a file. It checks every row and shows the changes first, and applies a file only once.',
    )
    .argument('<file>', 'CSV or xlsx with SKU, quantity and optional location')
    .option('-n, --dry-run', 'only check and preview')
    .option('-y, --yes', 'do not ask at a terminal')
    .option('--changes <file>', 'write every change to a .csv or .xlsx file')
    .option('--add', 'add the quantities, as a delivery, instead of setting them')
    .option('--counted-at <time>', 'when the file was true, as 2027-01-31T22:00+08:00: later sales are kept')
    .option('--label <text>', 'makes it a new import, even if the same rows were imported before')
    .option('-l, --location <name>', 'for a file without that column (default: main)')
    .option('--owner <name>', 'for a file without that column')
    .option('--actor <name>', 'who did it, for the journal')
    .option('--reason <text>', 'why, for the journal (default: import)')
    .option('--allow-lookalikes', 'accept new SKUs and locations that look like mistakes')
    .option('--sum-duplicates', 'add up rows of one level')
    .option('--skip-empty', 'pass over rows without a SKU or a quantity');
  const columns = {
    sku: 'SKUs',
    quantity: 'quantities',
    location: 'locations',
    owner: 'owners',
    grade: 'grades',
    type: 'types',
    status: 'statuses',
  };
  addSetupFlags(addTableFlags(command, columns)).action(lazily(() => import('./import.ts')));
}

export function addStockCommands(program: Command): void {
  addImport(program);
  const exporting = program
    .command('export')
    .description('write levels to a CSV or xlsx file')
    .argument('[file]', 'ends in .csv or .xlsx (default: CSV on stdout)')
    .option('--sku <sku>', 'the SKU');
  addSetupFlags(addKeyFlags(exporting)).action(lazily(() => import('./export.ts')));

  const level = program.command('level').description("show a SKU's stock, at one location or at all").argument('<sku>');
  addSetupFlags(addKeyFlags(level)).action(lazily(() => import('./level.ts')));

  const history = program
    .command('history')
    .description('show what changed a level, newest first')
    .argument('<sku>')
    .option('--limit <count>', 'how many entries', parseCount, 50);
  addSetupFlags(addKeyFlags(history)).action(lazily(() => import('./history.ts')));
}
