import { readFile, stat } from 'node:fs/promises';
import { isKucunError } from '@kucun/core';
import { invalidInput, messageOf } from '@kucun/core/adapter';
import { CsvError, parse } from 'csv-parse/sync';
import { counted } from '../terminal.ts';
import { type Column, candidates, placeOf } from './header.ts';

const FILE_MB_MAX = 200;
const DELIMITERS = [',', ';', '\t', '|'];
const HEADER_ROWS_MAX = 50;
const HEADER_BYTES_MAX = 256 * 1024;
const PROBLEMS_SHOWN_MAX = 20;
const DIALECT = { bom: true, relax_column_count: true, skip_empty_lines: true, record_delimiter: ['\r\n', '\n', '\r'] };

interface Header {
  delimiter: string;
  cells: string[];
  /** Which record it is, from 0. */
  index: number;
  /** How many of the wanted columns it has. */
  score: number;
}

export interface Row<Name extends string> {
  delimiter: string;
  /** Reads one cell. An `INVALID_INPUT` that `convert` throws is reported with the line and the column. */
  read<Value>(name: Name, convert: (cell: string) => Value): Value;
}

/** Visits each row below the header, then throws if any was bad, naming them. */
export async function readCsv<Name extends string>(
  path: string,
  { columns, encoding }: { columns: Record<Name, Column>; encoding?: string },
  visit: (row: Row<Name>) => void,
): Promise<void> {
  const content = await load(path, encoding);
  const header = findHeader(content, Object.values(columns));
  const reader = new RowReader(header, columns, visit);
  try {
    parse(content, {
      ...DIALECT,
      delimiter: header.delimiter,
      // Spaces are part of an id, unless the header shows that they follow every separator.
      ltrim: header.delimiter !== '\t' && header.cells.slice(1).every((cell) => cell.startsWith(' ')),
      // Inch marks in unquoted text are common. A quote left open is still an error.
      relax_quotes: true,
      on_record: (cells: string[], { empty_lines }) => void reader.take(cells, empty_lines),
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw invalidInput(`Line ${reader.lineAfter(Number(error.empty_lines))}: not valid CSV (${error.code}).`);
  }
  reader.finish();
}

async function load(path: string, encoding: string | undefined): Promise<Buffer> {
  try {
    if ((await stat(path)).size > FILE_MB_MAX * 1e6) throw new Error(`it is over ${FILE_MB_MAX} MB. Split it.`);
    const bytes = await readFile(path);
    if (bytes.toString('latin1', 0, 4) === 'PK\x03\x04') throw new Error('it is a workbook or a zip. Save it as CSV.');
    return encoding === undefined ? bytes : Buffer.from(new TextDecoder(encoding).decode(bytes));
  } catch (error) {
    throw invalidInput(`Cannot read ${path}: ${messageOf(error)}`);
  }
}

/** The first row, under any separator, that has the most of the wanted columns. */
function findHeader(content: Buffer, columns: readonly Column[]): Header {
  const top = content.subarray(0, HEADER_BYTES_MAX);
  const options = { ...DIALECT, to: HEADER_ROWS_MAX, relax_quotes: true, skip_records_with_error: true };
  const rows = DELIMITERS.flatMap((delimiter) =>
    parse(top, { ...options, delimiter }).map((cells, index) => {
      const score = columns.filter((column) => candidates(column, cells).length > 0).length;
      return { delimiter, cells, index, score };
    }),
  );
  const [best] = rows.sort((a, b) => b.score - a.score || a.index - b.index || b.cells.length - a.cells.length);
  if (!best) throw invalidInput('The file has no rows.');
  return best;
}

function isBlank(cell: string): boolean {
  return cell.trim() === '';
}

function checkEncoding(cell: string): string {
  if (!/[\uFFFD\0]/.test(cell)) return cell;
  throw invalidInput('The text is in another encoding. Name it, as in --encoding gbk or --encoding windows-1252.');
}

class RowReader<Name extends string> implements Row<Name> {
  readonly delimiter: string;
  readonly #header: Header;
  readonly #columns: Record<Name, Column>;
  readonly #visit: (row: Row<Name>) => void;
  readonly #places: Map<Name, number | undefined> = new Map();
  readonly #problems: string[] = [];
  #problemCount = 0;
  #records = 0;
  #linesInRecords = 0;
  #cells: readonly string[] = [];
  #place: number | undefined;

  constructor(header: Header, columns: Record<Name, Column>, visit: (row: Row<Name>) => void) {
    this.delimiter = header.delimiter;
    this.#header = header;
    this.#columns = columns;
    this.#visit = visit;
  }

  /** Where the next record starts. The parser's own count is of where one ends, and takes a quoted CRLF for two. */
  lineAfter(emptyLines: number): number {
    return this.#linesInRecords + emptyLines + 1;
  }

  take(cells: readonly string[], emptyLines: number): void {
    const line = this.lineAfter(emptyLines);
    this.#linesInRecords += cells.reduce((lines, cell) => lines + (cell.match(/\r\n?|\n/g)?.length ?? 0), 1);
    const index = this.#records++;
    if (index === this.#header.index) this.#placeColumns(line);
    if (index <= this.#header.index || cells.every(isBlank)) return;
    // Exports that were joined end to end repeat their header.
    if (this.#header.cells.every((name, at) => name.trim() === cells[at]?.trim())) return;
    this.#visitRow(cells, line);
  }

  read<Value>(name: Name, convert: (cell: string) => Value): Value {
    this.#place = this.#places.get(name);
    return convert(checkEncoding(this.#place === undefined ? '' : (this.#cells[this.#place] ?? '')));
  }

  finish(): void {
    if (this.#problemCount === 0) return;
    const more = this.#problemCount > PROBLEMS_SHOWN_MAX ? ['…'] : [];
    const title = `The file has ${counted(this.#problemCount, 'bad row')}. Nothing was written.`;
    throw invalidInput([title, ...this.#problems, ...more].join('\n'));
  }

  #placeColumns(line: number): void {
    const { cells, score } = this.#header;
    if (score === 0) checkEncoding(cells.join());
    for (const name of Object.keys(this.#columns) as Name[]) {
      this.#places.set(name, placeOf(this.#columns[name], cells, line));
    }
  }

  #visitRow(cells: readonly string[], line: number): void {
    this.#cells = cells;
    try {
      this.#place = cells.findLastIndex((cell) => !isBlank(cell));
      if (this.#place >= this.#header.cells.length) {
        throw invalidInput(`The row is longer than the header. Quote any cell that holds "${this.delimiter}".`);
      }
      this.#visit(this);
    } catch (error) {
      if (!isKucunError(error, 'INVALID_INPUT')) throw error;
      if (++this.#problemCount > PROBLEMS_SHOWN_MAX) return;
      const place = this.#place ?? 0;
      const name = this.#header.cells[place]?.trim();
      this.#problems.push(`Line ${line}, column ${place + 1}${name ? ` (${name})` : ''}: ${error.message}`);
    }
  }
}
