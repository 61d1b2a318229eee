import { Hono } from 'hono';
import type { StockLedger, SyncClient } from 'kucun';
import { badRequest } from './http.ts';
import { simulators } from './platforms.ts';

/** Plays the platforms' buyers, and shows what they see. Delete it with the simulators. */
export function demoRoutes(ledger: StockLedger, sync: SyncClient): Hono {
  const app = new Hono();

  app.get('/shelves/:shop/:sku', async (c) => {
    const { shop, sku } = c.req.param();
    await sync.idle({ signal: AbortSignal.timeout(15_000) });
    const { onHand, sellable } = await ledger.level({ location: shop, sku });
    const shown = Object.entries(simulators).map(([name, simulator]) => [name, simulator.stock(shop, sku)]);
    return c.json({ onHand, sellable, ...Object.fromEntries(shown) });
  });

  for (const [name, simulator] of Object.entries(simulators)) {
    app.post(`/${name}/orders`, async (c) => {
      const { shop, sku, quantity, steps = ['paid'] } = await c.req.json();
      const isOnShelf = Number.isInteger(quantity) && quantity > 0 && quantity <= (simulator.stock(shop, sku) ?? 0);
      if (!isOnShelf) throw badRequest('The shelf does not offer that.');
      const orderId = simulator.order(shop, [{ itemId: sku, quantity }]);
      const replies: number[] = [];
      for (const step of steps) replies.push((await simulator.push(orderId, step)).status);
      return c.json({ orderId, replies });
    });
  }
  return app;
}
