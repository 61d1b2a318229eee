import { createReconciler, type Line, type StockLedger } from '@kucun/core';
import { openingUnits } from '../ledger/orders.ts';
import { DEPOT, SHOP } from './stores.ts';

/** One caller's way through a story. */
export interface Visit {
  readonly ledger: StockLedger;
  readonly id: string;
  /** Of one unit each. */
  readonly lines: readonly Line[];
}

/** A call's name and the call, which must not be refused. One whose name is empty only prepares the next. */
export type Step = readonly [name: string, call: (visit: Visit) => Promise<unknown>];

const location: string = SHOP;
const times = (lines: readonly Line[], quantity: number): Line[] => lines.map(({ sku }) => ({ sku, quantity }));
const firstLevel = (lines: readonly Line[]): { location: string; sku: string } => ({
  location,
  sku: (lines[0] as Line).sku,
});

async function readAll(rows: AsyncIterable<unknown>, countMax: number = Infinity): Promise<number> {
  let count = 0;
  for await (const _ of rows) if (++count >= countMax) break;
  return count;
}

async function refusedOrder({ ledger, id, lines }: Visit): Promise<boolean> {
  return !(await ledger.reserve({ id: `short-${id}`, location, lines: times(lines, 10 * openingUnits) })).ok;
}

const selling: Step[] = [
  ['receive', ({ ledger, id, lines }) => ledger.receive({ id, location, lines })],
  ['reserve', ({ ledger, id, lines }) => ledger.reserve({ id, location, lines })],
  ['reserve, sent again', ({ ledger, id, lines }) => ledger.reserve({ id, location, lines })],
  ['reserve, refused', refusedOrder],
  ['reservation', ({ ledger, id }) => ledger.reservation({ reservation: id })],
  ['holds', ({ ledger, lines }) => ledger.holds(firstLevel(lines))],
  ['amend', ({ ledger, id, lines }) => ledger.amend({ id, reservation: id, lines: times(lines, 3) })],
  ['extend', ({ ledger, id }) => ledger.extend({ reservation: id, ttlMs: null })],
  ['commit, a part', ({ ledger, id, lines }) => ledger.commit({ id, reservation: id, lines })],
  ['commit', ({ ledger, id }) => ledger.commit({ reservation: id })],
  ['refund', ({ ledger, id, lines }) => ledger.refund({ id, reservation: id, lines })],
  ['', ({ ledger, id, lines }) => ledger.reserve({ id: `cancelled-${id}`, location, lines })],
  ['release', ({ ledger, id }) => ledger.release({ reservation: `cancelled-${id}` })],
  ['deduct', ({ ledger, id, lines }) => ledger.deduct({ id, location, lines })],
];

const keeping: Step[] = [
  ['adjust', ({ ledger, id, lines }) => ledger.adjust({ id, location, reason: 'broken', lines: times(lines, -1) })],
  ['count', ({ ledger, id, lines }) => ledger.count({ id, location, lines: times(lines, openingUnits) })],
  [
    'move',
    ({ ledger, id, lines }) =>
      ledger.move({ id, location, lines: lines.map((line) => ({ ...line, to: { status: 'damaged' } })) }),
  ],
  [
    'setPolicy',
    ({ ledger, id, lines }) => ledger.setPolicy({ id, location, lines: lines.map(({ sku }) => ({ sku, safety: 1 })) }),
  ],
  ['level', ({ ledger, lines }) => ledger.level(firstLevel(lines))],
  ['levels', ({ ledger, lines }) => ledger.levels(lines.map(({ sku }) => ({ location, sku })))],
  ['history, 10 entries', ({ ledger, lines }) => readAll(ledger.history(firstLevel(lines)), 10)],
  ['journal.head', ({ ledger }) => ledger.journal.head()],
];

const from: string = DEPOT;
const supplying: Step[] = [
  ['transfers.prepare', ({ ledger, id, lines }) => ledger.transfers.prepare({ id, from, to: SHOP, lines })],
  ['transfers.ship', ({ ledger, id }) => ledger.transfers.ship({ id, from })],
  ['transfers.get', ({ ledger, id }) => ledger.transfers.get({ id, from })],
  ['transfers.receive', ({ ledger, id }) => ledger.transfers.receive({ id, from })],
  ['transfers.close', ({ ledger, id }) => ledger.transfers.close({ id, from, reason: 'done' })],
  ['', ({ ledger, id, lines }) => ledger.transfers.prepare({ id: `cancelled-${id}`, from, to: SHOP, lines })],
  ['transfers.cancel', ({ ledger, id }) => ledger.transfers.cancel({ id: `cancelled-${id}`, from })],
  ['purchases.expect', ({ ledger, id, lines }) => ledger.purchases.expect({ id, location, lines })],
  ['purchases.get', ({ ledger, id }) => ledger.purchases.get({ id, location })],
  ['purchases.receive', ({ ledger, id }) => ledger.purchases.receive({ id, location })],
  ['purchases.close', ({ ledger, id }) => ledger.purchases.close({ id, location, reason: 'done' })],
];

const locations: string[] = [SHOP, DEPOT];
const composing: Step[] = [
  ['sourcing.availability', ({ ledger, lines }) => ledger.sourcing.availability({ locations, items: lines })],
  ['sourcing.reserve', ({ ledger, id, lines }) => ledger.sourcing.reserve({ id: `sourced-${id}`, locations, lines })],
  ['sourcing.reservations', ({ ledger, id }) => ledger.sourcing.reservations({ reservation: `sourced-${id}` })],
  ['commit, sourced', ({ ledger, id }) => ledger.commit({ reservation: `sourced-${id}` })],
  ['kits.define', ({ ledger, id, lines }) => ledger.kits.define({ sku: `KIT-${id}`, parts: lines })],
  ['kits.get', ({ ledger, id }) => ledger.kits.get({ sku: `KIT-${id}` })],
  ['level of a kit', ({ ledger, id }) => ledger.level({ location, sku: `KIT-${id}` })],
  [
    'deduct a kit',
    ({ ledger, id }) => ledger.deduct({ id: `kit-${id}`, location, lines: [{ sku: `KIT-${id}`, quantity: 1 }] }),
  ],
  ['kits.remove', ({ ledger, id }) => ledger.kits.remove({ sku: `KIT-${id}` })],
];

/** Every call whose work should follow its own lines, in an order in which each is accepted. */
export const commands: Step[] = [...selling, ...keeping, ...supplying, ...composing];

/** The calls that look at much of the ledger. */
export const surveys: Step[] = [
  ['scan', ({ ledger }) => readAll(ledger.scan())],
  ['scan of one SKU', ({ ledger, lines }) => readAll(ledger.scan({ sku: firstLevel(lines).sku }))],
  ['journal.read, one page', ({ ledger }) => ledger.journal.read()],
  ['movements', ({ ledger }) => ledger.movements({ from: Date.now() - 86_400_000 })],
  [
    'movements of one level',
    ({ ledger, lines }) => ledger.movements({ ...firstLevel(lines), from: Date.now() - 1000 }),
  ],
  ['transfers.list', ({ ledger }) => readAll(ledger.transfers.list())],
  ['purchases.list', ({ ledger }) => readAll(ledger.purchases.list())],
  ['kits.list', ({ ledger }) => readAll(ledger.kits.list())],
  ['verify', ({ ledger }) => ledger.verify()],
  ['rebuild', ({ ledger }) => ledger.rebuild()],
  ['reconciler.run', ({ ledger }) => createReconciler({ ledger }).run()],
];
