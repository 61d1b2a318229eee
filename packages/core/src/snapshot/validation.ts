import { fromScaled } from '../ledger/quantity.ts';
import { rowCount, type Tally } from './rows.ts';

/** A search server sums doubles, which stop being exact to a thousandth near here: 280 billion units. */
const EXACT_SCALED_MAX = 2 ** 48;
const ROUNDING_SHARE = 1e-9;

export class ValidationFailed extends Error {}

function agree(left: Tally, right: Tally, tolerance: number): boolean {
  const near = (a: number, b: number, share: number): boolean => Math.abs(a - b) <= share * Math.abs(b);
  const stockShare = Math.abs(right.onHandScaled) > EXACT_SCALED_MAX ? Math.max(tolerance, ROUNDING_SHARE) : tolerance;
  return (
    near(rowCount(left), rowCount(right), tolerance) &&
    near(left.onHandScaled, right.onHandScaled, stockShare) &&
    (tolerance > 0 || left.saleable === right.saleable)
  );
}

function inWords(tally: Tally): string {
  return `${rowCount(tally)} rows (${tally.saleable} saleable) with ${fromScaled(tally.onHandScaled)} on hand`;
}

/** The tolerance is for a source that moves while it is read. It never excuses a row lost on the way. */
export function validate(
  { stored, read, source }: Record<'stored' | 'read' | 'source', Tally>,
  tolerance: number,
): void {
  if (!agree(stored, read, 0)) {
    const hint = rowCount(stored) < rowCount(read) ? ' Some were lost, or the source has several for one level.' : '';
    throw new ValidationFailed(`It holds ${inWords(stored)}, but ${inWords(read)} were read.${hint}`);
  }
  if (!agree(stored, source, tolerance)) {
    throw new ValidationFailed(`It holds ${inWords(stored)}, but the source has ${inWords(source)}.`);
  }
}
