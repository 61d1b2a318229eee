import type { FaultKind } from '@kucun/core';
import type { Mappings } from '@kucun/core/platform';

const shop = 'app_poi_code';
const ids = { shop, items: 'food_data', productId: 'app_spu_code', variants: 'skus', itemId: 'sku_id' };
const listing = { shop, items: 'food_data', productId: 'app_spu_code', value: 'sell_status' };
const product = {
  shop,
  productId: 'app_spu_code',
  name: 'name',
  description: 'description',
  categoryId: 'tag_id',
  brandId: 'brand_id',
  images: 'picture',
  variants: 'skus',
  itemId: 'sku_id',
  barcode: 'upc',
  weightGrams: 'weight',
};

export const MAPPINGS: Mappings = {
  stock: { endpoint: 'retail/sku/stock', batchSize: 200, fields: { ...ids, value: 'stock' } },
  price: { endpoint: 'retail/sku/price', batchSize: 200, fields: { ...ids, value: 'price' } },
  list: { endpoint: 'retail/sellStatus', batchSize: 200, fields: listing },
  delist: { endpoint: 'retail/sellStatus', batchSize: 200, fields: listing },
  create: {
    endpoint: 'retail/batchinitdata',
    fields: { ...product, items: 'food_data', price: 'price', stock: 'stock' },
  },
  update: { endpoint: 'retail/batchinitdata', fields: { ...product, items: 'food_data' } },
  catalogue: {
    endpoint: 'retail/list',
    batchSize: 200,
    fields: {
      shop,
      productId: 'app_spu_code',
      name: 'name',
      soldOut: 'is_sold_out',
      variants: 'skus',
      itemId: 'sku_id',
      stock: 'stock',
      price: 'price',
    },
  },
  order: {
    endpoint: 'order/getOrderDetail',
    fields: { orderId: 'order_id', shop, lines: 'detail', itemId: 'sku_id', quantity: 'quantity' },
  },
  token: {
    endpoint: 'oauth/token',
    fields: { refreshToken: 'refresh_token' },
    params: { grant_type: 'refresh_token' },
  },
};

const kinds = (kind: FaultKind, ...codes: number[]): [string, FaultKind][] => codes.map((code) => [String(code), kind]);

export const CODES: Record<string, FaultKind> = Object.fromEntries([
  ...kinds('passing', 700),
  ...kinds('rate', 711),
  ...kinds('token', 4001),
  ...kinds('account', 702, 703, 704, 708),
  ...kinds('request', 803, 806, 3012),
  ...kinds('item', 701, 705, 804, 805, 1015, 1021, 1031, 1032),
]);
