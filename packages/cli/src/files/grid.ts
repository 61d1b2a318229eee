import type { Header } from './header.ts';

/** A CSV file has only text. An `error` is a formula's, such as #N/A. */
export type Cell = string | number | Date | { error: string };

/** A formula whose value was not saved with it. */
export const UNCALCULATED: Cell = { error: '' };

/** Cells of one column that show as one. Only the first has the value. */
export interface Merge {
  line: number;
  /** From 0. */
  place: number;
}

/** A file's rows, whatever its format. */
export interface Grid {
  header: Header;
  /** Absent for a workbook. */
  delimiter?: string;
  /** Visits each row below the header. */
  each(visit: (cells: readonly Cell[], line: number) => void): Promise<void>;
  /** Those below the header. A sheet lists them behind its rows, so ask after `each`. */
  merges?(): Merge[];
}

/** Spreadsheets keep 15 digits: what lies beyond is noise in a quantity, and lost in a code. */
export function textOf(cell: Cell | undefined = ''): string {
  if (typeof cell === 'string') return cell;
  if (cell instanceof Date) return String(cell.toJSON()).slice(0, 10);
  if (typeof cell === 'object') return cell.error;
  return Math.abs(cell) < 1e15 ? String(Number(cell.toPrecision(15))) : cell.toExponential().toUpperCase();
}
