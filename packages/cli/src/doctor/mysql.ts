import type { Pool } from 'mysql2/promise';
import { type Finding, findingsOf, type Rule, type Settings } from './finding.ts';

const LOSES = 'Acknowledged commands can be lost, and their stock sold again,';

const RULES: readonly Rule[] = [
  {
    severity: 'fault',
    setting: 'version',
    isWrong: (version) => Number.parseInt(version, 10) < 8 || /mariadb/i.test(version),
    consequence: "kucun's locking reads need MySQL 8.0 or later.",
    remedy: 'Use MySQL 8.0 or later.',
  },
  {
    severity: 'fault',
    setting: 'innodb_flush_log_at_trx_commit',
    isWrong: (value) => value !== '1',
    consequence: `${LOSES} if the machine crashes.`,
    remedy: 'SET PERSIST innodb_flush_log_at_trx_commit = 1',
  },
  {
    severity: 'fault',
    setting: 'sync_binlog',
    isWrong: (value, { log_bin }) => log_bin === 'ON' && value !== '1',
    consequence: `${LOSES} if the machine crashes; replicas and replicators may miss them.`,
    remedy: 'SET PERSIST sync_binlog = 1',
  },
  {
    severity: 'fault',
    setting: 'Innodb_redo_log_enabled',
    isWrong: (value) => value === 'OFF',
    consequence: 'A crash loses the whole database.',
    remedy: 'ALTER INSTANCE ENABLE INNODB REDO_LOG',
  },
  {
    severity: 'fault',
    setting: 'innodb_flush_method',
    isWrong: (value) => value === 'nosync',
    consequence: `${LOSES} if the machine crashes.`,
    remedy: 'Start the server without innodb_flush_method=nosync.',
  },
  {
    severity: 'warning',
    setting: 'innodb_doublewrite',
    isWrong: (value) => value !== 'ON' && value !== 'DETECT_AND_RECOVER',
    consequence: 'A power cut can leave a page half written, unless the storage writes pages atomically.',
    remedy: 'Start the server with innodb_doublewrite=ON.',
  },
  {
    severity: 'fault',
    setting: 'binlog_format',
    isWrong: (value, { log_bin }) => log_bin === 'ON' && value !== 'ROW',
    consequence: 'Commands may be refused, and replicas may come to differ.',
    remedy: "SET PERSIST binlog_format = 'ROW'",
  },
  {
    severity: 'fault',
    setting: 'sql_log_bin',
    isWrong: (value, { log_bin }) => log_bin === 'ON' && value === 'OFF',
    consequence: `${LOSES} in a failover: no replica gets this pool's writes.`,
    remedy: 'Remove it from init_connect.',
  },
  {
    severity: 'fault',
    setting: 'read_only',
    isWrong: (value) => value !== 'OFF',
    consequence: 'Every command fails here.',
    remedy: 'Name the primary in the URL.',
  },
  {
    severity: 'fault',
    setting: 'autocommit',
    isWrong: (value) => value === 'OFF',
    consequence: 'Reads stay on an old snapshot, and writes outside a transaction are not committed.',
    remedy: 'SET PERSIST autocommit = ON',
  },
  {
    severity: 'warning',
    setting: 'max_allowed_packet',
    isWrong: (bytes) => Number(bytes) < 64 * 2 ** 20,
    consequence: 'A command of many long lines can be refused.',
    remedy: 'SET PERSIST max_allowed_packet = 67108864',
  },
  {
    severity: 'warning',
    setting: 'replicas',
    isWrong: (count, all) =>
      count !== '0' &&
      !all.group_replication_group_name &&
      (all.Rpl_semi_sync_source_status ?? all.Rpl_semi_sync_master_status) !== 'ON',
    consequence: `${LOSES} in a failover to a replica that lags.`,
    remedy: 'Turn on semisynchronous replication, or promote only a replica that has caught up.',
  },
];

async function settingsOf(pool: Pool): Promise<Settings> {
  const rows = async (sql: string): Promise<string[][]> =>
    (await pool.query({ sql, rowsAsArray: true, timeout: 10_000 }))[0] as string[][];
  // A session's values are those that the pool's commands meet.
  const pairs = [...(await rows('SHOW SESSION VARIABLES')), ...(await rows('SHOW GLOBAL STATUS'))];
  // It needs a grant that an application's user seldom has.
  const replicas = await rows('SHOW REPLICAS').catch(() => undefined);
  return { ...Object.fromEntries(pairs), replicas: replicas && String(replicas.length) };
}

export async function examineMysql(pool: Pool): Promise<Finding[]> {
  return findingsOf(RULES, await settingsOf(pool));
}
