import type { Hono } from 'hono';
import type { Reminders, SnapshotJob, StockLedger } from 'kucun';
import { createApp } from './http.ts';
import type { Orders } from './orders.ts';

export const SHOPS = ['sh-01', 'sh-02'];
export const TIME_ZONE = 'Asia/Shanghai';

export function routes(ledger: StockLedger, orders: Orders, reminders: Reminders, job: SnapshotJob): Hono {
  const app = createApp();
  app.use('/shops/:shop/*', async (c, next) =>
    SHOPS.includes(c.req.param('shop')) ? next() : c.json({ error: 'No such shop.' }, 404),
  );

  // The order is paid already, so it is forced. If the second write fails, the caller's resend completes it.
  app.put('/shops/:shop/orders/:id', async (c) => {
    const { shop, id } = c.req.param();
    const answer = await ledger.deduct({ id, location: shop, lines: (await c.req.json())?.lines, force: true });
    if (answer.ok) await orders.add(shop, id);
    return c.json(answer, answer.ok ? 200 : 409);
  });

  app.put('/shops/:shop/orders/:id/confirmation', async (c) => {
    await orders.confirm(c.req.param('shop'), c.req.param('id'));
    return c.json({ ok: true });
  });

  // Every shop's screen may poll this: all of them share one query a second.
  app.get('/shops/:shop/reminder', async (c) => c.json(await reminders.poll(c.req.param('shop'))));

  // Only today's, because a run replaces its date's snapshot with the stock as it is now.
  app.post('/snapshots', async (c) => {
    const today = new Date().toLocaleDateString('sv-SE', { timeZone: TIME_ZONE });
    const { date, state, rows, error } = await job.run({ date: today });
    return c.json({ date, state, rows, error }, state === 'done' ? 200 : 503);
  });

  app.get('/snapshots/:date', async (c) => c.json(await job.totals({ date: c.req.param('date'), by: 'location' })));
  return app;
}
