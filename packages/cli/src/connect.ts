import { mysqlStore } from '@kucun/adapter-mysql';
import { createLedger, type LedgerStore, memoryStore, type StockLedger } from '@kucun/core';
import { invalidInput } from '@kucun/core/adapter';
import type { Command } from 'commander';

const LOOPBACK = /^(localhost|127\.0\.0\.1|\[::1\])$/;

export interface StoreFlags {
  mysql?: string;
}

/** Run last to first when the command ends. */
type Closers = (() => Promise<void>)[];

export function addStoreFlags(command: Command): Command {
  return command.option(
    '--mysql <url>',
    'use mysql://user:password@host:3306/database, and migrate it (default: memory)',
  );
}

/** Opens the ledger that the flags name, for the time of `work`. */
export async function withLedger<Result>(
  flags: StoreFlags,
  work: (ledger: StockLedger) => Promise<Result>,
): Promise<Result> {
  const closers: Closers = [];
  try {
    const store = flags.mysql === undefined ? memoryStore() : await openMysql(flags.mysql, closers);
    const ledger = createLedger({ store });
    closers.push(() => ledger.close());
    return await work(ledger);
  } finally {
    // A connection that is already lost fails to close, which must not hide the error that matters.
    for (const close of closers.reverse()) await close().catch(() => undefined);
  }
}

async function openMysql(url: string, closers: Closers): Promise<LedgerStore> {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (parsed?.protocol !== 'mysql:' || !parsed.hostname || !/^\/[^/@]+$/.test(parsed.pathname) || parsed.hash) {
    throw invalidInput(
      '--mysql takes mysql://USER@HOST:PORT/DATABASE. Percent-encode a password that follows the user.',
    );
  }
  const { createPool } = await loadDriver('mysql2', '--mysql', () => import('mysql2/promise'));
  // MySQL 8's login needs the server's key unless there is TLS. Asking for it is safe only with no network in between.
  const pool = createPool(LOOPBACK.test(parsed.hostname) ? { uri: url, allowPublicKeyRetrieval: true } : { uri: url });
  closers.push(() => pool.end());
  const store = mysqlStore({ pool });
  await store.migrate();
  return store;
}

async function loadDriver<Driver>(name: string, flag: string, load: () => Promise<Driver>): Promise<Driver> {
  try {
    return await load();
  } catch (cause) {
    if (!(cause as NodeJS.ErrnoException).code?.endsWith('MODULE_NOT_FOUND')) throw cause;
    throw new Error(`${flag} needs the package ${name}. Install it beside kucun: npm install ${name}`, { cause });
  }
}
