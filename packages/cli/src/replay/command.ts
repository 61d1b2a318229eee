import { Argument, type Command, InvalidArgumentError } from 'commander';
import { addSetupFlags, lazily } from '../config/flags.ts';
import { addTableFlags } from '../files/flags.ts';

export function addReplay(program: Command, sampleFile: string | undefined): void {
  const about = 'CSV or xlsx with order id, SKU, quantity and optional location';
  const file = new Argument(sampleFile ? '[file]' : '<file>', about);
  if (sampleFile) file.default(sampleFile, 'a sample day');
  const command = program
    .command('replay')
    .summary('run a file of orders through the ledger')
    .description(
      'Runs a file of orders through the ledger, in file order; negative quantities are returns. ' +
        'It runs in memory unless it is given --mysql or --config.',
    )
    .addArgument(file)
    .option(
      '--opening <units>',
      'units that each SKU starts with (default: 100 in memory, 0 on a database)',
      parseOpening,
    );
  addTableFlags(command, { order: 'order ids', sku: 'SKUs', quantity: 'quantities', location: 'locations' });
  addSetupFlags(command).action(lazily(() => import('./run.ts')));
}

function parseOpening(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text)) throw new InvalidArgumentError('It must be a number, 0 or above.');
  return Number(text);
}
