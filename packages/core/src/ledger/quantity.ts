import type { Quantities } from '../store/port.ts';

export const SCALE = 1000;
export const QUANTITY_MAX = 1e12;
/** Sums of several of these stay exact in a double. */
export const SCALED_MAX: number = QUANTITY_MAX * SCALE;

/** Thousandths, or `undefined` if the number has more decimals than floating-point noise explains. */
export function toScaled(quantity: number): number | undefined {
  const exact = quantity * SCALE;
  const scaled = Math.round(exact);
  const noise = Math.max(1e-6, Math.abs(exact) * Number.EPSILON);
  return Math.abs(exact - scaled) <= noise ? scaled + 0 : undefined;
}

export function fromScaled(scaled: number): number {
  // Adding 0 turns -0 into 0.
  return scaled / SCALE + 0;
}

export function availableOf(level: Quantities): number {
  return level.onHand - level.reserved;
}

export function sellableOf(level: Quantities): number {
  return level.onHand - level.reserved - level.safety + level.allowance;
}
