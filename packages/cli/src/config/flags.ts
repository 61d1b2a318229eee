import { type Command, InvalidArgumentError, Option } from 'commander';

/** Where a command finds its parts: in a config file, or on the servers named. */
export interface SetupFlags {
  config?: string;
  mysql?: string;
  tablePrefix?: string;
  redis?: string;
  acknowledge?: 'record' | 'redis';
  search?: string;
  /** Of the snapshots' indexes. */
  prefix?: string;
  json?: boolean;
}

export function addConfigFlags(command: Command): Command {
  return command
    .optionsGroup('Common options:')
    .option('--json', 'print the result as JSON')
    .option('-c, --config <file>', 'the config file (default: kucun.config.ts, .mts, .js or .mjs here)');
}

/** For a command that can do without a config file. Add it after the command's own options. */
export function addSetupFlags(command: Command): Command {
  const acknowledge = new Option(
    '--acknowledge <by>',
    'with --redis: who has a command before it is answered (default: record)',
  );
  return addConfigFlags(command)
    .option('--mysql <url>', 'instead of a config file: the ledger at mysql://user:password@host:3306/database')
    .option('--table-prefix <prefix>', "with --mysql: what its tables' names start with (default: kucun_)")
    .option('--redis <url>', 'with --mysql: put redis://user:password@host:6379/0 in front of it')
    .addOption(acknowledge.choices(['record', 'redis']));
}

/** An action whose code, and the libraries behind it, load only when the command runs. */
export function lazily<Args extends unknown[]>(
  load: () => Promise<{ run(...args: Args): Promise<void> }>,
): (...args: Args) => Promise<void> {
  return async (...args: Args): Promise<void> => (await load()).run(...args);
}

export function parseCount(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number above 0.');
}
