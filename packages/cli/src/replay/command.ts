import { input } from '@kucun/core/adapter';
import { Argument, type Command, InvalidArgumentError, Option } from 'commander';
import { addStoreFlags, type StoreFlags, withLedger } from '../connect.ts';
import { EXIT } from '../exit.ts';
import { counted, Progress, warn } from '../terminal.ts';
import { type OrderFileFlags, readOrders } from './orders.ts';
import { replay, type Watcher } from './replay.ts';
import { formatReport } from './report.ts';

/** Memory starts empty, so it needs some stock to sell. A database is given none that was not asked for. */
const OPENING_IN_MEMORY = 100;

interface ReplayFlags extends OrderFileFlags, StoreFlags {
  opening?: number;
  json?: boolean;
}

const watcher: Watcher = {
  progress: (label: string, total: number): Progress => new Progress(label, total),
  note: (appliedBefore: number): void => {
    if (appliedBefore > 0) warn(`The database already has ${counted(appliedBefore, 'order')} of this file.`);
  },
};

export function addReplay(program: Command, sampleFile: string | undefined): void {
  const file = new Argument(sampleFile ? '[file]' : '<file>', 'a CSV of order id, SKU, quantity and optional location');
  if (sampleFile) file.default(sampleFile, 'a sample day');
  const opening = `units that each SKU starts with (default: ${OPENING_IN_MEMORY} in memory, 0 on a database)`;
  addStoreFlags(program.command('replay'))
    .description('run a file of orders through the ledger, in file order; negative quantities are returns')
    .addArgument(file)
    .option('--opening <units>', opening, parseOpening)
    .option('--json', 'print the report as JSON')
    .option('--order-column <header>', 'the column of order ids')
    .option('--sku-column <header>', 'the column of SKUs')
    .option('--quantity-column <header>', 'the column of quantities')
    .option('--location-column <header>', 'the column of locations')
    .addOption(new Option('--decimal <mark>', "the quantities' decimal mark").choices(['.', ',']))
    .option('--encoding <name>', "the file's encoding, such as gbk or windows-1252 (default: UTF-8)")
    .action(run);
}

function parseOpening(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text)) throw new InvalidArgumentError('It must be a number, 0 or above.');
  input.quantity(Number(text), '--opening', '0 or above');
  return Number(text);
}

async function run(path: string, flags: ReplayFlags): Promise<void> {
  const file = await readOrders(path, flags);
  const opening = flags.opening ?? (flags.mysql === undefined ? OPENING_IN_MEMORY : 0);
  const report = await withLedger(flags, (ledger) => replay(ledger, file, opening, watcher));
  console.log(flags.json ? JSON.stringify(report) : formatReport(report));
  if (!report.balanced) process.exitCode = EXIT.unbalanced;
}
