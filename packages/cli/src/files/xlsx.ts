import { invalidInput, messageOf } from '@kucun/core/adapter';
import { type Cell, type Grid, type Merge, textOf } from './grid.ts';
import { bestHeader, type Column, HEADER_ROWS_MAX, type Header, headersIn } from './header.ts';
import type { SheetRow } from './sheet.ts';
import { openWorkbook, type Sheet } from './workbook.ts';

function refuse(error: unknown): never {
  throw invalidInput(
    `The file cannot be read as an xlsx workbook (${messageOf(error)}). Save it again, as xlsx or CSV.`,
  );
}

async function* rowsOf(sheet: Sheet, merges?: Merge[]): AsyncGenerator<readonly SheetRow[]> {
  try {
    yield* sheet.rows(merges);
  } catch (error) {
    refuse(error);
  }
}

async function topOf(sheet: Sheet): Promise<string[][]> {
  const top = Array.from({ length: HEADER_ROWS_MAX }, (): string[] => []);
  for await (const rows of rowsOf(sheet)) {
    for (const { line, cells } of rows) {
      if (line > HEADER_ROWS_MAX) return top;
      top[line - 1] = Array.from(cells, (cell) => textOf(cell));
    }
  }
  return top;
}

function namesOf(sheets: readonly Sheet[]): string {
  return sheets.map(({ name }) => JSON.stringify(name)).join(', ');
}

/** Unless one is named, the sheet is the only one that has the columns needed. */
export async function xlsxGrid(content: Buffer, columns: readonly Column[], named: string | undefined): Promise<Grid> {
  const all = await openWorkbook(content).catch(refuse);
  const sheets = all.filter(({ name }) => name === (named ?? name));
  if (sheets.length === 0 && named !== undefined)
    throw invalidInput(`There is no sheet ${JSON.stringify(named)} among ${namesOf(all)}.`);
  const headers: (Header & { sheet: Sheet })[] = [];
  for (const sheet of sheets) headers.push(...headersIn(await topOf(sheet), columns).map((row) => ({ ...row, sheet })));
  const fitting = sheets.filter((one) => headers.some(({ sheet, isComplete }) => sheet === one && isComplete));
  if (fitting.length > 1)
    throw invalidInput(`The sheets ${namesOf(fitting)} all have the columns. Choose with --sheet.`);
  const { sheet, ...header } = bestHeader(headers);
  const merges: Merge[] = [];
  return {
    header,
    merges: () => merges.filter(({ line }) => line > header.index + 1),
    async each(visit: (cells: readonly Cell[], line: number) => void): Promise<void> {
      for await (const rows of rowsOf(sheet, merges)) {
        for (const { line, cells } of rows) {
          // What lies beside the table is passed over.
          if (line > header.index + 1)
            visit(
              header.cells.map((_, at) => cells[at] ?? ''),
              line,
            );
        }
      }
    },
  };
}
