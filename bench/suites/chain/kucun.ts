import { mysqlStore } from '@kucun/adapter-mysql';
import { type Answer, createLedger, type LevelRow, type StockLedger } from '@kucun/core';
import type { Bench, Contestant } from '../../harness/suite.ts';
import { type Order, openingUnits, skuName, skuPages } from '../ledger/orders.ts';
import { usualSkuCount } from '../ledger/team.ts';
import { contestantOf, openPool, source, target, type Work } from './work.ts';

const locations: string[] = [source, target, 'outlet'];

function done(answer: Answer): void {
  if (!answer.ok || answer.replayed) throw new Error(`A timed call was answered ${JSON.stringify(answer)}.`);
}

/** Every SKU at the source and the target. With `grade`, that of the target's stock. */
async function openLedger(bench: Bench, grade?: string): Promise<StockLedger> {
  const store = mysqlStore({ pool: await openPool(bench) });
  await store.migrate();
  const ledger = createLedger({ store });
  bench.defer(() => ledger.close());
  for (const page of skuPages(usualSkuCount, 5000)) {
    const lines = page.map((sku) => ({ sku: skuName(sku), quantity: openingUnits }));
    await ledger.receive({ id: `opening-${page[0]}`, location: source, lines });
    await ledger.receive({
      id: `opening-${page[0]}`,
      location: target,
      lines: lines.map((line) => ({ ...line, grade })),
    });
  }
  return ledger;
}

async function total(ledger: StockLedger, measure: (row: LevelRow) => number): Promise<number> {
  const { ok, differences } = await ledger.verify();
  if (!ok) throw new Error(`The books do not verify: ${JSON.stringify(differences[0])}`);
  let sum = 0;
  for await (const row of ledger.scan()) sum += measure(row);
  return sum;
}

export async function ledgerTransfers(bench: Bench, work: Work): Promise<Contestant> {
  const ledger = await openLedger(bench);
  const send = async ({ id, lines }: Order): Promise<void> => {
    done(await ledger.transfers.prepare({ id, from: source, to: target, lines }));
    done(await ledger.transfers.ship({ id, from: source }));
    done(await ledger.transfers.receive({ id, from: source }));
  };
  return contestantOf(work, send, async () => [
    await total(ledger, ({ location, available }) => (location === source ? openingUnits - available : 0)),
    await total(ledger, ({ location, onHand, incoming }) =>
      location === target ? onHand - openingUnits - incoming : 0,
    ),
  ]);
}

function holding(ledger: StockLedger, work: Work, send: (order: Order) => Promise<Answer>): Contestant {
  return contestantOf(
    work,
    (order) => send(order).then(done),
    async () => [await total(ledger, ({ reserved }) => reserved)],
  );
}

export async function plainOrders(bench: Bench, work: Work): Promise<Contestant> {
  const ledger = await openLedger(bench);
  return holding(ledger, work, ({ id, lines }) => ledger.reserve({ id, location: source, lines }));
}

export async function sourcedOrders(bench: Bench, work: Work): Promise<Contestant> {
  const ledger = await openLedger(bench);
  return holding(ledger, work, ({ id, lines }) => ledger.sourcing.reserve({ id, locations, lines }));
}

/** The last line asks for a grade that only the second location has. */
export async function splitOrders(bench: Bench, work: Work): Promise<Contestant> {
  const ledger = await openLedger(bench, 'b');
  return holding(ledger, work, ({ id, lines }) => {
    const mixed = lines.map((line, index) => (index === lines.length - 1 ? { ...line, grade: 'b' } : line));
    return ledger.sourcing.reserve({ id, locations, lines: mixed });
  });
}
