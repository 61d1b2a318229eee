import type { FaultKind } from '@kucun/core';
import type { Mappings } from '@kucun/core/platform';

const ids = { shop: 'outStationNo', itemId: 'outSkuId' };
const params = { userPin: 'kucun' };
const listing = {
  endpoint: 'stock/batchUpdateVendibility',
  batchSize: 50,
  fields: { ...ids, items: 'stockVendibilityList', value: 'doSale' },
  params,
};
const product = {
  traceId: 'traceId',
  itemId: 'outSkuId',
  name: 'skuName',
  description: 'productDesc',
  barcode: 'upc',
  categoryId: 'categoryId',
  brandId: 'brandId',
  weightKg: 'weight',
  images: 'images',
};

export const MAPPINGS: Mappings = {
  stock: {
    endpoint: 'stock/batchUpdateCurrentQtys',
    batchSize: 50,
    fields: { ...ids, items: 'skuStockList', value: 'stockQty' },
    params,
  },
  price: {
    endpoint: 'venderprice/updateStationPrice',
    batchSize: 50,
    fields: { ...ids, items: 'skuPriceInfoList', value: 'price' },
  },
  list: listing,
  delist: listing,
  create: {
    endpoint: 'pms/addSku',
    fields: { ...product, priceFen: 'skuPrice' },
    params: { fixedStatus: 1, isSale: true },
  },
  update: { endpoint: 'pms/updateSku', fields: product },
  catalogue: {
    endpoint: 'pms/querySkuInfos',
    batchSize: 50,
    fields: { platformId: 'skuId', itemId: 'outSkuId', name: 'skuName' },
  },
  shelf: {
    endpoint: 'stock/queryOpenUseable',
    fields: {
      items: 'listBaseStockCenterRequest',
      shop: 'stationNo',
      platformId: 'skuId',
      usable: 'usableQty',
      locked: 'lockQty',
      ordered: 'orderQty',
      offSale: 'vendibility',
    },
  },
  prices: {
    endpoint: 'price/getStationInfoList',
    fields: { shop: 'stationNo', items: 'skuIds', platformId: 'skuId', priceFen: 'price' },
  },
  token: {
    endpoint: 'ApplicationService/verificationUpdateToken',
    fields: { appKey: 'appKey', oldToken: 'oldToken', newToken: 'newToken' },
  },
  order: {
    endpoint: 'order/es/query',
    fields: {
      orderId: 'orderId',
      shop: 'deliveryStationNoIsv',
      platformShopId: 'deliveryStationNo',
      lines: 'product',
      itemId: 'skuIdIsv',
      quantity: 'skuCount',
    },
  },
  refund: {
    endpoint: 'afs/getAfsService',
    fields: {
      refundId: 'afsServiceOrder',
      orderId: 'orderId',
      lines: 'afsDetailList',
      itemId: 'skuIdIsv',
      quantity: 'skuCount',
    },
  },
};

const BY_KIND: Partial<Record<FaultKind, number[]>> = {
  passing: [-1, -10000, 10000, 100019, 100020, 100023, 22, 25, 10025],
  timeout: [100022],
  rate: [10032],
  token: [10013],
  account: [10010, 10011, 10012, 10014, 10016, 10017, 100018, 100021],
  request: [403, 10026, 10403],
  item: [7, 8, 11, 14, 111, 10005, 10015],
};

export const CODES: Record<string, FaultKind> = Object.fromEntries(
  Object.entries(BY_KIND).flatMap(([kind, codes]) => codes.map((code) => [code, kind as FaultKind])),
);
