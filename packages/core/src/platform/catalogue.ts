import { PlatformError, UNREADABLE } from './errors.ts';
import type { Caller, CatalogueQuery, Protocol, ShelfItem } from './protocol.ts';

/** A million items, at the smallest page that a platform has. */
const PAGES_MAX = 20_000;
const ENDLESS = { ...UNREADABLE, message: 'Its pages do not end. Look at the mapping "catalogue".' };

/** A shop's pages. A platform that ignores the page's number would otherwise be read for ever. */
export async function* cataloguePages(
  protocol: Protocol,
  caller: Caller,
  query: CatalogueQuery,
): AsyncGenerator<ShelfItem[]> {
  let [pages, lastIds] = [0, ''];
  for await (const page of protocol.catalogue(caller, query)) {
    const ids = JSON.stringify(page.map(({ productId, itemId }) => [productId, itemId]));
    if (++pages > PAGES_MAX || (page.length > 0 && ids === lastIds)) {
      throw new PlatformError(`${protocol.kind} ${caller.mappings.catalogue.endpoint}`, ENDLESS);
    }
    lastIds = ids;
    yield page;
  }
}
