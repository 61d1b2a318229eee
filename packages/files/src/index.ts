export { unescapeFormula } from './formulas.ts';
export type { Cell } from './rows.ts';
export { MEDIA_TYPES, type Table, type TableFormat, writeTable } from './table.ts';
