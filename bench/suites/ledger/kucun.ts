import { mysqlStore } from '@kucun/adapter-mysql';
import { type Answer, type CallOptions, createLedger, registerMetrics, type StockLedger } from '@kucun/core';
import * as client from 'prom-client';
import { type Books, emptyBooks } from './books.ts';
import { type Order, openingUnits, skuIndex, skuName, skuPages } from './orders.ts';
import { transact } from './recipes/tables.ts';
import type { Outcome, Seller, Shop } from './seller.ts';

const location: string = 'main';
const linesPerReceipt: number = 5000;

interface LedgerSeller extends Seller {
  stock: StockLedger;
  reserve(order: Order, options?: CallOptions): Promise<Outcome>;
}

function outcomeOf(answer: Answer): Outcome {
  if (!answer.ok) return 'refused';
  return answer.replayed ? 'replayed' : 'done';
}

async function receiveOpeningStock(stock: StockLedger, skuCount: number): Promise<void> {
  for (const page of skuPages(skuCount, linesPerReceipt)) {
    const lines = page.map((sku) => ({ sku: skuName(sku), quantity: openingUnits }));
    await stock.receive({ id: `opening-${page[0]}`, location, lines });
  }
}

async function booksOf(stock: StockLedger, skuCount: number): Promise<Books> {
  const { ok, levels, entries, holds, differences } = await stock.verify();
  if (!ok) throw new Error(`The levels differ from the journal or the holds: ${JSON.stringify(differences[0])}`);
  if (levels !== skuCount) throw new Error(`There are ${levels} levels instead of ${skuCount}.`);
  // An open hold has made one journal entry, and a sold order two.
  const sold = (entries - Math.ceil(skuCount / linesPerReceipt) - holds) / 2;
  const books: Books = { ...emptyBooks(skuCount), orders: holds + sold };
  for await (const { sku, onHand, reserved } of stock.scan()) {
    books.held[skuIndex(sku)] = reserved;
    books.sold[skuIndex(sku)] = openingUnits - onHand;
  }
  return books;
}

/** The ledger on MySQL, with every setting at its default. */
export function ledger({ pool, skuCount }: Shop): LedgerSeller {
  const store = mysqlStore({ pool });
  const stock = createLedger({ store });
  return {
    stock,
    async setUp(): Promise<void> {
      await store.migrate();
      await receiveOpeningStock(stock, skuCount);
    },
    reserve: ({ id, lines }, options) => stock.reserve({ id, location, lines }, options).then(outcomeOf),
    commit: ({ id }) => stock.commit({ reservation: id }).then(outcomeOf),
    books: () => booksOf(stock, skuCount),
    close: () => stock.close(),
  };
}

/** With Prometheus metrics on, read once a second. */
export function ledgerWithMetrics(shop: Shop): Seller {
  const seller = ledger(shop);
  const registry = new client.Registry();
  registerMetrics({ ledger: seller.stock }, { client, registry });
  const scraping = setInterval(() => void registry.metrics(), 1000);
  return { ...seller, close: () => Promise.resolve(clearInterval(scraping)).then(seller.close) };
}

/** The host opens and commits a transaction for each order, on the pool that it also gave the ledger. */
export function ledgerInTransaction(shop: Shop): Seller {
  const seller = ledger(shop);
  return {
    ...seller,
    reserve: (order) => transact(shop.pool, (transaction) => seller.reserve(order, { transaction })),
  };
}
