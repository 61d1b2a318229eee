import { invalidInput } from '@kucun/core/adapter';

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

function simplified(header: string): string {
  return header
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, '');
}

/** The places in `cells` that the column may be at. */
export function candidates(column: Column, cells: readonly string[]): number[] {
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
