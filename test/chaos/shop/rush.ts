import type { Command } from '../checker/evidence.ts';
import type { Caller } from './caller.ts';
import { LOCATIONS, seasonalSkus } from './plan.ts';
import type { Setting } from './stories.ts';

/** Of the orders, 2 in 10 are cancelled, so goods for 7 in 10 leave the last buyers of a crowd with none. */
const GOODS_PER_ORDER = 0.7;

/** A crowd of one-line orders at one location, which fills whole batches. Resolves to how many commands it took. */
export async function rush(caller: Caller, { number, season, ttlMs }: Setting, orders: number): Promise<number> {
  const locations = LOCATIONS[caller.book];
  const [id, location, skus] = [
    number.toString(36),
    locations[number % locations.length] as string,
    seasonalSkus(season),
  ];
  const quantity = Math.floor((orders * GOODS_PER_ORDER) / skus.length);
  const goods = caller.send({ kind: 'receive', id, location, lines: skus.map((sku) => ({ sku, quantity })) });
  const sales = Array.from({ length: orders }, (_, index): Command => {
    const sale = { id: `${id}.${index}`, location, lines: [{ sku: skus[index % skus.length] as string, quantity: 1 }] };
    return index % 10 < 5 ? { kind: 'deduct', ...sale } : { kind: 'reserve', ...sale, ttlMs };
  });
  const [answers] = await Promise.all([Promise.all(sales.map((sale) => caller.send(sale))), goods]);
  const ends = sales.flatMap(({ kind, id: reservation }, index) =>
    kind === 'reserve' && answers[index]?.ok
      ? { kind: index % 10 < 8 ? 'commit' : 'release', reservation, location }
      : [],
  );
  await Promise.all(ends.map((end) => caller.send(end)));
  return 1 + sales.length + ends.length;
}
