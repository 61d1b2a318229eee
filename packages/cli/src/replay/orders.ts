import { fromScaled, input, invalidInput } from '@kucun/core/adapter';
import {
  DEFAULT_LOCATION,
  identifier,
  LOCATION_SPELLINGS,
  ROUNDED,
  roundedMessage,
  SKU_SPELLINGS,
} from '../files/codes.ts';
import type { Column } from '../files/header.ts';
import { Problems } from '../files/problems.ts';
import { openTable, type Row, type TableFlags } from '../files/table.ts';
import { counted } from '../terminal.ts';

const PROBLEMS_SHOWN_MAX = 20;
/** All are kept in memory, at about 500 bytes each. */
const ORDERS_MAX = 1_000_000;

export interface OrderFileFlags extends TableFlags {
  orderColumn?: string;
  skuColumn?: string;
  quantityColumn?: string;
  locationColumn?: string;
}

/** One SKU at one location. A file has one object for each, so they can be keys of maps. */
export interface Shelf {
  location: string;
  sku: string;
}

/** What one ledger command does: `deduct` a sale, or `receive` a return or opening stock. */
export interface Movement {
  kind: 'deduct' | 'receive';
  id: string;
  location: string;
  /** Thousandths, above 0. */
  lines: Map<Shelf, number>;
}

export interface OrderFile {
  /** By each order's first row. An exchange is its return, then its sale. */
  movements: Movement[];
  shelves: Shelf[];
}

type Name = 'order' | 'sku' | 'quantity' | 'location';

const SPELLINGS: Record<Name, readonly string[]> = {
  order: [
    'order id,order no,order number,order num,order nr,order ref,order,订单号,订单编号,订单id',
    'invoice no,invoice number,invoice id,invoice,receipt no,receipt id,transaction id,increment id,内部订单号,单号',
    'id,name',
  ],
  sku: SKU_SPELLINGS,
  quantity: [
    'quantity,qty,lineitem quantity,quantity ordered,qty ordered,quantity purchased,数量,商品数量,购买数量',
    'units',
  ],
  location: LOCATION_SPELLINGS,
};

function columnsOf(flags: OrderFileFlags): Record<Name, Column> {
  const column = (name: Name, title: string): Column => ({
    title,
    flag: `--${name}-column`,
    named: flags[`${name}Column`],
    spellings: SPELLINGS[name].map((group) => group.split(',')),
  });
  return {
    order: column('order', 'order id'),
    sku: column('sku', 'SKU'),
    quantity: column('quantity', 'quantity'),
    location: { ...column('location', 'location'), optional: true },
  };
}

function code(cell: string): string {
  if (ROUNDED.test(cell)) throw invalidInput(roundedMessage(cell));
  return identifier(cell);
}

function locationName(cell: string): string {
  return cell.trim() === '' ? DEFAULT_LOCATION : input.name(cell, 'It');
}

function ensure<Key, Value>(map: Map<Key, Value>, key: Key, create: () => Value): Value {
  if (!map.has(key)) map.set(key, create());
  return map.get(key) as Value;
}

export function keyAt(location: string, text: string): string {
  return `${location.length}:${location}${text}`;
}

class OrderBook {
  readonly #shelves: Map<string, Shelf> = new Map();
  readonly #orders: Map<string, Partial<Record<Movement['kind'], Movement>>> = new Map();

  add(row: Row<Name>): void {
    if (this.#orders.size > ORDERS_MAX) return;
    const id = row.read('order', code);
    const sku = row.read('sku', code);
    const location = row.read('location', locationName);
    const shelf = ensure(this.#shelves, keyAt(location, sku), () => ({ location, sku }));
    const quantity = row.quantity('quantity');
    if (quantity !== 0) this.#addLine(id, shelf, input.quantity(quantity, 'It', 'other than 0'));
  }

  toFile(): OrderFile {
    if (this.#orders.size > ORDERS_MAX) throw invalidInput('The file has more than 1,000,000 orders. Split it.');
    if (this.#shelves.size === 0) throw invalidInput('The file has a header and no orders.');
    const movements = [...this.#orders.values()].flatMap(({ receive, deduct }) => [receive ?? [], deduct ?? []].flat());
    return { movements, shelves: [...this.#shelves.values()] };
  }

  #addLine(id: string, shelf: Shelf, scaled: number): void {
    const { location } = shelf;
    const order = ensure(this.#orders, keyAt(location, id), () => ({}) as Partial<Record<Movement['kind'], Movement>>);
    const kind = scaled < 0 ? 'receive' : 'deduct';
    order[kind] ??= { kind, id, location, lines: new Map() };
    const { lines } = order[kind];
    const total = (lines.get(shelf) ?? 0) + Math.abs(scaled);
    input.quantity(fromScaled(total), "The order's total of this SKU", 'above 0');
    if (!lines.has(shelf) && lines.size === input.LINES_MAX) {
      throw invalidInput(`Order ${JSON.stringify(id)} has more than ${counted(input.LINES_MAX, 'SKU')}. Split it.`);
    }
    lines.set(shelf, total);
  }
}

/** Reads and checks the whole file, so that the ledger will find no fault with any of it. */
export async function readOrders(path: string, flags: OrderFileFlags = {}): Promise<OrderFile> {
  const [book, problems] = [new OrderBook(), new Problems()];
  const table = await openTable(path, columnsOf(flags), flags);
  await table.each((row) => book.add(row), problems);
  problems.throwIfAny(PROBLEMS_SHOWN_MAX);
  return book.toFile();
}
