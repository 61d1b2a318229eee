import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { number, printTable } from '../../harness/report.ts';
import type { Bench } from '../../harness/suite.ts';
import { skuName } from '../ledger/orders.ts';
import { copyCommands } from './copy-commands.ts';

const ROOT: string = fileURLToPath(new URL('../../..', import.meta.url));
const run = (program: string, ...args: string[]): Promise<unknown> =>
  promisify(execFile)(program, args, { cwd: ROOT, maxBuffer: 2 ** 28 });

/** With no worker running, a status is a finding. The command has done its work all the same. */
function unlessFinding(error: { code?: number }): void {
  if (error.code !== 3) throw error;
}

async function commandsFor(directory: string, rowCount: number): Promise<Record<string, string[]>> {
  const file = async (name: string, header: string, row: (at: number) => string): Promise<string> => {
    await writeFile(
      join(directory, name),
      [header, ...Array.from({ length: rowCount }, (_, at) => row(at))].join('\n'),
    );
    return join(directory, name);
  };
  const stock = (units: number): Promise<string> =>
    file(`stock-${units}.csv`, 'location,sku,quantity', (at) => `main,${skuName(at)},${units + (at % 500)}`);
  const orders = await file('orders.csv', 'order,sku,quantity', (at) => `SO-${Math.floor(at / 3)},${skuName(at)},1`);
  return {
    migrate: ['migrate'],
    'import, all new': ['import', await stock(10)],
    'import, all changed': ['import', await stock(20)],
    'replay of as many rows': ['replay', orders],
    'replay, again': ['replay', orders],
    'export to CSV': ['export', join(directory, 'out.csv')],
    'export to xlsx': ['export', join(directory, 'out.xlsx')],
    'level at a location': ['level', skuName(0), '--location', 'main'],
    'level everywhere': ['level', skuName(0)],
    history: ['history', skuName(0), '--location', 'main'],
    reconcile: ['reconcile'],
    doctor: ['doctor'],
  };
}

/** Times the built command line as a user waits for it, Node's start included. */
export async function commandLine(bench: Bench): Promise<void> {
  await run('npm', 'run', 'build');
  const directory = await mkdtemp(join(tmpdir(), 'kucun-bench-'));
  bench.defer(() => rm(directory, { recursive: true }));
  const sizes = [100, Math.round(100_000 * bench.scale)];
  const rows = new Map<string, string[]>();
  const time = async (commands: Record<string, string[]>, ...flags: string[]): Promise<void> => {
    for (const [name, args] of Object.entries(commands)) {
      const startMs = performance.now();
      await run(process.execPath, 'dist/internal/bin.js', ...args, ...flags).catch(unlessFinding);
      rows.set(name, [...(rows.get(name) ?? [name]), number((performance.now() - startMs) / 1000, 2)]);
    }
  };
  for (const size of sizes) {
    const url = await bench.mysqlDatabase();
    await time(await commandsFor(directory, size), '--mysql', url);
    await time(await copyCommands(bench, { url, directory, levels: size }));
  }
  printTable(['Seconds', ...sizes.map((size) => `${number(size)} levels`)], [...rows.values()]);
}
