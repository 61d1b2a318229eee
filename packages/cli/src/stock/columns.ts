import { invalidInput } from '@kucun/core/adapter';
import { LOCATION_SPELLINGS, SKU_SPELLINGS } from '../files/codes.ts';
import { type Column, simplified } from '../files/header.ts';
import { openTable, type Table, type TableFlags } from '../files/table.ts';

export type Name = 'sku' | 'quantity' | 'location' | 'owner' | 'grade' | 'type' | 'status';

export interface ColumnFlags extends TableFlags, Partial<Record<`${Name}Column`, string>> {
  location?: string;
  owner?: string;
}

/** "Available" is left out on purpose: it is on hand less what is held. */
const SPELLINGS: Record<Name, readonly string[]> = {
  sku: SKU_SPELLINGS,
  quantity: [
    'on hand,on hand (current),on hand (new),quantity on hand,qty on hand,on hand quantity,stock on hand,实际库存数,实际库存,在库数量,现存量',
    'quantity,qty,counted,counted quantity,stock quantity,stock qty,inventory quantity,variant inventory qty,库存数量,库存数,盘点数量,实盘数量,数量',
    'stock,inventory,count,units,库存',
  ],
  location: LOCATION_SPELLINGS,
  owner: ['owner,货主'],
  grade: ['grade,品级'],
  type: ['type'],
  status: ['status,库存状态'],
};

const HELD_ELSEWHERE = new Set([
  'committed',
  'committednoteditable',
  'unavailable',
  'unavailablenoteditable',
  '订单占有数',
]);

export interface StockTable {
  table: Table<Name>;
  /** The columns that give a level's key. */
  keyed: ReadonlySet<Name>;
  notes: string[];
}

/** In merchants' files, "type" and "status" describe the product. They are a level's only where all three are there, or if named. */
function keyedColumns(table: Table<Name>, flags: ColumnFlags): Set<Name> {
  const present = (Object.keys(SPELLINGS) as Name[]).filter((name) => table.headerOf(name) !== undefined);
  const isOurs = (['grade', 'type', 'status'] as const).every((name) => present.includes(name));
  return new Set(present.filter((name) => isOurs || flags[`${name}Column`] || (name !== 'type' && name !== 'status')));
}

export async function openStockTable(path: string, flags: ColumnFlags): Promise<StockTable> {
  const columns = Object.entries(SPELLINGS).map(([name, groups]): [string, Column] => [
    name,
    {
      title: { sku: 'SKU', quantity: 'quantity on hand' }[name] ?? name,
      flag: `--${name}-column`,
      named: flags[`${name as Name}Column`],
      spellings: groups.map((group) => group.split(',')),
      optional: name !== 'sku' && name !== 'quantity',
    },
  ]);
  const table = await openTable(path, Object.fromEntries(columns) as Record<Name, Column>, flags);
  for (const name of ['location', 'owner'] as const) {
    if (flags[name] === undefined || table.headerOf(name) === undefined) continue;
    const header = JSON.stringify(table.headerOf(name));
    throw invalidInput(
      `The column ${header} gives each row's ${name}. Leave out --${name}, or add --ignore-column ${header}.`,
    );
  }
  const held = table.header.filter((cell) => HELD_ELSEWHERE.has(simplified(cell))).map((cell) => `"${cell.trim()}"`);
  const notes =
    held.length > 0 ? [`Units under ${held.join(' and ')} get no hold: all that is on hand is for sale.`] : [];
  return { table, keyed: keyedColumns(table, flags), notes };
}
