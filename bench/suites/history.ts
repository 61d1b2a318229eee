import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { mysqlLedgerArchive, mysqlTableArchive } from '@kucun/adapter-mysql';
import {
  type Archive,
  createArchiver,
  createStockPublisher,
  memoryQueue,
  memoryTasks,
  restoreLedger,
} from '@kucun/core';
import type { Pool, RowDataPacket } from 'mysql2/promise';
import { number, printTable, ratio } from '../harness/report.ts';
import type { Bench, Contestant, Suite } from '../harness/suite.ts';
import { timedTurn } from '../harness/turns.ts';
import { emptyStore, ledgerWithPast, openPool, type Past, seconds } from './history/past.ts';

const DAY_MS = 86_400_000;

async function numberOf(pool: Pool, sql: string): Promise<number> {
  return Number(Object.values((await pool.query<RowDataPacket[]>(sql))[0][0] ?? {})[0]);
}

async function drain(archive: Archive): Promise<number> {
  const [report] = await createArchiver({ tasks: memoryTasks(), archives: [archive], pauseMs: 0 }).run();
  return report?.moved ?? 0;
}

/** Of the stored values, since the server takes a while to give freed pages back. */
async function megabytes(pool: Pool, suffix: string): Promise<string[]> {
  const journal = await numberOf(pool, `SELECT SUM(LENGTH(postings)) FROM kucun_journal${suffix}`);
  const records = await numberOf(pool, `SELECT SUM(LENGTH(name)+IFNULL(LENGTH(body),0)) FROM kucun_records${suffix}`);
  return [journal, records].map((bytes) => number(bytes / 1e6, 1));
}

function reserving(name: string, { ledger, reserve }: Past): Contestant {
  return {
    name,
    turn: (durationMs) => timedTurn(256, durationMs, async () => void (await reserve())),
    check: async () => assert((await ledger.verify()).ok),
  };
}

async function ledgerArchive(bench: Bench): Promise<void> {
  const orders = Math.ceil(50_000 * bench.scale);
  const [archived, whole] = [await ledgerWithPast(bench, orders), await ledgerWithPast(bench, orders)];
  const { pool } = archived;
  await pool.query(`UPDATE kucun_journal SET written_at=written_at-${100 * DAY_MS}`);
  const before = await megabytes(pool, '');
  let moved = 0;
  const took = await seconds(async () => {
    moved = await drain(mysqlLedgerArchive({ pool }));
  });
  console.log(`Archived ${number(moved)} entries at ${number(moved / took)} a second.\n`);
  const sizes = [
    ['Before', ...before],
    ['After', ...(await megabytes(pool, ''))],
    ['In history', ...(await megabytes(pool, '_history'))],
  ];
  printTable(['MB', 'Journal', 'Records'], sizes);
  const [ours, theirs] = await bench.race([reserving('archived', archived), reserving('never archived', whole)]);
  bench.record(ratio('perSecond', ours, theirs, { label: '`reserve` after archiving: rate' }));
}

async function ordersTable(bench: Bench, rows: number): Promise<Pool> {
  const pool = await openPool(bench);
  await pool.query(
    'CREATE TABLE orders (id BIGINT PRIMARY KEY, shop INT, status VARCHAR(10), at DATETIME, note TEXT, KEY (shop))',
  );
  await pool.query('CREATE TABLE orders_history LIKE orders');
  for (let first = 0; first < rows; first += 5000) {
    const page = Array.from({ length: 5000 }, (_, at) => [
      first + at,
      at,
      at % 10 ? 'done' : 'new',
      '2020-01-01',
      'x'.repeat(200),
    ]);
    await pool.query('INSERT INTO orders VALUES ?', [page]);
  }
  return pool;
}

/** Locks a page of finished rows, copies and deletes it. It checks neither columns nor keys, and marks no move. */
async function plainLoop(pool: Pool): Promise<void> {
  const connection = await pool.getConnection();
  const choose =
    "SELECT id FROM orders WHERE id>? AND status='done' AND at<NOW()-INTERVAL 1 DAY ORDER BY id LIMIT 1000 FOR UPDATE";
  for (let last: number | undefined = -1; last !== undefined; await connection.commit()) {
    await connection.beginTransaction();
    const ids: number[] = (await connection.query<RowDataPacket[]>(choose, [last]))[0].map(({ id }) => id);
    last = ids.at(-1);
    if (last === undefined) continue;
    await connection.query('INSERT INTO orders_history SELECT * FROM orders WHERE id IN (?)', [ids]);
    await connection.query('DELETE FROM orders WHERE id IN (?)', [ids]);
  }
  connection.release();
}

async function tableArchive(bench: Bench): Promise<void> {
  const rule = { table: 'orders', finished: { status: ['done'] }, timeColumn: 'at', olderThanMs: DAY_MS };
  const ours = (pool: Pool): Promise<unknown> => drain(mysqlTableArchive({ pool, ...rule }));
  const rates = new Map<unknown, number>();
  for (const move of [ours, plainLoop, plainLoop, ours]) {
    const pool = await ordersTable(bench, Math.ceil(10 * bench.scale) * 5000);
    const took = await seconds(() => move(pool));
    assert.equal(await numberOf(pool, "SELECT COUNT(*) FROM orders WHERE status='done'"), 0);
    rates.set(move, (rates.get(move) ?? 0) + (await numberOf(pool, 'SELECT COUNT(*) FROM orders_history')) / took / 2);
  }
  const [rate = 0, plain = 0] = [rates.get(ours), rates.get(plainLoop)];
  const detail = `kucun ${number(rate)}/s, plain loop ${number(plain)}/s`;
  bench.record({ label: "Archiving a host's table: rate", measured: rate / plain, detail });
}

async function events(bench: Bench): Promise<void> {
  const { ledger } = await ledgerWithPast(bench, Math.ceil(50_000 * bench.scale));
  const queue = memoryQueue({ topicBytesMax: 2 ** 30 });
  const publisher = createStockPublisher({ ledger, queue, tasks: memoryTasks() });
  bench.defer(() => publisher.stop());
  const entries = await publisher.backlog();
  const publishing = await seconds(async () => {
    for (await publisher.start(); await publisher.backlog(); ) await sleep(20);
  });
  const { store } = await emptyStore(bench);
  const restoring = await seconds(async () => assert.deepEqual(await restoreLedger({ store, queue }), { entries }));
  printTable(
    ['Events', 'Published a second', 'Restored a second'],
    [[entries, entries / publishing, entries / restoring].map((figure) => number(figure))],
  );
}

const suite: Suite = {
  ledger: {
    about: 'Archives 50,000 sold orders, then times `reserve` (hot SKU, 256 callers) beside a ledger that kept them.',
    run: ledgerArchive,
  },
  table: { about: 'Moves 45,000 of 50,000 rows to a history table, beside a plain loop.', run: tableArchive },
  events: {
    about: 'Publishes the journal of 50,000 sold orders to a queue in memory, and restores an empty database from it.',
    run: events,
  },
};

export default suite;
