import { invalidInput } from '@kucun/core/adapter';

export type DecimalMark = '.' | ',';

const SPELLINGS: Record<DecimalMark, RegExp> = {
  '.': /^([+-]?)(\d*|[1-9]\d{0,2}(?:[, ']\d{3})+)(?:\.(\d+))?$/,
  ',': /^([+-]?)(\d*|[1-9]\d{0,2}(?:[. ']\d{3})+)(?:,(\d+))?$/,
};

/** Ledgers and ERP exports write -2 as (2) or 2-. */
const ACCOUNTING_MINUS = /^\(([^()]+)\)$|^([^-]+)-$/;

/**
 * Reads a number as spreadsheets write it. `marks` are the decimal marks that the file may use. Where they give two
 * readings, a point is taken as decimal if `trustsPoint`, and anything else is refused.
 */
export function parseQuantity(cell: string, marks: readonly DecimalMark[], trustsPoint: boolean): number {
  if (/^-?\d+((\.\d+)?e[+-]?\d+)?$/i.test(cell)) return Number(cell);
  const text = cell.normalize('NFKC').trim().replace('−', '-').replaceAll('’', "'").replace(ACCOUNTING_MINUS, '-$1$2');
  const [first, second = first] = marks.map((mark) => reading(text, mark)).filter((value) => value !== undefined);
  if (first === undefined)
    throw invalidInput(text ? `${JSON.stringify(cell.slice(0, 40))} is not a number.` : 'It is empty.');
  if (first === second || (trustsPoint && text.includes('.'))) return first;
  throw invalidInput(`"${cell}" may mean ${first} or ${second}. Name the decimal mark: --decimal . or --decimal ,`);
}

function reading(text: string, mark: DecimalMark): number | undefined {
  const [, sign, whole, fraction] = SPELLINGS[mark].exec(text) ?? [];
  if (!whole && !fraction) return undefined;
  return Number(`${sign}0${whole?.replace(/\D/g, '')}.${fraction ?? 0}`);
}
