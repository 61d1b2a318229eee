import { fromScaled, input, invalidInput } from '@kucun/core/adapter';
import { type Row, readCsv } from '../files/csv.ts';
import type { Column } from '../files/header.ts';
import { type DecimalMark, parseQuantity } from '../files/quantity.ts';
import { counted } from '../terminal.ts';

const DEFAULT_LOCATION = 'main';

export interface OrderFileFlags {
  orderColumn?: string;
  skuColumn?: string;
  quantityColumn?: string;
  locationColumn?: string;
  decimal?: DecimalMark;
  encoding?: string;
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

const SPELLINGS: Record<Name, string[]> = {
  order: [
    'order id,order no,order number,order num,order nr,order ref,order,订单号,订单编号,订单id',
    'invoice no,invoice number,invoice id,invoice,receipt no,receipt id,transaction id,increment id,内部订单号,单号',
    'id,name',
  ],
  sku: [
    'sku,sku id,sku code,stock code,item sku,product sku,lineitem sku,variant sku,seller sku,商品编码,sku编码',
    'product code,item code,item no,item number,商家编码,商品编号,货号',
    'product id,item id,barcode,条码',
    'product,item,code',
  ],
  quantity: [
    'quantity,qty,lineitem quantity,quantity ordered,qty ordered,quantity purchased,数量,商品数量,购买数量',
    'units',
  ],
  location: [
    'location,location id,location code,warehouse,warehouse id,warehouse code,source code,仓库,仓库编码,发货仓',
    'store,store id,store code,shop,shop id,branch,门店,门店编码',
  ],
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

function identifier(cell: string): string {
  if (cell.trim() === '') throw invalidInput('It is empty.');
  if (/^\d([.,]\d+)?E\+\d+$/.test(cell)) {
    throw invalidInput(`A spreadsheet has rounded this code to ${cell}. Export the column again, as text.`);
  }
  return input.text(cell, 'It', input.ID_LENGTH_MAX);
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
  readonly #decimalMarks: readonly DecimalMark[];
  readonly #shelves: Map<string, Shelf> = new Map();
  readonly #orders: Map<string, Partial<Record<Movement['kind'], Movement>>> = new Map();

  constructor(decimal: DecimalMark | undefined) {
    this.#decimalMarks = decimal ? [decimal] : ['.', ','];
  }

  add(row: Row<Name>): void {
    const id = row.read('order', identifier);
    const sku = row.read('sku', identifier);
    const location = row.read('location', locationName);
    const shelf = ensure(this.#shelves, keyAt(location, sku), () => ({ location, sku }));
    row.read('quantity', (cell) => {
      // Semicolons are the mark of a locale in which 1.250 may be a thousand and a quarter.
      const quantity = parseQuantity(cell, this.#decimalMarks, row.delimiter === ',');
      if (quantity !== 0) this.#addLine(id, shelf, input.quantity(quantity, 'It', 'other than 0'));
    });
  }

  toFile(): OrderFile {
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
  const book = new OrderBook(flags.decimal);
  await readCsv(path, { columns: columnsOf(flags), encoding: flags.encoding }, (row) => book.add(row));
  return book.toFile();
}
