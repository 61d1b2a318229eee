import type { Quantities } from '@kucun/core/adapter';
import type { App } from './app.ts';
import type { Amounts, Book, Entry, Evidence, Level, Snapshot } from './checker/evidence.ts';
import type { Committed } from './database.ts';
import type { Host } from './host.ts';
import { SKUS } from './plan.ts';
import { LINKED } from './stories.ts';
import type { Region, World } from './world.ts';

function amountsOf({ onHand, reserved, incoming }: Quantities): Amounts {
  return { onHand: onHand / 1000, reserved: reserved / 1000, incoming: incoming / 1000 };
}

function levelOf(key: string, level: Quantities & { version: number }): Level {
  const [, location = '', sku = ''] = key.split('|');
  return { location, sku, version: level.version, ...amountsOf(level) };
}

function entryOf({ posting: { kind, id, location, at, notes, changes }, at: committedAt }: Committed): Entry {
  const moves = changes.map((change) => ({ delta: amountsOf(change), after: levelOf(change.key, change.after) }));
  return { kind, id, location, receipt: notes?.receipt, decidedAt: at, committedAt, changes: moves };
}

async function bookOf({ database, redis: _, ...region }: Region): Promise<Book> {
  const levels = await database.rows.scanLevels({ prefix: '', limit: Infinity });
  return {
    ...region,
    openings: database.openings,
    journal: database.committed.map(entryOf),
    levels: levels.map(({ key, level }) => levelOf(key, level)),
  };
}

async function snapshotsOf({ snapshots }: App): Promise<Snapshot[]> {
  const found: Snapshot[] = [];
  for (const { date, cut } of await snapshots.list()) {
    const rows = [];
    for await (const row of snapshots.rows({ date })) rows.push(row);
    found.push({ date, positions: cut?.map(({ position }) => position) ?? [], rows });
  }
  return found;
}

async function reconciled(app: App): Promise<Evidence['alarms']> {
  const { drift, copies } = await app.reconcile(true);
  return [
    ...drift.map(({ copy, subject, expected, actual }) => ({
      copy,
      detail: JSON.stringify({ subject, expected, actual }),
    })),
    ...copies.flatMap(({ name, error }) => (error ? [{ copy: name, detail: error }] : [])),
  ];
}

export type Copies = Pick<Evidence, 'views' | 'snapshots' | 'finalAlarms'>;
export const NO_COPIES: Copies = { views: [], snapshots: [], finalAlarms: [] };

/** What can be seen on the servers themselves. */
export async function gatherRecord({ regions, platform }: World): Promise<Pick<Evidence, 'books' | 'shelves'>> {
  const shelves = LINKED.flatMap((location) =>
    SKUS.map((sku) => ({ location, sku, stock: platform.simulator.shelf(location).get(sku)?.stock })),
  );
  return { shelves, books: await Promise.all(regions.map(bookOf)) };
}

/** Each copy as its readers get it. Nothing is repaired first. */
export async function gatherCopies({ regions, services }: World): Promise<Copies> {
  const locations = regions.flatMap((region) => region.locations);
  const keys = locations.flatMap((location) => SKUS.map((sku) => ({ location, sku })));
  const views = services.map(async (host) => ({
    process: host.actor.name,
    levels: await host.ask(({ ledger }) => ledger.levels(keys)),
  }));
  const first = services[0] as Host;
  return {
    views: await Promise.all(views),
    snapshots: await first.ask(snapshotsOf),
    finalAlarms: await first.ask(reconciled),
  };
}
