export interface OrderLine {
  sku: string;
  quantity: number;
}

export interface Order {
  id: string;
  /** No SKU twice. */
  lines: OrderLine[];
}

/** `hot`: every order holds one same SKU. `spread`: all its SKUs are drawn evenly. */
export type Load = 'hot' | 'spread';

export const linesPerOrder: number = 3;
export const openingUnits: number = 100_000_000;

export function skuName(index: number): string {
  return `SKU-${String(index).padStart(7, '0')}`;
}

export function skuIndex(sku: string): number {
  return Number(sku.slice(4));
}

/** It sorts last, so a statement that locks in key order holds it for the shortest time. */
export function hotSku(skuCount: number): number {
  return skuCount - 1;
}

/** The SKU numbers, in pages that suit one statement or command. */
export function skuPages(skuCount: number, pageSize: number): number[][] {
  return Array.from({ length: Math.ceil(skuCount / pageSize) }, (_, page) =>
    Array.from({ length: Math.min(pageSize, skuCount - page * pageSize) }, (_, offset) => page * pageSize + offset),
  );
}

/** A seeded stream, so that every contestant gets the same orders. Ids rise, as order numbers do. */
export class OrderStream {
  readonly #stream: number;
  readonly #skuCount: number;
  #random: number;
  #sent: number = 0;

  constructor(stream: number, skuCount: number) {
    this.#stream = stream;
    this.#skuCount = skuCount;
    this.#random = 104_729 * (stream + 1);
  }

  next(load: Load, lineCount: number = linesPerOrder): Order {
    const skus = load === 'hot' ? [hotSku(this.#skuCount)] : [];
    while (skus.length < lineCount) {
      // Park and Miller's generator.
      this.#random = (this.#random * 48_271) % 2_147_483_647;
      const sku = this.#random % this.#skuCount;
      if (!skus.includes(sku)) skus.push(sku);
    }
    return {
      id: `order-${this.#stream}-${String(this.#sent++).padStart(9, '0')}`,
      lines: skus.map((sku) => ({ sku: skuName(sku), quantity: 1 })),
    };
  }
}
