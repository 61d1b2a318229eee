import { invalidInput } from '@kucun/core/adapter';
import type { Setup } from '../config/config.ts';
import type { SetupFlags } from '../config/flags.ts';
import { migrateAll, partOf, withSetup } from '../config/setup.ts';
import { EXIT } from '../exit.ts';
import { report } from '../terminal.ts';

interface MigrateFlags extends SetupFlags {
  check?: boolean;
  sql?: boolean;
}

interface Step {
  name: string;
  /** The versions before and after. */
  from: number;
  to: number;
  sql?: string;
}

async function migrate(setup: Setup, { check, sql }: MigrateFlags): Promise<Step[]> {
  const steps: Step[] = [];
  for (const [name, schema] of Object.entries(partOf(setup, 'schemas'))) {
    const { ok, version, required } = await schema.checkSchema();
    if (!ok && version > required) throw new Error(`The tables of ${name} are newer than this release. Upgrade kucun.`);
    steps.push({
      name,
      from: version,
      to: ok ? version : required,
      sql: sql ? schema.migrationSql(version) : undefined,
    });
  }
  if (!check && !sql) await migrateAll(setup);
  return steps;
}

export async function run(flags: MigrateFlags): Promise<void> {
  if (flags.check && flags.sql) throw invalidInput('Give --check or --sql, not both.');
  const schemas = await withSetup(flags, (setup) => migrate(setup, flags));
  const describe = ({ name, from, to }: Step): string =>
    `${name}: ${from === to ? `up to date, at version ${to}` : `${flags.check ? 'due' : 'migrated'} from version ${from} to ${to}`}`;
  const lines = schemas.flatMap((step) => step.sql?.split('\n') ?? describe(step));
  report(flags, { applied: !flags.check && !flags.sql, schemas }, lines);
  if (flags.check && schemas.some(({ from, to }) => from !== to)) process.exitCode = EXIT.found;
}
