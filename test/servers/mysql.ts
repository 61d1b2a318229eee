import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { cp, mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { createConnection } from 'mysql2/promise';
import type { Launch, ServerKind, Site } from './kind.ts';
import { cacheDirectory, isRoot, LOOPBACK, run } from './system.ts';

const BASE_ARGS = ['--no-defaults', ...(isRoot ? ['--user=root'] : [])];
const SETTINGS = [
  '--mysqlx=OFF',
  '--max-connections=500',
  // MySQL's own defaults, which conda-forge's builds of version 8 lack.
  '--character-set-server=utf8mb4',
  '--collation-server=utf8mb4_0900_ai_ci',
  '--gtid-mode=ON',
  '--enforce-gtid-consistency=ON',
  '--binlog-row-metadata=FULL',
];

export const mysql: ServerKind = {
  title: 'MySQL',
  variable: 'KUCUN_TEST_MYSQL_URL',
  program: 'mysqld',
  accepts: async (program: string): Promise<boolean> => !/mariadb/i.test(await run(program, ['--version'])),
  condaPackage: 'mysql-server',
  docker: { image: 'mysql:8.4', port: 3306, env: ['MYSQL_ALLOW_EMPTY_PASSWORD=1'], args: SETTINGS },
  url: (port: number): string => `mysql://root@${LOOPBACK}:${port}`,
  prepare,
  ping: (url: string): Promise<void> => execute(url, 'SELECT 1'),
};

export async function execute(url: string, sql: string): Promise<void> {
  const connection = await createConnection(url);
  try {
    await connection.query(sql);
  } finally {
    await connection.end();
  }
}

async function prepare({ program, directory, port }: Site): Promise<Launch> {
  const data = join(directory, 'data');
  await cp(await emptyDataDirectory(program), data, { recursive: true });
  const place = [`--datadir=${data}`, `--socket=${join(directory, 'socket')}`, `--tmpdir=${directory}`];
  const address = [`--bind-address=${LOOPBACK}`, `--port=${port}`, `--server-id=${port}`];
  return { args: [...BASE_ARGS, ...place, ...address, ...SETTINGS] };
}

/** Initialising takes seconds and copying does not, so each version is initialised once. */
async function emptyDataDirectory(program: string): Promise<string> {
  const version = await run(program, ['--version']);
  const template = join(
    cacheDirectory,
    `mysql-data-${createHash('sha256').update(version).digest('hex').slice(0, 12)}`,
  );
  if (existsSync(template)) return template;
  await mkdir(cacheDirectory, { recursive: true });
  const draft = await mkdtemp(`${template}-draft-`);
  try {
    await run(program, [...BASE_ARGS, '--initialize-insecure', `--datadir=${draft}`]);
    // Each copy must make its own server UUID, or it could not replicate from another.
    await rm(join(draft, 'auto.cnf'));
    await rename(draft, template);
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    if (!existsSync(template)) throw error; // Otherwise another process was quicker.
  }
  return template;
}
