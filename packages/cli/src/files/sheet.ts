import { DAY_MS } from '@kucun/core/adapter';
import { type Cell, type Merge, UNCALCULATED } from './grid.ts';
import { type Attributes, isTrue, visitXml, type XmlVisitor } from './xml.ts';

const ROWS_MAX = 1_048_576;
/** Rows times columns, empty cells included. */
const CELLS_MAX = 50_000_000;
const DAY_ZERO_1900 = Date.UTC(1899, 11, 30);
const DAY_ZERO_1904 = Date.UTC(1904, 0, 1);
/** From this length on, V8 keeps a piece of a string as a view of the whole. */
const VIEW_LENGTH_MIN = 13;

const RANGE_IN_ONE_COLUMN = /^([A-Z]+)(\d+):\1(?!\2$)\d+$/;

/** How a number is shown: as a date, or with zeros in front up to this many digits. */
export type Style = 'date' | number | undefined;

/** What a workbook's cells refer to. */
export interface Lookups {
  strings: readonly string[];
  styles: readonly Style[];
  countsFrom1904: boolean;
  /** Its writer has left the formulas for a spreadsheet to calculate. */
  awaitsCalculation: boolean;
}

/** A row that has a value. Empty cells are holes. */
export interface SheetRow {
  line: number;
  cells: (Cell | undefined)[];
}

/** Gathers the text of a cell or a shared string, without its formula or its pronunciation. */
export class CellText {
  #text = '';
  #isValue = false;
  #isPhonetic = false;

  open(name: string): void {
    this.#isPhonetic ||= name === 'rPh';
    this.#isValue = name === 'v' || (name === 't' && !this.#isPhonetic);
  }

  add(text: string): void {
    if (this.#isValue) this.#text += text;
  }

  close(name: string): void {
    this.#isPhonetic &&= name !== 'rPh';
    this.#isValue = false;
  }

  take(): string {
    // A copy, or the SKUs that are kept would keep all of the sheet's XML with them.
    const text = this.#text.length < VIEW_LENGTH_MIN ? this.#text : Buffer.from(this.#text).toString();
    this.#text = '';
    if (!text.includes('_x')) return text;
    return text.replace(/_x([\da-fA-F]{4})_/g, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)));
  }
}

/** `undefined` if the text is not of the cell's type. */
function cellOf(text: string, { t: type = 'n', s: style }: Attributes, lookups: Lookups): Cell | undefined {
  if (type === 's') return lookups.strings[Number(text)];
  if (type === 'b') return isTrue(text) ? 'TRUE' : 'FALSE';
  if (type === 'd') return new Date(text);
  if (type === 'e') return { error: text };
  if (type !== 'n') return text;
  const number = Number(text);
  if (Number.isNaN(number)) return undefined;
  const shown = lookups.styles[Number(style)];
  if (shown === 'date') return new Date((lookups.countsFrom1904 ? DAY_ZERO_1904 : DAY_ZERO_1900) + number * DAY_MS);
  return shown && /^\d{1,15}$/.test(String(number)) ? String(number).padStart(shown, '0') : number;
}

/** Libraries that cannot calculate save a formula with no value, or with 0. */
function lacksValue(text: string, { t: type }: Attributes, { awaitsCalculation }: Lookups): boolean {
  return awaitsCalculation ? text === '' || text === '0' : text === '' && type !== 'str';
}

/** From 1. */
function columnOf(address: string): number {
  let column = 0;
  for (let at = 0; address.charCodeAt(at) > 64; at++) column = column * 26 + (address.charCodeAt(at) & 31);
  return column;
}

/** A row or cell without an address follows the one before. */
class RowReader implements XmlVisitor {
  readonly rows: SheetRow[] = [];
  readonly #lookups: Lookups;
  readonly #merges: Merge[] | undefined;
  readonly #text: CellText = new CellText();
  #row: SheetRow = { line: 0, cells: [] };
  #cell: Attributes | undefined;
  #isFormula = false;
  /** Behind the cells, the anchor of a button also has an element named `row`. */
  #hasEnded = false;
  #column = 0;
  #width = 0;

  constructor(lookups: Lookups, merges: Merge[] | undefined) {
    this.#lookups = lookups;
    this.#merges = merges;
  }

  open(name: string, attributes: () => Attributes): void {
    if (name === 'mergeCell') this.#noteMerge(attributes());
    if (this.#hasEnded) return;
    if (name === 'row') this.#openRow(attributes());
    else if (name === 'c') this.#cell = attributes();
    else if (name === 'f') this.#isFormula = true;
    else if (this.#cell) this.#text.open(name);
  }

  text(text: string): void {
    this.#text.add(text);
  }

  close(name: string): void {
    this.#hasEnded ||= name === 'sheetData';
    if (this.#hasEnded) return;
    if (name === 'c' && this.#cell) this.#closeCell(this.#cell);
    else if (name === 'row' && this.#row.cells.length > 0) this.rows.push(this.#row);
    else this.#text.close(name);
  }

  #noteMerge({ ref = '' }: Attributes): void {
    const line = RANGE_IN_ONE_COLUMN.exec(ref)?.[2];
    if (line) this.#merges?.push({ line: Number(line), place: columnOf(ref) - 1 });
  }

  #openRow({ r }: Attributes): void {
    const line = r === undefined ? this.#row.line + 1 : Number(r);
    if (line > ROWS_MAX) throw new Error('a sheet has more than 1,048,576 rows');
    if (!(line > this.#row.line)) throw new Error(`row ${r} is out of place`);
    this.#row = { line, cells: [] };
    this.#column = 0;
  }

  #closeCell(attributes: Attributes): void {
    const { line, cells } = this.#row;
    const column = attributes.r === undefined ? this.#column + 1 : columnOf(attributes.r);
    if (column <= this.#column) throw new Error(`a cell of row ${line} is out of place`);
    this.#cell = undefined;
    this.#column = column;
    const text = this.#text.take();
    const isUncalculated = this.#isFormula && lacksValue(text, attributes, this.#lookups);
    this.#isFormula = false;
    const cell = isUncalculated ? UNCALCULATED : text && cellOf(text, attributes, this.#lookups);
    if (cell === undefined) throw new Error(`a cell of row ${line} is damaged`);
    if (cell === '') return;
    this.#width = Math.max(this.#width, column);
    if (line * this.#width > CELLS_MAX)
      throw new Error('its rows times its columns are over 50,000,000; look for a stray cell');
    cells[column - 1] = cell;
  }
}

export async function* sheetRows(
  part: AsyncIterable<Buffer>,
  lookups: Lookups,
  merges?: Merge[],
): AsyncGenerator<SheetRow[]> {
  const reader = new RowReader(lookups, merges);
  for await (const _ of visitXml(part, reader)) yield reader.rows.splice(0);
}
