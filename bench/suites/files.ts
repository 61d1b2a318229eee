import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { chunks } from '@kucun/core/adapter';
import { createConnection, type RowDataPacket } from 'mysql2/promise';
import { number, printTable } from '../harness/report.ts';
import type { Bench, Suite } from '../harness/suite.ts';

const LOCATIONS = 20;
const INSERT_ROWS = 5000;
const MEMORY_MB_MAX = 512;

type Row = [location: string, sku: string, quantity: number];

interface Outcome {
  elapsedMs: number;
  peakMb: number;
  printed: Record<string, unknown>;
}

/** In key order, which suits the bare INSERT best. */
function rowsOf(count: number): Row[] {
  const each = Math.ceil(count / LOCATIONS);
  return Array.from({ length: count }, (_, at) => [
    `store-${10 + Math.floor(at / each)}`,
    `SKU-${String(at % each).padStart(7, '0')}`,
    (at * 7919) % 500,
  ]);
}

async function kucun(...args: string[]): Promise<Outcome> {
  const script = fileURLToPath(new URL('./files/command.ts', import.meta.url));
  const options = { maxBuffer: 2 ** 26 };
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [...process.execArgv, script, ...args, '--json'],
    options,
  );
  const [printed, usage] = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  return { ...usage, printed };
}

async function checkTotal(url: string, sql: string, rows: readonly Row[]): Promise<void> {
  const connection = await createConnection(url);
  const [[found]] = await connection.query<RowDataPacket[]>(sql).finally(() => connection.end());
  assert.deepEqual(Object.values(found ?? {}).map(Number), [rows.length, rows.reduce((sum, row) => sum + row[2], 0)]);
}

/** The rows are in memory already: it reads no file and checks nothing. */
async function bareInsert(bench: Bench, rows: readonly Row[]): Promise<number> {
  const url = await bench.mysqlDatabase();
  const connection = await createConnection(url);
  bench.defer(() => connection.end());
  await connection.query(
    'CREATE TABLE stock (location VARBINARY(64), sku VARBINARY(255), quantity BIGINT NOT NULL, PRIMARY KEY (location, sku))',
  );
  const startMs = performance.now();
  for (const some of chunks(rows, INSERT_ROWS)) await connection.query('INSERT INTO stock VALUES ?', [some]);
  const elapsedMs = performance.now() - startMs;
  await checkTotal(url, 'SELECT COUNT(*), SUM(quantity) FROM stock', rows);
  return elapsedMs;
}

async function run(bench: Bench): Promise<void> {
  const directory = await mkdtemp(join(tmpdir(), 'kucun-bench-'));
  bench.defer(() => rm(directory, { recursive: true }));
  const [url, path] = [await bench.mysqlDatabase(), join(directory, 'stock.csv')];
  const importing = async (rows: readonly Row[]): Promise<Outcome> => {
    await writeFile(path, `location,sku,quantity\n${rows.join('\n')}\n`);
    const outcome = await kucun('import', path, '--mysql', url);
    await checkTotal(url, 'SELECT COUNT(*), SUM(on_hand) / 1000 FROM kucun_levels', rows);
    return outcome;
  };
  const exporting = async (name: string): Promise<Outcome> => {
    const outcome = await kucun('export', join(directory, name), '--mysql', url);
    assert.equal(outcome.printed.levels, rows.length);
    return outcome;
  };

  const rows = rowsOf(Math.round(1_000_000 * bench.scale));
  const before = await bareInsert(bench, rows);
  const first = await importing(rows);
  const bareMs = (before + (await bareInsert(bench, rows))) / 2;
  const outcomes: Record<string, Outcome> = { 'import, all new': first };
  const others: Record<string, () => Promise<Outcome>> = {
    refresh: () => importing(rows.map(([location, sku, units], at) => [location, sku, units + Number(at % 100 === 0)])),
    'export-csv': () => exporting('out.csv'),
    'export-xlsx': () => exporting('out.xlsx'),
  };
  for (const name of bench.chosen(Object.keys(others)))
    outcomes[name] = await (others[name] as () => Promise<Outcome>)();

  const seconds = (ms: number): string => number(ms / 1000, 1);
  const measured = Object.entries(outcomes).map(([name, one]) => [name, seconds(one.elapsedMs), number(one.peakMb)]);
  printTable(
    [`${number(rows.length)} rows`, 'Seconds', 'Peak MB'],
    [['bare INSERT', seconds(bareMs), ''], ...measured],
  );
  const [time, memory] = [`${seconds(first.elapsedMs)} s / ${seconds(bareMs)} s`, `${number(first.peakMb)} MB`];
  bench.record({
    label: 'Import, time over a bare INSERT',
    measured: first.elapsedMs / bareMs,
    atMost: 3,
    detail: time,
  });
  bench.record({
    label: 'Import, memory over 512 MB',
    measured: first.peakMb / MEMORY_MB_MAX,
    atMost: 1,
    detail: memory,
  });
}

export default {
  import: { about: '1,000,000 CSV rows into an empty ledger, again with 1% changed, and out', run },
} satisfies Suite;
