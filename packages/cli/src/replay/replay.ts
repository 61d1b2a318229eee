import { createHash } from 'node:crypto';
import type { Answer, LevelRow, Shortage, StockLedger } from '@kucun/core';
import { chunks, fromScaled, input } from '@kucun/core/adapter';
import { type Applied, checkAgreement, findApplied, findShortSales, OWNER, otherLines, scaled } from './earlier.ts';
import type { Movement, OrderFile, Shelf } from './orders.ts';
import { type Report, toReport } from './report.ts';

const IN_FLIGHT_MAX = { commands: 1000, lines: 20_000 };

export interface Watcher {
  progress(label: string, total: number): { advance(count: number): void; end(): void };
  note(appliedBefore: number): void;
}

/** Gives each shelf `opening` units once, then runs the orders in file order. */
export async function replay(ledger: StockLedger, file: OrderFile, opening: number, watcher: Watcher): Promise<Report> {
  const { movements: orders, shelves } = file;
  const openings = new Map(opening > 0 ? shelves.map((shelf) => [shelf, openingOf(shelf, opening)]) : []);
  const before = await levelsOf(ledger, shelves);
  const isUntouched = before.every(({ version }) => version === 0);
  const applied: Applied = isUntouched ? new Map() : await findApplied(ledger, [...openings.values(), ...orders]);
  checkAgreement(orders, openings, applied);
  watcher.note(orders.filter((order) => applied.has(order)).length);

  const isNew = (movement: Movement): boolean => !applied.has(movement);
  await sendAll(ledger, [...openings.values()].filter(isNew), 'Opening stock', watcher);
  const opened = applied.size > 0 ? await levelsOf(ledger, shelves) : [];
  const availableNow = new Map(opened.map(({ available }, at) => [shelves[at] as Shelf, scaled(available)]));
  const short = findShortSales(orders, applied, availableNow);
  const toSend = orders.filter((order) => isNew(order) && !short.get(order)?.isPast);
  const refused = await sendAll(ledger, toSend, 'Orders', watcher);
  for (const [order, { shortages, isPast }] of short) {
    if (isPast || refused.has(order)) refused.set(order, shortages);
  }
  return toReport({ orders, refused, opening, levels: await levelsOf(ledger, shelves), audit: await ledger.verify() });
}

/** A command for each shelf, so that files which share some of their SKUs open each once. */
function openingOf(shelf: Shelf, opening: number): Movement {
  const id = `opening:${createHash('sha256').update(shelf.sku).digest('base64url').slice(0, 22)}`;
  return { kind: 'receive', id, location: shelf.location, lines: new Map([[shelf, scaled(opening)]]) };
}

async function levelsOf(ledger: StockLedger, shelves: readonly Shelf[]): Promise<LevelRow[]> {
  const levels: LevelRow[] = [];
  for (const some of chunks(shelves, input.LINES_MAX)) levels.push(...(await ledger.levels(some)));
  return levels;
}

/** The ledger decides calls in the order they are made, so a whole wave can share its commits. Returns the refusals. */
async function sendAll(
  ledger: StockLedger,
  movements: readonly Movement[],
  label: string,
  watcher: Watcher,
): Promise<Map<Movement, Shortage[]>> {
  const refused = new Map<Movement, Shortage[]>();
  const progress = watcher.progress(label, movements.length);
  const settle = async (movement: Movement): Promise<void> => {
    const answer = await send(ledger, movement);
    if (answer.ok) return;
    if (answer.reason !== 'insufficient') throw otherLines(movement);
    refused.set(movement, answer.shortages);
  };
  try {
    for (const wave of waves(movements)) {
      await Promise.all(wave.map(settle));
      progress.advance(wave.length);
    }
  } finally {
    progress.end();
  }
  return refused;
}

function send(ledger: StockLedger, { kind, id, location, lines }: Movement): Promise<Answer> {
  const quantities = Array.from(lines, ([{ sku }, quantity]) => ({ sku, quantity: fromScaled(quantity) }));
  return ledger[kind]({ id, owner: OWNER, location, lines: quantities });
}

function* waves(movements: readonly Movement[]): Generator<Movement[]> {
  let wave: Movement[] = [];
  let lines = 0;
  for (const movement of movements) {
    wave.push(movement);
    lines += movement.lines.size;
    if (wave.length < IN_FLIGHT_MAX.commands && lines < IN_FLIGHT_MAX.lines) continue;
    yield wave;
    wave = [];
    lines = 0;
  }
  if (wave.length > 0) yield wave;
}
