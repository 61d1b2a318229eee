import type { Callers } from './callers.ts';
import type { Basket, Command, Evidence, PlatformOrder } from './checker/evidence.ts';
import { LOCATIONS, SKUS } from './plan.ts';
import type { Random } from './runtime/random.ts';
import type { World } from './world.ts';

const PLACES = Object.values(LOCATIONS).flat();
/** Most of the trade is at one shop. */
const BUSIEST = PLACES[0] as string;
/** Each is a shop on the platform, under its own name. */
export const LINKED = [BUSIEST, PLACES.at(-1) as string];

/** What people do with the stock. Each story notes what the checker will need. */
export class Stories {
  readonly notes: Pick<Evidence, 'orders' | 'reads' | 'snapshotRequests' | 'alarms'> = {
    ...{ orders: [], reads: [] },
    ...{ snapshotRequests: [], alarms: [] },
  };
  readonly #world: World;
  readonly #callers: Callers;
  readonly #random: Random;
  #ids = 0;

  constructor(world: World, callers: Callers) {
    this.#world = world;
    this.#callers = callers;
    this.#random = world.random;
  }

  async openShops(): Promise<void> {
    const { platform, plan } = this.#world;
    const items = SKUS.map((sku) => ({ sku }));
    const stock = (location: string): Promise<void> => {
      const extra = location === BUSIEST ? this.#random.between(0, plan.rush) : 0;
      const basket = Object.fromEntries(SKUS.map((sku) => [sku, this.#random.between(3, 20) + extra]));
      return this.#callers.send({ kind: 'receive', id: this.#newId('stock'), location, basket });
    };
    const link = (shop: string): Promise<unknown> =>
      this.#service().ask(({ sync }) =>
        sync.link({ platform: platform.name, location: shop, shop, platformShopId: shop, items }),
      );
    await Promise.all([...PLACES.map(stock), ...LINKED.map(link)]);
  }

  any(): Promise<unknown> {
    const { order, scramble, sale, delivery, transfer, platformOrder, read } = this;
    const mix = [
      order,
      order,
      order,
      order,
      order,
      scramble,
      sale,
      delivery,
      delivery,
      transfer,
      transfer,
      platformOrder,
      read,
    ];
    return this.#random.pick(mix).call(this);
  }

  order(): Promise<unknown> {
    const random = this.#random;
    const [id, location, basket] = [this.#newId('order'), this.#location(), this.#basket()];
    const step = (kind: Command['kind'], more: Partial<Command> = {}): Command => {
      return { kind, id, reservation: id, location, anywhere: random.chance(0.2), ...more };
    };
    const part = (kind: Command['kind']): Command =>
      step(kind, { id: `${id}-part`, basket: { [random.pick(Object.keys(basket))]: 1 } });
    const ttlMs = random.pick([null, 900_000, random.between(20, 500)]);
    const extension = random.chance(0.5) ? {} : { id: `${id}-longer`, ttlMs: random.between(20, 500) };
    const middle = [step('amend', { id: `${id}-edit`, basket: this.#basket() }), step('extend', extension)];
    const ends = [step('commit', { late: random.chance(0.3) }), step('release')];
    return this.#inSteps([
      { kind: 'reserve', id, location, basket, ttlMs },
      ...random.some([...middle, part('commit'), part('release')], 0.25),
      ...random.some(random.chance(0.7) ? ends : ends.reverse(), 0.6),
      ...random.some([step('refund', { id: `${id}-refund` })], 0.3),
    ]);
  }

  /** Buyers of one SKU reach several processes at one instant. */
  scramble(): Promise<unknown> {
    const [location, basket] = [this.#location(), { [this.#random.pick(SKUS)]: this.#random.between(2, 6) }];
    const buy = (): Promise<void> =>
      this.#callers.send({ kind: 'reserve', id: this.#newId('buyer'), location, basket, ttlMs: 300 });
    return Promise.all(Array.from({ length: 4 }, buy));
  }

  sale(): Promise<unknown> {
    const [id, location] = [this.#newId('till'), this.#location()];
    return this.#inSteps([
      { kind: 'deduct', id, location, basket: this.#basket(), force: this.#random.chance(0.2) },
      ...this.#random.some<Command>([{ kind: 'refund', id: `${id}-refund`, reservation: id, location }], 0.3),
    ]);
  }

  delivery(): Promise<unknown> {
    const sign = this.#random.pick([0, 0, 1, -1]);
    const [id, location] = [this.#newId('goods'), this.#location()];
    return this.#inSteps([{ kind: sign ? 'adjust' : 'receive', id, location, basket: this.#basket(sign || 1) }]);
  }

  transfer(): Promise<unknown> {
    const random = this.#random;
    const [id, from, basket] = [this.#newId('move'), this.#location(), this.#basket()];
    const to = random.pick(PLACES.filter((place) => place !== from));
    const source = { id, from, to, location: from };
    const target = { id, from, to, location: to, anywhere: random.chance(0.5) };
    const part = { receipt: 'dock', basket: { [random.pick(Object.keys(basket))]: 1 } };
    const arrivals: Command[] = [
      { kind: 'transfer-receive', ...target, ...part },
      { kind: 'transfer-receive', ...target },
      { kind: 'transfer-close', ...target },
    ];
    return this.#inSteps([
      { kind: 'transfer-prepare', ...source, basket },
      ...random.some<Command>([{ kind: 'transfer-cancel', ...source }], 0.2),
      { kind: 'transfer-ship', ...source },
      ...random.some(arrivals, 0.45),
    ]);
  }

  /** The platform pushes each step until it is accepted, and in any order. */
  async platformOrder(): Promise<void> {
    const { platform, scheduler } = this.#world;
    const { simulator, name } = platform;
    const [location, basket] = [this.#random.pick(LINKED), this.#basket()];
    const lines = Object.entries(basket).map(([itemId, quantity]) => ({ itemId, quantity }));
    const orderId = simulator.order(location, lines);
    const end = this.#random.pick<PlatformOrder['end']>([undefined, 'completed', 'cancelled']);
    this.notes.orders.push({ id: `${name}:${orderId}`, location, basket, end });
    const push = async (step: 'paid' | 'completed' | 'cancelled', delayMsMax: number): Promise<void> => {
      await scheduler.sleep(this.#random.between(0, delayMsMax));
      scheduler.trace(`${name} pushes ${step} of ${orderId} at ${location}: ${JSON.stringify(basket)}`);
      await this.#callers.insist(() =>
        this.#service().ask(async ({ sync }) => {
          simulator.pushTo({ url: `http://127.0.0.1/${name}`, handler: sync.orderHandler(name) });
          return (await simulator.push(orderId, step)).ok;
        }),
      );
    };
    await Promise.all([push('paid', 100), end && push(end, 300), this.#random.chance(0.3) && push('paid', 400)]);
  }

  /** Goods in, and at once a look at their level in the same process. */
  async read(): Promise<void> {
    const { scheduler } = this.#world;
    const [host, location, sku] = [this.#service(), this.#location(), this.#random.pick(SKUS)];
    await this.#callers.send({ kind: 'receive', id: this.#newId('goods'), location, basket: { [sku]: 1 } }, host);
    const askedAt = scheduler.date;
    const level = await host.ask(({ ledger }) => ledger.level({ location, sku })).catch(() => undefined);
    if (level) this.notes.reads.push({ process: host.actor.name, askedAt, location, sku, ...level });
  }

  rush(): Promise<unknown> {
    const [host, basket] = [this.#service(), { [this.#random.pick(SKUS)]: 1 }];
    const buy = (): Promise<void> =>
      this.#callers.send({ kind: 'reserve', id: this.#newId('rush'), location: BUSIEST, basket, ttlMs: null }, host);
    return buy().then(() => Promise.all(Array.from({ length: this.#world.plan.rush }, buy)));
  }

  /** A program that sends one command and then just ends. */
  async script(): Promise<void> {
    const host = this.#world.start({ usesRedis: true, drains: true, works: false });
    const [location, basket] = [this.#location(), this.#basket()];
    await this.#callers.send({ kind: 'deduct', id: this.#newId('script'), location, basket }, host);
    host.finish();
  }

  snapshot(): Promise<void> {
    const { scheduler, regions } = this.#world;
    const date = `2027-01-0${this.notes.snapshotRequests.length + 1}`;
    const at = this.#random.chance(0.3) ? scheduler.date - this.#random.between(1, 500) : undefined;
    const positions = regions.map(({ database }) => database.committed.length);
    this.notes.snapshotRequests.push({ date, at, positions });
    return this.#callers.insist(async () => {
      const { state } = await this.#service().ask(({ snapshots }) => snapshots.run({ date, at }));
      scheduler.trace(`the snapshot of ${date} is ${state}`);
      return state === 'done';
    });
  }

  /** With repairs, while selling goes on. */
  async reconcile(): Promise<void> {
    const running = this.#service().ask((app) => app.reconcile(false));
    for (const { copy, subject, expected, actual } of (await running.catch(() => undefined))?.drift ?? [])
      this.notes.alarms.push({ copy, detail: JSON.stringify({ subject, expected, actual }) });
  }

  /** Mostly one after another. An earlier step may come again, long after its answer. */
  async #inSteps(steps: readonly Command[]): Promise<unknown> {
    const { scheduler } = this.#world;
    const random = this.#random;
    const later = (step: Command, delayMsMax: number): Promise<void> =>
      scheduler.sleep(random.between(0, delayMsMax)).then(() => this.#callers.send(step));
    if (random.chance(0.2)) return Promise.all(steps.map((step) => later(step, random.pick([2, 300]))));
    for (const [index, step] of steps.entries()) {
      await later(step, index === 0 ? 0 : random.pick([1, 20, 120]));
      if (random.chance(0.2)) await later(steps[random.chance(0.6) ? 0 : random.between(0, index)] as Command, 600);
    }
    return undefined;
  }

  #service(): World['services'][number] {
    return this.#random.pick(this.#world.services);
  }

  #newId(kind: string): string {
    return `${kind}-${++this.#ids}`;
  }

  #location(): string {
    return this.#random.chance(0.5) ? BUSIEST : this.#random.pick(PLACES);
  }

  #basket(sign = 1): Basket {
    const skus = [this.#random.pick(SKUS), ...this.#random.some(SKUS, 0.25)];
    return Object.fromEntries(skus.map((sku) => [sku, sign * this.#random.between(1, 4)]));
  }
}
