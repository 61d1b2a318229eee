import { input, invalidInput } from '@kucun/core/adapter';
import { warn } from '../terminal.ts';
import type { Config, Setup } from './config.ts';
import type { SetupFlags } from './flags.ts';
import { findConfig, loadConfig } from './load.ts';
import { Servers } from './servers.ts';

const FIELDS: Record<keyof Setup, true> = {
  ledger: true,
  tasks: true,
  reconciler: true,
  sync: true,
  snapshotJob: true,
  replicators: true,
  reminders: true,
  workers: true,
  schemas: true,
  console: true,
};

/** Each flag, and the one that it means nothing without. */
const COMPANIONS = [
  ['acknowledge', 'redis', '--acknowledge needs --redis.'],
  ['redis', 'mysql', '--redis needs --mysql, which keeps the record.'],
  ['tablePrefix', 'mysql', '--table-prefix needs --mysql.'],
  ['search', 'mysql', '--search needs --mysql. A config file opens its own servers.'],
  ['prefix', 'search', '--prefix needs --search.'],
] as const;

export interface SetupOptions {
  /** Used where the flags name nothing, in place of a config file in the working directory. */
  fallback?: Config;
  /** The command reports servers that are down itself. */
  examines?: boolean;
}

async function configOf(flags: SetupFlags, fallback: Config | undefined): Promise<Config> {
  for (const [flag, needed, message] of COMPANIONS) {
    if (flags[flag] !== undefined && flags[needed] === undefined) throw invalidInput(message);
  }
  if (flags.mysql !== undefined) {
    if (flags.config !== undefined) throw invalidInput('Give --config or --mysql, not both.');
    const { composeFromFlags } = await import('./from-flags.ts');
    return (host) => composeFromFlags(host, flags);
  }
  if (fallback && flags.config === undefined) return fallback;
  const path = flags.config ?? findConfig();
  if (path !== undefined) return loadConfig(path);
  throw invalidInput('There is no kucun.config.ts here. Write one, name one with --config, or give --mysql URL.');
}

/** Node runs a config file without checking its types, and a misspelt part would never be started. */
function check(setup: Setup): void {
  if (typeof setup?.ledger?.verify !== 'function')
    throw input.expected("The config's ledger", 'a ledger', setup?.ledger);
  const unknown = Object.keys(setup).find((field) => !Object.hasOwn(FIELDS, field));
  if (unknown) throw invalidInput(`The config gives "${unknown}", which is none of ${Object.keys(FIELDS).join(', ')}.`);
}

/** Composes the parts that the flags or the config file name, for the time of `work`. */
export async function withSetup<Result>(
  flags: SetupFlags,
  work: (setup: Setup, servers: Servers) => Promise<Result>,
  { fallback, examines }: SetupOptions = {},
): Promise<Result> {
  const config = await configOf(flags, fallback);
  const servers = new Servers();
  try {
    const setup = await config(servers);
    servers.onClose(() => setup.ledger.close());
    check(setup);
    for (const outage of examines ? [] : servers.outages()) {
      if (flags.redis !== undefined) throw new Error(outage);
      warn(`kucun: ${outage}`);
    }
    const result = await work(setup, servers);
    // It finishes the drain, so here a failure matters.
    await setup.ledger.close();
    return result;
  } finally {
    await servers.close();
  }
}

/** The part that a command is about. */
export function partOf<Name extends keyof Setup>(setup: Setup, name: Name, otherwise = ''): NonNullable<Setup[Name]> {
  const part = setup[name];
  if (part) return part;
  throw invalidInput(`This command needs a config file that gives "${name}"${otherwise}.`);
}

export async function migrateAll({ schemas = {} }: Setup): Promise<void> {
  for (const schema of Object.values(schemas)) await schema.migrate();
}
