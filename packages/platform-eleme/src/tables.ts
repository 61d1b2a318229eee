import type { FaultKind } from '@kucun/core';
import type { Mapping, Mappings } from '@kucun/core/platform';

const ids = { shop: 'shop_id', itemId: 'custom_sku_id' };
const batch = (endpoint: string): Mapping => ({ endpoint, batchSize: 100, fields: { ...ids, items: 'custom_sku_id' } });
const product = {
  ...ids,
  name: 'name',
  description: 'desc',
  barcode: 'upc',
  categoryId: 'cat3_id',
  brandId: 'brand_id',
  weightGrams: 'weight',
  images: 'photos',
};

export const MAPPINGS: Mappings = {
  stock: batch('sku.stock.update.batch'),
  price: batch('sku.price.update.batch'),
  list: batch('sku.online'),
  delist: batch('sku.offline'),
  create: {
    endpoint: 'sku.create',
    fields: { ...product, priceFen: 'sale_price' },
    params: { status: 1, left_num: 0 },
  },
  update: { endpoint: 'sku.update', fields: product },
  catalogue: {
    endpoint: 'sku.list',
    batchSize: 100,
    fields: { ...ids, name: 'name', stock: 'left_num', priceFen: 'sale_price', status: 'status' },
  },
  order: {
    endpoint: 'order.get',
    fields: { orderId: 'order_id', lines: 'products', itemId: 'custom_sku_id', quantity: 'product_amount' },
  },
  refund: {
    endpoint: 'order.reverse.query',
    fields: {
      orderId: 'order_id',
      refundId: 'refund_order_id',
      lines: 'sub_reverse_order_list',
      itemId: 'custom_sku_id',
      quantity: 'refund_quantity',
    },
  },
};

export const CODES: Record<string, FaultKind> = {
  2: 'timeout',
  'gw.ISPInvokeError': 'passing',
  'gw.ISPConnectError': 'passing',
  'gw.ISPInvokeTimeout': 'timeout',
  20108: 'account',
  20109: 'account',
  20110: 'account',
  20113: 'account',
  20114: 'account',
  20201: 'account',
  20212: 'request',
  20253: 'request',
  10208: 'item',
  20200: 'item',
  20270: 'item',
  500001: 'item',
};
