import { DEFAULT_OWNER, SALEABLE, STANDARD } from '../store/keys.ts';
import { invalidInput, messageOf } from '../support/errors.ts';
import * as input from '../support/input.ts';
import { roundQuantity, type StockRow } from './rows.ts';

/** What a host's own table or index may be mapped to. `available` is always worked out. */
export const HOST_FIELDS = [
  'owner',
  'seller',
  'location',
  'sku',
  'grade',
  'type',
  'status',
  'onHand',
  'reserved',
  'incoming',
  'updatedAt',
] as const;

export type HostField = (typeof HOST_FIELDS)[number];

export function checkedHostFields<Mapping extends object>(mapping: Mapping, field: string): Mapping {
  for (const [key, value] of Object.entries(input.object(mapping, field))) {
    if (!HOST_FIELDS.includes(key as HostField))
      throw input.expected(`A key of ${field}`, `one of ${HOST_FIELDS.join(', ')}`, key);
    if (value !== undefined) input.id(value, `${field}.${key}`);
  }
  return mapping;
}

/** A row from a host's values. What is missing or empty takes the ledger's default. `saleable` is the host's word for it. */
export function hostRow(read: (field: HostField) => unknown, saleable: string, place: () => string): StockRow {
  const text = (field: HostField, usual = ''): string => input.id(String(read(field) ?? '') || usual, field);
  const quantity = (field: HostField): number => {
    const value = Number(read(field) ?? 0);
    if (!Number.isFinite(value)) throw input.expected(field, 'a number', read(field));
    return roundQuantity(value);
  };
  try {
    const [status, onHand, reserved] = [text('status', saleable), quantity('onHand'), quantity('reserved')];
    const time = read('updatedAt');
    return {
      owner: text('owner', DEFAULT_OWNER),
      seller: (read('seller') ?? '') === '' ? null : text('seller'),
      location: text('location'),
      sku: text('sku'),
      grade: text('grade', STANDARD),
      type: text('type', STANDARD),
      status: status === saleable ? SALEABLE : status,
      onHand,
      reserved,
      available: roundQuantity(onHand - reserved),
      incoming: quantity('incoming'),
      updatedAt: (Number.isNaN(Number(time)) ? Date.parse(String(time)) : input.storedTime(Number(time))) || null,
    };
  } catch (error) {
    throw invalidInput(`In ${place()}, ${messageOf(error)}`);
  }
}
