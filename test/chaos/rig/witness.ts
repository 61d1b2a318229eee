// Reads the record and its copies. Only the journal, the snapshots and the deciding Redis are read through the product.
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { mysqlStore } from '@kucun/adapter-mysql';
import { redisStore } from '@kucun/adapter-redis';
import { createLedger, type JournalEntry, type LevelRow } from '@kucun/core';
import { TRAYS } from '../../../packages/core/src/ledger/trays.ts';
import { judgeCopies } from '../checker/copies.ts';
import {
  BOOKS,
  type Book,
  type Ending,
  type Entry,
  type Level,
  type Levels,
  levelName,
  type Picture,
} from '../checker/evidence.ts';
import { Findings } from '../checker/findings.ts';
import { type Platform, SHOPS } from '../shop/plan.ts';
import type { Rig } from './rig.ts';

const PAGE_SIZE = 10_000;
const HOUR_MS = 3_600_000;

function nameOfKey(key: string): string {
  const [, location = '', sku = '', , , status] = key.split('|');
  return levelName(location, sku, status || undefined);
}

function levelsOfRows(rows: readonly LevelRow[]): Levels {
  const pair = (row: LevelRow): [string, Level] => [
    levelName(row.location, row.sku, row.status),
    [row.onHand, row.reserved, row.incoming, row.safety, row.allowance, row.version],
  ];
  return Object.fromEntries(rows.map(pair));
}

/** From the order and the thousandths in which MySQL and Redis keep it. */
function storedLevel([version, ...quantities]: readonly unknown[]): Level {
  return [...quantities.slice(0, 5).map((quantity) => Number(quantity) / 1000), Number(version)] as Level;
}

async function select(rig: Rig, book: Book, sql: string): Promise<unknown[][]> {
  return (await rig.parts.pools[book].query({ sql, rowsAsArray: true }))[0] as unknown[][];
}

async function recordOf(rig: Rig, book: Book): Promise<Levels> {
  const sql = 'SELECT name,version,on_hand,reserved,incoming,safety,allowance FROM kucun_levels WHERE version>0';
  return Object.fromEntries(
    (await select(rig, book, sql)).map(([key, ...row]) => [nameOfKey(String(key)), storedLevel(row)]),
  );
}

export function cacheShards(rig: Rig): Promise<string[]> {
  return rig.parts.redis.keys('*{cache-*}:levels');
}

/** A shard's levels and its journal position are one hash, so one read shows what it claims and what it has. */
export async function cachePictures(rig: Rig): Promise<Picture[]> {
  const shards = await Promise.all((await cacheShards(rig)).map((key) => rig.parts.redis.hgetall(key)));
  const pictures = shards.map((fields): Picture => {
    const cached = Object.entries(fields).filter(([key]) => key.includes('|'));
    const levels = Object.fromEntries(cached.map(([key, text]) => [nameOfKey(key), storedLevel(text.split(','))]));
    return { of: 'cache', position: Number(fields.position), levels };
  });
  return pictures.filter(({ levels }) => Object.keys(levels).length > 0);
}

async function documents<Source>(rig: Rig, index: string, sort: string[]): Promise<Source[]> {
  const url = `${rig.posting.urls.search}/${rig.posting.name}_${index}`;
  await (await fetch(`${url}/_refresh`, { method: 'POST' })).arrayBuffer();
  const found: { _source: Source; sort: unknown }[] = [];
  for (let more = true; more; ) {
    const body = JSON.stringify({ size: PAGE_SIZE, sort, search_after: found.at(-1)?.sort });
    const reply = await fetch(`${url}/_search`, {
      method: 'POST',
      body,
      headers: { 'content-type': 'application/json' },
    });
    const hits = ((await reply.json()) as { hits?: { hits: typeof found } }).hits?.hits ?? [];
    found.push(...hits);
    more = hits.length === PAGE_SIZE;
  }
  return found.map(({ _source }) => _source);
}

async function deciderLevels(rig: Rig, names: readonly string[]): Promise<Levels> {
  const record = mysqlStore({ pool: rig.parts.pools.flash });
  const { replayWindowMs } = rig.options;
  const store = redisStore({ client: rig.parts.redis, record, acknowledge: 'redis', drain: false, replayWindowMs });
  const ledger = createLedger({ store });
  const queries = names
    .map((name) => name.split('/'))
    .map(([location = '', sku = '', status]) => ({ location, sku, status }));
  const rows: LevelRow[] = [];
  while (queries.length > 0) rows.push(...(await ledger.levels(queries.splice(0, PAGE_SIZE))));
  await ledger.close();
  return levelsOfRows(rows);
}

async function readEnding(rig: Rig): Promise<Ending> {
  const record = { default: await recordOf(rig, 'default'), flash: await recordOf(rig, 'flash') };
  const shelves = Object.entries(SHOPS).map(([platform, shop]) => {
    const stock = rig.skus.map((sku) => [sku, rig.simulators[platform as Platform].stock(shop, sku) ?? 0]);
    return [shop, Object.fromEntries(stock)];
  });
  return {
    record,
    orders: (await select(rig, 'default', 'SELECT id FROM orders')).map(String),
    cache: Object.assign({}, ...(await cachePictures(rig)).map(({ levels }) => levels)),
    decider: await deciderLevels(rig, Object.keys(record.flash)),
    levelIndex: levelsOfRows(await documents(rig, 'levels', ['location', 'sku', 'status'])),
    orderIndex: (await documents<{ id: string }>(rig, 'orders', ['id'])).map(({ id }) => id),
    shelves: Object.fromEntries(shelves),
  };
}

/** Whether a hold has yet to expire, a step to be carried to its other location, or Redis to be drained. */
async function isBusy(rig: Rig): Promise<boolean> {
  const streams = await rig.parts.redis.scan(0, 'COUNT', PAGE_SIZE, 'TYPE', 'stream');
  for (const key of streams[1]) if ((await rig.parts.redis.xlen(key)) > 0) return true;
  const sql = `SELECT 1 FROM kucun_records WHERE due_at<${Date.now() + HOUR_MS} OR due_at=${TRAYS.unfinished} LIMIT 1`;
  return (await Promise.all(BOOKS.map((book) => select(rig, book, sql)))).flat().length > 0;
}

/** Waits until the copies equal the record, with no reconciler to help them, and gives up after `patienceMs`. */
export async function recordEnding(rig: Rig, patienceMs: number): Promise<void> {
  const deadline = Date.now() + patienceMs;
  for (; ; await sleep(300)) {
    const isLate = Date.now() > deadline;
    if (!isLate && (await isBusy(rig))) continue;
    const [ending, findings] = [await readEnding(rig), new Findings()];
    judgeCopies(findings, ending);
    if (isLate || (findings.clean && !(await isBusy(rig))))
      return writeFileSync(join(rig.options.directory, 'ending.json'), JSON.stringify(ending));
  }
}

function toEvidence({ position, at, kind, id, location, from, receipt, reason, changes }: JournalEntry): Entry {
  const moved = changes.map(({ sku, status, delta, level }): Entry['changes'][number] => {
    const { onHand, reserved, incoming, safety = 0, allowance = 0 } = delta;
    return [levelName(location, sku, status), onHand, reserved, incoming, safety, allowance, level.version];
  });
  return { position, at, kind, id, location, from, receipt, reason, changes: moved };
}

export async function recordJournals(rig: Rig): Promise<void> {
  for (const book of BOOKS) {
    const { journal } = rig.parts.ledgers[book];
    for (let page = await journal.read(); page.entries.length > 0; ) {
      const lines = page.entries.map((entry) => `${JSON.stringify(toEvidence(entry))}\n`);
      appendFileSync(join(rig.options.directory, `journal-${book}.ndjson`), lines.join(''));
      page = await journal.read({ after: page.cursor, limit: PAGE_SIZE });
    }
  }
}

export async function recordSnapshots(rig: Rig): Promise<void> {
  for (const { date, cut } of await rig.parts.snapshots.list()) {
    const picture: Picture = { of: 'snapshot', position: cut?.[0]?.position ?? -1, levels: {} };
    for await (const { location, sku, status, onHand, reserved, incoming } of rig.parts.snapshots.rows({ date }))
      picture.levels[levelName(location, sku, status)] = [onHand, reserved, incoming];
    rig.record('pictures', picture);
  }
}
