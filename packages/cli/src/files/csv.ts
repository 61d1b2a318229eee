import { pipeline } from 'node:stream/promises';
import { invalidInput } from '@kucun/core/adapter';
import { CsvError, Parser } from 'csv-parse';
import { parse } from 'csv-parse/sync';
import type { Grid } from './grid.ts';
import { bestHeader, type Column, HEADER_ROWS_MAX, headersIn } from './header.ts';

const DELIMITERS = [',', ';', '\t', '|'];
const HEADER_BYTES_MAX = 256 * 1024;
const SLICE_BYTES = 64 * 1024;
const ROW_BYTES_MAX = 1024 * 1024;
const DIALECT = {
  bom: true,
  relax_column_count: true,
  // Inch marks in unquoted text are common. A quote left open is still an error.
  relax_quotes: true,
  record_delimiter: ['\r\n', '\n', '\r'],
};

/** The parser's own count takes a quoted CRLF for two, and asking for it costs more than the parsing. */
function linesIn(cells: readonly string[]): number {
  return cells.reduce((lines, cell) => lines + (cell.match(/\r\n?|\n/g)?.length ?? 0), 1);
}

/** The parser builds an error, and drops it, for each row that is not as wide as the first: under a title, for all. */
function expectWidth(parser: Parser, width: number): void {
  const { state } = parser as { state?: { expectedRecordLength: number } };
  if (state) state.expectedRecordLength = width;
}

/** The separator is the one under which a row has the most of the wanted columns. */
export function csvGrid(content: Buffer, columns: readonly Column[]): Grid {
  const top = content.subarray(0, HEADER_BYTES_MAX);
  const options = { ...DIALECT, to: HEADER_ROWS_MAX, skip_records_with_error: true };
  const { delimiter, ...header } = bestHeader(
    DELIMITERS.flatMap((delimiter) =>
      headersIn(parse(top, { ...options, delimiter }), columns).map((row) => ({ ...row, delimiter })),
    ),
  );
  // Spaces are part of an id, unless the header shows that they follow every separator.
  const ltrim = delimiter !== '\t' && header.cells.slice(1).every((cell) => cell.startsWith(' '));
  const hasQuotes = content.includes('"');

  async function each(visit: (cells: readonly string[], line: number) => void): Promise<void> {
    let [index, line, bytesInRow] = [0, 1, 0];
    // The parser's own limit does not count separators, and each of those costs a cell.
    function* slices(): Generator<Buffer> {
      for (let at = 0; at < content.length; at += SLICE_BYTES) {
        if (bytesInRow > ROW_BYTES_MAX + 2 * SLICE_BYTES) {
          throw invalidInput(`Line ${line}: the row is longer than 1 MiB. Is a quote left open?`);
        }
        bytesInRow += SLICE_BYTES;
        yield content.subarray(at, at + SLICE_BYTES);
      }
    }
    const parser = new Parser({ ...DIALECT, delimiter, ltrim }).on('data', (cells: string[]) => {
      try {
        bytesInRow = 0;
        expectWidth(parser, cells.length);
        if (index++ > header.index) visit(cells, line);
        line += hasQuotes ? linesIn(cells) : 1;
      } catch (error) {
        parser.destroy(error as Error);
      }
    });
    await pipeline(slices, parser).catch((error: unknown) => {
      throw error instanceof CsvError ? invalidInput(`Line ${line}: not valid CSV (${error.code}).`) : error;
    });
  }
  return { header, delimiter, each };
}
