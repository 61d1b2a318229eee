import type { ShelfItem } from '@kucun/core';
import {
  type Caller,
  type CatalogueQuery,
  fieldsIn,
  fieldsOut,
  type Mapping,
  numberOf,
  type Params,
  pageOf,
  textOf,
} from '@kucun/core/platform';

type Rows = Map<string | undefined, Params>;

/** By JD's id for the SKU. */
async function rowsOf(caller: Caller, mapping: Mapping, params: Params): Promise<Rows> {
  const page = pageOf(await caller.call(mapping, { params: fieldsOut(mapping.fields, params) }));
  return new Map(page.map((row) => fieldsIn(mapping.fields, row)).map((row) => [textOf(row.platformId), row]));
}

function shelfItemOf(sku: Params, stocks: Rows, prices: Rows | undefined): ShelfItem[] {
  const [id, itemId] = [textOf(sku.platformId), textOf(sku.itemId)];
  const row = stocks.get(id);
  if (!row || itemId === undefined) return [];
  const [usable, locked = 0, ordered = 0, offSale] = [row.usable, row.locked, row.ordered, row.offSale].map(numberOf);
  const stock = usable === undefined ? undefined : usable + locked + ordered;
  const priceFen = numberOf(prices?.get(id)?.priceFen);
  const listed = offSale === undefined ? undefined : offSale === 0;
  return [{ itemId, productId: itemId, name: textOf(sku.name), stock, priceFen, listed }];
}

/** The catalogue is the merchant's, and has no stock or price: each page is followed by reads of the shop's. */
export async function* catalogue(caller: Caller, query: CatalogueQuery): AsyncGenerator<ShelfItem[]> {
  const shop = query.platformShopId ?? query.shop;
  const { fields, batchSize: pageSize = 1 } = caller.mappings.catalogue;
  const [shelf, prices] = [caller.mappings.shelf as Mapping, caller.mappings.prices as Mapping];
  for (let pageNo = 1, found = pageSize; found >= pageSize; pageNo++) {
    const page = await caller.call(caller.mappings.catalogue, { params: { pageNo, pageSize } });
    const skus = pageOf(page, 'result').map((sku) => fieldsIn(fields, sku));
    found = skus.length;
    if (found === 0) return;
    const ids = skus.map(({ platformId }) => platformId);
    const items = ids.map((platformId) => fieldsOut(shelf.fields, { shop, platformId }));
    const stockRows = await rowsOf(caller, shelf, { items });
    const priceRows = query.stockOnly ? undefined : await rowsOf(caller, prices, { shop, items: ids });
    yield skus.flatMap((sku) => shelfItemOf(sku, stockRows, priceRows));
  }
}
