import { createHmac, timingSafeEqual } from 'node:crypto';
import type { Hono } from 'hono';
import type { StockLedger } from 'kucun';
import { type Checkout, location, type OrderLine, PRICES_FEN } from './checkout.ts';
import { badRequest, createApp } from './http.ts';
import type { Payment } from './records.ts';

function checkedId(id: unknown): string {
  if (typeof id === 'string' && /^[\w-]{1,64}$/.test(id)) return id;
  throw badRequest('An id is 1 to 64 letters, digits, - or _.');
}

/** Copies only the SKU and quantity: the ledger would also take a grade or a status from the buyer. */
function checkedLines(lines: unknown): OrderLine[] {
  if (!Array.isArray(lines)) throw badRequest('lines must be a list.');
  return lines.map((line) => {
    if (PRICES_FEN.has(line?.sku) && Number.isInteger(line.quantity)) return { sku: line.sku, quantity: line.quantity };
    throw badRequest('Each line needs a known sku and a whole quantity.');
  });
}

function checkedPayment(body: Partial<Payment> | null): Payment {
  if (!body || !Number.isSafeInteger(body.amountFen)) throw badRequest('amountFen must be a whole number.');
  return { id: checkedId(body.id), orderId: checkedId(body.orderId), amountFen: body.amountFen as number };
}

/** Put your payment provider's own check here. */
function isSigned(body: string, signature: string, secret: string): boolean {
  const expected = createHmac('sha256', secret).update(body).digest();
  const given = Buffer.from(signature, 'hex');
  return given.length === expected.length && timingSafeEqual(given, expected);
}

export function routes(checkout: Checkout, ledger: StockLedger, paymentSecret: string): Hono {
  const app = createApp();
  app.get('/stock/:sku', async (c) => c.json(await ledger.level({ location, sku: c.req.param('sku') })));
  app.get('/refunds-due', async (c) => c.json(await checkout.refundsDue()));

  app.put('/orders/:id', async (c) => {
    const id = checkedId(c.req.param('id'));
    const answer = await checkout.place(id, checkedLines((await c.req.json())?.lines));
    return answer.ok ? c.json(await checkout.order(id), answer.replayed ? 200 : 201) : c.json(answer, 409);
  });

  app.delete('/orders/:id', async (c) => {
    const order = await checkout.cancel(checkedId(c.req.param('id')));
    return order ? c.json(order, order.state === 'cancelled' ? 200 : 409) : c.json({ error: 'No such order.' }, 404);
  });

  // 200 only once the verdict is committed. After any other reply, the provider sends the callback again.
  app.post('/payments', async (c) => {
    const body = await c.req.text();
    if (!isSigned(body, c.req.header('X-Signature') ?? '', paymentSecret))
      return c.json({ error: 'Bad signature.' }, 401);
    return c.json(await checkout.settle(checkedPayment(JSON.parse(body))));
  });
  return app;
}
