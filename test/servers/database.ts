import { randomBytes } from 'node:crypto';
import { execute } from './mysql.ts';
import { serverUrl } from './needs.ts';

export interface Database {
  name: string;
  url: string;
  drop(): Promise<void>;
}

/** An empty MySQL database, on the shared server unless another is named. */
export async function createDatabase(server: string = serverUrl('mysql')): Promise<Database> {
  const name = `kucun_test_${randomBytes(6).toString('hex')}`;
  await execute(server, `CREATE DATABASE ${name}`);
  const url = new URL(server);
  url.pathname = `/${name}`;
  return { name, url: url.href, drop: (): Promise<void> => execute(server, `DROP DATABASE IF EXISTS ${name}`) };
}
