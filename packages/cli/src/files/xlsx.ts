import { invalidInput, messageOf } from '@kucun/core/adapter';
import readWorkbook, { type Row, type Sheet } from 'read-excel-file/node';
import { checkArchive } from './archive.ts';
import { type Cell, type Grid, textOf } from './grid.ts';
import { bestHeader, type Column, HEADER_ROWS_MAX, headersIn } from './header.ts';

async function sheetsOf(content: Buffer): Promise<Sheet[]> {
  try {
    await checkArchive(content);
    return await readWorkbook(content, { trim: false });
  } catch (error) {
    throw invalidInput(
      `The file cannot be read as an xlsx workbook (${messageOf(error)}). Save it again, as xlsx or CSV.`,
    );
  }
}

function cellsOf(row: Row): Cell[] {
  return row.map((cell) => (typeof cell === 'boolean' ? String(cell).toUpperCase() : ((cell ?? '') as Cell)));
}

function namesOf(sheets: readonly Sheet[]): string {
  return sheets.map(({ sheet }) => JSON.stringify(sheet)).join(', ');
}

/** Unless one is named, the sheet is the only one that has the columns needed. */
export async function xlsxGrid(content: Buffer, columns: readonly Column[], named: string | undefined): Promise<Grid> {
  const all = await sheetsOf(content);
  const sheets = all.filter(({ sheet }) => sheet === (named ?? sheet));
  if (sheets.length === 0) throw invalidInput(`There is no sheet ${JSON.stringify(named)} among ${namesOf(all)}.`);
  const headers = sheets.flatMap((sheet) =>
    headersIn(
      sheet.data.slice(0, HEADER_ROWS_MAX).map((row) => cellsOf(row).map(textOf)),
      columns,
    ).map((row) => ({ ...row, sheet })),
  );
  const fitting = sheets.filter((one) => headers.some(({ sheet, isComplete }) => sheet === one && isComplete));
  if (fitting.length > 1)
    throw invalidInput(`The sheets ${namesOf(fitting)} all have the columns. Choose with --sheet.`);
  const { sheet, ...header } = bestHeader(headers);
  return {
    header,
    async each(visit: (cells: readonly Cell[], line: number) => void): Promise<void> {
      for (const [index, row] of sheet.data.entries()) if (index > header.index) visit(cellsOf(row), index + 1);
    },
  };
}
