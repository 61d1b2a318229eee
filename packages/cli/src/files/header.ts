import { invalidInput } from '@kucun/core/adapter';

export const HEADER_ROWS_MAX = 50;

export interface Column {
  /** What the column holds, for messages. */
  title: string;
  /** The flag that names it, and the flag's value if it was given. */
  flag: string;
  named?: string;
  /** Usual headers in groups, the surest first. Case, spaces and punctuation do not count. */
  spellings: readonly (readonly string[])[];
  optional?: boolean;
}

/** A row that may be the header. */
export interface Header {
  cells: string[];
  /** Which row it is, from 0. */
  index: number;
  /** How many of the wanted columns it has, and whether all that are needed are among them. */
  score: number;
  isComplete: boolean;
}

export function simplified(header: string): string {
  if (header === '') return '';
  return header
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, '');
}

/** The places in `cells` that the column may be at. */
function candidates(column: Column, cells: readonly string[]): number[] {
  const { named } = column;
  const placesOf = (fits: (cell: string) => boolean): number[] => cells.flatMap((cell, at) => (fits(cell) ? [at] : []));
  const groups = named === undefined ? column.spellings : [[named]];
  const bySpelling = groups.map((group) => {
    const spellings = new Set(group.map(simplified).filter(Boolean));
    return placesOf((cell) => spellings.has(simplified(cell)));
  });
  return [placesOf((cell) => cell === named), ...bySpelling].find((places) => places.length > 0) ?? [];
}

/** The column's place in the header, which is `undefined` only for an optional one. */
export function placeOf(column: Column, header: readonly string[], line: number): number | undefined {
  const places = candidates(column, header);
  if (places.length > 1) {
    const names = places.map((at) => `${at + 1} (${JSON.stringify(header[at])})`).join(' and ');
    throw invalidInput(`Line ${line}: columns ${names} may each hold the ${column.title}. Choose with ${column.flag}.`);
  }
  if (places.length === 1 || (column.optional && column.named === undefined)) return places[0];
  const found = JSON.stringify(header.slice(0, 30).map((cell) => cell.slice(0, 40)));
  const wanted = column.named === undefined ? `for the ${column.title}` : JSON.stringify(column.named);
  throw invalidInput(`Line ${line}: no column ${wanted} among the headers ${found}. Name it with ${column.flag}.`);
}

export function headersIn(rows: readonly string[][], columns: readonly Column[]): Header[] {
  const headers = rows.map((cells, index): Header => {
    const missing = columns.filter((column) => candidates(column, cells).length === 0);
    return {
      cells,
      index,
      score: columns.length - missing.length,
      isComplete: missing.every(({ optional }) => optional),
    };
  });
  return headers.filter(({ cells }) => cells.some((cell) => cell.trim() !== ''));
}

/** The first that has the most of the wanted columns. */
export function bestHeader<Found extends Header>(headers: Found[]): Found {
  const [best] = headers.sort(
    (a, b) =>
      +b.isComplete - +a.isComplete || b.score - a.score || a.index - b.index || b.cells.length - a.cells.length,
  );
  if (!best) throw invalidInput('The file has no rows.');
  return best;
}
