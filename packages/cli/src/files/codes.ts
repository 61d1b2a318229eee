import { input, invalidInput } from '@kucun/core/adapter';

// Usual headers in groups, the surest first.
export const SKU_SPELLINGS: readonly string[] = [
  'sku,sku id,sku code,stock code,item sku,product sku,lineitem sku,variant sku,seller sku,商品编码,sku编码',
  'product code,item code,item no,item number,商家编码,商品编号,货号',
  'product id,item id,barcode,条码',
  'product,item,code',
];
export const LOCATION_SPELLINGS: readonly string[] = [
  'location,location id,location code,warehouse,warehouse id,warehouse code,source code,仓库,仓库编码,发货仓',
  'location name,warehouse name,仓库名称,仓储方',
  'store,store id,store code,shop,shop id,branch,门店,门店编码',
];

export const DEFAULT_LOCATION = 'main';

/** What a spreadsheet makes of a long barcode. */
export const ROUNDED: RegExp = /^\d([.,]\d+)?[Ee]\+\d+$|^\d[.,]\d+E\d\d$/;

export function roundedMessage(code: string): string {
  return `A spreadsheet has rounded this code to ${code}. Export the column again, as text.`;
}

export function identifier(cell: string, lengthMax: number = input.ID_LENGTH_MAX): string {
  if (cell.trim() === '') throw invalidInput('It is empty.');
  return input.text(cell, 'It', lengthMax);
}
