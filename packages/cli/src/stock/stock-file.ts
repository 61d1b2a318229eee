import { fromScaled, input, invalidInput, locationPrefix } from '@kucun/core/adapter';
import { unescapeFormula } from '@kucun/files';
import { DEFAULT_LOCATION, identifier } from '../files/codes.ts';
import { Problems } from '../files/problems.ts';
import type { Row, Table } from '../files/table.ts';
import { type ColumnFlags, type Name, openStockTable, type StockTable } from './columns.ts';

/** A product's status, as Magento and Shopify write it, or the ledger's default. */
const ORDINARY_STATUS =
  /^\s*(|0|1|saleable|active|draft|archived|enabled|disabled|in stock|out of stock|正常|良品|正品)\s*$/i;

export interface StockFileFlags extends ColumnFlags {
  add?: boolean;
  sumDuplicates?: boolean;
  skipEmpty?: boolean;
}

/** One owner's stock at one location. */
export interface Site {
  owner: string;
  location: string;
  /** Where it first appears. */
  line: number;
  /** Each level's item key, and its index in the file's lists. */
  items: Map<string, number>;
}

function isEmpty(cell: string): boolean {
  return cell.trim() === '';
}

/** A checked file. It keeps lists of numbers, and no object for a row, so that a million rows stay small. */
export class StockFile {
  readonly table: Table<Name>;
  readonly keyed: ReadonlySet<Name>;
  readonly notes: string[];
  readonly problems: Problems = new Problems();
  /** By the prefix of their levels' keys. */
  readonly sites: Map<string, Site> = new Map();
  /** Thousandths. */
  readonly quantities: number[] = [];
  readonly lines: number[] = [];
  skipped = 0;
  readonly #flags: StockFileFlags;
  readonly #text: (cell: string) => string;
  #lastSite: Site | undefined;

  constructor({ table, keyed, notes }: StockTable, flags: StockFileFlags) {
    this.table = table;
    this.keyed = keyed;
    this.notes = notes;
    this.#flags = flags;
    this.#text = table.isWorkbook ? (cell): string => cell : unescapeFormula;
  }

  add(row: Row<Name>): void {
    if (this.#isSkipped(row)) return void this.skipped++;
    const sku = row.read('sku', (cell) => identifier(this.#text(cell)));
    const item = input.item({
      sku,
      grade: this.#part(row, 'grade'),
      type: this.#part(row, 'type'),
      status: this.#status(row),
    });
    const { items } = this.#siteOf(row);
    const quantity = row.quantity('quantity');
    const scaled = input.quantity(quantity, 'It', quantity < 0 && !this.#flags.add ? 'other than 0' : '0 or above');
    const index = items.get(item);
    if (index !== undefined) return void this.#addAgain(index, scaled, sku);
    items.set(item, this.lines.length);
    this.lines.push(row.line);
    this.quantities.push(scaled);
  }

  #addAgain(index: number, scaled: number, sku: string): void {
    if (!this.#flags.add && !this.#flags.sumDuplicates) {
      const twice = `${JSON.stringify(sku)} is also on line ${this.lines[index]}, for the same location.`;
      throw invalidInput(`${twice} Keep one row, or add them up with --sum-duplicates.`);
    }
    const total = (this.quantities[index] as number) + scaled;
    input.quantity(fromScaled(Math.abs(total)), "The SKU's total", '0 or above');
    this.quantities[index] = total;
  }

  #isSkipped(row: Row<Name>): boolean {
    if (row.read('quantity', (cell) => /^\s*not stocked\s*$/i.test(cell))) return true;
    return this.#flags.skipEmpty === true && (row.read('sku', isEmpty) || row.read('quantity', isEmpty));
  }

  #part(row: Row<Name>, name: Name): string | undefined {
    if (!this.keyed.has(name)) return undefined;
    const mayBeEmpty = name !== 'location' && name !== 'owner';
    return row.read(name, (cell) =>
      mayBeEmpty && isEmpty(cell) ? undefined : identifier(this.#text(cell), input.NAME_LENGTH_MAX),
    );
  }

  /** Damaged goods must not go on sale because their column was passed over. */
  #status(row: Row<Name>): string | undefined {
    if (this.keyed.has('status')) return this.#part(row, 'status');
    return row.read('status', (cell) => {
      if (cell === '' || ORDINARY_STATUS.test(cell)) return undefined;
      const header = JSON.stringify(this.table.headerOf('status'));
      throw invalidInput(
        `${JSON.stringify(cell)} may be stock that is not for sale. If so, add --status-column ${header}; if not, --ignore-column ${header}.`,
      );
    });
  }

  #siteOf(row: Row<Name>): Site {
    const owner = this.#part(row, 'owner') ?? this.#flags.owner ?? 'default';
    const location = this.#part(row, 'location') ?? this.#flags.location ?? DEFAULT_LOCATION;
    if (this.#lastSite?.location === location && this.#lastSite.owner === owner) return this.#lastSite;
    const prefix = locationPrefix(owner, location);
    this.#lastSite = this.sites.get(prefix) ?? { owner, location, line: row.line, items: new Map() };
    this.sites.set(prefix, this.#lastSite);
    return this.#lastSite;
  }
}

/** Bad rows are left in `problems`, so that those which only the ledger can tell join them. */
export async function readStockFile(path: string, flags: StockFileFlags): Promise<StockFile> {
  for (const name of ['location', 'owner'] as const) input.name(flags[name], `--${name}`, '');
  const file = new StockFile(await openStockTable(path, flags), flags);
  await file.table.each((row) => file.add(row), file.problems);
  if (file.lines.length + file.problems.count + file.skipped === 0)
    throw invalidInput('The file has a header and no rows.');
  return file;
}
