import { invalidInput } from '../support/errors.ts';
import * as input from '../support/input.ts';
import type { Change, Operation, Product, ProductChanges, Value, Write } from './protocol.ts';

export interface ItemIds {
  itemId: string;
  /** Default: the `itemId`. */
  productId?: string;
}

/** The field of an input item that holds each operation's value. */
export const VALUE_FIELDS = {
  stock: 'quantity',
  price: 'priceFen',
  listing: 'listed',
  create: 'product',
  update: 'product',
} as const;

const TEXTS = ['name', 'description', 'barcode', 'categoryId', 'brandId'] as const;
const CHANGEABLE = [...TEXTS, 'weightGrams', 'images', 'extra'];

function checkedPrice(value: unknown, field: string): number {
  if (Number.isSafeInteger(value) && (value as number) > 0) return value as number;
  throw input.expected(field, 'a whole number of fen above 0, such as 1999 for 19.99 yuan', value);
}

function checkedProduct(product: Product, isNew: boolean): ProductChanges {
  input.onlyKnown(product, isNew ? [...CHANGEABLE, 'priceFen'] : CHANGEABLE, 'product');
  if (isNew) checkedPrice(product.priceFen, 'product.priceFen');
  for (const name of TEXTS) {
    if (product[name] !== undefined || (isNew && name === 'name')) input.text(product[name], `product.${name}`, 20_000);
  }
  const { weightGrams = 0, images = [], extra = {} } = product;
  input.wholeNumber(weightGrams, 'product.weightGrams', 0, 1e9);
  if (!Array.isArray(images)) throw input.expected('product.images', 'a list of URLs', images);
  for (const image of images) input.text(image, 'product.images', 2000);
  input.object(extra, 'product.extra');
  return input.json(product, 'product');
}

export function checkedValue(operation: Operation, value: unknown): Value {
  if (operation === 'price') return checkedPrice(value, 'priceFen');
  if (operation === 'create' || operation === 'update') return checkedProduct(value as Product, operation === 'create');
  if (operation === 'listing' ? typeof value === 'boolean' : Number.isFinite(value)) return value as Value;
  throw input.expected(VALUE_FIELDS[operation], operation === 'listing' ? 'true or false' : 'a number', value);
}

export function requireOnce(seen: Set<string>, itemId: string): void {
  if (seen.has(itemId)) throw invalidInput(`itemId ${JSON.stringify(itemId)} is given twice.`);
  seen.add(itemId);
}

export function checkedChanges(operation: Operation, items: readonly ItemIds[], fixed?: Value): Change[] {
  const changes: Change[] = [];
  const seen = new Set<string>();
  input.each(items, 'items', (item) => {
    const itemId = input.id(item.itemId, 'itemId');
    requireOnce(seen, itemId);
    const value = fixed ?? checkedValue(operation, Reflect.get(item, VALUE_FIELDS[operation]));
    changes.push({ itemId, productId: input.id(item.productId ?? itemId, 'productId'), value });
  });
  return changes;
}

export function writeOf(operation: Operation, value: Value): Write {
  if (operation !== 'listing') return operation;
  return value ? 'list' : 'delist';
}

/** Platforms take whole numbers, from 0 to a maximum. */
export function shelfStock(quantity: number, stockMax: number): number {
  return Math.min(Math.max(Math.floor(quantity + 1e-9), 0), stockMax);
}
