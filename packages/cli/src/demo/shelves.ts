import { EventEmitter, once } from 'node:events';
import type { Line } from '@kucun/core';
import { chunks, fromScaled, groupBy } from '@kucun/core/adapter';
import type { Simulator } from '@kucun/core/simulator';
import { type Movement, readOrders, type Shelf } from '../replay/orders.ts';
import { counted } from '../terminal.ts';
import { type DemoChain, openChain } from './chain.ts';
import { endDay } from './day-end.ts';

const OPENING = 100;
const LOOKS = 4;

function linesOf({ lines }: Movement): Line[] {
  return Array.from(lines, ([{ sku }, quantity]) => ({ sku, quantity: fromScaled(quantity) }));
}

function row([label = '', ...cells]: readonly unknown[]): string {
  return `  ${String(label).padEnd(18)}${cells.map((cell) => String(cell).padStart(9)).join('')}`;
}

async function stockAndLink({ ledger, sync, simulators }: DemoChain, shelves: readonly Shelf[]): Promise<void> {
  for (const [location, items] of groupBy(shelves, (shelf) => shelf.location)) {
    await ledger.receive({ id: 'opening', location, lines: items.map(({ sku }) => ({ sku, quantity: OPENING })) });
    for (const platform of Object.keys(simulators)) await sync.link({ platform, location, shop: location, items });
  }
}

/** Returns and weighed goods go through the till. A buyer does not order what is sold out. */
async function place(
  { ledger }: DemoChain,
  order: Movement,
  simulator: Simulator,
  handled: EventEmitter,
): Promise<void> {
  const { kind, id, location } = order;
  const lines = linesOf(order);
  if (kind === 'receive' || lines.some(({ quantity }) => !Number.isInteger(quantity))) {
    return void (await ledger[kind]({ id, location, lines }));
  }
  const levels = await ledger.levels(lines.map(({ sku }) => ({ location, sku })));
  if (lines.some(({ quantity }, index) => quantity > (levels[index]?.sellable ?? 0))) return;
  const orderId = simulator.order(
    location,
    lines.map(({ sku, quantity }) => ({ itemId: sku, quantity })),
  );
  for (const step of ['paid', 'completed'] as const)
    await Promise.all([once(handled, step), simulator.push(orderId, step)]);
}

/** The ledger's quantity, and then each platform's. */
async function look({ ledger, sync, simulators }: DemoChain, { location, sku }: Shelf): Promise<number[]> {
  await sync.idle();
  const { sellable } = await ledger.level({ location, sku });
  return [sellable, ...Object.values(simulators).map((simulator) => simulator.stock(location, sku) ?? Number.NaN)];
}

/** Sells a file's orders on three simulated platforms in turn, and shows the busiest shelf on each. */
export async function showShelves(path: string, print: (line: string) => void): Promise<void> {
  const { movements, shelves } = await readOrders(path, {});
  const ordersOf = (shelf: Shelf): number => movements.filter(({ lines }) => lines.has(shelf)).length;
  const busiest = shelves.reduce((most, shelf) => (ordersOf(shelf) > ordersOf(most) ? shelf : most));
  const handled = new EventEmitter();
  const chain = await openChain(({ kind }) => handled.emit(kind));
  const simulators = Object.values(chain.simulators);
  try {
    await stockAndLink(chain, shelves);
    print(`\nThe same day, ordered on three simulated platforms in turn: ${busiest.sku} at ${busiest.location}`);
    print(row(['', 'Ledger', 'Meituan', 'JD', 'Ele.me']));
    print(row(['At opening', ...(await look(chain, busiest))]));
    let placed = 0;
    for (const orders of chunks(movements, Math.ceil(movements.length / LOOKS))) {
      for (const order of orders) await place(chain, order, simulators[placed++ % 3] as Simulator, handled);
      print(row([`After ${counted(placed, 'order')}`, ...(await look(chain, busiest))]));
    }
    let equal = 0;
    for (const shelf of shelves) {
      const [sellable = 0, ...shown] = await look(chain, shelf);
      equal += shown.filter((stock) => stock === Math.floor(sellable)).length;
    }
    print(`\n${equal} of ${shelves.length * simulators.length} listings equal the ledger.`);
    await endDay(chain.ledger, print);
  } finally {
    await chain.close();
  }
}
