import * as input from '../support/input.ts';

/** A shop's unconfirmed orders.  */
export interface WaitingOrders {
  shop: string;
  count: number;
  /** When the oldest was placed. */
  oldestAt: number;
  /** When the newest was placed. */
  newestAt: number;
}

/** One query for every shop that has any. */
export type WaitingQuery = () => Promise<readonly WaitingOrders[]>;

/** For each field, the values that it may have. */
export type FieldValues = Readonly<Record<string, readonly (string | number | boolean)[]>>;

export function checkedFieldValues(given: FieldValues, field: string): FieldValues {
  for (const [name, values] of Object.entries(input.object(given, field))) {
    const isPlain = (value: unknown): boolean => ['string', 'number', 'boolean'].includes(typeof value);
    if (!Array.isArray(values) || values.length === 0 || !values.every(isPlain))
      throw input.expected(`${field}.${name}`, 'a list of values', values);
  }
  return given;
}
