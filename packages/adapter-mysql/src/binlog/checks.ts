import { invalidInput } from '@kucun/core/adapter';
import type { Server } from './server.ts';

export type Settings = ReadonlyMap<string, string>;

const DENIED = [1142, 1143, 1227];

/** What each must be, and how to get there. */
const REQUIRED: readonly (readonly [name: string, value: string, remedy?: string])[] = [
  ['log_bin', 'ON', 'start the server with log_bin'],
  ['gtid_mode', 'ON', 'start the server with gtid_mode=ON and enforce_gtid_consistency=ON'],
  ['binlog_format', 'ROW'],
  ['binlog_row_image', 'FULL'],
  ['binlog_row_metadata', 'FULL'],
  ['binlog_row_value_options', ''],
  ['binlog_transaction_compression', 'OFF'],
];
const ALSO_READ = ['version', 'server_uuid', 'read_only', 'log_replica_updates', 'innodb_native_foreign_keys'];

export async function readSettings(server: Server): Promise<Settings> {
  const names = [...REQUIRED.map(([name]) => name), ...ALSO_READ].map((name) => `'${name}'`);
  const rows = await server.rows<{ Variable_name: string; Value: string }>(
    `SHOW GLOBAL VARIABLES WHERE Variable_name IN (${names.join()})`,
  );
  const settings = new Map(rows.map((row) => [row.Variable_name, row.Value]));
  // The youngest of the settings.
  if (settings.has('log_replica_updates')) return settings;
  throw invalidInput(`mysqlBinlog needs MySQL 8.0.26 or later, and this server is ${settings.get('version')}.`);
}

export function settingFaults(settings: Settings): string[] {
  const faults = REQUIRED.filter(([name, value]) => settings.get(name) !== value).map(
    ([name, value, remedy = `SET PERSIST ${name}='${value}'`]) => `${name} is ${settings.get(name)}: ${remedy}`,
  );
  const isSilentReplica = settings.get('read_only') === 'ON' && settings.get('log_replica_updates') === 'OFF';
  return isSilentReplica ? [...faults, 'log_replica_updates is OFF: start this replica with it on'] : faults;
}

export function undefinedIfDenied(error: { cause?: { errno?: number } }): undefined {
  if (DENIED.includes(error.cause?.errno ?? 0)) return undefined;
  throw error;
}

/** Tries what needs each grant, since SHOW GRANTS does not tell what roles give. */
export async function accessFaults(
  server: Server,
  settings: Settings,
  databases: readonly string[],
): Promise<string[]> {
  const isOld = /^8\.[01]\./.test(settings.get('version') ?? '');
  const replicas = await server.rows('SHOW REPLICAS').catch(undefinedIfDenied);
  const log = await server.rows(isOld ? 'SHOW MASTER STATUS' : 'SHOW BINARY LOG STATUS').catch(undefinedIfDenied);
  if (!replicas || !log)
    return ['the user may not read the binlog: GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* to it'];
  const listed = (column: string): string[] =>
    String(log[0]?.[column] ?? '')
      .split(',')
      .filter(Boolean);
  const [only, ignored] = [listed('Binlog_Do_DB'), listed('Binlog_Ignore_DB')];
  return databases
    .filter((database) => (only.length > 0 ? !only.includes(database) : ignored.includes(database)))
    .map((database) => `the database ${database} is not logged: change binlog-do-db or binlog-ignore-db`);
}
