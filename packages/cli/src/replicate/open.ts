import { esSink } from '@kucun/adapter-es';
import { mysqlBinlog, mysqlTasks } from '@kucun/adapter-mysql';
import { redisTasks } from '@kucun/adapter-redis';
import { createReplicator, type Logger, type Replicator, type Tasks } from '@kucun/core';
import { expected, invalidInput } from '@kucun/core/adapter';
import type { SetupFlags } from '../config/flags.ts';
import { Servers } from '../config/servers.ts';
import { partOf, withSetup } from '../config/setup.ts';

export interface ReplicatorFlags extends SetupFlags {
  name?: string;
  sink?: string;
  table?: string[];
  index?: string;
}

async function tasksOf({ mysql, redis }: ReplicatorFlags, servers: Servers): Promise<Tasks> {
  // It checks the URL, and connects only when it is used.
  const pool = await servers.mysql(mysql);
  if (redis === undefined) {
    const tasks = mysqlTasks({ pool });
    return tasks.migrate().then(() => tasks);
  }
  const client = await servers.redis(redis);
  const [outage] = servers.outages();
  if (outage) throw new Error(outage);
  return redisTasks({ client });
}

async function fromFlags(flags: ReplicatorFlags & { mysql: string }, servers: Servers): Promise<Replicator> {
  const { mysql, table: names = [], search } = flags;
  if (flags.config !== undefined) throw invalidInput('Give --config or --mysql, not both.');
  if (names.length === 0 || search === undefined) throw invalidInput('--mysql needs --table and --search.');
  if (names.length > 1 && flags.index === undefined) throw invalidInput('Several tables need --index.');
  const index = flags.index ?? String(names[0]?.split('.').at(-1)).toLowerCase();
  const sink = esSink({ client: await servers.search(search), index });
  const tasks = await tasksOf(flags, servers);
  const database = decodeURIComponent(new URL(mysql).pathname.slice(1));
  const tables = names.map((name) => (name.includes('.') ? name : `${database}.${name}`));
  const name = flags.name ?? index.replaceAll('.', '_');
  return createReplicator({ name, tasks, source: mysqlBinlog({ connection: mysql, tables }), sink });
}

function named(all: readonly Replicator[], name: string | undefined): readonly Replicator[] {
  const chosen = all.filter((replicator) => name === undefined || replicator.name === name);
  if (chosen.length > 0) return chosen;
  throw expected('--name', `one of the config file's replicators (${all.map((one) => one.name).join(', ')})`, name);
}

/** Those of the config file, or the one that the flags describe, for the time of `work`. */
export async function withReplicators(
  flags: ReplicatorFlags,
  work: (replicators: readonly Replicator[], logger: Logger) => Promise<void>,
): Promise<void> {
  const { mysql } = flags;
  if (mysql === undefined) {
    if (flags.table || flags.index) throw invalidInput('--table and --index need --mysql.');
    return withSetup(flags, (setup, { logger }) => work(named(partOf(setup, 'replicators'), flags.name), logger));
  }
  const servers = new Servers();
  try {
    await work([await fromFlags({ ...flags, mysql }, servers)], servers.logger);
  } finally {
    await servers.close();
  }
}
