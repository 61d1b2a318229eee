import type { PlannedPush, SyncClient } from '@kucun/core';
import type { SetupFlags } from '../config/flags.ts';
import { partOf, withSetup } from '../config/setup.ts';
import { EXIT } from '../exit.ts';
import { counted, formatNumber, formatTable, formatTime, Progress, report } from '../terminal.ts';

interface SyncFlags extends SetupFlags {
  platform?: string;
  shop?: string;
  location?: string;
  limit?: number;
  dryRun?: boolean;
}

function withSync(flags: SyncFlags, work: (sync: SyncClient) => Promise<void>): Promise<void> {
  return withSetup(flags, (setup) => work(partOf(setup, 'sync')));
}

/** Where no worker runs, this process is the worker for the time being. */
async function delivering<Result>(sync: SyncClient, work: () => Promise<Result>): Promise<Result> {
  try {
    if (!(await sync.status()).active) await sync.start();
    return await work();
  } finally {
    await sync.stop();
  }
}

export function status(flags: SyncFlags): Promise<void> {
  return withSync(flags, async (sync) => {
    const { active, journalLagMs, platforms } = await sync.status();
    // The other counters are those of one process, and this one has done nothing.
    const accounts = platforms.map(({ platform, pending, lagMs, failures, pendingOrders }) => ({
      platform,
      pending,
      lagMs,
      failures,
      pendingOrders,
    }));
    const rows = accounts.map((account) => ({
      Account: account.platform,
      Pending: account.pending,
      'Lag, s': Math.round(account.lagMs / 1000),
      Failures: account.failures,
      'Pending orders': account.pendingOrders,
    }));
    const behind = `${formatNumber(Math.round(journalLagMs / 1000))} s behind the ledger`;
    const worker = active ? `A worker is running, ${behind}.` : 'No worker is running. Start one with "kucun worker".';
    report(flags, { active, journalLagMs, platforms: accounts }, [...formatTable(rows), worker]);
    if (!active || accounts.some((account) => account.failures > 0)) process.exitCode = EXIT.found;
  });
}

export function failures({ platform, shop, limit, ...flags }: SyncFlags): Promise<void> {
  return withSync(flags, async (sync) => {
    const list = await sync.failures.list({ platform, shop, limit });
    const rows = list.map((failure) => ({
      Time: formatTime(failure.at),
      Account: failure.platform,
      Shop: failure.shop,
      Item: failure.itemId,
      Operation: failure.operation,
      Retry: failure.retryAt === undefined ? 'by hand' : formatTime(failure.retryAt),
      Cause: failure.cause.message,
    }));
    report(flags, list, list.length > 0 ? formatTable(rows) : ['There are no failures.']);
  });
}

export function retry(ids: string[], { platform, shop, ...flags }: SyncFlags): Promise<void> {
  const filter = { platform, shop, ids: ids.length > 0 ? ids : undefined };
  return withSync(flags, async (sync) => {
    const retried = await sync.failures.retry(filter);
    if (retried > 0) await delivering(sync, () => sync.idle());
    let failed = 0;
    for (let page = await sync.failures.list({ ...filter, limit: 10_000 }); page.length > 0; ) {
      failed += page.length;
      page = filter.ids ? [] : await sync.failures.list({ ...filter, limit: 10_000, after: page.at(-1) });
    }
    report(flags, { retried, failed }, [
      `Retried ${counted(retried, 'failure')}; ${formatNumber(failed)} failed again.`,
    ]);
    if (failed > 0) process.exitCode = EXIT.found;
  });
}

export function full({ platform, shop, location, ...flags }: SyncFlags): Promise<void> {
  const filter = { platform, shop, location };
  return withSync(flags, async (sync) => {
    if (flags.dryRun) {
      const pushes: PlannedPush[] = [];
      for await (const push of sync.dryRun(filter)) pushes.push(push);
      const rows = pushes.map((push) => ({
        Account: push.platform,
        Shop: push.shop,
        Item: push.itemId,
        SKU: push.sku,
        Has: push.known,
        Gets: push.stock,
      }));
      return report(flags, pushes, [...formatTable(rows), `${counted(pushes.length, 'item')} would change.`]);
    }
    let bar: Progress | undefined;
    const onProgress = ({ total, done }: { total: number; done: number }): void => {
      if (total > 0) bar ??= new Progress('Items', total);
      bar?.advance(done - bar.done);
    };
    const result = await delivering(sync, () => sync.fullSync({ ...filter, onProgress })).finally(() => bar?.end());
    report(flags, result, [`Sent ${counted(result.total, 'item')}; ${formatNumber(result.failed)} failed.`]);
    if (result.failed > 0) process.exitCode = EXIT.found;
  });
}
