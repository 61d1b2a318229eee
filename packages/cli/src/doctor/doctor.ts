import type { Client } from '@elastic/elasticsearch';
import type { Migratable } from '@kucun/adapter-mysql';
import { isKucunError, type Replicator } from '@kucun/core';
import { messageOf } from '@kucun/core/adapter';
import type { Setup } from '../config/config.ts';
import type { SetupFlags } from '../config/flags.ts';
import type { Server } from '../config/servers.ts';
import { withSetup } from '../config/setup.ts';
import { EXIT } from '../exit.ts';
import { counted, report } from '../terminal.ts';
import type { Finding } from './finding.ts';
import { examineMysql } from './mysql.ts';
import { examineRedis } from './redis.ts';

interface Examination {
  subject: string;
  findings: Finding[];
  /** Why it could not be examined. */
  failure?: string;
}

async function examineSearch(client: Client): Promise<Finding[]> {
  const { status } = await client.cluster.health({}, { requestTimeout: 10_000, maxRetries: 0 });
  if (status.toLowerCase() !== 'red') return [];
  const consequence = 'Some shards are missing, so snapshots and sinks on them fail.';
  return [
    {
      severity: 'fault',
      setting: 'health',
      value: status,
      consequence,
      remedy: 'See GET _cluster/allocation/explain.',
    },
  ];
}

async function examineServer(server: Server, { ledger }: Setup): Promise<Finding[]> {
  if (server.kind === 'mysql') return examineMysql(server.client);
  if (server.kind === 'search') return examineSearch(server.client);
  if (server.failure) throw server.failure;
  return examineRedis(server.client, 'takeBack' in ledger.store);
}

async function examineSchema(schema: Migratable): Promise<Finding[]> {
  const { ok, version, required } = await schema.checkSchema();
  const consequence = `This release needs version ${required}, and refuses these tables.`;
  const remedy = version < required ? 'kucun migrate' : 'Upgrade kucun.';
  return ok ? [] : [{ severity: 'fault', setting: 'version', value: String(version), consequence, remedy }];
}

async function examineReplicator(replicator: Replicator): Promise<Finding[]> {
  try {
    await replicator.check();
    return [];
  } catch (error) {
    if (!isKucunError(error, 'INVALID_INPUT')) throw error;
    const [whole = '', ...remedies] = error.message.split('\n- ');
    return (remedies.length > 0 ? remedies : [whole]).map((remedy) => ({
      severity: 'fault',
      setting: 'source',
      value: 'not ready',
      consequence: 'The replicator will not start.',
      remedy,
    }));
  }
}

async function examine(subject: string, finding: Promise<Finding[]>): Promise<Examination> {
  try {
    return { subject, findings: await finding };
  } catch (error) {
    return { subject, findings: [], failure: messageOf(error) };
  }
}

function format({ subject, findings, failure }: Examination): string[] {
  if (failure !== undefined) return [`${subject}: could not be examined: ${failure}`];
  const lines = findings.flatMap(({ severity, setting, value, consequence, remedy }) => [
    `  ${severity}: ${setting} is ${value}. ${consequence}`,
    `    Fix: ${remedy}`,
  ]);
  return [`${subject}:${lines.length === 0 ? ' ok' : ''}`, ...lines];
}

function examineAll(setup: Setup, servers: readonly Server[], flags: SetupFlags): Promise<Examination[]> {
  // `--search` brings the tables of tasks, which the first snapshot makes.
  const schemas = Object.entries(setup.schemas ?? {}).filter(
    ([name]) => flags.mysql === undefined || name === 'ledger',
  );
  return Promise.all([
    ...servers.map((server) => examine(`${server.kind} ${server.address}`, examineServer(server, setup))),
    ...schemas.map(([name, schema]) => examine(`tables of ${name}`, examineSchema(schema))),
    ...(setup.replicators ?? []).map((replicator) =>
      examine(`replicator ${replicator.name}`, examineReplicator(replicator)),
    ),
  ]);
}

export async function run(flags: SetupFlags): Promise<void> {
  const examined = await withSetup(flags, (setup, { opened }) => examineAll(setup, opened, flags), { examines: true });
  const severities = examined.flatMap(({ findings }) => findings.map(({ severity }) => severity));
  const faults = severities.filter((severity) => severity === 'fault').length;
  const failures = examined.filter(({ failure }) => failure !== undefined).length;
  const verdict =
    examined.length === 0
      ? 'Nothing was examined: the config opens no server through its host, and gives no schemas.'
      : `${counted(faults, 'fault')}, ${counted(severities.length - faults, 'warning')}${failures > 0 ? `, ${failures} not examined` : ''}.`;
  report(flags, { ok: faults + failures === 0, examined }, [...examined.flatMap(format), verdict]);
  if (failures > 0) process.exitCode = EXIT.failed;
  else if (faults > 0) process.exitCode = EXIT.found;
}
