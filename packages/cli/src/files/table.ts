import { createReadStream } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { isKucunError } from '@kucun/core';
import { invalidInput, messageOf, readAtMost } from '@kucun/core/adapter';
import { csvGrid } from './csv.ts';
import { type Cell, type Grid, textOf, UNCALCULATED } from './grid.ts';
import { type Column, placeOf, simplified } from './header.ts';
import type { Problem, Problems } from './problems.ts';
import { type DecimalMark, parseQuantity } from './quantity.ts';

const FILE_MB_MAX = 200;
const ROWS_MAX = 5_000_000;

export interface TableFlags {
  decimal?: DecimalMark;
  encoding?: string;
  sheet?: string;
  ignoreColumn?: readonly string[];
}

/** An `INVALID_INPUT` that is thrown while a row is visited is reported with its line and the column last read. */
export interface Row<Name extends string> {
  readonly line: number;
  /** A column that the file lacks reads as empty. */
  read<Value>(name: Name, convert: (cell: string) => Value): Value;
  quantity(name: Name): number;
}

/** `undefined` if there are too many. A pipe tells no size. */
async function bytesOf(path: string): Promise<Buffer | undefined> {
  const file = await stat(path);
  if (!file.isFile()) return readAtMost(createReadStream(path), FILE_MB_MAX * 1e6);
  return file.size > FILE_MB_MAX * 1e6 ? undefined : readFile(path);
}

async function load(path: string): Promise<Buffer> {
  try {
    const bytes = await bytesOf(path);
    if (!bytes) throw new Error(`it is over ${FILE_MB_MAX} MB. Split it.`);
    if (bytes.toString('hex', 0, 4) !== 'd0cf11e0') return bytes;
    throw new Error('it is an old .xls workbook, or has a password. Save it as plain xlsx or CSV.');
  } catch (error) {
    throw invalidInput(`Cannot read ${path}: ${messageOf(error)}`);
  }
}

function decoded(bytes: Buffer, encoding: string | undefined): Buffer {
  try {
    return encoding === undefined ? bytes : Buffer.from(new TextDecoder(encoding).decode(bytes));
  } catch (error) {
    throw invalidInput(`--encoding: ${messageOf(error)}`);
  }
}

function isBlank(cell: Cell): boolean {
  return typeof cell === 'string' && cell.trim() === '';
}

function checkEncoding(cell: string): string {
  if (!/[\uFFFD\0]/.test(cell)) return cell;
  throw invalidInput('The text is in another encoding. Name it, as in --encoding gbk or --encoding windows-1252.');
}

/** A CSV file or a sheet, with its columns found. While it visits a row, it is that row. */
export class Table<Name extends string> implements Row<Name> {
  line = 0;
  /** Without the columns that are ignored. */
  readonly header: readonly string[];
  readonly #grid: Grid;
  readonly #marks: readonly DecimalMark[];
  readonly #places: Partial<Record<Name, number>> = {};
  /** By place. */
  readonly #wasRead: boolean[] = [];
  #cells: readonly Cell[] = [];
  #place = 0;

  constructor(grid: Grid, columns: Record<Name, Column>, { decimal, ignoreColumn = [] }: TableFlags) {
    const { cells, index, isComplete } = grid.header;
    const ignored = new Set(ignoreColumn.map(simplified));
    this.header = cells.map((cell) => (ignored.has(simplified(cell)) ? '' : cell));
    this.#grid = grid;
    this.#marks = decimal ? [decimal] : ['.', ','];
    if (!isComplete) checkEncoding(cells.join());
    for (const name of Object.keys(columns) as Name[])
      this.#places[name] = placeOf(columns[name], this.header, index + 1);
  }

  get isWorkbook(): boolean {
    return this.#grid.delimiter === undefined;
  }

  /** Undefined if the file lacks the column. */
  headerOf(name: Name): string | undefined {
    return this.header[this.#places[name] ?? -1]?.trim();
  }

  problemAt(line: number, name: Name, message: string): Problem {
    return this.#problem(line, this.#places[name] ?? 0, message);
  }

  async each(visit: (row: Row<Name>) => void, problems: Problems): Promise<void> {
    const names = this.#grid.header.cells.map((name) => name.trim());
    let rows = 0;
    await this.#grid.each((cells, line) => {
      if (++rows > ROWS_MAX) throw invalidInput('The file has more than 5,000,000 rows. Split it.');
      // Exports that were joined end to end repeat their header.
      if (cells.every(isBlank) || names.every((name, at) => name === textOf(cells[at]).trim())) return;
      this.#cells = cells;
      this.line = line;
      try {
        if (cells.length > names.length) this.#checkLength();
        visit(this);
      } catch (error) {
        if (!isKucunError(error, 'INVALID_INPUT')) throw error;
        problems.add(this.#problem(line, this.#place, error.message));
      }
    });
    // The rows under the first would pass for empty, and so take the default grade, status or location.
    for (const { line, place } of this.#grid.merges?.() ?? []) {
      if (this.#wasRead[place])
        problems.add(this.#problem(line, place, 'It is merged with the cells below. Unmerge them, and fill in each.'));
    }
  }

  read<Value>(name: Name, convert: (cell: string) => Value): Value {
    return convert(checkEncoding(textOf(this.#cell(name))));
  }

  quantity(name: Name): number {
    const cell = this.#cell(name);
    if (typeof cell === 'number') return Number(textOf(cell));
    // Semicolons are the mark of a locale in which 1.250 may be a thousand and a quarter.
    return parseQuantity(checkEncoding(cell), this.#marks, this.#grid.delimiter === ',');
  }

  #cell(name: Name): string | number {
    const place = this.#places[name];
    if (place === undefined) return '';
    this.#place = place;
    this.#wasRead[place] = true;
    const cell = this.#cells[place] ?? '';
    if (typeof cell !== 'object') return cell;
    if (cell === UNCALCULATED)
      throw invalidInput('Its formula was never calculated. Open the file in a spreadsheet, recalculate and save it.');
    if ('error' in cell) throw invalidInput(`Its formula gave the error ${cell.error}.`);
    throw invalidInput(`A spreadsheet has turned this into the date ${textOf(cell)}. Type it again, as text.`);
  }

  #checkLength(): void {
    this.#place = this.#cells.findLastIndex((cell) => !isBlank(cell));
    if (this.#place < this.header.length) return;
    throw invalidInput(`The row is longer than the header. Quote any cell that holds "${this.#grid.delimiter}".`);
  }

  #problem(line: number, place: number, message: string): Problem {
    return { line, column: place + 1, header: this.header[place]?.trim(), message };
  }
}

/** The format is told by the content, since exports often carry the wrong extension. */
export async function openTable<Name extends string>(
  path: string,
  columns: Record<Name, Column>,
  flags: TableFlags,
): Promise<Table<Name>> {
  const [content, wanted] = [await load(path), Object.values<Column>(columns)];
  const grid =
    content.toString('latin1', 0, 4) === 'PK\x03\x04'
      ? await (await import('./xlsx.ts')).xlsxGrid(content, wanted, flags.sheet)
      : csvGrid(decoded(content, flags.encoding), wanted);
  return new Table(grid, columns, flags);
}
